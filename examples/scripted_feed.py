"""How the tour's Ann tends a feed. A model would follow each claim's guidance; this is a script."""

import json
import math


def card_for(report, snapshot, draft):
    reply = {"connector": "tracker", "arguments": {"report": report["id"]}}
    return {
        "key": report["id"],
        "title": report["title"],
        "why": "It is about the new release, and has no answer yet.",
        "evidence": [snapshot],
        "blocks": [
            {"type": "thread", "messages": [{"author": "A reporter", "text": report["text"]}]},
            {"type": "draft", "text": draft},
        ],
        "buttons": [
            {"label": "Send reply", "action": reply, "draft": "text"},
            {"label": "Leave it", "dismiss": True},
        ],
    }


def collect(step):
    reports = json.loads(step("feed.read", source="reports")["result"])
    snapshots = [{"key": it["id"], "title": it["title"], "content": it["text"]} for it in reports]
    run = {"source": "reports", "status": "complete", "checkpoint": reports[-1]["id"]}
    (recorded,) = step("feed.record", runs=[run | {"snapshots": snapshots}])["runs"]
    step("feed.sweep", summary=f"{len(reports)} reports on version 1.2.")
    for report, snapshot in zip(reports, recorded["snapshots"], strict=True):
        step("card.write", **card_for(report, snapshot["id"], "Thank you. We will look into it."))
    return "I read the reports."


def serve(step):
    brief = step("feed.brief")
    if brief["job"] == "collect":
        return collect(step)
    if brief["job"] == "rejudge":
        step("feed.rejudge", order=brief["inputs"]["cards"][::-1])
        return "A script cannot judge, so I turned the order round."
    if brief["job"] in ("learn", "settings"):
        said = [it["detail"] for it in brief["inputs"].get("history", []) if it["detail"]]
        lines = [brief["policy"]["text"], *(said or [brief["instruction"]])]
        step("feed.propose_policy", text="\n".join(lines))
        return "I propose adding your words to the policy."
    return "A script cannot follow an instruction. A real agent would."


def tend(crew):
    while True:
        claim = crew.claim(wait=math.inf)
        if not claim.work.feed:
            crew.fail(claim, "My script has nothing for this.")
            continue
        held = {"work": claim.work.id, "token": claim.token}
        crew.complete(claim, serve(lambda name, held=held, **more: crew.call(name, held | more)))
