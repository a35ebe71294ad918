"""Prepares this machine for one run assignment: folders, environment variables and command."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

from crewroom.agents.runners.protocol import Ending, RunAssignment
from crewroom.changesets.protocol import CheckoutState, Conflict
from crewroom.kernel.home import write_private
from crewroom.runner import program_paths
from crewroom.runner.agent_process import Launch
from crewroom.runner.checkouts.checkout import Checkout, open_checkout
from crewroom.runner.checkouts.local_workspace import find_folder, find_workspace
from crewroom.runner.checkouts.removal import remove_unused_checkouts
from crewroom.runner.client_homes import clear_folder
from crewroom.runner.client_presets import PRESETS, ClientSetup, Preset, PresetContext
from crewroom.runner.host import Host
from crewroom.runner.model_access.connection import ClientConnection
from crewroom.runner.program_paths import real_path, safe_search_path
from crewroom.runner.run_errors import RunError
from crewroom.runner.sandbox.in_place import allow_work_in_place
from crewroom.runner.sandbox.launch import confine
from crewroom.runner.sandbox.self_test import sandbox_works
from crewroom.runner.sandbox.view import SandboxView


def _generic_preset(program: str) -> Preset:
    """Return a preset for a custom ACP agent, which gets no client-specific setup."""
    install = "Install it on the runner's machine, or fix the profile's command."
    sign_in = "Put the agent's API key in a variable, and name that in the profile's env."
    return Preset(Path(program).name, program, install, sign_in, ("*",), lambda _: ClientSetup())


class RunEnvironment:
    """The folders, lock and login copies that one run attempt uses on this machine."""

    def __init__(self, host: Host, assignment: RunAssignment) -> None:
        self._host, self._assignment = host, assignment
        self.preset = (
            PRESETS[assignment.backend]
            if assignment.backend
            else _generic_preset(assignment.command[0])
        )
        name = hashlib.sha256(assignment.conversation.encode()).hexdigest()[:24]
        self.folder = host.state / "conversations" / name
        self._home = self.folder / (assignment.backend or "home")
        self.workspace = self.folder / "scratch"
        self.setup = ClientSetup()
        self.checkout: Checkout | None = None
        self.cancel = threading.Event()  # stops git, setup or check
        self._held = contextlib.ExitStack()
        self._connection: ClientConnection | None = None
        self.is_confined = False
        host.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._home.mkdir(parents=True, exist_ok=True)
        self._lock = os.open(self.folder / "lock", os.O_CREAT | os.O_RDWR, 0o600)

    def try_lock(self) -> bool:
        """Take the conversation's lock. Return False while a process of its last turn remains."""
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        return False

    def open_workspace(self) -> Conflict | None:
        """Choose the scratch folder, the workspace or an up-to-date checkout of it.

        If a child's commit cannot be combined into the checkout, return that conflict.
        """
        assignment, host, spec = self._assignment, self._host, self._assignment.checkout
        self._find_program()  # so that a missing client is reported before a long setup
        if spec and (workspace := find_workspace(host, spec.workspace, self.cancel)):
            remove_unused_checkouts(host)
            self.checkout = self._held.enter_context(open_checkout(workspace, spec))
            if conflict := self.checkout.update():
                return conflict
            self.workspace = self.checkout.clone.working_folder
        elif assignment.workspace:
            self.workspace = find_folder(host, assignment.workspace)
        else:
            self.workspace.mkdir(exist_ok=True)
        return None

    def checkout_state(self) -> CheckoutState | None:
        """Return where the agent works, for its briefing. A scratch folder has no state."""
        if self.checkout:
            return self.checkout.state()
        if self._assignment.workspace:
            return CheckoutState(path=str(self.workspace), in_place=True)
        return None

    def prepare(self) -> Launch:
        """Fill the client home, and return how to start the agent in the open workspace."""
        assignment, host, self.is_confined = self._assignment, self._host, sandbox_works()
        program, arguments = self._find_program(), assignment.command[1:]
        passed = {name: os.environ[name] for name in assignment.env if name in os.environ}
        connection = ClientConnection(assignment.backend, passed, host.login_tokens)
        context = PresetContext(
            program,
            self._home,
            self.workspace,
            assignment.model,
            self.is_confined,
            connection.settings,
        )
        self.setup = self.preset.set_up(context)
        self._fill_client_home()
        self._connection = self._held.enter_context(contextlib.closing(connection))
        network = connection.open(self._home, assignment.hosts, host.url, host.requests)
        folder = self.setup.folder or self.workspace
        command = [str(program), *arguments]
        if arguments[-len(self.setup.arguments) :] != self.setup.arguments:
            command += self.setup.arguments
        confined = confine(command, self._build_view(command), folder, network=network)
        variables = self._build_variables(connection.variables) | confined.env
        return Launch(confined.command, variables, folder, self._lock)

    def bridge_config(self) -> dict[str, Any]:
        """Return the ACP `mcpServers` entry that gives the agent Crewroom's tools."""
        assert self._connection, "the environment is not prepared"
        env = {
            "CREWROOM_URL": self._host.url,
            "CREWROOM_PROXY": self._connection.variables["CREWROOM_PROXY"],
            "CREWROOM_TOKEN": self._assignment.credential,
            "PYTHONPATH": os.pathsep.join(map(str, program_paths.import_path())),
        }
        return {
            "name": "crewroom",
            "command": sys.executable,
            # -P keeps Python from importing modules from the workspace.
            "args": ["-P", "-m", "crewroom.agent_clients.bridge.hosted"],
            "env": [{"name": name, "value": value} for name, value in env.items()],
        }

    def sync_files(self) -> None:
        """Sync the login copies."""
        if self._connection:
            self._connection.sync_logins()

    def close(self) -> None:
        """Stop the proxy, delete the login copies, and release the checkout and the lock."""
        self.sync_files()
        try:
            self._held.close()
        finally:
            os.close(self._lock)

    def _find_program(self) -> Path:
        name = self._assignment.command[0] if self._assignment.command else self.preset.program
        if not (path := shutil.which(Path(name).expanduser())):
            raise RunError(f"{name} was not found. {self.preset.install}", Ending.MISSING)
        return Path(path).absolute()

    def _fill_client_home(self) -> None:
        self._home.chmod(0o700)
        if self._assignment.backend:
            clear_folder(self._home, self.preset.kept_paths)
        for name, text in self.setup.files.items():
            write_private(self._home / name, text)
            if text.startswith("#!"):
                (self._home / name).chmod(0o700)
        for name, target in self.setup.links.items():
            (self._home / name).symlink_to(target)

    def _build_variables(self, from_profile: dict[str, str]) -> dict[str, str]:
        defaults = {"LANG": os.environ.get("LANG") or "C.UTF-8"}
        # A commit needs these, and the client home has no git config.
        for role in ("AUTHOR", "COMMITTER"):
            defaults[f"GIT_{role}_NAME"] = self._assignment.agent
            defaults[f"GIT_{role}_EMAIL"] = f"{self._assignment.agent}@crewroom.invalid"
        fixed = {"PATH": safe_search_path(), "HOME": str(self._home)}
        if self.checkout:
            fixed |= self.checkout.clone.sandbox.tool_variables()
        return defaults | from_profile | fixed | self.setup.env

    def _build_view(self, command: list[str]) -> SandboxView:
        """Return the paths that the confined agent may read and write."""
        assignment, view = self._assignment, SandboxView(self._host.secrets)
        other_workspaces = [real_path(Path(path).expanduser()) for path in assignment.hidden]
        own_workspace = (
            [real_path(Path(assignment.workspace).expanduser())] if assignment.workspace else []
        )
        distrusted, search_path = (
            [*own_workspace, *other_workspaces],
            os.pathsep.join(os.get_exec_path()),
        )
        programs = [*map(Path, filter(os.path.isabs, command)), *self.setup.programs]
        for program in programs:
            view.allow_read(*program_paths.paths_needed_by(program, search_path, distrusted))
        view.allow_read(*program_paths.paths_needed_by_bridge())
        view.hide(Path.home(), *other_workspaces)
        for path in assignment.programs:
            view.allow_read(
                *program_paths.paths_needed_by(Path(path).expanduser(), search_path, distrusted)
            )
        view.allow_write(self.workspace, self._home)
        if self.checkout:
            self.checkout.clone.sandbox.extend_view(view)
        elif assignment.workspace:
            allow_work_in_place(view, self.workspace)
        return view
