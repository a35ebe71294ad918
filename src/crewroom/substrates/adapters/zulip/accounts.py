"""Minting and retiring bots. The minter is a person's account, since no bot may own another."""

import configparser
import re
from dataclasses import replace
from datetime import datetime

from crewroom.kernel.errors import Forbidden, Invalid
from crewroom.substrates.adapters.zulip.directory import Directory
from crewroom.substrates.adapters.zulip.wire import Wire
from crewroom.substrates.port import Json
from crewroom.substrates.visiting.keyring import Login, server_address

_MARK = "-crewroom"  # in a minted bot's address, so that no other bot is ever retired
_MINTED = re.compile(rf"(\w+){_MARK}-bot@.+")


def read_zuliprc(text: str, url: str | None) -> Login:
    settings = configparser.ConfigParser(interpolation=None)
    try:
        settings.read_string("\n".join(map(str.strip, text.splitlines())))
        api = settings["api"]
        f"{api['email']}:{api['key']}".encode("latin-1")  # as a header must hold them
        return Login(server_address(url or api["site"]), api["key"], api["email"])
    except (configparser.Error, KeyError, UnicodeError):
        raise Invalid(
            "That is no zuliprc: it needs [api] with email, key and site. Download it again."
        ) from None


class ZulipAccounts:
    def __init__(self, login: Login) -> None:
        self._login, self._wire = login, Wire(login)
        self._directory = Directory(self._wire)

    async def identify(self) -> Login:
        me = await self._wire.ask("GET", "users/me")
        await self._directory.load_people()
        return replace(self._login, handle=self._directory.handles[me["user_id"]])

    async def check_minting(self) -> None:
        me = await self._wire.ask("GET", "users/me")
        if me["is_bot"] or me["is_guest"]:
            raise Forbidden(
                "Zulip lets no bot or guest create bots. Give a member's zuliprc as --minter, "
                "or this one as --account."
            )

    async def mint(self, name: str) -> Login | None:
        bot = (await self._bots()).get(name)
        people = self._directory.people.values()
        if self._directory.by_handle.get(name) or (
            not bot and any(_minted_name(each) == name for each in people)
        ):
            return None
        if bot and bot["is_active"]:  # under another name, which its owner gave it
            return None
        if bot:
            await self._wire.ask("POST", f"users/{bot['user_id']}/reactivate")
            # A new key shuts out whichever machine had the account before.
            made = await self._wire.ask("POST", f"bots/{bot['user_id']}/api_key/regenerate")
        else:
            made = await self._wire.ask("POST", "bots", full_name=name, short_name=name + _MARK)
            bot = (await self._bots())[name]
        handle = self._directory.handles[bot["user_id"]] if bot["is_active"] else name
        return Login(self._login.url, made["api_key"], bot["email"], handle)

    async def minted(self) -> dict[str, float]:
        """Bots have no presence, so the server knows only of their last message."""
        seen = {}
        for name, bot in (await self._bots()).items():
            if bot["is_active"]:
                narrow = [["channels", "public"], ["sender", bot["email"]]]
                last = await self._wire.ask(
                    "GET", "messages", narrow=narrow, anchor="newest", num_before=1, num_after=0
                )
                joined = datetime.fromisoformat(bot["date_joined"]).timestamp()
                seen[name] = max([joined, *(each["timestamp"] for each in last["messages"])])
        return seen

    async def retire(self, name: str) -> None:
        await self._wire.ask("DELETE", f"bots/{(await self._bots())[name]['user_id']}")

    async def _bots(self) -> dict[str, Json]:
        me = await self._wire.ask("GET", "users/me")
        await self._directory.load_people()
        return {
            name: each
            for each in self._directory.people.values()
            if (name := _minted_name(each)) and each.get("bot_owner_id") == me["user_id"]
        }


def _minted_name(user: Json) -> str | None:
    found = _MINTED.fullmatch(user["email"])
    return found[1] if found and user["is_bot"] else None
