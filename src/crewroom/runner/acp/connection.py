"""Exchanges JSON-RPC messages with an agent's process, one on each line.

The ACP library's schema takes most of a second to load, and the session uses none of it. The tests
check the messages against that schema.
"""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Awaitable, Callable
from typing import Any, Self

import structlog

Json = dict[str, Any]
# Method, parameters, and whether it is a notification. It must not wait during a notification.
Handler = Callable[[str, Any, bool], Awaitable[Any]]

METHOD_NOT_FOUND, _INTERNAL_ERROR, _CANCELLED = -32601, -32603, -32800

log = structlog.get_logger()


class RequestError(Exception):
    """The error with which either side answers a request."""

    def __init__(self, code: int, message: str, data: Any = None) -> None:
        super().__init__(message)
        self.code, self.data = code, data


class Connection:
    """Receives messages for the duration of an `async with` block."""

    def __init__(
        self, handler: Handler, writer: asyncio.StreamWriter, reader: asyncio.StreamReader
    ) -> None:
        self._handler, self._writer, self._reader = handler, writer, reader
        self._ids = itertools.count()
        self._responses: dict[int, asyncio.Future[Json]] = {}
        self._answering: dict[asyncio.Task[None], object] = {}  # with the id of each request

    async def __aenter__(self) -> Self:
        self._receiving = asyncio.create_task(self._receive())
        return self

    async def __aexit__(self, *_: object) -> None:
        tasks = [self._receiving, *self._answering]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def send_request(self, method: str, params: Json) -> Any:
        """Return the result. Raise `RequestError`, or `ConnectionError` if the output ends."""
        request_id = next(self._ids)
        response = self._responses[request_id] = asyncio.get_running_loop().create_future()
        try:
            await self._send(id=request_id, method=method, params=params)
            await asyncio.wait([response, self._receiving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._responses[request_id]
        if not response.done():
            raise ConnectionError("The agent closed its output.")
        if "result" in (message := response.result()) or "error" not in message:
            return message.get("result")
        error = message["error"] if isinstance(message["error"], dict) else {}
        code, text = error.get("code", _INTERNAL_ERROR), error.get("message", "Error")
        raise RequestError(code, text, error.get("data"))

    async def send_notification(self, method: str, params: Json) -> None:
        await self._send(method=method, params=params)

    async def _send(self, **message: Any) -> None:
        self._writer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        await self._writer.drain()

    async def _read_line(self) -> bytes:
        """Return the next line, even if it is longer than the reader's buffer."""
        parts: list[bytes] = []
        while True:
            try:
                return b"".join([*parts, await self._reader.readuntil(b"\n")])
            except asyncio.LimitOverrunError as overrun:
                parts.append(await self._reader.readexactly(overrun.consumed))
            except asyncio.IncompleteReadError as end:
                return b"".join([*parts, end.partial])

    async def _receive(self) -> None:
        while line := await self._read_line():
            try:
                message = json.loads(line)
            except (ValueError, RecursionError):  # some clients also log to their output
                continue
            match message:
                case {"method": str(method), "id": request_id}:
                    task = asyncio.create_task(self._answer(request_id, method, message))
                    self._answering[task] = request_id
                    task.add_done_callback(self._answering.pop)
                case {"method": "$/cancel_request", "params": {"requestId": request_id}}:
                    await self._cancel_answer(request_id)
                case {"method": str(method)}:
                    await self._run_handler(method, message, is_notification=True)
                case {"id": int(request_id)} if request_id in self._responses:
                    if not (response := self._responses[request_id]).done():
                        response.set_result(message)

    async def _run_handler(self, method: str, message: Json, *, is_notification: bool) -> Json:
        try:
            return {"result": await self._handler(method, message.get("params"), is_notification)}
        except RequestError as error:
            return {"error": {"code": error.code, "message": str(error), "data": error.data}}
        except Exception:  # one odd message must not end the turn
            log.exception("an agent's message could not be handled", method=method)
            return {"error": {"code": _INTERNAL_ERROR, "message": "Internal error"}}

    async def _answer(self, request_id: object, method: str, message: Json) -> None:
        await self._respond(
            request_id, await self._run_handler(method, message, is_notification=False)
        )

    async def _cancel_answer(self, request_id: object) -> None:
        for task, answered_id in list(self._answering.items()):
            if answered_id == request_id and task.cancel():
                error = {"code": _CANCELLED, "message": "Request cancelled"}
                await self._respond(request_id, {"error": error})

    async def _respond(self, request_id: object, outcome: Json) -> None:
        # The agent has exited. With uvloop, a closed pipe raises RuntimeError.
        with contextlib.suppress(ConnectionError, RuntimeError):
            await self._send(id=request_id, **outcome)
