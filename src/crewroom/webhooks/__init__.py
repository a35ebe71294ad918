"""Webhooks: other systems post into a channel, and hear of what happens in the realm."""
