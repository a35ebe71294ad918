"""Handles `POST /api/v1/tools`, which runs a whole tool call for a bridge in one request.

The body has the tool's `name` and `arguments`. Without a name, the reply lists the tools.
"""

import contextlib
import hashlib
import os
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any, cast

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from crewroom.agent_clients.tools import catalog
from crewroom.agent_clients.tools.results import text_content
from crewroom.kernel.errors import Invalid, Refusal
from crewroom.operations.actor import NO_MEMBER_ID, Actor
from crewroom.operations.context import NeedsTurn, NeedsWrite
from crewroom.operations.dispatch import Dispatcher
from crewroom.operations.field_types import Output
from crewroom.operations.registry import find_operation
from crewroom.operations.validation import parse_body
from crewroom.server.http_requests import await_while_connected, client_address
from crewroom.server.request_token import read_token_and_body
from crewroom.substrates.chat_interface import Feature, Json, Substrate, T
from crewroom.substrates.crewroom_chat import Call, CrewroomChat
from crewroom.substrates.inbox_check import empty_inbox, is_inbox_check

# What these are given depends on what is unread, which the first try of a call has changed.
_MARKING_OPERATIONS = ("message.mark_read", "rules.mark_read", "inbox.ack")
_LOST_REPLY = {
    "partial": "An earlier reply to this call was lost. Messages before these may have been "
    "marked as read without reaching you: read with before."
}


class _Operations:
    """Calls the operations of one tool call.

    A bridge repeats the whole tool call if its reply is lost. So the idempotency key of each
    operation is derived from the request's, and a repeated write returns its first result.
    """

    def __init__(self, request: Request, token: str | None) -> None:
        self.differs_from_earlier_try = False
        self._request, self._token = request, token
        self._key = request.headers.get("idempotency-key") or os.urandom(16).hex()
        self._calls = Counter[str]()

    async def call(self, operation: str, arguments: Json, key: str | None) -> Json:
        self._calls[operation] += 1
        step = f"{self._key} {operation} {self._calls[operation]}"
        try:
            return await self._dispatch(operation, arguments, key or _digest(step))
        except Refusal as refusal:
            if refusal.code == "needs_member" and is_inbox_check(operation, arguments):
                return empty_inbox()
            if refusal.code != "key_reused" or operation not in _MARKING_OPERATIONS:
                raise
        self.differs_from_earlier_try = True
        return await self._dispatch(operation, arguments, None)

    async def _dispatch(self, operation: str, arguments: Json, key: str | None) -> Json:
        dispatcher: Dispatcher = self._request.app.state.dispatcher
        may_wait = find_operation(operation).until and arguments.get("wait")
        address = client_address(self._request)
        call = dispatcher.call(
            operation, arguments, self._token, idempotency_key=key, address=address
        )
        output = await (await_while_connected(self._request, call) if may_wait else call)
        return output.model_dump(mode="json")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class ServerChat(CrewroomChat):
    """The chat interface for tools that run on the server."""

    def __init__(self, dispatcher: Dispatcher, token: str | None, actor: Actor, call: Call) -> None:
        super().__init__(call, lambda: actor.id != NO_MEMBER_ID)
        self._dispatcher, self._token = dispatcher, token
        if actor.run:
            self.features |= {Feature.HOSTED}

    async def read_together(self, read: Callable[[Substrate], Coroutine[Any, Any, T]]) -> T:
        def run(call_read: Callable[[str, Any], Output]) -> T:
            async def call(operation: str, arguments: Json, _: str | None) -> Json:
                return call_read(operation, arguments).model_dump(mode="json")

            return _run_without_loop(read(CrewroomChat(call, self._has_member)))

        try:
            return await self._dispatcher.read_together(self._token, run)
        except (NeedsWrite, NeedsTurn):
            return await read(self)


def _run_without_loop(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never waits, on this thread."""
    with contextlib.closing(coroutine):
        try:
            coroutine.send(None)
        except StopIteration as finished:
            return cast(T, finished.value)
    raise RuntimeError("A tool waited inside a read transaction.")


async def run_tool(request: Request) -> Response:
    token, body = await read_token_and_body(request)
    dispatcher: Dispatcher = request.app.state.dispatcher
    operations = _Operations(request, token)
    chat = ServerChat(dispatcher, token, await dispatcher.recall(token), operations.call)
    match parse_body(body):
        case {"name": str(name), "arguments": dict(arguments)}:
            result = await catalog.call_tool(chat, name, arguments)
        case dict(fields) if not fields:
            await dispatcher.identify(token)  # a tool's operations do this, but a list has none
            result = await catalog.list_tools(chat)
        case _:
            raise Invalid("Give a tool's name and its arguments, or nothing to list the tools.")
    if operations.differs_from_earlier_try:
        result["content"].append(text_content(_LOST_REPLY))
    return JSONResponse(result, headers={"Cache-Control": "no-store"})
