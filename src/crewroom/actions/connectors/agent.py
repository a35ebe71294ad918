"""`kind = "agent"`: a tool that only the proposer has. It makes the call itself, and reports."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from crewroom.actions.connectors.base import Arguments, Connector, Outcome, ToolSettings


class AgentConnector(Connector):
    by_server: ClassVar[bool] = False

    kind: Literal["agent"]
    description: str = Field(
        "For a tool that only you have: name it as tool. Once approved, claim the action's work.",
        description="What it is for, as members are told.",
    )

    def destination(self) -> str:
        return "the proposer's own tool"

    def route(self) -> Any:
        return None

    def settings_for(self, tool: str) -> ToolSettings:
        return ToolSettings(risk=self.risk, privacy=self.privacy, groups=self.groups)

    def offers(self) -> None:
        return None

    async def send(self, tool: str, arguments: Arguments, key: str) -> Outcome:
        raise AssertionError("its work is assigned to the proposer, and it has no reads")
