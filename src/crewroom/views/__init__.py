"""What is derived by query and never stored."""
