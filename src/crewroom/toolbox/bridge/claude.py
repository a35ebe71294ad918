"""Follows what Claude Code is doing, from the status file that it keeps for each process.

Its hooks cannot tell that: none fires when a person answers a prompt or interrupts a turn.
"""

import contextlib
import json
import os
import time
from pathlib import Path

from crewroom.toolbox.bridge.door import Door

ACTIVITY = {"busy": "working", "waiting": "prompt", "idle": "idle", "shell": "idle"}
GLANCE = 0.25


def watch(door: Door) -> None:
    home = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")
    file = home / "sessions" / f"{door.seat.client_pid}.json"
    while True:
        with contextlib.suppress(OSError, ValueError):
            if activity := ACTIVITY.get(json.loads(file.read_bytes()).get("status")):
                door.attendance.show(activity)
        time.sleep(GLANCE)
