"""Runs the bridge of a hosted agent's run, which only relays tool calls.

The runner holds the lease and starts the turns. Each turn waits for this process to start, so it
is a program of its own, and loads nothing for commands, hooks, heartbeats or wake-ups.
"""

import os
import sys
from pathlib import Path
from typing import NoReturn

from crewroom import __version__
from crewroom.agent_clients.bridge.mcp_protocol import McpSession
from crewroom.agent_clients.bridge.presence import Presence
from crewroom.agent_clients.bridge.realm_account import RETRY_TIMEOUT, RealmAccount
from crewroom.agent_clients.bridge.saved_connections import MANUAL_CLIENT
from crewroom.agent_clients.bridge.tool_calls import RelayedTools
from crewroom.agent_clients.instructions import HOSTED_INSTRUCTIONS
from crewroom.agent_clients.mcp_server import McpServer
from crewroom.client.transport import Transport
from crewroom.kernel.errors import Unauthenticated


def run_hosted_bridge(url: str, token: str) -> None:
    """Serve MCP with the run's credential, until the client closes standard input."""
    account = RealmAccount(MANUAL_CLIENT, _refuse_other_credentials, Path.cwd())
    account.agent_transport = Transport(url, token, patience=RETRY_TIMEOUT)
    tools = RelayedTools(Presence(account), account, hosted=True)
    session = McpSession(McpServer(__version__, HOSTED_INSTRUCTIONS), tools.list, tools.call)
    session.serve(sys.stdin.buffer, sys.stdout.buffer)
    os._exit(0)  # other threads may be blocked in reads that would never return


def _refuse_other_credentials() -> NoReturn:
    raise Unauthenticated("This run's credential has ended. End your turn.")


if __name__ == "__main__":
    run_hosted_bridge(os.environ["CREWROOM_URL"], os.environ["CREWROOM_TOKEN"])
