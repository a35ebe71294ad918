"""Measures a hosted Claude turn with an instant model, against the same turn of the bare adapter.

This needs the agent clients that `make test-agents` installs.
"""

import asyncio
import json
import threading
import time
from pathlib import Path
from subprocess import DEVNULL, PIPE

from benchmarks.figures import require
from benchmarks.scenarios.bridge import ratio, timed
from crewroom.runner.client_presets import PRESETS, Backend, PresetContext
from tests.real_clients.client_processes import CLIENTS_BIN, NODE_BIN
from tests.real_clients.model.server import ScriptedModel

ROUNDS = 11
ADAPTER = CLIENTS_BIN / "claude-agent-acp"


async def bare_turn(env, folder):
    """Return the seconds from the adapter's launch to its answer, with no sandbox and no bridge."""
    context = PresetContext(ADAPTER, folder, folder, None, False, {})
    setup = PRESETS[Backend.CLAUDE].set_up(context)
    started = time.perf_counter()
    adapter = await asyncio.create_subprocess_exec(
        ADAPTER, env=env | setup.env, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, limit=2**22
    )

    async def request(method, **params):
        message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        adapter.stdin.write(json.dumps(message).encode() + b"\n")
        while (reply := json.loads(await adapter.stdout.readline())).get("id") != method:
            pass
        require("result" in reply, f"the adapter refused {method}: {reply}")
        return reply["result"]

    try:
        await request("initialize", protocolVersion=1, clientCapabilities={})
        session = await request("session/new", cwd=str(folder), mcpServers=[], _meta=setup.meta)
        prompt = [{"type": "text", "text": "Hello"}]
        await request("session/prompt", sessionId=session["sessionId"], prompt=prompt)
        return time.perf_counter() - started
    finally:
        adapter.stdin.close()
        await adapter.wait()


async def hosted_turn(owner, topic):
    """Mention the agent in a new topic, and wait for its answer."""
    await owner.call("message.post", channel="general", topic=topic, text="@helper Hello")
    while not (notices := (await owner.call("inbox.list", wait=50))["items"]):
        run = (await owner.call("run.list", limit=1))["items"][0]
        require(run["state"] in ("queued", "running"), f"a run did not answer: {run['reason']}")
    require(notices[0]["gist"].endswith("OK"), f"the answer is not the model's: {notices}")
    return [notice["id"] for notice in notices]


async def measure(server):
    require(ADAPTER.exists(), "the agent clients are not installed. Run: make test-agents")
    with ScriptedModel() as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        variables = {
            "ANTHROPIC_BASE_URL": model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        await server.stop()
        server.env |= variables | {"PATH": f"{CLIENTS_BIN}:{NODE_BIN}:/usr/bin:/bin"}
        settings = Path(server.env["HOME"], ".local/share/crewroom/home/crewroom.toml")
        settings.write_text(f'[profiles.claude]\nbackend = "claude"\nenv = {[*variables]}\n')
        await server.start()
        owner, folder = server.owner, server.folder / "bare"
        folder.mkdir()
        await owner.call("agent.create", handle="helper", purpose="Helps.", instructions="Help.")
        await owner.call("agent.activate", agent="helper", revision=1)
        await owner.call("agent.enable", agent="helper", profile="claude")
        await owner.call("agent.attach", agent="helper", channel="general")
        hosted, bare = [], []
        for number in range(1 + ROUNDS):
            owner.close()  # the server may have closed it during the bare turn
            notices = await timed(hosted_turn(owner, f"Turn {number}"), hosted)
            await owner.call("inbox.ack", ids=notices)
            await asyncio.sleep(1)  # so that the end of the agent's process slows nothing
            bare.append(await bare_turn(server.env | {"HOME": str(folder)}, folder))
        model.shutdown()
    yield ratio("A hosted turn, against the bare adapter", hosted[1:], bare[1:], at_most=1.25)
    yield ratio("  the first after a start", hosted[:1], bare[1:])
