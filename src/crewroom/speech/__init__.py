"""Speech to text, through an endpoint that the operator names."""
