"""Channels, topics, messages, files, search, and the inbox that they fill."""
