"""What every route shares: reading the bearer token and the body, and answering with a refusal."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from crewroom.kernel import limits
from crewroom.kernel.errors import Refusal, TooLarge


def bearer(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


async def read_body(request: Request, limit: int = limits.BODY_SIZE) -> bytes:
    body = bytearray()
    if int(request.headers.get("content-length", 0)) <= limit:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                break
        else:
            return bytes(body)
    raise TooLarge(
        f"A request has at most {limits.BODY_SIZE // limits.MIB} MiB, and a file "
        f"{limits.UPLOAD_SIZE // limits.MIB} MiB. Send less, or use file.upload."
    )


def refuse(refusal: Refusal) -> Response:
    response = JSONResponse(refusal.as_json(), refusal.status)
    if refusal.retry_after:
        response.headers["Retry-After"] = str(refusal.retry_after)
    if refusal.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
