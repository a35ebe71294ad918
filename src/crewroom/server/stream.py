"""`GET /api/v1/events`: the operation `event.list`, repeated, as server-sent events."""

from collections.abc import AsyncIterator
from typing import Any, cast

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from crewroom.kernel.errors import Refusal
from crewroom.operations.dispatch import Dispatcher
from crewroom.server.callers import read_call
from crewroom.views.models import Events

_KEEP_ALIVE = 15


async def stream_events(request: Request) -> Response:
    realm: Dispatcher = request.app.state.realm
    token, _ = await read_call(request)

    async def next_page(**arguments: Any) -> Events:
        return cast(Events, await realm.call("event.list", arguments, token))

    async def frames(page: Events) -> AsyncIterator[str]:
        while True:
            text = "".join(
                f"id: {event.id}\ndata: {event.model_dump_json()}\n\n" for event in page.items
            )
            # An id alone moves the client's cursor past what it may not see, and shows life.
            yield text or f"id: {page.cursor}\n\n"
            if realm.draining:
                return
            try:
                page = await next_page(cursor=page.cursor, wait=_KEEP_ALIVE)
            except Refusal:
                return  # the client reconnects, and is told why

    first = await next_page(cursor=request.headers.get("last-event-id", "").strip() or None)
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(frames(first), headers=headers, media_type="text/event-stream")
