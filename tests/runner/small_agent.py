"""A small ACP agent that follows the last script in its prompt.

A script is `do` followed by a hex-encoded JSON list of steps. Each step names a method of `Turn`.
The variable SCRIPT_RULES may hold a JSON list of [pattern, script]. The first script whose pattern
matches the prompt is then followed instead.

The official library takes a second to load, so only the step `validate` uses it.
"""

import asyncio
import itertools
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

LOADED = time.time()


class RequestError(Exception):
    """Holds the code and the message of an error response."""


def text_block(text):
    return {"type": "text", "text": text}


class Turn:
    def __init__(self, agent, prompt):
        self.agent, self.prompt, self.calls = agent, prompt, 0
        self.reason, self.results = "end_turn", []

    def send_update(self, kind, /, **fields):
        params = {"sessionId": self.agent.session, "update": {"sessionUpdate": kind, **fields}}
        self.agent.send(method="session/update", params=params)

    async def validate(self):
        """Check the messages so far, in both directions, against the official library's schema."""
        from acp import schema

        models = {
            "initialize": (schema.InitializeRequest, schema.InitializeResponse),
            "session/new": (schema.NewSessionRequest, schema.NewSessionResponse),
            "session/load": (schema.LoadSessionRequest, schema.LoadSessionResponse),
            "session/prompt": (schema.PromptRequest, schema.PromptResponse),
            "session/update": (schema.SessionNotification, None),
            "session/request_permission": (
                schema.RequestPermissionRequest,
                schema.RequestPermissionResponse,
            ),
        }
        methods = set()
        for requests, responses in itertools.permutations([self.agent.received, self.agent.sent]):
            results = {each["id"]: each["result"] for each in responses if "result" in each}
            for request in (each for each in requests if "method" in each):
                methods.add(request["method"])
                request_model, result_model = models[request["method"]]
                request_model.model_validate(request["params"])
                if request.get("id") in results:
                    result_model.model_validate(results[request["id"]])
        await self.tool()
        await self.say(" ".join(sorted(methods)))

    async def say(self, text, times=1):
        self.said = text
        self.send_update("agent_message_chunk", content=text_block(text * times))

    async def think(self, text):
        self.send_update("agent_thought_chunk", content=text_block(text))

    async def recall(self):
        await self.say(f"turn {len(self.agent.history())}")

    async def clock(self):
        await self.say(json.dumps([float(os.environ["BEGAN"]), LOADED, time.time()]))

    async def cost(self, usd):
        self.send_update("usage_update", used=1, size=9, cost={"amount": usd, "currency": "USD"})

    async def use_tokens(self, tokens):
        """Report usage as real clients do: the size of the latest model call, not a total."""
        self.send_update("usage_update", used=tokens, size=10**6)

    async def fail(self, code, message):
        raise RequestError(code, message)

    async def crash(self, message):
        print(message, file=sys.stderr, flush=True)
        os._exit(1)

    async def stop(self, reason):
        self.reason = reason

    async def hang(self):
        await asyncio.Event().wait()

    async def tidy_up(self):
        await self.agent.cancelled.wait()
        Path("tidied").write_text(self.said)
        self.reason = "cancelled"

    async def tool(self, title="A tool", kind="other", status=None):
        self.calls += 1
        call = {"toolCallId": f"call {self.calls}", "title": title, "kind": kind}
        self.send_update("tool_call", **call, **({"status": status} if status else {}))

    async def ask(self, call, kinds=("allow_always", "allow_once", "reject_always", "reject_once")):
        self.calls += 1
        answer = await self.agent.request(
            "session/request_permission",
            toolCall={"toolCallId": f"call {self.calls}", **call},
            options=[{"optionId": kind, "name": kind, "kind": kind} for kind in kinds],
        )
        await self.say(answer["outcome"].get("optionId", "cancelled"))

    async def sh(self, script):
        """Run a shell script without asking permission, as a client would after an approval."""
        await self.tool(script, "execute")
        done = await asyncio.to_thread(
            subprocess.run, script, shell=True, stdin=subprocess.DEVNULL, capture_output=True
        )
        await self.say(done.stdout.decode() or "nothing")

    async def call(self, operation, arguments):
        from crewroom.client.transport import Transport

        await self.tool(operation)
        values = self.bridge_variables()
        assert "." in values["CREWROOM_TOKEN"], "a run gets a signing token"
        transport = Transport(values["CREWROOM_URL"], values["CREWROOM_TOKEN"])
        arguments = re.sub(r'"\$(\d+)\.([\w.]+)"', self.earlier_result, json.dumps(arguments))
        self.results.append(transport.call(operation, json.loads(arguments)))

    def earlier_result(self, reference):
        """Return the JSON for a reference such as "$1.items.0.id", from this turn's first call."""
        found = self.results[int(reference[1]) - 1]
        for key in reference[2].split("."):
            found = found[int(key) if key.isdigit() else key]
        return json.dumps(found)

    def bridge_variables(self):
        return {variable["name"]: variable["value"] for variable in self.agent.bridge["env"]}

    def bridge(self):
        from mcp import Client, StdioServerParameters

        program = {name: self.agent.bridge[name] for name in ("command", "args")}
        return Client(StdioServerParameters(**program, env=self.bridge_variables()))

    async def tools(self):
        async with self.bridge() as client:
            await self.say(" ".join(tool.name for tool in (await client.list_tools()).tools))

    async def use(self, tool, arguments):
        await self.tool(tool)
        async with self.bridge() as client:
            await self.say((await client.call_tool(tool, arguments)).content[0].text)


class Agent:
    def __init__(self):
        self.cancelled, self.received, self.sent = asyncio.Event(), [], []
        self.answers, self.tasks = {}, set()

    def send(self, **message):
        self.sent.append(message)
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    async def request(self, method, **params):
        request_id = len(self.sent)
        answer = self.answers[request_id] = asyncio.Future()
        self.send(id=request_id, method=method, params={"sessionId": self.session, **params})
        return await answer

    async def serve(self):
        reader = asyncio.StreamReader(limit=2**30)
        protocol = asyncio.StreamReaderProtocol(reader)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
        async for line in reader:
            self.received.append(message := json.loads(line))
            if "method" not in message:
                self.answers[message["id"]].set_result(message["result"])
            elif message["method"] == "session/cancel":
                assert message["params"]["sessionId"] == self.session
                self.cancelled.set()
            else:
                self.tasks.add(asyncio.create_task(self.respond(message)))

    async def respond(self, request):
        handler = getattr(self, request["method"].removeprefix("session/"), None)
        try:
            if handler is None:
                raise RequestError(-32601, "Method not found")
            self.send(id=request["id"], result=await handler(request["params"]))
        except RequestError as error:
            self.send(id=request["id"], error={"code": error.args[0], "message": error.args[1]})
        except Exception as error:
            failure = {"code": -32603, "message": "Internal error", "data": {"details": str(error)}}
            self.send(id=request["id"], error=failure)

    def history(self):
        return (Path.home() / self.session).read_text().splitlines()

    async def initialize(self, params):
        version = int(sys.argv[1]) if sys.argv[1:] else params["protocolVersion"]
        return {"protocolVersion": version, "agentCapabilities": {"loadSession": True}}

    async def new(self, params):
        self.session, self.bridge = os.urandom(8).hex(), params["mcpServers"][0]
        return {"sessionId": self.session}

    async def load(self, params):
        self.session, self.bridge = params["sessionId"], params["mcpServers"][0]
        if not (Path.home() / self.session).exists():
            raise RequestError(-32002, "Session not found")
        await Turn(self, "").say("An answer from the past.")
        return {}

    async def prompt(self, params):
        text = "\n".join(block["text"] for block in params["prompt"] if block["type"] == "text")
        with (Path.home() / self.session).open("a") as history:
            print(json.dumps(text), file=history)
        rules = json.loads(os.environ.get("SCRIPT_RULES", "[]"))
        source = next((script for pattern, script in rules if re.search(pattern, text)), text)
        turn, scripts = Turn(self, text), re.findall(r"\bdo(5b[0-9a-f]*5d)\b", source)
        for name, *values in json.loads(bytes.fromhex(scripts[-1])) if scripts else [["recall"]]:
            await getattr(turn, name)(*values)
        usage = {"totalTokens": 110, "inputTokens": 100, "outputTokens": 10}
        turn.send_update("token_usage", usage=usage)
        return {"stopReason": turn.reason}


if __name__ == "__main__":
    asyncio.run(Agent().serve())
