"""Fixtures that start the installed `crewroom run` in a repository, beside a running server."""

import subprocess

import pytest

from crewroom.client.transport import Transport
from tests import required_programs
from tests.agent_clients.bridge.observer import Observer
from tests.cli.repositories import commit_files
from tests.realms import eventually


class Desk:
    """Ada's terminal in her repository, ~/shop."""

    def __init__(self, machine):
        self.machine, self.started = machine, []
        self.folder = commit_files(machine.folder / "shop", {"cart.py": "total = 1\n"})
        self.settings = machine.folder / ".local/share/crewroom/home/crewroom.toml"

    def start(self, *arguments, folder=None, **env):
        process = subprocess.Popen(
            [self.machine.command, *map(str, arguments)],
            env=self.machine.env | env,
            cwd=folder or self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.started.append(process)
        return process

    def crewroom(self, *arguments, code=0, **options):
        process = self.start(*arguments, **options)
        result = subprocess.CompletedProcess(arguments, code, *process.communicate())
        assert process.returncode == code, result.stderr
        return result

    def run(self, line, *arguments, **options):
        return self.crewroom("run", *arguments, "--", "sh", "-c", line, **options)

    def hold(self, line, *arguments, then=""):
        """Start a session that runs a line, and goes on when its standard input is closed."""
        script = f"{line}\necho ready; read _\n{then}\ntrue"
        process = self.start("run", *arguments, "--", "sh", "-c", script)
        assert process.stdout.readline() == "ready\n", process.communicate()
        return process

    def add_workspace(self, *lines):
        table = "\n".join(["[workspaces.shop]", 'path = "~/shop"', *lines])
        profile = '[profiles.shop]\nbackend = "claude"\nworkspaces = ["shop"]'
        self.settings.write_text(f"{table}\n{profile}\n")
        self.machine.run("admin", "reload")


@pytest.fixture
def ada(machine):
    secret = machine.serve().owner_link().partition("#")[2]
    account = {"secret": secret, "handle": "ada", "password": "for one test only"}
    token = Transport(machine.url).call("invitation.accept", account)["token"]
    return Observer(Transport(machine.url, token), timeout=60)


@pytest.fixture
def desk(machine, ada):
    required_programs.require_program(required_programs.bubblewrap)
    desk = Desk(machine)
    yield desk
    for process in desk.started:
        process.kill()
        process.communicate()


@pytest.fixture
def merge(ada):
    def approve_and_wait(work):
        action = eventually(lambda: ada("changeset.get", work=work)["action"], 60)
        ada("action.approve", action=action, digest=ada("action.get", action=action)["digest"])
        eventually(lambda: ada("work.get", work=work)["state"] != "done" or is_merged(work), 60)
        return is_merged(work)

    def is_merged(work):
        return ada("changeset.get", work=work)["state"] == "merged"

    return approve_and_wait
