"""Claude Code's user settings: the bridge, a hook that waits for wake-ups, and permissions."""

import re

from crewroom.kernel.limits import DAY
from crewroom.toolbox.setup.place import CONSOLE, Place, client_folder
from crewroom.toolbox.setup.settings import Settings

TITLE = "Claude Code"
UNWAKEABLE = "Start it without -p, in a folder that you have trusted."
SILENCING = [(["disableAllHooks"], True)]

# A hook that has woken the client is spent, and an interrupted turn ends with no Stop.
WAITING_FROM = ("SessionStart", "UserPromptSubmit", "Stop")
LONGEST_WAIT = 24 * DAY  # a JavaScript timer holds no more


def set_up(settings: Settings, place: Place) -> None:
    program, *arguments = place.bridge
    settings.put(
        client_folder("CLAUDE_CONFIG_DIR") / ".claude.json",
        ["mcpServers", "crewroom"],
        {"type": "stdio", "command": program, "args": arguments, "alwaysLoad": True},
    )
    file = client_folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    settings.add(file, ["permissions", "allow"], "mcp__crewroom")
    rules = [f"Bash(*{text}*)" for text in (*CONSOLE, *place.spellings)]
    # These are patterns, as in .gitignore, and one from the root starts with two slashes.
    home, login = (re.sub(r"[][*]", r"\\\g<0>", str(it)) for it in (place.home, place.login))
    for tool in ("Read", "Edit"):
        rules += [f"{tool}(/{home}/**)", f"{tool}(/{login})"]
    for rule in rules:
        settings.add(file, ["permissions", "deny"], rule)
    hook = {"type": "command", "command": place.hook(), "asyncRewake": True}
    for event in WAITING_FROM:
        settings.add(file, ["hooks", event], {"hooks": [{**hook, "timeout": LONGEST_WAIT}]})
