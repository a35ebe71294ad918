"""A real client proposes an action on a real MCP server, and a person approves in a browser."""

import json
import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from crewroom.client.transport import Transport
from tests import required_programs
from tests.agent_clients.bridge.observer import Observer
from tests.browser.pages import press
from tests.realms import eventually

pytestmark = pytest.mark.timeout(600)

TRACKER = Path(__file__).parents[1] / "mcp_tracker_server.py"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture
def calls(tmp_path):
    return tmp_path / "calls"


@pytest.fixture
def owner(machine, calls):
    token = machine.token("ada", "--role", "owner", "--decide")
    (machine.folder / ".local/share/crewroom/home/crewroom.toml").write_text(
        "[connectors.tracker]\n"
        'kind = "mcp"\n'
        f"command = {json.dumps([sys.executable, str(TRACKER)])}\n"
        f"env.CALLS = {json.dumps(str(calls))}\n"
    )
    return Observer(Transport(machine.serve().url, token), timeout=120)


def tool_call(tool, /, **arguments):
    return f"CALL crewroom_{tool} {json.dumps(arguments)}"


def approve_in_a_browser(person):
    stored = [{"name": "crewroom.token", "value": person.token}]
    state = {"origins": [{"origin": person.url, "localStorage": stored}]}
    program = required_programs.require_program(required_programs.chromium)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        page = browser.new_context(storage_state=state).new_page()
        page.goto(person.url)
        page.get_by_text("The build is red").first.wait_for()
        with page.expect_response(re.compile(r"/action\.approve")) as approval:
            press(page, "Approve")
        assert approval.value.ok


@pytest.mark.parametrize("client", ["claude", "codex", "opencode"])
def test_it_is_woken_with_the_result_of_one_approved_call(
    client, client_machine, owner, model, calls
):
    handle = f"{client}_api"
    issue = {"tool": "create_issue", "arguments": {"title": "The build is red"}}
    model.when(
        "Crewroom: .*assigned task.*claim tool with assigned=true",
        tool_call("claim", assigned=True),
        tool_call("act", connector="tracker", label="Open an issue", **issue, work="$prev.work.id"),
        "SAY Proposed",
    )
    model.when(
        "Crewroom: .*update on an action",
        tool_call("inbox"),
        tool_call("act", action="$prev.items.0.action"),
        tool_call("post", channel="general", text="$prev.result"),
        tool_call("claim"),
        tool_call(
            "claim", do="complete", work="$prev.work.id", token="$prev.token", result="Filed"
        ),
        "SAY Finished",
    )
    client_machine.machine.run("connect", client, "--unconfined")
    terminal = client_machine.start(client)
    owner.wait_for_agent(handle, connected=True, wakeable=True, activity="idle")

    task = owner("work.create", title="Report the failure", assignee=handle)["id"]
    terminal.wait_for_text("Proposed")
    assert "End your turn" in model.results()[-1]
    owner.wait_for_agent(handle, activity="idle")
    assert not calls.exists()

    approve_in_a_browser(owner.transport)
    owner.wait_for_post(handle, "Opened issue 7: The build is red")
    eventually(lambda: owner("work.get", work=task)["state"] == "done", 120)
    received = [json.loads(line) for line in calls.read_text().splitlines()]
    assert received == [["create_issue", {"title": "The build is red", "request_id": ""}]]
