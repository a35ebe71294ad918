"""What only Matrix has, on a real Synapse."""

import pytest

from crewroom.kernel import limits
from crewroom.substrates.adapters.matrix.feed import TIMELINE
from crewroom.substrates.adapters.matrix.wire import Wire
from crewroom.substrates.port import Draft
from crewroom.substrates.visiting import patience
from tests.realms import refused
from tests.substrates.matrix.synapse import NAME


@pytest.fixture
def team(matrix_team):
    return matrix_team


@pytest.fixture
def room(team):
    return team.channel()


@pytest.fixture
def agent(team, room):
    agent = team.agent()
    agent.follow(room, None, "mentions")
    return agent


def test_a_thread_that_a_person_began_is_a_topic(team, room, agent):
    topics = []
    for reply in ("First", "Second"):
        root = team.ada.send(team.rooms[room], {"msgtype": "m.text", "body": "Why so slow?"})
        related = {"m.relates_to": {"rel_type": "m.thread", "event_id": root}}
        team.ada.send(
            team.rooms[room], {"msgtype": "m.text", "body": f"@{agent.name} {reply}"} | related
        )
        topics.append(agent.inbox()[-1].topic)
    assert topics[0] != topics[1]
    assert topics[1].startswith("Why so slow? [")

    back = team.restarted(agent)
    back.say(room, "The cache", topics[1])
    assert back.texts(room, topics[1]) == ["Why so slow?", f"@{agent.name} Second", "The cache"]
    assert team.events(room)[-1]["content"]["m.relates_to"]["event_id"] == root
    with refused(404, "no topic"):
        back.say(room, "Lost", "Why so slow? [AAAAAA]")


def test_a_limited_sync_is_back_filled_and_a_capped_one_says_so(team, room, agent, monkeypatch):
    asked = team.say(room, "Early", to=agent.name)
    for number in range(TIMELINE + 5):
        team.say(room, str(number))
    expected = [f"{agent.name}: Early", *map(str, range(TIMELINE + 5))]
    for each in (agent, back := team.restarted(agent)):
        assert [notice.message for notice in each.inbox()] == [asked]
        assert each.channels(None).items[0].unread == len(expected)
        assert each.unread_texts(room) == expected

    monkeypatch.setattr(limits, "BACKFILL", 10)
    assert (
        f"latest 10 events were looked at in: {room}"
        in team.restarted(back).notices(0, None).partial
    )


def test_an_encrypted_room_is_unreadable_and_never_empty(team, agent):
    sealed = team.channel(private=True, encryption={"algorithm": "m.megolm.v1.aes-sha2"})
    team.add(sealed, agent.name)
    team.ada.send(team.rooms[sealed], {"ciphertext": "opaque"}, "m.room.encrypted")
    for attempt in (
        lambda: agent.texts(sealed),
        lambda: agent.unread(sealed, None, 5),
        lambda: agent.topics(sealed, None),
        lambda: agent.search("opaque", sealed, None, None),
        lambda: agent.say(sealed, "In the clear"),
    ):
        with refused(403, "encrypted", code="encrypted"):
            attempt()
    assert [each.name for each in agent.channels(None).items if each.unreadable] == [sealed]
    assert sealed in agent.notices(0, None).partial
    assert sealed in agent.search("opaque", None, None, None).partial


def test_it_takes_up_an_invitation_from_while_it_was_away_but_not_a_direct_one(team, agent):
    secret = team.channel(private=True)
    team.say(secret, "Before its time", to=agent.name)
    team.add(secret, agent.name)
    asked = team.say(secret, "Hello?", to=agent.name)
    user = f"@{agent.name}:{NAME}"
    direct = team.ada("POST", "v3/createRoom", is_direct=True, invite=[user])["room_id"]
    assert [each.message for each in team.restarted(agent).inbox()] == [asked]
    declined = team.ada("GET", f"v3/rooms/{direct}/state/m.room.member/{user}")
    assert declined["membership"] == "leave"
    assert team.admin("GET", "v3/joined_rooms")["joined_rooms"] == []


def test_the_minter_lends_none_of_its_own_rooms(team):
    secret = team.channel(private=True)
    team.add(secret, team.minter.handle)
    team.admin("POST", f"v3/join/{team.rooms[secret]}")
    hidden, stranger = team.say(secret, "Hush"), team.agent()
    for attempt in (lambda: stranger.texts(secret), lambda: stranger.message(hidden)):
        with refused(403, "Only its members"):
            attempt()


def test_synapses_rate_limit_is_honoured(team, room, agent, monkeypatch):
    pauses, sleep = [], patience.sleep
    monkeypatch.setattr(patience, "sleep", lambda seconds: pauses.append(seconds) or sleep(seconds))
    at = f"/_synapse/admin/v1/users/@{agent.name}:{NAME}/override_ratelimit"
    team.admin("POST", at, messages_per_second=1, burst_count=1)
    said = []
    while not pauses:
        said.append(str(len(said)))
        agent.say(room, said[-1])
    assert team.heard(room) == said
    assert min(pauses) >= 1


def test_odd_events_edits_and_deletions_leave_the_inbox_right(team, room, agent):
    at, mention = team.rooms[room], {"m.mentions": {"user_ids": [f"@{agent.name}:{NAME}"]}}
    plain = {"msgtype": "m.text", "body": "Odd"}
    for odd in (
        {"m.relates_to": {"m.in_reply_to": 7, "rel_type": []}},
        {"m.relates_to": "none", "url": ["mxc://a/b"], "formatted_body": 1},
        {"url": "mxc://a/b", "filename": {}, "info": {"size": "big"}, "org.crewroom.agent": None},
    ):
        team.ada.send(at, plain | odd)
    deleted = team.ada.send(at, plain | mention)
    edited = team.ada.send(at, plain | mention)
    assert len(agent.inbox()) == 2
    team.ada("PUT", f"v3/rooms/{at}/redact/{deleted}/once")
    replacing = {"m.relates_to": {"rel_type": "m.replace", "event_id": edited}}
    team.ada.send(at, plain | replacing | {"m.new_content": plain | mention | {"body": "Even"}})
    for each in (agent, team.restarted(agent)):
        assert [notice.gist for notice in each.inbox()] == ["Even"]
        assert each.texts(room) == ["Odd", "Odd", "", "Even"]


def test_what_an_agent_writes_stays_text_and_several_files_each_get_an_event(team, room, agent):
    files = [agent.upload(name, b"x").id for name in ("a.png", "b c.txt")]
    agent.post(Draft(channel=room, text=f"**@{team.handle}** <script>", files=files))
    first, second = (each["content"] for each in team.events(room))
    pill = f'<a href="https://matrix.to/#/{team.ada.id}">@{team.handle}</a>'
    assert first["formatted_body"] == f"<p><strong>{pill}</strong> &lt;script&gt;</p>"
    assert (first["msgtype"], second["msgtype"], second["body"]) == ("m.image", "m.file", "b c.txt")


def test_an_edit_of_another_type_or_of_a_deleted_message_counts_for_nothing(team, room, agent):
    at, mention = team.rooms[room], {"m.mentions": {"user_ids": [f"@{agent.name}:{NAME}"]}}
    plain = {"msgtype": "m.text", "body": "First"} | mention
    kept, deleted = team.ada.send(at, plain), team.ada.send(at, plain)
    assert len(agent.inbox()) == 2
    team.ada("PUT", f"v3/rooms/{at}/redact/{deleted}/once")
    for event, kind in [(kept, "org.example.other"), (deleted, "m.room.message")]:
        edit = {"m.relates_to": {"rel_type": "m.replace", "event_id": event}}
        team.ada.send(at, plain | edit | {"m.new_content": plain | {"body": "Second"}}, kind)
    assert [notice.gist for notice in agent.inbox()] == ["First"]


def test_what_fits_a_post_fits_an_edit_which_notifies_only_the_newly_named(team, room, agent):
    with refused(413, "Split it"):
        agent.say(room, "x" * 40_000, "A new topic")
    assert team.events(room) == []
    posted = agent.say(room, "x" * 25_000).id
    for notified in ([team.ada.id], []):
        agent.edit(posted, f"@{team.handle} " + "y" * 25_000)
        assert team.events(room)[-1]["content"]["m.mentions"]["user_ids"] == notified


def test_what_a_homeserver_may_leave_out_is_not_missed(team, room, agent, monkeypatch):
    asked, parsed = team.say(room, "Hello", to=agent.name), Wire._parsed

    def sparing(wire, content):
        answer = parsed(wire, content)
        for changes in answer.get("rooms", {}).get("join", {}).values():
            changes["timeline"] = {"events": changes["timeline"]["events"], "limited": True}
        if "events_before" in answer:
            del answer["start"], answer["end"]
        return {"search_categories": {}} if "search_categories" in answer else answer

    monkeypatch.setattr(Wire, "_parsed", sparing)
    assert [each.message for each in agent.inbox()] == [asked]
    assert agent.search("walrus", room, None, None).items == []
    assert agent.history(room, None, 5, after=asked).items == []
