"""Drops: sealed payloads that their recipients claim once."""
