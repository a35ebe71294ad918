"""Reads a request to the API: its token, proven if it is signed, and its body."""

from starlette.requests import Request

from crewroom.kernel import limits
from crewroom.operations.actor import Proven
from crewroom.operations.dispatch import Dispatcher
from crewroom.server.replies import bearer, read_body


async def read_call(request: Request, limit: int = limits.BODY_SIZE) -> tuple[str | None, bytes]:
    """A signature is checked once, here, so a wait or a stream may outlast it."""
    realm: Dispatcher = request.app.state.realm
    token = bearer(request)
    if token and "signature" in request.headers:
        claimed = Proven(token)  # it leaves this function only once the signature holds
        if key := (await realm.identify(claimed)).public_key:
            from crewroom.server.signatures import read_signed_body

            return claimed, await read_signed_body(request, key, limit)
    if limit > limits.BODY_SIZE:
        await realm.identify(token)  # strangers get no large buffer
    return token, await read_body(request, limit)
