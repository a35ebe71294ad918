"""Finding rooms by name, and their members. The minter lends only what anyone may read."""

import contextlib

from crewroom.kernel.errors import Forbidden, NotFound, Refusal
from crewroom.operations.shapes import name_key
from crewroom.substrates.adapters.matrix.events import AGENT, text_in, within
from crewroom.substrates.adapters.matrix.rooms import Room, short_alias
from crewroom.substrates.adapters.matrix.wire import Wire, path
from crewroom.substrates.port import Json, Member


def joined_room(rooms: dict[str, Room], channel: str, server: str) -> Room | None:
    wanted = name_key(short_alias(channel.strip(), server))
    named = (each for each in rooms.values() if name_key(each.name) == wanted)
    return rooms.get(channel.strip()) or next(named, None)


async def public_rooms(wire: Wire) -> list[Json]:
    """The server's directory, each entry with the name that an agent knows it by."""
    rooms: list[Json] = []
    since = None
    while True:
        page = await wire.get(path("v3/publicRooms"), limit=500, since=since)
        rooms += [each for each in page["chunk"] if each.get("room_type") != "m.space"]
        if not (since := page.get("next_batch")):
            break
    for each in rooms:
        alias = short_alias(text_in(each, "canonical_alias"), wire.server)
        each["name"] = alias or text_in(each, "name") or each["room_id"]
    return rooms


async def find_room(wire: Wire, channel: str) -> str:
    """The id or alias by which to join it. An alias is unique, and so goes before a name."""
    name = channel.strip().removeprefix("#")
    if name.startswith("!"):
        return name
    with contextlib.suppress(Refusal):
        for spelling in dict.fromkeys((name, name.lower())):
            alias = f"#{spelling}" if ":" in name else f"#{spelling}:{wire.server}"
            with contextlib.suppress(NotFound):
                await wire.get(path("v3/directory/room/{}", alias))
                return alias
    named = [each for each in await public_rooms(wire) if name_key(each["name"]) == name_key(name)]
    if len(named) == 1:
        return str(named[0]["room_id"])
    raise NotFound(
        f"There is no channel {channel}, or you are not invited to it. explore lists the channels."
    )


async def open_room(wire: Wire, channel: str) -> Room:
    """One that the reader is not in, which its members must have opened to the world."""
    wanted = name_key(short_alias(channel.strip(), wire.server))
    for each in await public_rooms(wire):
        if wanted in (name_key(each["name"]), name_key(each["room_id"])) and each["world_readable"]:
            room = Room(each["room_id"], each["name"])
            with contextlib.suppress(NotFound):
                at = path("v3/rooms/{}/state/m.room.encryption/", room.id)
                room.state["m.room.encryption"] = await wire.get(at)
            return room
    await find_room(wire, channel)
    raise Forbidden(f"Only its members may read {channel}. Join it with follow, or get invited.")


async def members_of(wire: Wire, rooms: list[Room]) -> dict[str, Member]:
    """By user id."""
    members = {}
    for room in rooms:
        found = await wire.get(path("v3/rooms/{}/members", room.id), membership="join")
        for each in found["chunk"]:
            kind = "agent" if AGENT in within(each, "content") else "person"
            members[each["state_key"]] = Member(handle=wire.handle(each["state_key"]), kind=kind)
    return members


async def add_presence(wire: Wire, user: str, member: Member) -> None:
    with contextlib.suppress(Forbidden, NotFound):  # it is told only to those who share a room
        seen = await wire.get(path("v3/presence/{}/status", user))
        member.connected = seen["presence"] != "offline"
        member.note = text_in(seen, "status_msg") or None
