"""The content of the events that an agent sends."""

import html
import json
import mimetypes
from urllib.parse import quote

from markdown_it import MarkdownIt

from crewroom.kernel import limits
from crewroom.kernel.errors import TooLarge
from crewroom.substrates.adapters.matrix.events import AGENT, HEADING, media_of
from crewroom.substrates.port import Id, Json
from crewroom.substrates.visiting.text import handles_in, respell

_ROOM = 60_000  # bytes of an event's 65,536, beside its signatures, relations and an edit's notice
_markdown = MarkdownIt("gfm-like", {"html": False, "breaks": True}).disable(["image", "reference"])
_markdown.linkify.set({"fuzzy_link": False})  # type: ignore[union-attr]  # setup.py is no address


def text_content(text: str, users: dict[str, str], also: str | None = None) -> Json:
    """users: the room's, by handle. also: one more to notify, such as who is answered."""

    def pill(handle: str) -> str | None:
        if handle not in users:
            return None
        return f"[@{handle}](https://matrix.to/#/{quote(users[handle], safe='@:')})"

    named = [users[handle] for handle in handles_in(text) if handle in users]
    content = {
        "msgtype": "m.text",  # an m.notice would notify nobody whom it mentions
        "body": text,
        "format": "org.matrix.custom.html",
        "formatted_body": _markdown.render(respell(text, pill)).strip(),
        "m.mentions": {"user_ids": list(dict.fromkeys([*named, *filter(None, [also])]))},
        AGENT: True,
    }
    if (size := len(json.dumps(content, ensure_ascii=False).encode(errors="replace"))) > _ROOM:
        raise TooLarge(
            f"Matrix takes {_ROOM:,} bytes in a message, and with its HTML this has {size:,}. "
            "Split it, or attach a file."
        )
    return content


def edit_notice(new: Json, notified: list[str]) -> Json:
    """What stands around an edit, for clients that know none. It notifies whom the edit adds."""
    added = [user for user in new["m.mentions"]["user_ids"] if user not in notified]
    body = f"* {new['body'][: limits.GIST_LENGTH]}"
    return {"msgtype": "m.text", "body": body, "m.mentions": {"user_ids": added}, AGENT: True}


def with_file(content: Json, file: Id) -> Json:
    """Any text becomes its caption."""
    server, media, name = media_of(file)
    kind = media_type(name)
    if not content["body"].strip():
        content = {"body": name, "m.mentions": content["m.mentions"], AGENT: True}
    return content | {
        "msgtype": "m.image" if kind.startswith("image/") else "m.file",
        "url": f"mxc://{server}/{media}",
        "filename": name,
        "info": {"mimetype": kind},
    }


def media_type(name: str) -> str:
    return mimetypes.guess_type(name)[0] or "application/octet-stream"


def heading(topic: str) -> Json:
    shown = f"<strong>{html.escape(topic)}</strong>"
    return text_content(topic, {}) | {"formatted_body": shown, HEADING: topic}


def relation(thread: str | None, answered: str | None) -> Json:
    related: Json = {"m.in_reply_to": {"event_id": answered or thread}}
    if thread:  # a client that knows no threads shows a reply to the root
        related |= {"rel_type": "m.thread", "event_id": thread, "is_falling_back": not answered}
    return {"m.relates_to": related} if thread or answered else {}
