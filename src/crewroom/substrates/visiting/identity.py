"""Which account one running client acts as, and the retiring of those that are long gone."""

import asyncio
import contextlib
import fcntl
import itertools
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import IO

from crewroom.kernel.errors import Conflict, Unauthenticated
from crewroom.kernel.home import open_private
from crewroom.members.handles import handles_from
from crewroom.substrates.visiting.adapter import Adapter
from crewroom.substrates.visiting.keyring import Keyring, Login

_TRIES = 100  # names


class Identity:
    """A name is held by a lock on a file, so it is free the moment that its client ends."""

    def __init__(self, adapter: Adapter, keyring: Keyring, name: str, *, pinned: bool) -> None:
        self.adapter, self.keyring, self.name, self.pinned = adapter, keyring, name, pinned
        self.login: Login | None = None
        self.before_open: Callable[[], None] = lambda: None
        self.on_open: Callable[[str], None] = lambda handle: None
        self._conversation = ""
        self._lock: IO[str] | None = None
        self._held = contextlib.ExitStack()
        self._opening = asyncio.Lock()

    def minter(self) -> Login:
        if login := self.keyring.minter():
            return login
        raise Unauthenticated(
            f"This agent has no account on {self.adapter.title}, and nothing may mint one. Its "
            "person can run crewroom connect again, with --minter or --account.",
            code="not_connected",
        )

    async def open(self, *, create: bool) -> Login | None:
        """An account that is saved here is resumed. Only with `create` is one minted."""
        async with self._opening:
            if not self.login:
                self.before_open()
                self.login = await self._choose(create)
                if self.login:
                    self.on_open(self.login.handle)
            return self.login

    def converse(self, conversation: str) -> None:
        """Said before `open`, it gets a resumed conversation or a subagent the same account."""
        self._conversation = conversation
        if lock := self._lock:
            lock.truncate(0)
            lock.write(conversation)
            lock.flush()

    def show_life(self) -> None:
        if lock := self._lock:
            os.utime(lock.fileno())

    def close(self) -> None:
        self._lock = None
        self._held.close()

    async def _choose(self, create: bool) -> Login | None:
        for name in self._names():
            with contextlib.ExitStack() as trying:
                lock = trying.enter_context(_holding(self.keyring, name))
                if not lock and not self._had_conversation(name):
                    continue
                saved = self.keyring.agent(name)
                if saved and saved.pinned and not self.pinned:
                    continue
                login = await self._resume(name, saved)
                if not login and not create:
                    return None
                if login := login or await self._mint(name):
                    self._lock, self._held = lock, trying.pop_all()
                    self.converse(self._conversation)
                    return login
        raise Conflict(f"Another running client holds @{self.name}. Close that one first.")

    def _names(self) -> Iterator[str]:
        if self.pinned:
            yield self.name.strip().removeprefix("@").lower()
        else:
            yield from filter(self._had_conversation, self.keyring.names())
            yield from itertools.islice(handles_from(self.name), _TRIES)

    def _had_conversation(self, name: str) -> bool:
        with contextlib.suppress(OSError):
            noted = self.keyring.lock_file(name).read_text(encoding="utf-8")
            return bool(noted) and noted == self._conversation
        return False

    async def _resume(self, name: str, saved: Login | None) -> Login | None:
        if self.pinned and not (saved and saved.pinned):
            raise Unauthenticated(
                f"On {self.adapter.title} a pinned name needs credentials, and @{name} has none. "
                "Its person can give them with crewroom connect --account.",
                code="not_connected",
            )
        try:
            return await self.adapter.accounts(saved).identify() if saved else None
        except Unauthenticated:
            if self.pinned:
                raise
            return None  # it was retired, and minting brings it back

    async def _mint(self, name: str) -> Login | None:
        if login := await self.adapter.accounts(self.minter()).mint(name):
            self.keyring.save_agent(name, login)
        return login


@contextlib.contextmanager
def _holding(keyring: Keyring, name: str) -> Iterator[IO[str] | None]:
    """Gives None if another has the name."""
    path = keyring.lock_file(name)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "a", encoding="utf-8", opener=open_private) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            yield None
        else:
            yield file


async def retire_gone(
    adapter: Adapter, keyring: Keyring, minter: Login, away: float, *, dry_run: bool
) -> AsyncIterator[str]:
    """Deactivates each minted account that has shown no life for so long, here or on the server."""
    accounts = adapter.accounts(minter)
    for name, seen in sorted((await accounts.minted()).items()):
        with contextlib.suppress(FileNotFoundError):
            seen = max(seen, keyring.lock_file(name).stat().st_mtime)
        saved = keyring.agent(name)
        if time.time() - seen < away or (saved and saved.pinned):
            continue
        with _holding(keyring, name) as lock:
            if not lock:
                continue
            os.utime(lock.fileno(), (seen, seen))  # making the file is no sign of life
            if not dry_run:
                await accounts.retire(name)
                keyring.forget_agent(name)
        yield name
