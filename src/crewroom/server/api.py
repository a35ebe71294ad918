"""`POST /api/v1/<operation>`: every operation, over HTTP."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from crewroom.operations.dispatch import Dispatcher
from crewroom.operations.registry import find_operation
from crewroom.operations.shapes import Output
from crewroom.operations.validation import parse_body
from crewroom.server.callers import read_call


async def call_operation(request: Request) -> Response:
    realm: Dispatcher = request.app.state.realm
    operation = find_operation(request.path_params["name"])
    token, body = await read_call(request, operation.body_size)
    calling = realm.call(
        operation.name,
        parse_body(body),
        token,
        key=request.headers.get("idempotency-key"),
        address=request.client.host if request.client else "",
    )
    reply = await (_while_connected(request, calling) if operation.until else calling)
    return Response(
        reply.model_dump_json(),
        headers={"Cache-Control": "no-store"},
        media_type="application/json",
    )


async def _while_connected(request: Request, calling: Coroutine[Any, Any, Output]) -> Output:
    """A wait ends with its caller, so that it takes no wake-up that nobody will hear."""
    call = asyncio.ensure_future(calling)
    hang_up = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([call, hang_up], return_when=asyncio.FIRST_COMPLETED)
        if not call.done():
            raise ClientDisconnect
        return call.result()
    finally:
        call.cancel()
        hang_up.cancel()
