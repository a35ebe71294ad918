"""`kind = "command"`: runs a fixed list of arguments with named slots. There is no shell."""

import asyncio
import contextlib
import os
import re
import signal
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from crewroom.actions.connectors.base import Arguments, Offer, OneTool, Outcome, Verdict
from crewroom.kernel import limits
from crewroom.kernel.errors import Invalid
from crewroom.operations.secrets import Secret

_SLOT = re.compile(r"\{([A-Za-z_]\w*)\}")
_INHERITED = ("PATH", "HOME", "LANG")


class CommandConnector(OneTool):
    only_tool: ClassVar[str] = "run"

    kind: Literal["command"]
    command: list[str] = Field(
        min_length=1,
        repr=False,
        description="The program and its arguments, with {name} for a slot.",
    )
    env: dict[str, Secret] = Field({}, repr=False, description="Variables for the program.")
    cwd: Path = Field(Path("/"), description="The folder that it runs in.")

    @model_validator(mode="after")
    def _fixed_program(self) -> Self:
        if _SLOT.search(self.command[0]):
            raise ValueError("the program itself may not be a slot")
        return self

    @property
    def _slots(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.command for name in _SLOT.findall(part)))

    def destination(self) -> str:
        return f"the program {Path(self.command[0]).name}"

    def route(self) -> Any:
        return [self.command, self.env, str(self.cwd)]

    def secrets(self) -> list[str]:
        return list(self.env.values())

    def offers(self) -> dict[str, Offer]:
        narrowed = self.arguments.get("properties", {})
        properties = {
            name: narrowed.get(name, {"type": ["string", "integer"]}) for name in self._slots
        }
        closed = {"properties": properties, "required": self._slots, "additionalProperties": False}
        return {self.only_tool: Offer(self.description, self.arguments | closed)}

    def check(self, tool: str | None, arguments: Arguments) -> str:
        tool = super().check(tool, arguments)
        options_end = self.command.index("--") if "--" in self.command else len(self.command)
        for fixed, filled in zip(self.command[:options_end], self._filled(arguments), strict=False):
            if filled.startswith("-") and not fixed.startswith("-"):
                raise Invalid(
                    f"{fixed} may not start with '-': the program would take it for an option."
                )
        return tool

    def _filled(self, arguments: Arguments) -> list[str]:
        return [_SLOT.sub(lambda slot: str(arguments[slot[1]]), part) for part in self.command]

    async def send(self, tool: str, arguments: Arguments, key: str) -> Outcome:
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        try:
            process = await asyncio.create_subprocess_exec(
                *self._filled(arguments),
                env={**inherited, **self.env, "CREWROOM_IDEMPOTENCY_KEY": key},
                cwd=self.cwd.expanduser(),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            return Outcome(Verdict.FAILED, f"It could not be started: {error.strerror}.")
        output = b""
        try:
            while process.stdout and (part := await process.stdout.read(65_536)):
                output += part if len(output) < 8 * limits.RESULT_LENGTH else b""
            code = await process.wait()
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
            raise
        text = output.decode(errors="replace")
        if code < 0:
            return Outcome(Verdict.UNKNOWN, f"It was killed by signal {-code}. {text}".strip())
        if code:
            return Outcome(Verdict.FAILED, f"It exited with {code}. {text}".strip())
        return Outcome(Verdict.DONE, text)
