"""Codex's user settings: the bridge, and a hook that keeps commands off the private paths.

Codex can also deny a path in its sandbox, but then no approved command reaches the network, and
untrusted folders become writable. That is for the user to choose.
"""

import hashlib
import json
import os

from crewroom.toolbox.setup.place import CONSOLE, Place, client_folder
from crewroom.toolbox.setup.settings import Settings

TITLE = "Codex"
UNWAKEABLE = "Start plain codex: exec and --no-daemon run outside its background server."
SILENCING = [(["features", "hooks"], False)]

PASSED_ON = ["CREWROOM_NAME", "CREWROOM_TAKE_OVER"]
FOLDERS = ("CODEX_HOME", "XDG_CONFIG_HOME")  # Codex hides these from the bridge
# What it allows its own models. For any other it would cut the middle out of a full result.
WHOLE_RESULTS = {"tool_output_token_limit": 10_000}
GUARDED = "^(Bash|apply_patch|view_image)$"


def set_up(settings: Settings, place: Place) -> None:
    home = client_folder("CODEX_HOME", ".codex")
    config, hooks = home / "config.toml", home / "hooks.json"
    program, *arguments = place.bridge
    server = {
        "command": program,
        "args": arguments,
        "env_vars": PASSED_ON,
        "required": True,  # or Codex starts the bridge only at the first tool call
        "startup_timeout_sec": 60,
        "default_tools_approval_mode": "approve",
    }
    if moved := {name: os.environ[name] for name in FOLDERS if os.environ.get(name)}:
        server["env"] = moved
    settings.put(config, ["mcp_servers", "crewroom"], server)

    # With the usual delay, a closed terminal's thread holds the name and can be woken.
    for name, value in {"thread_unload_delay_secs": 0, **WHOLE_RESULTS}.items():
        if settings.file(config).get(name) is None:
            settings.put(config, [name], value)

    command = place.hook(*CONSOLE, *place.spellings)
    guard = {
        "matcher": GUARDED,
        "hooks": [{"type": "command", "command": command, "timeout": 30, "async": False}],
    }
    position = settings.add(hooks, ["hooks", "PreToolUse"], guard)
    # Codex runs a hook once its digest is on record. Should the two differ, it asks the user.
    identity = json.dumps(
        {"event_name": "pre_tool_use", **guard},
        sort_keys=True,
        separators=(",", ":"),
        ensure_ascii=False,
    )
    settings.put(
        config,
        ["hooks", "state", f"{home.resolve() / hooks.name}:pre_tool_use:{position}:0"],
        {"trusted_hash": f"sha256:{hashlib.sha256(identity.encode()).hexdigest()}"},
    )
