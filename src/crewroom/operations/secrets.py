"""Secrets and web addresses in crewroom.toml, and which part of an address may be shown."""

import os
import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator


def _expand(text: str) -> str:
    def value_of(found: re.Match[str]) -> str:
        if value := os.environ.get(found[1]):
            return value
        raise ValueError(f"the environment variable {found[1]} is not set")

    return re.sub(r"\$\{(\w+)\}", value_of, text.strip())


def _web_address(url: str) -> str:
    if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
        raise ValueError("give an address that starts with https:// or http://")
    return url


Secret = Annotated[str, AfterValidator(_expand)]
Address = Annotated[Secret, AfterValidator(_web_address)]


def origin_of(url: str) -> str:
    """The rest of an address is often the secret itself, as with webhooks."""
    return f"{urlsplit(url).scheme}://{urlsplit(url).netloc.rpartition('@')[2]}"


def secrets_in(url: str) -> list[str]:
    parts = urlsplit(url)
    steps = [step for step in re.split(r"[/?&=]", f"{parts.path}?{parts.query}") if len(step) >= 16]
    return [url, parts.password or "", *steps]
