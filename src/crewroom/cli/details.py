"""Work items, actions and questions as a person reads them. Others' words stand behind a bar."""

import json

from crewroom.cli.layout import show_aside, show_heading, show_words
from crewroom.cli.printing import local_time, spelled_out
from crewroom.client.transport import Json


def _part(name: str, text: str | None) -> None:
    if text:
        show_aside(name)
        show_words(spelled_out(text))


def _facts(found: Json, **wordings: str) -> None:
    facts = [words.format(found[field]) for field, words in wordings.items() if found[field]]
    show_aside(", ".join(facts))


def _exact(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def show_work(item: Json, history: list[Json], artifacts: list[Json]) -> None:
    show_heading(f"work {item['id']}", f"{item['state']}, {item['priority']} priority")
    show_words(item["title"], "bold")
    item = item | {"after": " and ".join(map(str, item["after"]))}
    who = {"creator": "from @{}", "assignee": "for @{}", "claimant": "held by @{}"}
    _facts(item, **who, channel="in #{}", parent="part of {}", after="after {}")
    for field in ("instruction", "reason", "result"):
        if item[field]:
            show_aside(field)
            show_words(item[field])
    for each in artifacts:
        show_aside(f"artifact {each['id']}, a {each['kind']}, {each['state']}")
        show_words(
            "\n".join(filter(None, dict.fromkeys([each["name"], each["url"], each["error"]])))
        )
    for each in history:
        by = f" by @{each['member']}" if each["member"] else ""
        show_aside(f"{local_time(each['at'])}  {each['change']}{by}")
        show_words(each["detail"] or "", "dim")


def show_action(action: Json) -> None:
    """All that its digest covers, with nothing left invisible."""
    show_heading(f"action {action['id']}", action["state"])
    show_words(spelled_out(action["label"]), "bold")
    who = {"proposer": "proposed by @{}", "editor": "edited by @{}", "approver": "answered by @{}"}
    _facts(action, **who, task="for work {}")
    _part("connector", f"{action['connector']}: {action['destination']}")
    _part("account", action["account"])
    _part("tool", action["tool"])
    _part("arguments", _exact(action["arguments"]))
    for number, evidence in enumerate(action["evidence"], 1):
        _part(f"evidence {number}", evidence)
    _part("clean-up, under the same yes", action["cleanup"] and _exact(action["cleanup"]))
    for field in ("result", "receipt", "cleanup_state"):
        _part(field.replace("cleanup_", "clean-up's "), action[field])
    show_heading("digest", action["digest"])


def show_decision(decision: Json) -> None:
    show_heading(f"question {decision['id']}", f"{decision['state']}, from @{decision['asker']}")
    show_words(spelled_out(decision["question"]))
    _part("options", "\n".join(decision["options"]))
    _part(f"answer by @{decision['answerer']}", decision["answer"])
