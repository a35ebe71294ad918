"""The kinds of connector. Each is one file, and a line in `catalogue`."""
