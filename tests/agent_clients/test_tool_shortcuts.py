"""What saves an agent calls and bytes: attachments, places, schedules, briefs and plain results."""

import base64
import json

import pytest

from crewroom.agent_clients.tools.results import MAX_RESULT_BYTES, result_size
from tests.actions.steps import deploy_table
from tests.mcp_client import connect_mcp_as
from tests.realms import Realm

NOTES = {"name": "notes.md", "text": "Größe"}


@pytest.fixture
def realm(home, external_server):
    status = deploy_table(external_server, read_by=["claude", "ada"])
    with Realm(home, connectors={"status": status}) as realm:
        yield realm


@pytest.fixture
def tools(claude):
    return connect_mcp_as(claude)


@pytest.fixture
def feed_job(ada, claude):
    ada("feed.create", name="reports", purpose="Watch the reports.")
    source = {"brief": "All.", "connector": "status", "tools": ["request"]}
    ada("feed.set_source", feed="reports", name="box", **source)
    ada("feed.bind", feed="reports", agent="claude")


def artifact_names(caller, work):
    return sorted(artifact["name"] for artifact in caller.items("artifact.list", work=work))


def test_a_task_is_completed_with_its_files_in_one_call(ada, claude, tools):
    claim = claude.claim(work=ada.task())
    uploaded = tools("files", name="log.txt", text="Green")["id"]
    attach = [NOTES, {"file": uploaded}, {"url": "https://example.org/run", "name": "run"}]
    assert tools("claim", do="complete", **claim, attach=attach)["state"] == "done"
    artifacts = {
        item["name"]: item["id"] for item in ada.items("artifact.list", work=claim["work"])
    }
    assert set(artifacts) == {"notes.md", "log.txt", "run"}
    content = ada("artifact.get", artifact=artifacts["notes.md"])["content"]
    assert base64.b64decode(content).decode() == NOTES["text"]


def test_a_refused_report_says_what_it_attached_and_a_former_claimant_attaches_nothing(
    ada, claude, tools
):
    claim = claude.claim(work=tools("work", title="Mine")["id"])
    refusal = tools.refusal("claim", do="complete", **claim, attach=[NOTES, {"path": "a.md"}])
    assert "{name, text}" in refusal
    assert "the first 1 of attach" in refusal
    assert ada.states(claim["work"]) == ["running"]
    claude("work.release", **claim)
    tools.refusal("claim", do="complete", **claim, attach=[NOTES | {"name": "late.md"}])
    assert artifact_names(ada, claim["work"]) == ["notes.md"]


def test_a_question_and_an_action_are_shown_in_the_topic_named(ada, tools):
    place = {"channel": "general", "topic": "release"}
    ada.post("On Friday?", topic="release")
    asked = tools("ask", question="Ship?", **place)
    proposed = tools("act", connector="status", label="Go", **place)
    assert ada("decision.get", decision=asked["id"])["topic"] == "release"
    assert ada("action.get", action=proposed["id"])["topic"] == "release"


def test_a_task_with_a_cron_line_becomes_a_schedule(ada, tools):
    made = tools("work", title="Update", cron="0 3 * * *", zone="Europe/Berlin")
    schedule = ada("schedule.get", schedule=made["schedule"])
    assert (schedule["title"], schedule["zone"]) == ("Update", "Europe/Berlin")
    assert ada.items("work.list") == []


def test_a_feed_job_comes_with_its_brief_and_its_results_hold_no_echo(
    ada, tools, feed_job, external_server
):
    external_server.reply = b'[{"title": "It stops", "reply": null}]'
    taken = tools("claim")
    claim = {"work": taken["work"]["id"], "token": taken["token"]}

    def call(operation, **arguments):
        return tools("call", operation=operation, arguments=claim | arguments)

    read = call("feed.read", source=taken["brief"]["sources"][0]["name"])
    assert read["result"] == [{"title": "It stops", "reply": None}]
    snapshot = {"key": "a", "reading": read["reading"], "path": "/0"}
    swept = call(
        "feed.sweep", runs=[{"source": "box", "status": "complete", "snapshots": [snapshot]}]
    )
    assert swept["next"].endswith("Then claim (do=complete).")
    card = call("card.write", key="a", title="It stops", why="New", runs=[swept["runs"][0]["id"]])
    assert card == {"id": 1, "key": "a", "revision": 1, "state": "to_review"}


def test_a_brief_that_does_not_fit_is_left_for_its_own_call(ada, tools, feed_job):
    ada("feed.set_policy", feed="reports", base=1, text="語" * 7000)
    taken = tools("claim")
    assert ("brief" in taken, "feed.brief" in taken["next"]) == (False, True)
    assert result_size(taken) <= MAX_RESULT_BYTES


@pytest.mark.parametrize(
    "text", ["[]", "7", "[NaN]", "[1e999]", "[0.12345678901234567890123]", "[" * 900 + "]" * 900]
)
def test_a_connectors_result_stays_a_text_unless_json_keeps_it_exactly(
    tools, external_server, text
):
    external_server.reply = b'{"price": 19.90, "tags": [], "<b>": ""}'
    result = tools.raw("act", do="read", connector="status").content[0].text
    assert json.loads(result)["result"] == {"price": 19.9, "tags": [], "<b>": ""}
    assert "<" not in result
    external_server.reply = text.encode()
    assert tools("act", do="read", connector="status")["result"] == text


def test_only_results_with_other_members_words_have_the_caution(ada, tools):
    theirs = ada.task("Their words", assignee="claude")
    plain = [
        tools("work", title="Mine"),
        tools("ask", question="Ship?"),
        tools("act", connector="status", label="Go"),
        tools("call", operation="channel.mark_read", arguments={"channel": "general"}),
    ]
    cautioned = [
        tools("work", do="edit", work=theirs, priority="high"),
        tools("call", operation="work.get", arguments={"work": theirs}),
        tools("act", do="read", connector="status"),
    ]
    assert [result for result in plain if "caution" in result] == []
    assert all("caution" in result for result in cautioned)


def test_errors_and_advice_name_tools_wherever_there_is_one(ada, tools):
    assert "explore" in tools.refusal("read", channel="nowhere")
    asked = tools("call", operation="decision.ask", arguments={"question": "Ship?"})
    assert "ask (decision=its id)" in asked["next"]
    assert "decision.ask takes" in tools.refusal("call", operation="decision.ask")


def test_describe_finds_an_operation_by_words(tools):
    assert next(iter(tools("describe", operation="Pin a message")["operations"])) == "message.pin"
    unknown = tools("describe", operation="xylophone")
    assert (unknown["found"], "schedule" in unknown["groups"].split()) == (0, True)


def test_an_agent_whose_task_was_cancelled_after_its_wake_up_is_sent_to_its_inbox(ada, tools):
    task = ada("work.create", title="Never mind", assignee="claude")["id"]
    ada("work.cancel", work=task)
    assert tools("claim", assigned=True)["next"] == "Nothing is queued for you. Call inbox."
