"""Requests to Zulip as one account, with its answers turned into refusals."""

import contextlib
import os
from collections.abc import Callable
from functools import cached_property, partial
from typing import IO, Any, TypeVar

import anyio
import requests
import zulip

from crewroom import __version__
from crewroom.kernel import limits
from crewroom.kernel.errors import Invalid, Refusal, TooLarge, Unavailable, refusal_for
from crewroom.substrates.port import Json
from crewroom.substrates.visiting.keyring import Login
from crewroom.substrates.visiting.patience import patiently, slow_down

T = TypeVar("T")

_OLDEST = 272  # the feature level, within Zulip 9.0, at which an upload got its `url`
SILENT = "silent"  # the code of a request that was sent, and got no answer in time


class Wire:
    def __init__(self, login: Login) -> None:
        self.login = login

    async def ask(self, method: str, path: str, /, timeout: float = 15, **arguments: Any) -> Json:
        return await patiently(lambda: self.once(method, path, arguments, timeout=timeout))

    async def once(
        self, method: str, path: str, arguments: Json, *files: IO[bytes], timeout: float = 15
    ) -> Json:
        answer = await self._run(
            lambda: self._client.call_endpoint(
                path, method, arguments, files=list(files), timeout=timeout
            )
        )
        if answer.get("result") != "success":
            raise self._stranger()
        return answer

    async def content(self, path: str) -> bytes:
        """What the server keeps at a path outside its API."""
        return await patiently(lambda: self._run(partial(self._content, path)))

    def _content(self, path: str) -> bytes:
        assert self._client.session
        content = b""
        with self._client.session.get(self.login.url + path, stream=True, timeout=60) as response:
            for chunk in response.iter_content(limits.MIB):
                if len(content := content + chunk) > limits.UPLOAD_SIZE:
                    most = limits.UPLOAD_SIZE // limits.MIB
                    raise TooLarge(f"That file is over {most} MiB. Ask for a smaller one.")
        return content

    @cached_property
    def _client(self) -> zulip.Client:
        try:
            client = zulip.Client(
                self.login.user,
                self.login.secret,
                site=self.login.url,
                client=f"Crewroom/{__version__}",
                config_file=os.devnull,  # or it would read the person's own ~/.zuliprc
                insecure=False,
                retry_on_errors=False,  # its retries would post twice
            )
        except AssertionError:  # how it says that the server gave no version
            raise self._stranger() from None
        if client.feature_level < _OLDEST:
            raise Invalid(
                f"{self.login.url} has Zulip {client.zulip_version}, and Crewroom needs 9.0 or "
                "later. Ask its operator to upgrade it."
            )
        assert client.session
        client.session.hooks["response"].append(self._check)
        return client

    async def _run(self, request: Callable[[], T]) -> T:
        try:
            return await anyio.to_thread.run_sync(request, abandon_on_cancel=True)
        except (requests.RequestException, zulip.ZulipError) as error:
            raise Unavailable(
                f"Zulip does not answer at {self.login.url} ({type(error).__name__}). "
                "Try again later.",
                code=SILENT if isinstance(error, requests.ReadTimeout) else "unreachable",
            ) from None

    def _check(self, response: requests.Response, **_: Any) -> None:
        """The client would drop the status, which tells an outage from a refusal."""
        status = response.status_code
        if status < 400:
            return
        said: Json = {}
        with contextlib.suppress(ValueError, TypeError):
            said = dict(response.json())
        if status == 429:
            raise slow_down("Zulip", said.get("retry-after", 1))
        if status >= 500:
            raise Unavailable(f"Zulip is out of service ({status}). Try again later.")
        if "msg" not in said and status != 413:
            raise self._stranger()
        advice = " Its person can restart or connect the client again." if status == 401 else ""
        reason = str(said.get("msg", "It is too large")).rstrip(".")
        raise refusal_for(status)(
            f"Zulip refused: {reason}.{advice}", code=str(said.get("code", "")).lower()
        )

    def _stranger(self) -> Refusal:
        return Unavailable(
            f"{self.login.url} answers, but not as Zulip does. Check the address, and any proxy."
        )


def number(message: object) -> int:
    text = str(message)
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise Invalid("That is no message id. Give one from an earlier result.")
    return int(text)
