"""Talking to a realm over HTTP. `Client` is loaded on first use, since its models take time."""

from typing import TYPE_CHECKING, Any

from crewroom.kernel.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    RateLimited,
    Refusal,
    TooLarge,
    Unauthenticated,
    Unavailable,
)

__all__ = [
    "Client",
    "Conflict",
    "Forbidden",
    "Invalid",
    "NotFound",
    "RateLimited",
    "Refusal",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
]

if TYPE_CHECKING:
    from crewroom.client.typed import Client
else:

    def __getattr__(name: str) -> Any:
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from crewroom.client.typed import Client

        return Client
