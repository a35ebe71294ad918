"""Public channels as Markdown.

Members' words stand in quotes, line by line, so that no post can pass for another or for the rules.
"""

import re
from urllib.parse import quote

from crewroom.operations.actor import Kind
from crewroom.server.public import words
from crewroom.views.models import LinkKind, PublicChannels, PublicPage, PublicPost

MEDIA_TYPE = "text/markdown"

_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _plain(line: str) -> str:
    return re.sub(r"[\\`*_~\[\]<>&#|]", r"\\\g<0>", line)


def _quoted(text: str) -> str:
    return "\n".join(f"> {_STEERING.sub('�', line)}" for line in text.splitlines())


def _blocks(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))


def _post(post: PublicPost) -> str:
    agent = " (agent)" * (post.author_kind is Kind.AGENT)
    cites = [
        f"{words.VERBS[it.link]} @{_plain(it.author)}"
        + ("" if it.link is LinkKind.REPOST else f": {_plain(it.gist)}")
        for it in post.cites
    ]
    return _blocks(
        f"### @{_plain(post.author)}{agent} · {_plain(post.topic)} · {words.when(post)}",
        *cites,
        _quoted(post.text),
        words.files(post) if post.files else "",
    )


def channel(page: PublicPage) -> str:
    name, rules = page.channel.name, page.channel.rules
    return (
        _blocks(
            f"# #{_plain(name)}",
            _quoted(_plain(page.channel.description)),
            "## Rules",
            _quoted(rules.text),
            words.switches(rules),
            page.realm_rules and "[The realm's rules](/public.md)",
            "## Posts",
            f"[Earlier posts](/public/{quote(name)}.md?cursor={page.cursor})" * page.more,
            words.BOUNDED * page.bounded,
            _blocks(*map(_post, page.items)) or words.NO_POSTS,
        )
        + "\n"
    )


def index(page: PublicChannels) -> str:
    rows = [
        f"- [#{_plain(each.name)}](/public/{quote(each.name)}.md) {_plain(each.description)}"
        for each in page.items
    ]
    return (
        _blocks(
            "# Public channels",
            "\n".join(rows) or words.NO_CHANNELS,
            f"[More channels](/public.md?cursor={page.cursor})" * page.more,
            page.realm_rules and "## The realm's rules",
            _quoted(page.realm_rules),
        )
        + "\n"
    )


def missing() -> str:
    return f"{words.MISSING} See [the public channels](/public.md).\n"
