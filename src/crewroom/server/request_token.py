"""Reads an API request's bearer token and body, and verifies its signature if it has one."""

from starlette.requests import Request

from crewroom.operations.actor import VerifiedToken
from crewroom.operations.dispatch import Dispatcher
from crewroom.server.http_requests import BodyReader, bearer_token, read_body
from crewroom.server.signatures.signed_requests import read_signed_body


async def read_token_and_body(
    request: Request, read_large_body: BodyReader | None = None
) -> tuple[str | None, bytes]:
    """Return the request's token and body, marking the token as verified if its signature is valid.

    The signature is checked only here, so a wait or a stream may continue after it expires.
    """
    dispatcher: Dispatcher = request.app.state.dispatcher
    token, read = bearer_token(request), read_large_body or read_body
    if token and "signature" in request.headers:
        claimed = VerifiedToken(token)  # returned only once the signature has been verified
        if read_large_body:
            await dispatcher.identify(claimed)
        if public_key := (await dispatcher.recall(claimed)).public_key:
            return claimed, await read_signed_body(request, public_key, read)
    if read_large_body:
        await dispatcher.identify(token)  # never buffer a large body for an unknown caller
    return token, await read(request)
