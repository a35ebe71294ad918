"""Talking to a realm over HTTP."""
