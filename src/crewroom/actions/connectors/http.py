"""`kind = "http"`: sends the arguments to one fixed address. No redirect is followed."""

import json
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import parse_qs, urlsplit

from pydantic import BeforeValidator, Field

from crewroom.actions.connectors.base import Arguments, OneTool, Outcome, Verdict
from crewroom.kernel import limits
from crewroom.kernel.errors import Invalid
from crewroom.operations.secrets import Address, Secret, origin_of, secrets_in

# A gateway that gave up, or a redirect of the kind that often follows success.
_UNCLEAR = (302, 303, 502, 504)


class HttpConnector(OneTool):
    only_tool: ClassVar[str] = "request"

    kind: Literal["http"]
    url: Address = Field(repr=False, description="The one address that it calls.")
    method: Annotated[
        Literal["POST", "PUT", "PATCH", "DELETE", "GET"],
        BeforeValidator(lambda it: str(it).upper()),
    ] = Field("POST", description="With GET, the arguments go in the query.")
    headers: dict[str, Secret] = Field({}, repr=False, description="Sent with each call.")

    def destination(self) -> str:
        return f"{self.method} {origin_of(self.url)}"

    def route(self) -> Any:
        return [self.method, self.url, self.headers]

    def secrets(self) -> list[str]:
        return [*secrets_in(self.url), *self.headers.values()]

    def check(self, tool: str | None, arguments: Arguments) -> str:
        fixed = parse_qs(urlsplit(self.url).query, keep_blank_values=True).keys() & arguments.keys()
        if self.method == "GET" and fixed:
            raise Invalid(f"The operator has fixed {', '.join(sorted(fixed))}. Leave that out.")
        return super().check(tool, arguments)

    async def send(self, tool: str, arguments: Arguments, key: str) -> Outcome:
        import httpx2

        url, body = httpx2.URL(self.url), None
        if self.method == "GET":
            query = {n: v if isinstance(v, str) else json.dumps(v) for n, v in arguments.items()}
            url = url.copy_merge_params(query)
        else:
            body = arguments
        headers = {"Idempotency-Key": key, **self.headers}
        # Connecting gives up first, so that never having arrived is told from not having heard.
        patience = httpx2.Timeout(None, connect=self.timeout / 2)
        try:
            async with (
                httpx2.AsyncClient(timeout=patience, follow_redirects=False) as client,
                client.stream(self.method, url, json=body, headers=headers) as response,
            ):
                text = ""
                async for part in response.aiter_text():
                    text += part
                    if len(text) > 2 * limits.RESULT_LENGTH:
                        break
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            return Outcome(Verdict.FAILED, f"{origin_of(self.url)} could not be reached. {error}")
        if response.is_success:
            return Outcome(Verdict.DONE, text)
        verdict = Verdict.UNKNOWN if response.status_code in _UNCLEAR else Verdict.FAILED
        unfollowed = " Redirects are not followed." if response.is_redirect else ""
        return Outcome(verdict, f"It answered {response.status_code}.{unfollowed} {text}".strip())
