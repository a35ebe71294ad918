"""Requests to a homeserver as one account, with its answers turned into refusals.

No Matrix library is used: matrix-nio has no search and writes no account data, and mautrix drops
the time that a rate limit names.
"""

import contextlib
import json
import os
from functools import cache
from ssl import SSLContext
from typing import Any
from urllib.parse import quote

import httpx2

from crewroom import __version__
from crewroom.kernel import limits
from crewroom.kernel.errors import Refusal, TooLarge, Unavailable, refusal_for
from crewroom.substrates.port import Json
from crewroom.substrates.visiting.keyring import Login
from crewroom.substrates.visiting.patience import UNKNOWN, patiently, slow_down

LONG_POLL = 45  # seconds, under the time after which most proxies give up


def path(template: str, *names: str) -> str:
    """In the client API, unless it starts with a slash. Each name fills just one segment."""
    filled = template.format(*(quote(name, safe="").replace(".", "%2E") for name in names))
    return filled if filled.startswith("/") else f"/_matrix/client/{filled}"


@cache
def _trust() -> SSLContext:
    return httpx2.create_ssl_context()


class Wire:
    def __init__(self, login: Login) -> None:
        self.login = login
        self.server = login.user.partition(":")[2]
        self._http = httpx2.AsyncClient(
            base_url=login.url,
            headers={
                "Authorization": f"Bearer {login.secret}",
                "User-Agent": f"Crewroom/{__version__}",
            },
            verify=_trust(),
            follow_redirects=True,  # for media; the token does not go to another host
        )

    async def get(self, at: str, /, **query: Any) -> Json:
        return await self.ask("GET", at, None, **query)

    async def ask(self, method: str, at: str, body: Json | None, /, **query: Any) -> Json:
        return self._parsed(await self.exchange(method, at, query, json=body))

    async def send(self, room: str, kind: str, content: Json) -> str:
        """Every try has the same transaction id, so the event happens once."""
        at = path("v3/rooms/{}/send/{}/{}", room, kind, os.urandom(16).hex())
        try:
            return str((await self.ask("PUT", at, content))["event_id"])
        except Unavailable:
            raise Unavailable(
                "Matrix did not answer, so that may or may not be posted. Read the room before "
                "you send it again.",
                code=UNKNOWN,
            ) from None

    async def upload(self, name: str, content: bytes, media_type: str) -> str:
        at, headers = "/_matrix/media/v3/upload", {"Content-Type": media_type}
        answer = await self.exchange(
            "POST", at, {"filename": name}, content=content, headers=headers
        )
        return str(self._parsed(answer)["content_uri"])

    async def exchange(self, method: str, at: str, query: Json, **options: Any) -> bytes:
        options["params"] = {name: value for name, value in query.items() if value is not None}
        options["timeout"] = 20 + query.get("timeout", 0) / 1000
        return await patiently(lambda: self._once(method, at, options))

    async def _once(self, method: str, at: str, options: Json) -> bytes:
        content = bytearray()
        try:
            async with self._http.stream(method, at, **options) as response:
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > limits.UPLOAD_SIZE and "/media/" in at:
                        most = limits.UPLOAD_SIZE // limits.MIB
                        raise TooLarge(f"That file is over {most} MiB. Ask for a smaller one.")
        except httpx2.RequestError as error:
            raise Unavailable(
                f"Matrix does not answer at {self.login.url} ({type(error).__name__}). "
                "Try again later.",
                code="unreachable",
            ) from None
        if response.status_code >= 400:
            raise self._refusal(response, bytes(content))
        return bytes(content)

    def _parsed(self, content: bytes) -> Json:
        try:
            return dict(json.loads(content))
        except (ValueError, TypeError):
            raise self._stranger() from None

    def _refusal(self, response: httpx2.Response, content: bytes) -> Refusal:
        status = response.status_code
        said: Json = {}
        with contextlib.suppress(Refusal):
            said = self._parsed(content)
        if status == 429:
            header = response.headers.get("Retry-After", "")
            named = int(header) if header.isdecimal() else 1
            return slow_down("Matrix", said.get("retry_after_ms", 1000 * named) / 1000)
        if status >= 500:
            return Unavailable(f"Matrix is out of service ({status}). Try again later.")
        if "errcode" not in said and status != 413:
            return self._stranger()
        advice = " Its person can restart or connect the client again." if status == 401 else ""
        if said.get("errcode") == "M_UNRECOGNIZED":
            advice = " Crewroom needs a homeserver of Matrix 1.11 or later."
        reason = str(said.get("error", "It is too large")).rstrip(".")
        return refusal_for(status)(f"Matrix refused: {reason}.{advice}")

    def _stranger(self) -> Refusal:
        return Refusal(
            f"{self.login.url} answers, but not as a Matrix homeserver does. Check the address: "
            "it is often another than the one in user ids."
        )

    def handle(self, user: str) -> str:
        return user.removeprefix("@").removesuffix(f":{self.server}").lower()
