"""The HTTP face of a realm."""
