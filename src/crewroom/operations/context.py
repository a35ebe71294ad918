"""What a domain function works with: its transaction, its caller and the time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from crewroom.kernel.vault import Vault
from crewroom.operations.actor import Actor
from crewroom.store.transaction import Transaction

Handlers = Mapping[type, Sequence[Callable[["Context", Any], None]]]


@dataclass
class Installation:
    """What stays the same for as long as a realm runs."""

    url: str
    vault: Vault
    handlers: Handlers
    local_proof: str


@dataclass(slots=True)
class Context:
    db: Transaction
    actor: Actor
    now: datetime
    realm: Installation

    def after(self, seconds: float) -> datetime:
        return self.now + timedelta(seconds=seconds)

    def ago(self, seconds: float) -> datetime:
        return self.now - timedelta(seconds=seconds)

    def emit(
        self, kind: str, *, channel_id: int | None = None, only: int | None = None, **ids: int
    ) -> None:
        """Log an event for all members, for a channel's readers, or `only` for one member."""
        self.db.news.events.append(
            {"at": self.now, "type": kind, "channel_id": channel_id, "member_id": only, "data": ids}
        )
        if only is not None:
            self.ring(only)

    def ring(self, *member_ids: int) -> None:
        """Have these members' waiting calls look again after the commit."""
        self.db.news.members.update(member_ids)

    def signal(self, signal: object) -> None:
        """Tell higher packages, within this transaction."""
        for handle in self.realm.handlers[type(signal)]:
            handle(self, signal)
