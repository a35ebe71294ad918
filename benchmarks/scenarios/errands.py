"""Counts the tool calls and the bytes of results in six ordinary errands, through the bridge.

The calls are those of a model that knows only the tools' descriptions, and what its wake-ups and
the results say.
"""

import json
from pathlib import Path

from benchmarks.figures import Figure, require
from benchmarks.scenarios.bridge import start_bridge
from benchmarks.scenarios.review import SETTINGS, create_changeset
from tests.external_server import ExternalServer

CONNECTORS = """
[connectors.registry]
kind = "http"
description = "Publishes a version of the package."
url = "{url}/publish"

[connectors.reports]
kind = "http"
method = "GET"
url = "{reports}"
read_by = ["role:admin"]

[connectors.tracker]
kind = "http"
description = "Replies to a bug report."
url = "{url}/reply"
"""
REPORTS = [
    {"id": "1", "title": "1.2 does not start", "text": "It stops with: no such file, config.toml."},
    {"id": "2", "title": "A typo in the changelog", "text": "The second line says 'relase'."},
]
RELEASE = {"channel": "general", "topic": "release"}


class CountedTools:
    """Calls the bridge's tools. A refused call stops the benchmark."""

    def __init__(self, bridge, agent):
        self.bridge, self.agent, self.sizes = bridge, agent, []

    async def __call__(self, tool, /, **arguments):
        result = await self.bridge.request("tools/call", name=tool, arguments=arguments)
        require(not result["isError"], f"{tool} was refused: {result}")
        self.sizes.append(len(result["content"][0]["text"].encode()))
        return json.loads(result["content"][0]["text"])

    async def call(self, operation, /, **arguments):
        return await self("call", operation=operation, arguments=arguments)

    async def follow_notice(self):
        """Wait for a wake-up, and make the calls that it and its notice advise."""
        wakeup = (await self.agent.call("wake.take", wait=20))["text"]
        if wakeup.endswith("claim tool with assigned=true."):
            return await self("claim", assigned=True)
        (notice,) = (await self("inbox"))["items"]
        tool, arguments = notice["next"].split(" ", 1)
        return await self(tool, **json.loads(arguments))


def claim_arguments(claim):
    return {"work": claim["work"]["id"], "token": claim["token"]}


async def answer_in_a_topic(tools, server):
    for text in ("We ship 1.2 on Friday.", "The changelog is done.", "@claude is it green?"):
        await server.owner.call("message.post", **RELEASE, text=text)
    (notice,) = (await tools("inbox"))["items"]
    page = await tools("read", channel=notice["channel"], topic=notice["topic"])
    require(len(page["items"]) == 3, f"the topic was not read: {page}")
    await tools("post", reply_to=notice["message"], text="Yes, it is green.")


async def finish_with_a_file(tools, server):
    task = {"title": "Write the release notes", "instruction": "Attach them as notes.md."}
    work = (await server.owner.call("work.create", **task, assignee="claude"))["id"]
    claim = claim_arguments(await tools.follow_notice())
    notes = {"name": "notes.md", "text": "# 1.2\nFaster."}
    await tools("claim", do="complete", **claim, result="Attached.", attach=[notes])
    (artifact,) = (await server.owner.call("artifact.list", work=work))["items"]
    require(artifact["name"] == "notes.md", f"the file is not attached: {artifact}")


async def ask_in_a_topic(tools, server):
    asked = await tools("ask", question="Ship on Friday?", **RELEASE)
    shown = await server.owner.call("decision.get", decision=asked["id"])
    require(shown["topic"] == "release", f"the question is elsewhere: {shown}")
    answer = {"decision": shown["id"], "digest": shown["digest"], "answer": "yes"}
    await server.owner.call("decision.answer", **answer)
    require((await tools.follow_notice())["answer"] == "yes", "the answer did not arrive")


async def propose_an_action(tools, server):
    await tools("act")
    call = {"connector": "registry", "tool": "request", "arguments": {"version": "1.2"}}
    proposed = await tools("act", do="propose", **call, label="Publish 1.2")
    shown = await server.owner.call("action.get", action=proposed["id"])
    await server.owner.call("action.approve", action=shown["id"], digest=shown["digest"])
    require((await tools.follow_notice())["state"] == "done", "the action did not run")


async def run_a_feed_job(tools, server):
    about = {"purpose": "Watch the bug reports.", "policy": "Bring me each unanswered report."}
    source = {"brief": "All reports.", "connector": "reports", "tools": ["request"]}
    await server.owner.call("feed.create", name="reports", **about)
    await server.owner.call("feed.set_source", feed="reports", name="reports", **source)
    await server.owner.call("feed.bind", feed="reports", agent="claude")
    taken = await tools.follow_notice()
    claim, name = claim_arguments(taken), taken["brief"]["sources"][0]["name"]
    read = await tools.call("feed.read", **claim, source=name, tool="request")
    item = {"key": "1", "title": read["result"][0]["title"]}
    snapshot = item | {"reading": read["reading"], "path": "/0"}
    run = {"source": name, "status": "complete", "checkpoint": "2", "snapshots": [snapshot]}
    swept = await tools.call("feed.sweep", **claim, summary="One report.", runs=[run])
    reply = {"connector": "tracker", "tool": "request", "arguments": {"id": "1"}}
    card = {
        "why": "Nobody has answered it.",
        "evidence": [swept["runs"][0]["snapshots"][0]["id"]],
        "blocks": [{"type": "draft", "text": "Thanks, we are on it."}],
        "buttons": [{"label": "Reply", "action": reply, "draft": "text"}],
    }
    await tools.call("card.write", **claim, **item, **card)
    await tools("claim", do="complete", **claim, result="One card.")
    cards = (await server.owner.call("feed.next_pass", feed="reports"))["cards"]
    require(len(cards) == 1, f"the feed has {len(cards)} cards")


async def review_and_schedule(tools, server):
    old, new = (f"def price(cents):\n    return {value}\n" for value in ("cents", "int(cents)"))
    work = await create_changeset(server, {"prices.py": old}, {"prices.py": new})
    changes = await tools("work", do="changes", work=work)
    require("int(cents)" in changes["diff"], f"the diff is missing: {changes}")
    review = {"head": changes["head"], "verdict": "request_changes", "note": "It rounds down."}
    await tools("work", do="review", work=work, **review)
    await tools("work", title="Update dependencies", cron="0 3 * * *")
    require((await server.owner.call("schedule.list"))["items"], "there is no schedule")


ERRANDS = [
    answer_in_a_topic,
    finish_with_a_file,
    ask_in_a_topic,
    propose_an_action,
    review_and_schedule,
    run_a_feed_job,  # last, because an agent that has read a feed's source may not create schedules
]


async def measure(server):
    with ExternalServer() as outside, ExternalServer() as reports:
        outside.reply, reports.reply = b"Published.", json.dumps(REPORTS).encode()
        await server.stop()
        settings = Path(server.env["HOME"], ".local/share/crewroom/home/crewroom.toml")
        settings.write_text(SETTINGS + CONNECTORS.format(url=outside.url, reports=reports.url))
        await server.start()
        agent = await server.agent("claude")
        env = server.env | {"CREWROOM_URL": server.url, "CREWROOM_TOKEN": agent.token}
        async with start_bridge(env) as bridge:
            tools = CountedTools(bridge, agent)
            for errand in ERRANDS:
                before = len(tools.sizes)
                await errand(tools, server)
                sizes, name = tools.sizes[before:], errand.__name__.replace("_", " ").capitalize()
                yield Figure(name, sum(sizes), "B", note=f"{len(sizes)} calls")
    yield Figure("All six errands", sum(tools.sizes), "B", note=f"{len(tools.sizes)} calls")
