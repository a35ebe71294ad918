"""What the scripted model answers. Each reply follows from the conversation alone.

Directives stand in the latest user text, one to a line, and run one per model step:

    CALL <tool> <json>   call the offered tool whose name ends so; "$prev.a.0" is a value
                         from the previous result, and "$2.a.0" from the turn's second
    SLOW <seconds>       wait before the next answer
    FAIL <status>        answer with that HTTP error
    SAY <text>           end the turn; without it, the turn ends with DONE and the last result

Text without directives takes them from the first rule whose pattern it holds.
"""

import contextlib
import json
import re
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
Rules = list[tuple[re.Pattern[str], list[str]]]

DIRECTIVE = re.compile(r"^[ \t]*(CALL|SLOW|FAIL|SAY)[ \t]+(\S.*?)\s*$", re.MULTILINE)


@dataclass
class Conversation:
    """A request in any dialect, reduced to what the script needs."""

    # (kind, text), oldest first; kind is user, aside, assistant or result
    events: list[tuple[str, str]] = field(default_factory=list)
    tools: dict[str, Json] = field(default_factory=dict)  # full name -> how to address it
    schema: Json | None = None  # set when the client asks for structured output

    def add(self, role: str, content: Any) -> None:
        text = text_of(content)
        if role == "system" or (role == "user" and text.lstrip().startswith("<system-reminder>")):
            role = "aside"
        if text.strip() or role == "result":
            self.events.append((role, text))


@dataclass
class Reply:
    text: str = ""
    tool: Json | None = None
    arguments: Json = field(default_factory=dict)
    delay: float = 0
    status: int = 200


def text_of(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    return str(content.get("text", "") if isinstance(content, dict) else content or "")


def current_turn(talk: Conversation, rules: Rules) -> tuple[list[tuple[str, str]], list[str]]:
    """Return the directives in force and the tool results received since they were given."""
    results: list[str] = []
    for kind, text in reversed(talk.events):
        if kind == "result":
            results.insert(0, text)
        elif kind == "assistant":
            break
        else:
            scripted = next((lines for when, lines in rules if when.search(text)), [])
            directives = DIRECTIVE.findall(text) or DIRECTIVE.findall("\n".join(scripted))
            if directives or kind == "user":
                return directives, results
    return [], results


def parse_result(text: str) -> Any:
    """Parse a tool result as JSON, skipping the header or wrapper lines that clients add."""
    for start in re.finditer(r"^[ \t]*([\[{])", text, re.MULTILINE):
        with contextlib.suppress(ValueError):
            return json.JSONDecoder().raw_decode(text, start.start(1))[0]
    return json.loads(text)


def substitute(value: Any, results: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: substitute(item, results) for key, item in value.items()}
    if isinstance(value, list):
        return [substitute(item, results) for item in value]
    if not (named := isinstance(value, str) and re.match(r"\$(prev|\d+)(\.|$)", value)):
        return value
    place = -1 if named[1] == "prev" else int(named[1]) - 1
    result = "".join(results[place:][:1])
    try:
        found = parse_result(result)
        for key in value.split(".")[1:]:
            found = json.loads(found) if isinstance(found, str) else found  # a connector's answer
            found = found[int(key) if isinstance(found, list) else key]
    except (LookupError, TypeError, ValueError):
        raise ValueError(f"no {value} in: {result}") from None
    return found


def call(argument: str, tools: dict[str, Json], results: list[str]) -> Reply:
    name, *rest = argument.split(maxsplit=1)
    matches = [full for full in tools if full.replace("__", "_").endswith(name.replace("__", "_"))]
    if not matches:
        return Reply(f"NO TOOL {name}; offered: {', '.join(tools)}")
    arguments = substitute(json.loads(rest[0] if rest else "{}"), results)
    if not isinstance(arguments, dict):
        raise TypeError("arguments must be a JSON object")
    return Reply(tool=tools[min(matches, key=len)], arguments=arguments)


def example(schema: Json) -> Any:
    """Make a small value that fits a JSON schema."""
    kind = str(schema.get("type", "object")).lower()
    if schema.get("enum"):
        return schema["enum"][0]
    if kind == "object":
        return {key: example(item) for key, item in schema.get("properties", {}).items()}
    return {"array": [], "boolean": False, "integer": 1, "number": 1}.get(kind, "OK")


def decide(talk: Conversation, rules: Rules) -> Reply:
    if not talk.tools or talk.schema is not None:  # a side request; it may quote directives
        return Reply("OK" if talk.schema is None else json.dumps(example(talk.schema)))
    directives, results = current_turn(talk, rules)
    previous = results[-1] if results else ""
    reply = Reply(f"DONE {previous}".strip() if directives else "OK")
    answered, delay = len(results), 0.0
    for verb, argument in directives:
        if answered:
            answered -= verb == "CALL"
            continue
        try:
            if verb == "SLOW":
                if not 0 <= float(argument) <= 86400:
                    raise ValueError("seconds must be 0 to 86400")
                delay += float(argument)
                continue
            if verb == "FAIL":
                if not 400 <= int(argument) <= 599:
                    raise ValueError("status must be 400 to 599")
                reply = Reply(f"scripted failure {argument}", status=int(argument))
            else:
                reply = call(argument, talk.tools, results) if verb == "CALL" else Reply(argument)
        except (TypeError, ValueError) as error:
            reply = Reply(f"BAD DIRECTIVE {verb} {argument}: {error}")
        break
    reply.delay = delay
    return reply
