"""A keep-alive HTTP client that does as little as it can, to leave the cores to the server."""

import asyncio
import json
import os
from typing import Any
from urllib.parse import urlsplit

from benchmarks.figures import require


async def _chunks(reader: asyncio.StreamReader) -> bytes:
    body = b""
    while size := int(await reader.readline(), 16):
        body += (await reader.readexactly(size + 2))[:-2]
    await reader.readline()
    return body


class Connection:
    """One call at a time, each with an idempotency key of its own."""

    def __init__(self, url: str, token: str) -> None:
        self.token = token
        self._url = urlsplit(url)
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def call(self, operation: str, **arguments: Any) -> Any:
        key = f"Idempotency-Key: {os.urandom(16).hex()}\r\n"
        return await self.request("POST", f"/api/v1/{operation}", arguments, key)

    async def request(self, method: str, path: str, given: Any = None, headers: str = "") -> Any:
        if self._streams is None:
            self._streams = await asyncio.open_connection(self._url.hostname, self._url.port)
        reader, writer = self._streams
        body = "" if given is None else json.dumps(given)
        if self.token:
            headers += f"Authorization: Bearer {self.token}\r\n"
        writer.write(
            f"{method} {path} HTTP/1.1\r\nHost: {self._url.netloc}\r\n{headers}"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        if length := head.partition(b"content-length:")[2].partition(b"\r")[0]:
            answer = json.loads(await reader.readexactly(int(length)))
        else:
            answer = json.loads(await _chunks(reader))
        if not head.startswith(b"http/1.1 2"):
            require(False, f"{path} was refused: {answer}")
        return answer

    async def every(self, operation: str, **arguments: Any) -> list[Any]:
        items, page = [], {"more": True, "cursor": None}
        while page["more"]:
            page = await self.call(operation, **arguments, limit=200, cursor=page["cursor"])
            items += page["items"]
        return items

    def close(self) -> None:
        """The next call connects again."""
        if self._streams:
            self._streams[1].close()
            self._streams = None
