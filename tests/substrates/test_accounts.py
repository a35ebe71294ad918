"""Each agent's own account on another chat system: minted, pinned, held and retired."""

import os
from dataclasses import replace

from crewroom.kernel import limits
from crewroom.substrates.visiting.identity import retire_gone
from tests.realms import refused
from tests.substrates.teams import fresh


def minted(team, name=None):
    agent = team.agent(name)
    agent.inbox(wait=0.01)
    return agent


def pin(team):
    name = fresh("reviewer")
    login = team.adapter.read_login(team.own_credentials(name), team.url)
    login = team.portal.call(team.adapter.accounts(login).identify)
    team.keyring.save_agent(name, replace(login, pinned=True))
    return name


def retire(team, away):
    async def run():
        gone = retire_gone(team.adapter, team.keyring, team.minter, away, dry_run=False)
        return [name async for name in gone]

    return team.portal.call(run)


def test_no_two_clients_share_an_account_unless_they_share_a_conversation(visited):
    first = minted(visited)
    second = visited.agent(first.name)
    second.chat.identity.converse("talk")
    second.inbox(wait=0.01)
    assert second.handle() == f"{first.name}2"
    first.close()

    subagent = visited.agent(first.name)
    subagent.chat.identity.converse("talk")
    assert subagent.handle() == f"{first.name}2"

    visited.keyring.forget_agent(first.name)  # as if another machine had it
    assert minted(visited, first.name).handle() == f"{first.name}3"


def test_minting_takes_over_nobodys_account(visited):
    name = fresh("claude")
    theirs = visited.adapter.read_login(visited.own_credentials(name), visited.url)
    assert minted(visited, name).handle() == f"{name}2"
    assert visited.portal.call(visited.adapter.accounts(theirs).identify).handle == name


def test_a_pinned_agent_uses_the_credentials_given_and_needs_no_minter(visited):
    room, name = visited.channel(), pin(visited)
    visited.keyring.forget_minter()
    agent = visited.agent(f" @{name.upper()}", pinned=True)
    assert agent.say(room, "Hello").author == name
    with refused(409, "Another running client"):
        visited.agent(name, pinned=True).say(room, "Me too")
    with refused(401, "--account"):
        visited.agent("stranger", pinned=True).say(room, "Hello")
    with refused(401, "--minter"):
        visited.agent().say(room, "Hello")


def test_only_minted_accounts_that_are_long_gone_are_retired_and_they_can_return(visited):
    room, running, gone, pinned = visited.channel(), minted(visited), minted(visited), pin(visited)
    gone.close()
    os.utime(visited.keyring.lock_file(gone.name), (0, 0))
    assert retire(visited, limits.RETIREMENT) == []  # the server knows how new it is
    old = visited.keyring.agent(gone.name)

    assert retire(visited, 0) == [gone.name]
    accounts = [visited.has_account(name) for name in (running.name, gone.name, pinned)]
    assert accounts == [True, False, True]
    with refused(401, "restart"):
        gone.say(room, "Still here?")

    visited.keyring.save_agent(gone.name, old)  # as on a machine that did not do the retiring
    assert visited.agent(gone.name).say(room, "Back").author == gone.name
    assert visited.has_account(gone.name)
    with refused(401):
        visited.portal.call(visited.adapter.accounts(old).identify)


def test_agents_send_no_direct_messages(visited):
    agent = visited.agent()
    with refused(403, "no direct messages"):
        agent.say(f"@{visited.handle}", "Psst")
    assert agent.handle() is None
