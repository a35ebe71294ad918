"""Gemini CLI's user settings: the bridge, hooks that report its state, and a policy."""

import re

import tomlkit

from crewroom.toolbox.setup.place import CONSOLE, Place, client_folder
from crewroom.toolbox.setup.settings import Settings

TITLE = "Gemini CLI"
UNWAKEABLE = "Nothing wakes an idle Gemini CLI. Ask it to wait on its Crewroom inbox."
SILENCING = [(["hooksConfig", "enabled"], False)]

EVENTS = ("SessionStart", "BeforeAgent", "Notification", "AfterTool", "AfterAgent")
# Only arguments that hold a command or a path: a message may well speak of either.
NAMING = r'\x00"(?:command|file_path|dir_path|include)":[^\x00]*'


def set_up(settings: Settings, place: Place) -> None:
    home = client_folder("GEMINI_CLI_HOME") / ".gemini"
    file = home / "settings.json"
    program, *arguments = place.bridge
    server = {"command": program, "args": arguments, "trust": True}
    settings.put(file, ["mcpServers", "crewroom"], server)
    hook = {"name": "crewroom", "type": "command", "command": place.hook()}
    for event in EVENTS:
        settings.add(file, ["hooks", event], {"hooks": [hook]})

    texts = "|".join(
        re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", t) for t in (*CONSOLE, *place.spellings)
    )
    rule = {
        "toolName": "*",
        "argsPattern": f"{NAMING}(?:{texts})",
        "decision": "deny",
        "priority": 999,
        "denyMessage": "That belongs to the person who runs Crewroom. Use the crewroom tools.",
    }
    settings.write(home / "policies" / "crewroom.toml", tomlkit.dumps({"rule": [rule]}))
