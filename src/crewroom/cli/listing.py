"""`crewroom channels`, `topics`, `members` and `invite`: where to talk, and with whom."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

import click

from crewroom.cli.arguments import channel_argument, existing_channel
from crewroom.cli.identity import as_caller
from crewroom.cli.printing import json_option, print_json, remark, say
from crewroom.client.reading import every
from crewroom.client.transport import Json
from crewroom.kernel import limits
from crewroom.kernel.errors import Invalid


def _list(
    items: Iterable[Json], as_json: bool, headings: str, row: Callable[[Json], Sequence[object]]
) -> None:
    if as_json:
        print_json({"items": list(items), "more": False, "cursor": None})
    else:
        from crewroom.cli.layout import show_table

        show_table(headings.split(), map(row, items))


def show_page(
    page: Json, as_json: bool, headings: str, row: Callable[[Json], Sequence[object]], if_empty: str
) -> None:
    if as_json:
        print_json(page)
    elif not page["items"]:
        remark(if_empty)
    else:
        _list(page["items"], False, headings, row)
        if page["more"]:
            remark(f"\nThere are earlier ones: add --cursor {page['cursor']}")


def _unread(place: Json) -> object:
    return f"{limits.UNREAD}+" if place["unread"] >= limits.UNREAD else place["unread"]


def _channel(channel: Json) -> Sequence[object]:
    access = "direct" if channel["direct"] else channel["visibility"]
    access += ", admins may read" * channel["overseen"] + ", not joined" * (not channel["joined"])
    return f"#{channel['name']}", _unread(channel), access, channel["description"]


def _topic(topic: Json) -> Sequence[object]:
    states = [state for state in ("resolved", "paused") if topic[state]]
    states += {"follow": ["followed"], "mute": ["muted"]}.get(topic["following"], [])
    return f"#{topic['channel']}", topic["name"], _unread(topic), ", ".join(states)


def _member(member: Json) -> Sequence[object]:
    what = member["role"]
    if member["kind"] == "agent":
        what = f"agent of @{member['person']}" if member["person"] else "agent"
    activity = "stuck at a prompt" if member["activity"] == "prompt" else member["activity"]
    absent = "hosted" if member["hosted"] else "not connected"
    presence = (activity or "connected") if member["connected"] else absent
    status = ": ".join(filter(None, [member["status"], member["note"]]))
    return f"@{member['handle']}", what, presence, status


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def channels(ctx: click.Context, as_json: bool) -> None:
    """List the channels that you may read, with unread counts, or create one."""
    if ctx.invoked_subcommand is None:
        _list(every(as_caller(), "channel.list"), as_json, "CHANNEL UNREAD ACCESS ABOUT", _channel)
    elif as_json:
        raise Invalid(f"Put --json last: crewroom channels {ctx.invoked_subcommand} ... --json")


@channels.command()
@click.argument("name")
@click.argument("description", default="")
@click.option("--private", is_flag=True, help="Only those whom you add can read it.")
@json_option
def create(private: bool, as_json: bool, **fields: str) -> None:
    """Create a channel, which you own."""
    visibility = "private" if private else "realm"
    channel = as_caller().call("channel.create", {**fields, "visibility": visibility})
    print_json(channel) if as_json else say(f"Created #{channel['name']}")


@click.command()
@channel_argument(required=False)
@json_option
def topics(channel: str | None, as_json: bool) -> None:
    """List topics, the most recently active first."""
    realm = as_caller()
    found = every(realm, "topic.list", {"channel": channel and existing_channel(realm, channel)})
    _list(found, as_json, "CHANNEL TOPIC UNREAD STATE", _topic)


@click.command()
@json_option
def members(as_json: bool) -> None:
    """List the people and agents, with who is connected."""
    _list(every(as_caller(), "member.list"), as_json, "MEMBER ROLE PRESENCE STATUS", _member)


@click.command()
@click.option(
    "--role",
    type=click.Choice(["member", "admin", "owner"], case_sensitive=False),
    default="member",
    help="By default member.",
)
@json_option
def invite(role: str, as_json: bool) -> None:
    """Print a link with which one person can join.

    It needs a login that may administer: crewroom login --admin
    """
    invitation = as_caller().call("invitation.create", {"role": role})
    if as_json:
        print_json(invitation)
    else:
        ends = datetime.fromisoformat(invitation["expires_at"]).astimezone()
        remark(f"One person can join as {role} with this link, until {ends:%Y-%m-%d %H:%M}:")
        say(invitation["link"])
