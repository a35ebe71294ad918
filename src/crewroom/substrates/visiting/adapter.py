"""What an adapter supplies: a way to read credentials, to mint accounts, and to chat."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from crewroom.substrates.visiting.keyring import Login

if TYPE_CHECKING:
    from crewroom.substrates.visiting.identity import Identity
    from crewroom.substrates.visiting.visitor import Visitor


class Accounts(Protocol):
    """What one login can do about accounts. All but `identify` are for the minting account."""

    async def identify(self) -> Login:
        """The login with its user and handle, as the server knows them."""

    async def check_minting(self) -> None:
        """Refuses, with the reason, a login that cannot mint."""

    async def mint(self, name: str) -> Login | None:
        """A new account, or a retired one brought back. None if the name is someone else's."""

    async def minted(self) -> dict[str, float]:
        """The active accounts that this login has minted, each with its last sign of life."""

    async def retire(self, name: str) -> None: ...


@dataclass(frozen=True)
class Adapter:
    title: str
    credentials: str  # what a file of them is, and where a person gets one
    first_step: str  # how a person gets a new agent's attention
    read_login: Callable[[str, str | None], Login]  # from that file's text, and any address given
    accounts: Callable[[Login], Accounts]
    chat: "Callable[[Identity], Visitor[Any]]"
