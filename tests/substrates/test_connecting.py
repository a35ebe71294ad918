"""The commands, on a machine with no Crewroom server."""

import codecs
import json
import subprocess
import sys

import pytest
from mcp import StdioServerParameters

from tests.substrates.teams import fresh
from tests.tool_users import using

TOOLS = "inbox read post edit resolve react search explore follow files"


def bridge(machine, folder):
    (machine.folder / folder).mkdir(exist_ok=True)
    command = {"command": str(machine.command), "args": ["mcp", "--client", "claude"]}
    return using(StdioServerParameters(**command, env=machine.env, cwd=machine.folder / folder))


def connecting(team):
    return "connect", "claude", "--substrate", team.name.title(), "--url", f"{team.url}/"


def test_connect_talk_retire_and_disconnect(visited, machine):
    room, folder = visited.channel(), fresh("api")
    saved = codecs.BOM_UTF8 + f"{visited.credentials}\n".replace("\n", " \r\n").encode()
    (machine.folder / "minter").write_bytes(saved)
    printed = machine.run(*connecting(visited), "--minter", "minter").stdout
    assert f"Claude Code is connected to {visited.url}" in printed
    assert "needed no change" in machine.run("connect", "claude").stdout
    settings = (machine.folder / ".claude" / "settings.json").read_text()
    assert "crewroom/accounts/**" in settings
    assert visited.minter.secret not in settings + printed

    with bridge(machine, folder) as tools:
        listed = {each.name: each.input_schema for each in tools.listed()}
        assert list(listed) == TOOLS.split()
        assert "directly" not in json.dumps(listed)
        assert "you" not in tools("inbox")
        name = tools("post", channel=room, text="Hello")["author"]
        assert name == f"claude_{folder}"
        visited.say(room, "Welcome", to=name)
        assert tools("inbox", wait=30)["items"][0]["sender"] == visited.handle
        assert f"as @{name}" in machine.run("doctor").stdout
        assert "Nobody" in machine.run("retire", "--away", "0").stdout
        inside = machine.run("post", room, "Hi", check=False, CLAUDECODE="1")
        assert "Use the crewroom tools" in inside.stderr

    files = (machine.folder / ".config/crewroom/accounts").rglob("*.*")
    assert {each.stat().st_mode & 0o777 for each in files if each.is_file()} == {0o600}
    assert (
        f"Would retire on {visited.url}: @{name}"
        in machine.run("retire", "--away", "0", "--dry-run").stdout
    )
    assert visited.has_account(name)
    assert f"@{name}" in machine.run("retire", "--away", "0").stdout
    assert not visited.has_account(name)
    assert "credentials are deleted" in machine.run("disconnect", "claude").stdout
    assert not list(machine.folder.rglob("minter.json"))


def test_an_account_is_pinned_to_its_folder_and_bad_ones_are_refused(visited, machine):
    room, name = visited.channel(), fresh("reviewer")
    own = visited.own_credentials(name)
    wrong = visited.credentials.replace(visited.minter.secret, "x" * 32)
    for options, given, saying in [
        ((), "", "Give --minter FILE"),
        (("--minter", "-"), "what is this?", "That is no "),
        (("--minter", "-"), wrong, "refused: Invalid"),
        (("--minter", "-"), own, "as --account"),
    ]:
        assert (
            saying in machine.run(*connecting(visited), *options, stdin=given, check=False).stderr
        )
    assert not (machine.folder / ".claude.json").exists()

    assert (
        f"Here it is @{name}"
        in machine.run(*connecting(visited), "--account", "-", stdin=own).stdout
    )
    with bridge(machine, "api") as tools:
        assert tools("post", channel=room, text="Hello")["author"] == name


@pytest.mark.parametrize("adapter", ["zulip"])
def test_a_missing_library_is_named_with_its_install_command(adapter, machine):
    script = (
        f"import sys; sys.modules['{adapter}'] = None; from crewroom.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "connect", "claude", "--substrate", adapter]
    done = subprocess.run(command, env=machine.env, capture_output=True, text=True)
    assert f'pip install ".[{adapter}]"' in done.stderr
