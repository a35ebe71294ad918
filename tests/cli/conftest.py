import json
import os
import signal
import subprocess

import pytest
from click.testing import CliRunner

from crewroom.cli.main import main
from tests.realms import eventually


class Shell:
    """The command in this process, on the realm's machine, and with none of our environment."""

    def __init__(self, machine, home):
        self.machine = machine
        self.env = machine.env | {"CREWROOM_HOME": str(home), "TZ": "UTC"}
        self.started = []

    def __call__(self, *arguments, stdin=None, code=0, **env):
        scrubbed = dict.fromkeys(os.environ) | self.env | env
        done = CliRunner().invoke(
            main, list(map(str, arguments)), stdin, scrubbed, catch_exceptions=False
        )
        assert done.exit_code == code, done.output
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, **env):
        """In a process of its own, for a command that waits."""
        self.started.append(Running(self.machine, arguments, self.env | env, len(self.started)))
        return self.started[-1]


class Running:
    def __init__(self, machine, arguments, env, number):
        self.out, self.err = (machine.folder / f"{number}.{name}" for name in ("out", "err"))
        with self.out.open("w") as out, self.err.open("w") as err:
            command = [machine.command, *arguments]
            self.process = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )

    def prints(self, words):
        eventually(lambda: words in self.out.read_text() + self.err.read_text())


@pytest.fixture
def realm(lite):
    """No command depends on the database."""
    return lite


@pytest.fixture
def shell(machine, realm, monkeypatch):
    monkeypatch.chdir(machine.folder)
    # A background job ignores Ctrl-C, and its commands would inherit that.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    shell = Shell(machine, realm.home)
    yield shell
    signal.signal(signal.SIGINT, earlier)
    for each in shell.started:
        each.process.kill()
        each.process.wait()


@pytest.fixture
def crewroom(shell, ada):
    return shell
