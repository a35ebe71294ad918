"""Hosted agents: their definitions, and all that the server decides about their runs."""
