"""Complete runs of the small agent, on the built-in runner and on a separate one."""

import signal

import psutil
import pytest

from crewroom.runner import run_attempt
from crewroom.runner.checkouts import sandbox
from crewroom.runner.sandbox.launch import Network
from tests import required_programs
from tests.agents.manual_runner import define_agent
from tests.realms import Realm, eventually
from tests.runner.environments import repository, shell
from tests.runner.hosted_agents import (
    RUN_TIMEOUT,
    SMALL_AGENT,
    HostedConversation,
    agent_processes,
    callers,
    script,
    separate_runner,
)

# Starts two processes that ignore SIGTERM and SIGHUP. One also leaves its session and parent.
STUBBORN = [
    *("sh", "-c"),
    "trap '' TERM HUP; (setsid sleep 612 >/dev/null 2>&1 &); touch begun; sleep 613",
]


@pytest.fixture
def realm(home, operator, monkeypatch):
    monkeypatch.setenv("NAMED_KEY", "for the agent")
    monkeypatch.setenv("OTHER_KEY", "for the runner")
    small = {"command": SMALL_AGENT, "members": ["ada", "bo"], "env": ["NAMED_KEY", "UNSET"]}
    profiles = {
        "small": small | {"workspaces": {"api": str(operator / "api")}},
        "checked": small
        | {"workspaces": {"web": {"path": str(operator / "web"), "check": "sleep 614"}}},
        "far": small | {"remote": True},
        "stubborn": {"command": STUBBORN},
        "farther": {"command": STUBBORN, "remote": True},
        "broken": {"command": ["sh", "-c", "echo No such flag >&2"], "remote": True},
        "newer": {"command": [*SMALL_AGENT, "2"]},
        "absent": {"backend": "codex"},
    }
    with Realm(home, profiles=profiles) as realm:
        yield realm


@pytest.fixture
def ada(ada):
    define_agent(ada, "helper")
    return ada


@pytest.fixture
def talk(ada):
    return HostedConversation(ada, "helper", "small")


@pytest.fixture
def start_remote_runner(machine, realm, ada):
    """Return a function that starts a separate runner."""
    token = ada("profile.add_runner", name="far", profiles=["far", "farther", "broken"])["token"]
    return lambda: separate_runner(machine, realm.url, token)


def wait_for_stubborn_processes(machine):
    eventually(lambda: {"sleep 612", "sleep 613"} <= set(agent_processes(machine)))


def without_confinement(machine):
    install_fake_program(machine, "bwrap", "exit 1")
    machine.run("sandbox", "--allow-unconfined")


def install_fake_program(machine, name, line):
    (machine.folder / name).write_text(f"#!/bin/sh\n{line}\n")
    (machine.folder / name).chmod(0o755)
    machine.env["PATH"] = f"{machine.folder}:{machine.env['PATH']}"


def test_no_agent_starts_in_an_idle_realm_nor_unconfined_if_it_would_never_ask(machine, home):
    started = machine.folder / "started"
    without_confinement(machine)
    for name in ("claude", "opencode"):
        install_fake_program(machine, name, f"touch {started}")
    (home / "crewroom.toml").write_text(
        '[profiles.bold]\nbackend = "opencode"\npermissions = "never"\n'
    )
    machine.env["CREWROOM_HOME"] = str(home)
    token = machine.token("ada", "--role", "owner", "--admin")
    machine.env["PYTHONPROFILEIMPORTTIME"] = "1"
    with callers(machine.serve()) as caller:
        ada = caller(token)
        found = {item["backend"]: item["needs"] for item in ada.items("profile.find")}
        assert ("claude-agent-acp" in found["claude"], found["opencode"]) == (True, None)
        define_agent(ada, "helper")
        talk = HostedConversation(ada, "helper", "bold", "general")
        ada.post("Nothing for any agent.")
        assert ada.items("run.list") == []
        assert "never asks" in talk.ended(talk.start("go"))["reason"]
        assert psutil.Process(machine.server.pid).children() == []
    assert (machine.stop(), started.exists()) == (0, False)
    loaded = {line.rpartition("|")[2].strip() for line in machine.log.read_text().splitlines()}
    assert ("crewroom.runner.worker" in loaded, "acp" in loaded) == (True, False)


def test_an_answer_does_not_wait_for_the_next_heartbeat(talk, monkeypatch):
    monkeypatch.setattr(run_attempt, "_HEARTBEAT_INTERVAL", 1200)
    monkeypatch.setattr(run_attempt, "_BATCH_DELAY", 600)
    assert talk.ask(script(["think", "Not yet reported."], ["say", "Done."])) == "Done."


def test_the_answer_appears_once_and_the_rest_as_steps(ada, talk, machine):
    steps = [["think", "Hm."], ["say", "Let me look."], ["use", "explore", {"what": "channels"}]]
    run = talk.start(script(*steps, ["tool"], ["say", "Found "], ["say", "it.\0"]))
    talk.ended(run)
    assert talk.said() == ["Found it.\ufffd"]
    shown = [(step["kind"], step["detail"]) for step in ada.items("run.steps", run=run)]
    assert shown[:3] == [("thought", "Hm."), ("text", "Let me look."), ("tool", "")]
    assert '"general"' in shown[3][1]
    assert not agent_processes(machine)


def test_a_conversation_goes_on_after_a_restart_and_each_run_counts_its_own_cost(realm, talk):
    first = talk.ended(talk.start(script(["cost", 0.5], ["recall"])))
    realm.stop()
    realm.start()
    second = talk.ended(talk.start(script(["cost", 0.75], ["recall"])))
    assert talk.said() == ["turn 1", "turn 2"]
    assert [(run["tokens"], run["usd"]) for run in (first, second)] == [(110, 0.5), (110, 0.25)]


def test_a_run_that_a_shutdown_interrupts_is_taken_up_again(realm, ada, talk, machine):
    run = talk.start(script(["recall"], ["hang"]))
    eventually(lambda: ada("run.get", run=run)["draft"] == "turn 1")
    realm.stop()
    assert not agent_processes(machine)
    for session in machine.folder.glob(".local/share/crewroom/runner/conversations/*/home/*"):
        session.unlink()
    realm.start()
    eventually(lambda: len(ada.items("packet.list", run=run)) == 2)
    assert [packet["fresh"] for packet in ada.items("packet.list", run=run)] == [True, True]


def test_each_request_goes_to_policy_and_an_approval_covers_one_call(ada, talk):
    inside = {"kind": "edit", "locations": [{"path": "notes"}]}
    command = {"kind": "execute", "title": "make", "rawInput": {"command": "make deploy"}}
    run = talk.start(script(["ask", inside], ["ask", command], ["ask", command]))
    assert "make deploy" in talk.question()["question"]
    talk.decide("Allow once")
    talk.decide("Deny")
    assert talk.answer(run) == "reject_once"
    said = [step["detail"] for step in ada.items("run.steps", run=run) if step["kind"] == "text"]
    assert said == ["allow_once", "allow_once"]


def test_an_unusual_turn_is_reported_accurately_and_a_refusal_ends_the_session(ada, talk):
    only_always = ["ask", {"kind": "execute", "title": "make"}, ["allow_always", "reject_once"]]
    begun = ["tool", "make", "execute", "in_progress"]
    run = talk.start(script(only_always, begun, ["say", "First,"], ["stop", "refusal"]))
    assert talk.answer(run) == "First,\n\n[The model refused to continue.]"
    shown = {
        item["title"] + item["detail"]: item["status"] for item in ada.items("run.steps", run=run)
    }
    assert {"reject_once", "A call was refused: the client cannot allow it just once."} < {*shown}
    assert shown["make"] == "unfinished"
    assert talk.ask(script(["recall"])) == "turn 1"


def test_nothing_of_one_person_reaches_another_by_disk(realm, bo, talk, machine):
    required_programs.require_program(required_programs.bubblewrap)
    search = f"grep -rls plum[p] ~ . /tmp {machine.folder} {realm.home} | wc -l"
    assert talk.ask(script(["sh", f"echo plum''p | tee ~/a a /tmp/a >/dev/null; {search}"])) != "0"
    assert HostedConversation(bo, "helper", "small").ask(script(["sh", search])) == "0"


def test_a_task_gets_a_checkout_and_only_the_variables_that_its_profile_names(ada, operator):
    repository(operator / "api")
    talk = HostedConversation(ada, "helper", "small", "general", workspace="api")
    instruction = script(["sh", "echo two >a; env | cut -d= -f1"])
    task = ada.task(instruction=instruction, assignee="helper", channel="general")
    assert set(talk.answer(task).split()) - {"PWD"} == {
        *sandbox._CACHE_FOLDERS,
        "npm_config_store_dir",
        *(f"GIT_{role}_{item}" for role in ("AUTHOR", "COMMITTER") for item in ("NAME", "EMAIL")),
        *Network(operator).variables(),
        "CREWROOM_PROXY",
        "HOME",
        "LANG",
        "NAMED_KEY",
        "PATH",
        "TMPDIR",
    }
    assert [artifact["kind"] for artifact in ada.items("artifact.list", work=task)] == ["diff"]
    assert sorted(path.read_text() for path in operator.rglob("api/a")) == ["one\n", "two\n"]


def test_a_mention_cannot_commit_to_main_and_its_change_becomes_a_changeset(ada, operator):
    api = repository(operator / "api")
    talk = HostedConversation(ada, "helper", "small", "general", workspace="api")
    talk.ask(script(["sh", "git switch -q main; echo two >a; git commit -qam 2"]))
    [changeset] = ada.items("changeset.list")
    assert shell(api, f"cat a; git show main:a {changeset['head']}:a") == "one\none\ntwo\n"


def test_a_stop_ends_a_running_check(ada, operator, machine):
    repository(operator / "web")
    HostedConversation(ada, "helper", "checked", "general", workspace="web")
    task = ada.task(instruction=script(["sh", "touch b"]), assignee="helper", channel="general")
    eventually(lambda: "sleep 614" in agent_processes(machine), RUN_TIMEOUT)
    ada("run.stop", run=task)
    eventually(lambda: not agent_processes(machine))


def test_a_stop_cancels_the_turn_and_its_question_before_it_kills(ada, talk, machine, monkeypatch):
    monkeypatch.setattr("crewroom.runner.acp.session._CANCEL_TIMEOUT", 60)  # for a busy machine
    run = talk.start(script(["ask", {"kind": "execute", "title": "make"}], ["tidy_up"]))
    talk.question()
    ada("run.stop", run=run)
    eventually(lambda: not agent_processes(machine))
    assert [file.read_text() for file in machine.folder.rglob("tidied")] == ["cancelled"]


def test_no_process_survives_a_stop(ada, machine):
    run = HostedConversation(ada, "helper", "stubborn").start("go")
    wait_for_stubborn_processes(machine)
    ada("run.stop", run=run)
    eventually(lambda: not agent_processes(machine))


def test_no_process_survives_a_time_out(ada, machine):
    talk = HostedConversation(ada, "helper", "stubborn")

    def has_begun_within(seconds):  # on a busy machine, a short one may end before that
        ada("runtime.override", agent="helper", timeout=seconds)
        assert talk.ended(talk.start("go"))["problem"] == "timed_out"
        assert not agent_processes(machine)
        return any(machine.folder.rglob("begun"))

    assert any(map(has_begun_within, (1, 5, 25)))


@pytest.mark.parametrize("confined", [True, False])
def test_no_process_survives_its_runner(ada, start_remote_runner, machine, confined):
    if confined:
        required_programs.require_program(required_programs.bubblewrap)
    else:
        without_confinement(machine)
    with start_remote_runner() as runner:
        HostedConversation(ada, "helper", "farther").start("go")
        wait_for_stubborn_processes(machine)
        assert any("bwrap" in command for command in agent_processes(machine)) == confined
        runner.send_signal(signal.SIGKILL)
        eventually(lambda: not agent_processes(machine))


def test_a_child_runs_once_when_the_runner_dies_just_after_delegating(
    realm, ada, start_remote_runner
):
    define_agent(ada, "parent"), define_agent(ada, "child")
    parent, child = (
        HostedConversation(ada, "parent", "far", "general"),
        HostedConversation(ada, "child", "small", "general"),
    )
    result = script(["say", "Went on."])  # the parent runs this script in its next turn
    delegation = ["call", "run.delegate", {"agent": "child", "task": script(["say", result])}]
    with start_remote_runner() as runner:
        run = parent.start(script(delegation, ["hang"]))
        [delegated] = eventually(lambda: ada.items("run.list", agent="child"))
        runner.kill()
    assert child.ended(delegated["id"])["state"] == "done"
    realm.clock.advance(seconds=30)
    realm.run_periodic_tasks()
    with start_remote_runner():
        assert parent.answer(run) == "Went on."
    assert len(ada.items("run.list", agent="child")) == 1
    assert len(ada.items("packet.list", run=delegated["id"])) == 1


@pytest.mark.parametrize(
    ("profile", "step", "problem", "remedy"),
    [
        ("absent", [], "missing", "npm install --global @agentclientprotocol/codex-acp"),
        ("small", ["fail", -32000, "Who are you?"], "signed_out", "profile's env"),
    ],
)
def test_a_client_failure_is_classified_and_names_the_fix(ada, profile, step, problem, remedy):
    talk = HostedConversation(ada, "helper", profile)
    run = talk.ended(talk.start(script(step)))
    assert run["problem"] == problem
    assert remedy in run["reason"]


def test_an_agent_that_speaks_another_version_is_not_prompted(ada):
    talk = HostedConversation(ada, "helper", "newer")
    assert "speaks ACP version 2" in talk.ended(talk.start("go"))["reason"]


def test_a_run_is_offered_no_tool_that_could_only_refuse(talk):
    offered = "inbox read post react search explore files work ask act describe call"
    assert talk.ask(script(["tools"])) == offered


def test_an_agent_that_exits_before_it_is_greeted_is_quoted(ada, start_remote_runner):
    talk = HostedConversation(ada, "helper", "broken")
    # A separate runner uses uvloop, which raises a different error for a closed pipe.
    with start_remote_runner():
        assert "It reported: No such flag" in talk.ended(talk.start("go"))["reason"]


def test_an_answer_too_long_for_a_message_comes_whole_as_a_file(ada, talk):
    run = talk.ended(talk.start(script(["say", "word ", 20_000], ["say", "The end."])))
    answer = ada("message.get", message=run["answer"])
    assert [(item["name"], item["size"]) for item in answer["files"]] == [("answer.md", 100_008)]
    assert answer["text"].endswith("[cut at 65,536 characters]")


def test_a_flood_of_output_is_cut_and_the_run_still_ends_well(ada, start_remote_runner):
    talk, flood = HostedConversation(ada, "helper", "far"), [["say", "\x01", 9000], ["tool"]] * 260
    with start_remote_runner():
        run = talk.ended(talk.start(script(*flood, ["say", "\x01\U0001f600", 300_000])))
    assert (run["state"], run["steps_cut"]) == ("done", True)


def test_a_runner_with_a_persons_token_says_so_and_stops(realm, ada, machine):
    done = machine.run("runner", check=False, CREWROOM_URL=realm.url, CREWROOM_TOKEN=ada.token)
    assert done.returncode == 3
    assert "runner" in done.stderr


def test_the_messages_of_a_new_and_a_resumed_session_fit_the_official_schema(talk):
    inside = {"kind": "edit", "locations": [{"path": "notes"}]}
    steps = script(["think", "Hm."], ["cost", 0.5], ["ask", inside], ["validate"])
    common = "session/prompt session/request_permission session/update"
    assert talk.ask(steps) == f"initialize session/new {common}"
    assert talk.ask(steps) == f"initialize session/load {common}"
