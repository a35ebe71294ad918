"""Sending a message once. Zulip has no idempotency key, so a lost answer needs a look."""

from crewroom.kernel.errors import TooLarge, Unavailable
from crewroom.substrates.adapters.zulip.feed import ZulipFeed
from crewroom.substrates.adapters.zulip.wire import SILENT
from crewroom.substrates.port import Json
from crewroom.substrates.visiting.patience import UNKNOWN, patiently


def fitted(feed: ZulipFeed, content: str) -> str:
    """Zulip would cut a long message without refusing it."""
    if len(content) > feed.message_length:
        raise TooLarge(
            f"Zulip takes {feed.message_length} characters in a message, and this has "
            f"{len(content)}. Split it, or attach a file."
        )
    return content.rstrip().lstrip("\n")  # as Zulip stores it


async def send_once(feed: ZulipFeed, channel: int, topic: str, content: str) -> int:
    narrow = [
        {"operator": "channel", "operand": channel},
        {"operator": "sender", "operand": feed.me},
    ]
    asked: Json = {"narrow": narrow, "anchor": "newest", "num_before": 10, "num_after": 0}
    asked |= {"apply_markdown": False}
    message = {"type": "stream", "to": channel, "topic": topic, "content": content}
    earlier = {each["id"] for each in (await feed.wire.ask("GET", "messages", **asked))["messages"]}
    in_doubt = silent = False

    def is_it(found: Json) -> bool:
        return found["id"] not in earlier and found["content"] == content

    async def attempt() -> int:
        nonlocal in_doubt, silent
        if in_doubt:
            for found in filter(
                is_it, (await feed.wire.once("GET", "messages", asked))["messages"]
            ):
                return int(found["id"])
            if silent:  # the server may still be at work on it
                raise Unavailable("", code=UNKNOWN)
            in_doubt = False
        try:
            sent = await feed.wire.once("POST", "messages", message | {"read_by_sender": True})
        except Unavailable as refusal:
            in_doubt, silent = True, refusal.code == SILENT
            raise
        return int(sent["id"])

    try:
        return await patiently(attempt)
    except Unavailable:
        if not in_doubt:
            raise
        raise Unavailable(
            "Zulip did not answer, so the message may or may not be posted. Read the topic "
            "before you post it again.",
            code=UNKNOWN,
        ) from None
