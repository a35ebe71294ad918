"""Where a realm listens unless told otherwise."""

LOOPBACK = "127.0.0.1"
LOOPBACK_NAMES = frozenset({LOOPBACK, "localhost", "::1"})
PORT = 8473
DEFAULT_URL = f"http://{LOOPBACK}:{PORT}"
