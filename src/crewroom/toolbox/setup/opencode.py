"""OpenCode's user settings: the bridge, permissions, and a plugin that reports and wakes."""

import json
from pathlib import Path

from crewroom.toolbox.bridge.seats import seats_folder
from crewroom.toolbox.setup.place import CONSOLE, Place, client_folder
from crewroom.toolbox.setup.settings import Settings

TITLE = "OpenCode"
UNWAKEABLE = "Start plain opencode: run, serve and --pure have no terminal or no plugin."
SILENCING: list[tuple[list[str], bool]] = []


def set_up(settings: Settings, place: Place) -> None:
    home = client_folder("XDG_CONFIG_HOME", ".config") / "opencode"
    file = home / "opencode.jsonc"
    if not file.exists():
        file = home / "opencode.json"
    server = {"type": "local", "command": place.bridge, "timeout": 60_000}
    settings.put(file, ["mcp", "crewroom"], server)

    def permit(keys: list[str], answer: str) -> None:
        for depth in range(1, len(keys)):  # a lone answer is short for {"*": answer}
            if isinstance(general := settings.file(file).get(*keys[:depth]), str):
                settings.put(file, keys[:depth], {"*": general})
        settings.put(file, keys, answer)

    permit(["permission", "crewroom_*"], "allow")
    for text in (*CONSOLE, *place.spellings):
        permit(["permission", "bash", f"*{text}*"], "deny")
    for private in (place.home, place.login.parent):
        permit(["permission", "external_directory", f"{private}/*"], "deny")
    for text in place.spellings:  # for a project that holds the private paths
        for tool in ("read", "edit"):
            permit(["permission", tool, f"*{text.lstrip('/')}*"], "deny")

    plugin = Path(__file__).with_name("opencode_plugin.js").read_text(encoding="utf-8")
    given = json.dumps({"seats": str(seats_folder()), "denied": [*CONSOLE, *place.spellings]})
    settings.write(home / "plugins" / "crewroom.js", plugin.replace('"FROM_CONNECT"', given))
