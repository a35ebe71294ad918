"""An adapter rides out a server that is away, and says so when it cannot."""

import pytest

from crewroom.substrates.visiting.patience import PATIENCE
from tests.realms import refused


@pytest.fixture
def room(visited):
    return visited.channel()


@pytest.fixture
def agent(visited, relay, room):
    agent = visited.agent()
    agent.follow(room, None, "mentions")
    return agent


def is_a_post(method, path):
    return "/send/" in path or (method, path) == ("POST", "/api/v1/messages")


def test_a_wait_outlasts_an_outage_with_ever_longer_pauses(visited, relay, pauses, room, agent):
    relay.fail("down", 5)
    waiting = agent.start("notices", 30, None)
    asked = visited.say(room, "Hello?", to=agent.name)
    assert [each.message for each in waiting.result().items] == [asked]
    assert len(pauses) == 5
    assert pauses == sorted(pauses)
    assert pauses[-1] > 8 * pauses[0]


def test_a_long_outage_is_reported_and_nothing_is_missed(visited, relay, pauses, room, agent):
    relay.fail("down", 1000)
    asked = visited.say(room, "Hello?", to=agent.name)
    with refused(503, "Try again later"):
        agent.inbox()
    assert PATIENCE / 2 < sum(pauses) <= PATIENCE
    relay.fail("down", 0)
    assert [each.message for each in agent.inbox()] == [asked]


@pytest.mark.parametrize("mishap", ["lost", "down"])
def test_a_post_arrives_once_whatever_becomes_of_it(visited, relay, pauses, room, agent, mishap):
    first = agent.say(room, "Again")
    left = relay.fail(mishap, 1, is_a_post)
    second = agent.say(room, "Again")
    assert not left
    assert visited.heard(room) == ["Again", "Again"]
    assert [each.id for each in agent.history(room, None, 5).items] == [first.id, second.id]


def test_a_post_that_may_have_arrived_is_unknown_and_not_failed(
    visited, relay, pauses, room, agent
):
    def lose_it_and_stay_down(method, path):
        if is_a_post(method, path):
            relay.fail("down", 1000)
            return "lost"
        return None

    relay.mishap = lose_it_and_stay_down
    with refused(503, "may or may not", code="unknown"):
        agent.say(room, "Perhaps")
    assert visited.heard(room) == ["Perhaps"]
