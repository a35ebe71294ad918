"""Minting and retiring accounts through Synapse's admin API. Matrix itself has no way to."""

import os
from dataclasses import replace

from crewroom.kernel.errors import Forbidden, Invalid, NotFound
from crewroom.substrates.adapters.matrix.wire import Wire, path
from crewroom.substrates.port import Json
from crewroom.substrates.visiting.keyring import Login, server_address

_USER = "/_synapse/admin/v2/users/{}"


def read_token(text: str, url: str | None) -> Login:
    if not url:
        raise Invalid("Give the homeserver's address as --url, such as https://matrix.example.org")
    token = text.strip()
    if not (token and token.isascii() and token.isprintable()) or " " in token:
        raise Invalid("That is no access token. Save the token, and nothing else, in the file.")
    return Login(server_address(url), token)


class MatrixAccounts:
    def __init__(self, login: Login) -> None:
        self._login, self._wire = login, Wire(login)

    async def identify(self) -> Login:
        user = (await self._wire.get(path("v3/account/whoami")))["user_id"]
        return replace(self._login, user=user, handle=user[1:].partition(":")[0].lower())

    async def check_minting(self) -> None:
        try:
            await self._wire.get(path(_USER, self._login.user))
        except (Forbidden, NotFound):
            raise Forbidden(
                "Minting needs an admin of a Synapse server, and its admin API at this address. "
                "Give such a token as --minter, or this one as --account."
            ) from None

    async def mint(self, name: str) -> Login | None:
        user = self._user(name)
        if (found := await self._look_up(name)) and not await self._is_spare(name, found):
            return None
        password = os.urandom(24).hex()  # used once, since only the token is kept
        account = {"password": password, "displayname": name, "user_type": "bot"}
        marked: Json = {"external_ids": [self._mark(name)], "deactivated": False}
        await self._wire.ask("PUT", path(_USER, user), account | marked)
        proof = {
            "type": "m.login.password",
            "identifier": {"type": "m.id.user", "user": user},
            "password": password,
            "initial_device_display_name": "Crewroom",
        }
        token = (await self._wire.ask("POST", path("v3/login"), proof))["access_token"]
        return Login(self._login.url, token, user, name)

    async def minted(self) -> dict[str, float]:
        seen, start = {}, "0"
        while start:
            page = await self._wire.get("/_synapse/admin/v2/users", **{"from": start, "limit": 500})
            for each in page["users"]:
                name = self._wire.handle(each["name"])
                if each["user_type"] == "bot" and self._is_ours(name, await self._look_up(name)):
                    seen[name] = max(each["creation_ts"], each["last_seen_ts"] or 0) / 1000
            start = page.get("next_token", "")
        return seen

    async def retire(self, name: str) -> None:
        at = path("/_synapse/admin/v1/deactivate/{}", self._user(name))
        await self._wire.ask("POST", at, {"erase": False})

    async def _look_up(self, name: str) -> Json | None:
        try:
            return await self._wire.get(path(_USER, self._user(name)))
        except NotFound:
            return None

    async def _is_spare(self, name: str, account: Json) -> bool:
        """Ours, and logged in nowhere: retired, or minted by a try that broke off."""
        at = path(f"{_USER}/devices", self._user(name))
        return self._is_ours(name, account) and not (await self._wire.get(at))["devices"]

    def _is_ours(self, name: str, account: Json | None) -> bool:
        return account is not None and self._mark(name) in account["external_ids"]

    def _mark(self, name: str) -> Json:
        return {"auth_provider": "crewroom", "external_id": f"{self._login.user}/{name}"}

    def _user(self, name: str) -> str:
        return f"@{name}:{self._wire.server}"
