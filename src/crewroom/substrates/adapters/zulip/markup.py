"""Between Zulip's Markdown and the port's messages: mentions, replies and attachments."""

import re
from datetime import UTC, datetime
from urllib.parse import unquote

from crewroom.chat.markdown import gist_of
from crewroom.kernel.errors import Invalid
from crewroom.substrates.adapters.zulip.directory import Directory, handle_of
from crewroom.substrates.port import File, Json, Message, Quote
from crewroom.substrates.visiting.text import handles_in, respell

# Zulip has no link from a reply to its message but this, which "Quote message" writes.
REPLY = re.compile(
    r"@_\*\*[^*|]*\|(?P<author>\d{1,15})\*\* \[[^\]]+\]\(\S*/near/(?P<id>\d{1,15})\):\n"
    r"(?P<fence>`{3,})quote\n(?P<text>.*?)\n(?P=fence)(?:\n+|$)",
    re.DOTALL,
)
_UPLOAD = r"/user_uploads/\d+/(?:[\w-]+/){2}[^\s/?#()\\]+"
_LINK = re.compile(rf"\]\(({_UPLOAD})\)")
_ATTACHED = re.compile(rf"\[[^\]\n]*\]\({_UPLOAD}\)")
_MENTION = re.compile(r"@\*\*(?P<name>[^*|\n]*)(?:\|(?P<id>\d{1,15}))?\*\*")
_WILDCARDS = ("all", "everyone", "channel", "stream", "topic")


def parts(content: str) -> tuple[str, str, list[str]]:
    """A message's opening quote, its text, and the links to files on its last lines."""
    quote = found[0] if (found := REPLY.match(content)) else ""
    lines = content[len(quote) :].split("\n")
    attached: list[str] = []
    while lines and _ATTACHED.fullmatch(lines[-1]):
        attached.insert(0, lines.pop())
    return quote, "\n".join(lines), attached


def show(directory: Directory, raw: Json) -> Message:
    content, author = raw["content"], directory.handles[raw["sender_id"]]
    in_channel = raw["type"] == "stream"
    message = Message(
        id=str(raw["id"]),
        channel=raw["display_recipient"] if in_channel else f"@{author}",
        topic=raw["subject"] if in_channel else None,
        author=author,
        agent=directory.people.get(raw["sender_id"], {"is_bot": True})["is_bot"],
        at=datetime.fromtimestamp(raw["timestamp"], UTC),
        edited="last_edit_timestamp" in raw,
        text=_with_handles(directory, parts(content)[1]),
        files=[file_at(path) for path in dict.fromkeys(_LINK.findall(content))],
        reactions=_reactions(directory, raw["reactions"]),
    )
    if reply := REPLY.match(content):
        quoted = directory.handles.get(int(reply["author"]), "unknown")
        message.reply_to = reply["id"]
        message.quote = Quote(id=reply["id"], author=quoted, text=reply["text"])
    return message


def _with_handles(directory: Directory, text: str) -> str:
    def plain(found: re.Match[str]) -> str:
        if found["name"] in _WILDCARDS:
            return found[0]
        return "@" + (directory.handles.get(int(found["id"] or 0)) or handle_of(found["name"]))

    return _MENTION.sub(plain, text)


def _reactions(directory: Directory, reactions: list[Json]) -> dict[str, list[str]]:
    shown: dict[str, list[str]] = {}
    for each in reactions:
        emoji = f":{each['emoji_name']}:"
        if each["reaction_type"] == "unicode_emoji":
            emoji = "".join(chr(int(point, 16)) for point in each["emoji_code"].split("-"))
        shown.setdefault(emoji, []).append(directory.handles.get(each["user_id"], "unknown"))
    return shown


async def with_mentions(directory: Directory, text: str) -> tuple[str, list[str]]:
    """The text as Zulip spells it, and the handles in it that nobody has."""
    if handles := handles_in(text):
        await directory.load_people()
    known = directory.by_handle
    spelled = respell(text, lambda it: f"@{_naming(known[it])}" if it in known else None)
    return spelled, [handle for handle in handles if handle not in known]


def _naming(user: Json) -> str:
    return f"**{user['full_name']}|{user['user_id']}**"


def quoting(directory: Directory, raw: Json) -> str:
    sender = _naming({"full_name": raw["sender_full_name"], "user_id": raw["sender_id"]})
    link = f"{directory.wire.login.url}/#narrow/channel/{raw['stream_id']}/near/{raw['id']}"
    gist = gist_of(show(directory, raw).text).replace("`", "'").replace("~~~", "~")
    return f"@_{sender} [said]({link}):\n```quote\n{gist}\n```\n"


def file_at(path: object) -> File:
    name = unquote(str(path).rpartition("/")[2])
    if not re.fullmatch(_UPLOAD, str(path)) or name in (".", "..") or "/" in name:
        raise Invalid("That is no file's id. Give one from a message or an upload.")
    return File(id=str(path), name=name)


def link_to(path: object) -> str:
    file = file_at(path)
    label = re.sub(r"[\[\]\n]", " ", file.name)
    return f"[{label}]({file.id})"
