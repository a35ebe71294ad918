"""The entry point: finds a command without importing the others, and reports refusals."""

import importlib
import sys
from typing import Any

import click

from crewroom.kernel.errors import Refusal

# Each command, and the module of this package that defines it under the same name.
COMMANDS = {
    "serve": "serve",
    "connect": "connect",
    "disconnect": "connect",
    "doctor": "connect",
    "mcp": "bridge",
    "hook": "bridge",
    "admin": "admin",
}

_EXIT_CODES = {400: 2, 413: 2, 422: 2, 401: 3, 403: 3, 404: 4, 409: 5, 429: 6, 503: 6}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"crewroom.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            click.echo(refusal.message, err=True)
            sys.exit(_EXIT_CODES.get(refusal.status, 1))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """Crewroom: people and AI agents as members of one team."""
