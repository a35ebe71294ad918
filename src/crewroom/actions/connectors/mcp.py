"""`kind = "mcp"`: any MCP server, over stdio or HTTP. Each call has a session of its own."""

import contextlib
import json
import subprocess
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TextIO, cast

from pydantic import Field, PrivateAttr, model_validator

from crewroom.actions.connectors.base import (
    Address,
    Arguments,
    Connector,
    Offer,
    Outcome,
    Secret,
    ToolSettings,
    Verdict,
    origin_of,
    secrets_in,
)
from crewroom.kernel import limits

if TYPE_CHECKING:
    from mcp import Client

_FRESH = 5 * limits.MINUTE
_PAGES = 20
_REFUSED = (-32600, -32601, -32602)  # JSON-RPC: the request was not accepted


class McpTool(ToolSettings):
    key_argument: str | None = Field(None, description="Where it takes an idempotency key.")


class McpConnector(Connector):
    kind: Literal["mcp"]
    command: list[Secret] = Field([], repr=False, description="Starts a server over stdio.")
    env: dict[str, Secret] = Field({}, repr=False, description="Variables for that program.")
    cwd: Path = Field(Path("/"), description="The folder that it runs in.")
    url: Address | None = Field(
        None, repr=False, description="A server over HTTP, in place of command."
    )
    headers: dict[str, Secret] = Field({}, repr=False, description="Sent to that address.")
    tools: dict[str, McpTool] = Field({}, description="Settings for single tools.")

    _offers: dict[str, Offer] | None = PrivateAttr(None)
    _offered_at: float = PrivateAttr(0)

    @model_validator(mode="after")
    def _one_way_there(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        return self

    def destination(self) -> str:
        return f"the MCP server {origin_of(self.url) if self.url else Path(self.command[0]).name}"

    def route(self) -> Any:
        return [self.command, self.env, str(self.cwd), self.url, self.headers]

    def secrets(self) -> list[str]:
        addresses = [each for each in (self.url or "", *self.command) if "://" in each]
        inside = [secret for address in addresses for secret in secrets_in(address)]
        return [*inside, *self.env.values(), *self.headers.values()]

    def settings_for(self, tool: str) -> McpTool:
        own = self.tools.get(tool, McpTool())
        labels = {"risk": own.risk or self.risk, "privacy": own.privacy or self.privacy}
        return own.model_copy(update={**labels, "groups": own.groups + self.groups})

    def offers(self) -> dict[str, Offer] | None:
        return self._offers

    @contextlib.asynccontextmanager
    async def _session(self) -> AsyncIterator["Client"]:
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        async with contextlib.AsyncExitStack() as stack:
            if self.url:
                http = httpx2.AsyncClient(headers=self.headers, timeout=None)
                await stack.enter_async_context(http)
                way = streamable_http_client(self.url, http_client=http)
            else:
                program = StdioServerParameters(
                    command=self.command[0],
                    args=self.command[1:],
                    env=self.env,
                    cwd=self.cwd.expanduser(),
                )
                # What it logs may hold its secrets, so that stays out of the server's log.
                way = stdio_client(program, cast(TextIO, subprocess.DEVNULL))
            yield await stack.enter_async_context(Client(way, validate_tool_results=False))

    async def discover(self) -> None:
        if self._offers is not None and time.monotonic() - self._offered_at < _FRESH:
            return
        offers, cursor = {}, None
        async with self._session() as client:
            for _ in range(_PAGES):
                page = await client.list_tools(cursor=cursor)
                for tool in page.tools:
                    key = self.settings_for(tool.name).key_argument
                    required = [
                        name for name in tool.input_schema.get("required", []) if name != key
                    ]
                    schema = tool.input_schema | {"required": required}
                    offers[tool.name] = Offer(self.scrub(tool.description or ""), schema)
                if not (cursor := page.next_cursor):
                    break
        self._offers, self._offered_at = offers, time.monotonic()

    async def send(self, tool: str, arguments: Arguments, key: str) -> Outcome:
        if name := self.settings_for(tool).key_argument:
            arguments = {**arguments, name: key}
        outcome = Outcome(
            Verdict.FAILED, f"{self.destination().capitalize()} could not be reached."
        )
        # What is known so far stands, whatever goes wrong next, even in closing the session.
        with contextlib.suppress(Exception):
            async with self._session() as client:
                outcome = Outcome(Verdict.UNKNOWN, "The connection broke before the tool answered.")
                outcome = await _call(client, tool, arguments)
        return outcome


async def _call(client: "Client", tool: str, arguments: Arguments) -> Outcome:
    from mcp import MCPError

    try:
        result = await client.call_tool(tool, arguments)
    except MCPError as error:
        return Outcome(Verdict.FAILED if error.code in _REFUSED else Verdict.UNKNOWN, error.message)
    parts = [getattr(part, "text", f"[{part.type}]") for part in result.content]
    text = "\n".join(parts) or json.dumps(result.structured_content or {})
    return Outcome(Verdict.FAILED if result.is_error else Verdict.DONE, text)
