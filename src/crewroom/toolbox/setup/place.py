"""What every client's set-up needs to know about this machine."""

import os
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

ADMIN = "crewroom admin"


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
        return [_spelling(path) for path in (self.home, self.login)]


def _spelling(path: Path) -> str:
    if path.is_relative_to(Path.home()):
        short = path.relative_to(Path.home())
        if len(short.parts) > 1:  # a lone word would match far more than the path
            return str(short)
    return str(path)


def folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
