"""A keep-alive HTTP client that does as little as it can, to leave the cores to the server."""

import asyncio
import json
import os
from typing import Any
from urllib.parse import urlsplit

from benchmarks.figures import require


class Connection:
    """One call at a time, each with an idempotency key of its own."""

    def __init__(self, url: str, token: str) -> None:
        self.token = token
        self._url = urlsplit(url)
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def call(self, operation: str, **arguments: Any) -> Any:
        if self._streams is None:
            self._streams = await asyncio.open_connection(self._url.hostname, self._url.port)
        reader, writer = self._streams
        body = json.dumps(arguments)
        writer.write(
            f"POST /api/v1/{operation} HTTP/1.1\r\nHost: {self._url.netloc}\r\n"
            f"Authorization: Bearer {self.token}\r\nIdempotency-Key: {os.urandom(16).hex()}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        length = int(head.partition(b"content-length:")[2].partition(b"\r")[0])
        answer = json.loads(await reader.readexactly(length))
        if not head.startswith(b"http/1.1 200"):
            require(False, f"{operation} was refused: {answer}")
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
