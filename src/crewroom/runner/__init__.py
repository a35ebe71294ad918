"""Runs hosted agents over ACP. It is only a client of the API, and decides nothing."""
