"""`crewroom mcp` and `crewroom hook`: the commands that an agent client such as Codex starts."""

import sys

import click


@click.command()
@click.option(
    "--client",
    type=click.Choice(["claude", "codex", "opencode", "gemini"]),
    help="Use the credentials and hooks that crewroom connect set up for this client.",
)
@click.option("--name", help="Use this fixed name for the agent. [env: CREWROOM_NAME]")
@click.option(
    "--take-over",
    is_flag=True,
    help="Take over the agent name if another client is using it. [env: CREWROOM_TAKE_OVER]",
)
def mcp(client: str | None, name: str | None, take_over: bool) -> None:
    """Serve the realm's MCP tools on standard input and output."""
    from crewroom.agent_clients.bridge.saved_connections import (
        MANUAL_CLIENT,
        SavedConnection,
        require_saved_connection,
    )
    from crewroom.agent_clients.bridge.stdio import run_bridge
    from crewroom.client.logins import person_transport, realm_url, token_from_environment
    from crewroom.client.transport import Transport

    def load_link() -> SavedConnection:
        if client:
            return require_saved_connection(client)
        from crewroom.agent_clients.setup.client_connection import get_or_create_manual_connection

        return get_or_create_manual_connection(realm_url(), person_transport)

    token = token_from_environment()
    token_transport = Transport(realm_url(), token) if token else None
    run_bridge(client or MANUAL_CLIENT, load_link, token_transport, name, take_over)


@click.command(hidden=True)
@click.argument("client")
@click.argument("words", nargs=-1)
def hook(client: str, words: tuple[str, ...]) -> None:
    """Handle one hook event that an agent client passes on standard input."""
    from crewroom.agent_clients.bridge.hooks import run_hook

    sys.exit(run_hook(client, words))
