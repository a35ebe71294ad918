"""Work, attention and approvals from a terminal."""

import json
import os
import pty
import re
import shlex
import subprocess

import pytest

from tests.actions.steps import approve, deploy_table, outcome, propose
from tests.realms import Realm


@pytest.fixture
def realm(home, outside):
    with Realm(home, connectors={"deploy": deploy_table(outside, account="prod")}) as realm:
        yield realm


@pytest.fixture
def decider(crewroom, ada):
    crewroom.env["CREWROOM_TOKEN"] = ada.token
    return crewroom


def remedy(crewroom, label):
    command = re.search(rf"^  {label}: +crewroom (.*)", crewroom("attention").stdout, re.MULTILINE)
    return shlex.split(command[1])


def at_terminal(crewroom, arguments, prompt, typed, meanwhile=lambda: None):
    """Answers with the exit code, and what was shown before the prompt."""
    keys, screen = pty.openpty()
    command = [crewroom.machine.command, *map(str, arguments)]
    process = subprocess.Popen(
        command, env=crewroom.env, stdin=screen, stdout=screen, stderr=screen
    )
    os.close(screen)
    try:
        shown = b""
        while prompt.encode() not in shown:
            shown += os.read(keys, 4096)
        meanwhile()
        os.write(keys, f"{typed}\n".encode())
        process.wait(30)
    finally:
        process.kill()
        os.close(keys)
    return process.returncode, re.sub(r"\x1b\[[\d;]*m", "", shown.decode())


def test_a_task_is_created_steered_claimed_and_completed(crewroom, ada, claude):
    made = crewroom(
        "work", "create", "Fix", "it", "-i", "-", "--for", "@Claude", stdin="All\r\nof it"
    )
    assert made.stdout == "Work 1 is queued, for @claude\n"
    assert crewroom.json("work", "edit", 1, "-p", "HIGH")["instruction"] == "All\nof it"
    assert re.search(r"1 +queued +high +@claude +Fix it", crewroom("work").stdout)
    crewroom("work", "claim", 1, code=3)
    crewroom("work", "assign", 1, "--anyone")
    token = re.search(r"--token (\S+)", crewroom("work", "claim").stdout)[1]
    assert "@ada holds" in crewroom("work", "claim", 1, code=5, CREWROOM_TOKEN=claude.token).stderr
    crewroom("work", "release", 1, "--token", token)
    crewroom("work", "complete", 1, "--token", token, code=5)
    crewroom("work", "fail", 1, "No disk", "--token", crewroom.json("work", "claim")["token"])
    crewroom(*remedy(crewroom, "Retry"))
    held = claude.claim()
    claude("artifact.add", work=1, url="https://example.org/pull/7")
    crewroom("work", "complete", 1, "Fixed", "--token", held["token"], CREWROOM_TOKEN=claude.token)
    shown = crewroom("work", "show", 1).stdout
    for words in ("│ Fixed", "│ https://example.org/pull/7", "│ No disk", "completed by @claude"):
        assert words in shown
    assert crewroom(*remedy(crewroom, "Read")).stdout == "https://example.org/pull/7\n"
    crewroom(*remedy(crewroom, "Keep"))
    ada("artifact.add", work=1, diff="+café\r\n")
    assert crewroom("work", "artifact", 2).stdout_bytes == "+café\r\n".encode()
    assert crewroom.json("work", "show", 1)["artifacts"][0]["state"] == "kept"
    assert crewroom.json("work")["items"] == []
    assert len(crewroom.json("work", "list", "--all")["items"]) == 1
    crewroom("work", "claim", code=7)


def test_approving_shows_all_that_the_digest_covers_with_nothing_hidden(decider, claude, outside):
    sly = "a\x1b[2J\u202eb\u200b\U000e0041\ufe00"
    more = {"evidence": [f"{sly}\ndigest  forged"], "cleanup": {"arguments": {"undo": True}}}
    action = propose(claude, arguments={"to": sly}, **more)
    code, shown = at_terminal(decider, remedy(decider, "Review"), "[y/N]", "y")
    assert code == 0
    assert shown.count(r"[2J\u202eb\u200b\U000e0041\ufe00") == 2
    assert "".join(shown.splitlines()).isprintable()
    for words in (outside.url, "│ prod", "│ request", '"undo": true', "│ Deploy"):
        assert words in shown
    assert re.findall(r"^digest +(\S+)", shown, re.MULTILINE) == [action["digest"]]
    assert outcome(claude, action)["state"] == "done"
    assert outside.bodies[0] == {"to": sly}


def test_nothing_is_approved_that_was_not_seen_and_confirmed(decider, claude, outside):
    action = propose(claude)
    command = ["action", "approve", action["id"]]
    assert "--digest" in decider(*command, stdin="y\n", code=2).stderr
    decider("attention", "answer", action["decision"], "yes", code=2)
    assert at_terminal(decider, command, "[y/N]", "")[0] == 1

    def edit():
        claude("action.edit", action=action["id"], arguments={"version": 666})

    assert at_terminal(decider, command, "[y/N]", "y", edit)[0] == 5
    assert decider(*remedy(decider, "Deny")).stdout == "Action 1 is denied\n"
    assert outside.calls == []


def test_the_login_without_a_step_is_told_how_to_decide(crewroom, claude):
    digest = propose(claude)["digest"]
    refused = crewroom("action", "approve", 1, "--digest", digest, code=3)
    assert "login --decide" in refused.stderr


def test_an_unknown_outcome_is_reconciled(decider, ada, claude, outside):
    outside.statuses = [None]
    assert outcome(claude, approve(ada, propose(claude)))["state"] == "unknown"
    assert decider(*remedy(decider, "It did not")).stdout == "Action 1 is failed\n"
    assert re.search(r"1 +failed +@claude +deploy", decider("action", "list").stdout)


def test_a_question_is_shown_snoozed_and_answered(decider, realm, claude):
    claude("decision.ask", question="Which?", options=["Red", "Blue"])
    (row,) = decider("completion", "zsh", "--line=crewroom attention snooze d").stdout.split()
    assert "unit" in decider("attention", "snooze", row, "--for", "2", code=2).stderr
    decider("attention", "snooze", row, "--for", "2 Hours")
    realm.clock.advance(minutes=119)
    assert "Nothing needs you" in decider("attention").stderr
    realm.clock.advance(minutes=2)
    command = remedy(decider, "Answer")
    decider("attention", "dismiss", row)
    assert decider.json("attention", "--all")["items"][0]["hidden"]
    assert "│ Blue" in decider(*command, code=2).stdout
    assert at_terminal(decider, command, "Your answer", "blue")[0] == 0
    assert claude("decision.get", decision=1)["answer"] == "Blue"


@pytest.mark.parametrize("title", ["$(touch made) `touch made`", "it's \\'; touch made; '"])
def test_a_remedy_pasted_into_a_shell_carries_a_title_as_text(crewroom, realm, ada, claude, title):
    topic = ada("work.create", title=title, assignee="claude")["topic"]
    realm.clock.advance(minutes=31)
    command = re.search(r"Ask: +(.*)", crewroom("attention").stdout)[1]
    subprocess.run(["bash", "-c", command], env=crewroom.env, check=True, capture_output=True)
    assert ada.texts(topic=topic) == ["@claude how is this going?"]
    assert not (crewroom.machine.folder / "made").exists()


def test_a_grant_is_given_listed_and_revoked(decider, claude):
    command = ["action", "grant", 1, "--for", "8h", "--free", "version", "--digest"]
    digest = propose(claude)["digest"]
    decider(*command, "another", code=5)
    grant = decider.json(*command, digest)["id"]
    assert "2027-01-04 17:00  deploy request {}, any version" in decider("action", "grants").stdout
    assert outcome(claude, propose(claude, arguments={"version": 2}))["state"] == "done"
    decider("action", "revoke", grant)
    assert propose(claude)["state"] == "proposed"


def test_pausing_is_in_the_audit_log_and_its_export(decider, ada, claude):
    decider("pause", code=2)
    assert decider("pause", "@claude").stdout == "Paused: @claude\n"
    decider("pause", "--all")
    assert decider("resume", "claude").stdout == "Paused: all agents\n"
    assert decider("resume", "--all").stdout == "Paused: nobody\n"
    assert "--cursor" in decider("audit", "-n", 1).stderr
    lines = decider("audit", "--export", "--type", "agents").stdout.splitlines()
    assert list(map(json.loads, lines)) == ada.items("audit.list", type="agents")
    assert len(lines) == 4
