"""`crewroom connect`, `disconnect` and `doctor`, as a person runs them."""

import json

import pytest

from crewroom.toolbox.setup import jsonc

THEIRS = {
    ".claude.json": '{\n  "mcpServers": {"db": {"env": {"PASSWORD": "hunter2"}}}\n}',
    ".claude/settings.json": '{\n  "permissions": {\n    "allow": ["Bash(ls)"]\n  }\n}\n',
    ".codex/config.toml": '# my model\nmodel = "o9"\n',
    ".config/opencode/opencode.jsonc": '{\n  // careful\n  "permission": "ask",\n}\n',
    ".gemini/settings.json": '{\n  // dark\n  "ui": {"theme": "Dracula"}\n}\n',
}


@pytest.fixture
def ada(lite, machine):
    machine.env["CREWROOM_HOME"] = str(lite.home)
    for name, text in THEIRS.items():
        (machine.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.folder / name).write_text(text)
    return lite.person("ada", "owner")


def client_files(machine):
    return {
        name: path.read_text()
        for path in machine.folder.rglob("*")
        if path.is_file()
        and not (name := str(path.relative_to(machine.folder))).startswith(".config/crewroom")
    }


def keys(person):
    return [each for each in person.items("credential.list") if each["kind"] == "key"]


def findings(machine, **env):
    done = machine.run("doctor", "--json", check=False, **env)
    items = json.loads(done.stdout)["items"]
    assert done.returncode == any(item["verdict"] == "wrong" for item in items)
    return items


def wrongs(machine):
    return [f"{i['text']} {i['remedy']}" for i in findings(machine) if i["verdict"] == "wrong"]


@pytest.mark.parametrize("client", ["claude", "codex", "opencode", "gemini"])
def test_connect_shows_its_changes_can_be_repeated_and_is_undone_exactly(client, machine, ada):
    shown = machine.run("connect", client).stdout
    connected = client_files(machine)
    changed = [name for name in connected if connected[name] != THEIRS.get(name)]
    assert changed
    assert all(name in shown for name in changed)
    assert "hunter2" not in shown
    assert client != "codex" or "+ thread_unload_delay_secs = 0" in shown
    assert "crw_" not in shown + "".join(connected.values())
    link = machine.folder / f".config/crewroom/agents/{client}.json"
    assert "crw_" in link.read_text()
    assert link.stat().st_mode & 0o777 == 0o600

    assert "needed no change" in machine.run("connect", client.upper()).stdout
    assert client_files(machine) == connected
    assert len(keys(ada)) == 1

    machine.run("disconnect", client)
    assert client_files(machine) == THEIRS
    assert keys(ada) == []
    assert not link.exists()


def test_opencode_still_asks_about_all_else(machine, ada):
    machine.run("connect", "opencode")
    permission = jsonc.load(client_files(machine)[".config/opencode/opencode.jsonc"])["permission"]
    assert list(permission.items())[:2] == [("*", "ask"), ("crewroom_*", "allow")]


def test_one_broken_file_stops_connect_before_anything_changes(machine, ada):
    (machine.folder / ".claude/settings.json").write_text('{\n"a" 1}')
    before = client_files(machine)
    done = machine.run("connect", "claude", check=False)
    assert done.returncode == 2
    assert "settings.json" in done.stderr
    assert "line 2" in done.stderr
    assert (client_files(machine), keys(ada)) == (before, [])


@pytest.mark.parametrize("command", ["connect", "disconnect"])
def test_an_agent_cannot_change_what_it_is_allowed(command, machine, ada):
    done = machine.run(command, "claude", check=False, CLAUDECODE="1")
    assert done.returncode == 3
    assert "own terminal" in done.stderr
    assert client_files(machine) == THEIRS


def test_disconnect_works_with_the_server_down_and_says_what_is_left(machine, lite, ada):
    machine.run("connect", "codex")
    lite.stop()
    assert "crewroom serve" in wrongs(machine)[0]
    assert "not revoked" in machine.run("disconnect", "codex").stdout
    assert client_files(machine) == THEIRS


def test_doctor_names_each_fault_and_connect_mends_it(machine, ada):
    machine.run("connect", "claude")
    file = machine.folder / ".claude/settings.json"
    file.write_text(file.read_text().replace('"mcp__crewroom"', '"mcp__crewroom", "Bash(pwd)"'))
    assert wrongs(machine) == []
    file.write_text("{}")
    ada("credential.revoke", credential=keys(ada)[0]["id"])
    settings, key = wrongs(machine)
    assert "settings.json" in settings
    assert "no longer takes its key. crewroom connect claude" in key

    machine.run("connect", "claude")
    assert wrongs(machine) == []


def test_doctor_notices_settings_that_the_server_has_not_read(machine, lite, ada):
    assert "settings" not in [each["subject"] for each in findings(machine)]
    (lite.home / "crewroom.toml").write_text("write_rate = 5")
    assert "Restart crewroom serve." in [each["remedy"] for each in findings(machine)]


def test_doctor_says_when_agents_can_read_the_realms_home(machine, lite, ada):
    approvals = findings(machine)[-1]
    assert (approvals["subject"], approvals["verdict"]) == ("approvals", "note")
    assert str(lite.home) in approvals["text"]
