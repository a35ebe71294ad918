"""Questions that only a person answers, the grants that a yes leaves, and policy."""
