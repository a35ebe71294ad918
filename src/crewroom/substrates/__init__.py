"""The chat port that the agents' tools are written against, and its adapters."""
