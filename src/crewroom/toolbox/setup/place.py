"""What every client's set-up needs to know about this machine."""

import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

CONSOLE = ("crewroom admin", "crewroom backup", "crewroom restore")


@dataclass(frozen=True)
class Place:
    client: str
    home: Path  # the realm's
    login: Path  # the person's

    def command(self, *words: str) -> list[str]:
        # A client's PATH may lack the command. -P keeps a project's own modules out of the way.
        return [sys.executable, "-P", "-m", "crewroom", *words]

    @property
    def bridge(self) -> list[str]:
        return self.command("mcp", "--client", self.client)

    def hook(self, *words: str) -> str:
        return shlex.join(self.command("hook", self.client, *words))

    @property
    def spellings(self) -> list[str]:
        """The private paths as a command would hold them, whether after `~`, `$HOME` or in full."""
        return [text for path in (self.home, self.login) for text in _spellings(path)]


def _spellings(path: Path) -> list[str]:
    if not path.is_relative_to(Path.home()):
        return [str(path)]
    short = path.relative_to(Path.home())
    # A lone word would match far more than the path.
    return [str(short)] if len(short.parts) > 1 else [str(path), f"~/{short}", f"$HOME/{short}"]


def client_folder(variable: str, *usual: str) -> Path:
    """Where the variable says, or else in its usual place in the user's home."""
    return Path(os.environ.get(variable) or Path.home().joinpath(*usual)).expanduser().absolute()
