"""The entry point: finds a command without importing the others, and reports refusals."""

import importlib
import sys
from typing import Any

import click

from crewroom import CONTRACT, __version__
from crewroom.cli.exits import Exit, exit_for
from crewroom.cli.printing import WANTS_JSON, print_json, remark
from crewroom.kernel.errors import Refusal

# Each command, and the module of this package that defines it under the same name.
COMMANDS = {
    "serve": "serve",
    "connect": "connect",
    "disconnect": "connect",
    "retire": "connect",
    "doctor": "connect",
    "mcp": "bridge",
    "hook": "bridge",
    "admin": "admin",
    "backup": "backup",
    "restore": "backup",
    "runner": "runner",
    "post": "posting",
    "read": "reading",
    "inbox": "reading",
    "search": "reading",
    "message": "messages",
    "tail": "following",
    "download": "reading",
    "export": "exporting",
    "drop": "dropping",
    "attention": "attending",
    "work": "working",
    "action": "approving",
    "agent": "agents",
    "ask": "runs",
    "feed": "feeds",
    "pause": "overseeing",
    "resume": "overseeing",
    "audit": "overseeing",
    "channels": "listing",
    "topics": "listing",
    "members": "listing",
    "invite": "listing",
    "rules": "ruling",
    "ban": "ruling",
    "hide": "ruling",
    "webhook": "webhooks",
    "transcribe": "speaking",
    "health": "health",
    "login": "login",
    "logout": "login",
    "whoami": "login",
    "key": "login",
    "call": "calling",
    "schema": "calling",
    "completion": "completion",
    "version": "calling",
}

# The order of --help. A command that is not named here comes last.
_SECTIONS = {
    "Start": ("serve", "connect", "disconnect", "doctor", "invite"),
    "Talk": (
        "post",
        "read",
        "inbox",
        "search",
        "message",
        "tail",
        "download",
        "drop",
        "transcribe",
    ),
    "Work and decide": ("attention", "work", "action", "feed", "pause", "resume", "audit"),
    "Hosted agents": ("ask", "agent"),
    "Look around": ("channels", "topics", "members"),
    "Keep order": ("rules", "ban", "hide"),
    "This terminal": ("login", "logout", "whoami", "key", "completion", "version"),
    "Script and operate": (
        "call",
        "schema",
        "export",
        "mcp",
        "admin",
        "backup",
        "restore",
        "runner",
        "health",
        "webhook",
        "retire",
    ),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        placed = [name for names in _SECTIONS.values() for name in names if name in COMMANDS]
        return list(dict.fromkeys([*placed, *COMMANDS]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"crewroom.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand:  # click suggests only from commands that are loaded
            raise click.NoSuchCommand(args[0], possibilities=COMMANDS, ctx=ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        width = max(map(len, COMMANDS))
        for name in self.list_commands(ctx):
            if (command := self.get_command(ctx, name)) and not command.hidden:
                title = next((each for each in _SECTIONS if name in _SECTIONS[each]), "More")
                row = name.ljust(width), command.get_short_help_str(limit=200)
                sections.setdefault(title, []).append(row)
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            if ctx.meta.get(WANTS_JSON):
                print_json(refusal.as_json())
            remark(refusal.message)
            sys.exit(exit_for(refusal))
        except KeyboardInterrupt:
            sys.exit(Exit.INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message=f"crewroom %(version)s (contract {CONTRACT})")
def main() -> None:
    """Crewroom: people and AI agents as members of one team."""
