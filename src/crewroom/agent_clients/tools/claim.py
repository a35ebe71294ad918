"""The `claim` tool, with which an agent takes a work item and reports on it."""

import contextlib
from typing import Annotated, Literal

from pydantic import Field

from crewroom.agent_clients.tools.declaration import (
    OPERATIONS,
    Arguments,
    Id,
    Name,
    Objects,
    Texts,
    Wait,
    tool,
)
from crewroom.agent_clients.tools.operation_calls import (
    call_operation,
    explicit_arguments,
    get_and_clear_notices,
    pick_fields,
)
from crewroom.agent_clients.tools.results import (
    MAX_RESULT_BYTES,
    MEMBER_TEXT_CAUTION,
    count_fitting,
    format_call,
    result_size,
    truncate,
    with_caution,
)
from crewroom.agent_clients.tools.work import format_item
from crewroom.kernel import limits
from crewroom.kernel.errors import Forbidden, Invalid, Refusal
from crewroom.operations.field_types import AnyCase
from crewroom.substrates.chat_interface import Feature, Json, Substrate

_MAX_GUIDANCE_BYTES = 11_000  # a returned task's guidance quotes a review or a check's output


class Claim(Arguments):
    do: Annotated[
        Literal["take", "complete", "submit", "fail", "block", "release", "reserve", "verify"],
        AnyCase,
    ] = "take"
    work: Id | None = None
    assigned: bool = False
    token: Name = None
    result: str | None = None
    attach: Objects = Field([], max_length=limits.PAGE)
    reason: str | None = None
    commit: Name = None
    workspace: Name = None
    wait: Wait = 0
    slot: Name = Field(None, description="A name, to hold a second task")
    repository: Name = None
    paths: Texts = Field([])


@tool(Feature.WORK, calls="work.claim")
async def claim(chat: Substrate, request: Claim) -> Json:
    """Take your next task, or one by id (work). Then, with work and token: complete (result; attach
    files as {name, text}), submit code (commit, result), fail or block (reason), release, reserve
    paths (globs) in a repository before editing, or verify an approved action."""
    if request.do == "take" and request.token:
        raise Invalid("Say in do what the token is for, such as complete. Taking needs none.")
    if request.do == "take":
        return await _claim_item(chat, request)
    output = await _attach_and_report(chat, request)
    if request.do == "verify":
        act_call = format_call("act", action=output["action"])
        then = f"Once you have reported, see what is left: {act_call}"
        return MEMBER_TEXT_CAUTION | output | {"then": then}
    if request.do == "submit":
        then = "You get a notice when the check ends. If it fails, take the task again."
        return pick_fields(output, "id state") | {"next": then}
    if request.do == "reserve":
        overlaps = [
            {"yours": overlap["path"], **pick_fields(overlap["theirs"], "path holder work")}
            for overlap in output["overlaps"]
        ]
        shown = overlaps[: count_fitting(overlaps, MAX_RESULT_BYTES - 1000)]
        more = f"{len(overlaps)} overlap in all." if shown != overlaps else None
        return MEMBER_TEXT_CAUTION | {"overlaps": shown, "more": more, "next": output["next"]}
    return with_caution(pick_fields(output, "id state reason"), request.model_dump())


async def _attach_and_report(chat: Substrate, request: Claim) -> Json:
    """Add the attachments to the task first, so that they are there when its creator is told."""
    arguments, attached = explicit_arguments(request, "attach"), 0
    if request.attach:  # a former claimant must change nothing
        await call_operation(chat, "work.renew", pick_fields(arguments, "work token"))
    try:
        for attachment in request.attach:
            await _attach(chat, attachment | {"work": request.work})
            attached += 1
        return await call_operation(chat, OPERATIONS["claim"][request.do], arguments)
    except Refusal as refusal:
        if attached:
            refusal.message += f" The task now has the first {attached} of attach: leave those out."
        raise


async def _attach(chat: Substrate, artifact: Json) -> None:
    match artifact:
        case {"name": str(name), "text": str(text)}:
            artifact["file"] = (await chat.upload(name, text.encode(errors="replace"))).id
            del artifact["text"]
        case {"file": _} | {"url": _} | {"diff": _}:
            pass
        case _:
            raise Invalid("Give each of attach as {name, text}, {file: an id from files} or {url}.")
    await call_operation(chat, "artifact.add", artifact)


async def _claim_item(chat: Substrate, request: Claim) -> Json:
    """Claim a work item. Clear its notices, whether or not it could be claimed."""
    try:
        output = await call_operation(chat, "work.claim", explicit_arguments(request))
    except Forbidden:
        if request.work:
            await get_and_clear_notices(chat, "work", {"work": request.work})
        raise
    if (start := truncate(output["next"], _MAX_GUIDANCE_BYTES)) != output["next"]:
        changes_call = format_call("work", do="changes", work=output["work"]["id"])
        output["next"] = f"{start}\nCut short. For the reviews and the check: {changes_call}"
    if request.assigned and not output["work"]:  # as a wake-up advised, so its notice remains
        output["next"] += " Call inbox."
    elif not output["work"]:
        output["next"] += await _waiting_advice(chat)
    elif not output["token"]:
        output["work"] = await get_and_clear_notices(chat, "work", {"work": output["work"]["id"]})
    elif after := output["work"]["after"]:
        output["next"] += (
            f" Each item in after has a result, as in: {format_call('work', work=after[0])}"
        )
    if not (item := output["work"]):
        return output
    result = MEMBER_TEXT_CAUTION | output | {"work": format_item(item)}
    if output["token"] and item["kind"] == "feed":
        with contextlib.suppress(Refusal):  # without a brief, the guidance says how to get it
            claimed = {"work": item["id"], "token": output["token"]}
            with_brief = result | {"brief": await call_operation(chat, "feed.brief", claimed)}
            if result_size(with_brief) <= MAX_RESULT_BYTES:
                return with_brief
    return result


async def _waiting_advice(chat: Substrate) -> str:
    """Return advice on how to wait for work, which depends on whether the agent can be woken."""
    me = await chat.call("member.me", {})
    if me["paused"]:
        return ""
    if me["wakeable"]:
        return " End your turn and do not poll: work assigned to you wakes you."
    return " To wait for work, claim with wait=50."
