"""The operations of a claimant: claim a work item, renew or release the claim, and report the item
as completed, failed or blocked.
"""

from typing import Annotated

from pydantic import Field
from sqlalchemy import Boolean, and_, exists, or_, select

from crewroom.chat.access import BANNED, JOINED, access_channel
from crewroom.chat.channels.post_permissions import require_may_participate
from crewroom.chat.models import Visibility
from crewroom.chat.notices.notice_updates import clear_subject_notices
from crewroom.chat.tables import channels
from crewroom.kernel import limits
from crewroom.kernel.errors import Conflict, Forbidden, Invalid
from crewroom.members.directory import READER, reader_params
from crewroom.members.outside_text import mark_reader
from crewroom.operations.actor import Scope
from crewroom.operations.context import Context
from crewroom.operations.field_types import (
    Id,
    Input,
    OneLine,
    Phrase,
    RequiredParagraph,
    Waiting,
    multiline_text,
)
from crewroom.operations.registry import operation
from crewroom.store.notifier import WaitQueue
from crewroom.store.statement import Statement, param
from crewroom.work.access import (
    OneItem,
    access_item,
    find_item,
    load_item,
    lock_item,
    replay_item,
    serialize_item,
)
from crewroom.work.claim_query import ClaimQuery
from crewroom.work.kind_types import rules_for
from crewroom.work.leases import (
    ClaimedItem,
    access_claimed_item,
    claim_token,
    expire_leases,
    extend_lease,
    has_lease,
    live_attempts_of,
    release_attempt,
    start_attempt,
)
from crewroom.work.lifecycle import (
    cancel_descendants,
    open_child_ids,
    record_work_change,
    transition_item,
)
from crewroom.work.models import Claim, ClaimStatus, Leases, Work, WorkKind
from crewroom.work.rows import WorkItem, work_label
from crewroom.work.sleep_recovery import excuse_attempt, expired_attempts_of_caller
from crewroom.work.states import BLOCKED, DONE, ENDED, FAILED, QUEUED
from crewroom.work.tables import attempts, work

Lease = Annotated[int, Field(ge=limits.LEASE[0], le=limits.LEASE[1])]
Result = Annotated[str, *multiline_text(limits.RESULT_LENGTH)]

_w = work.c
_claimed_item = work.alias("held")
_READER_HAS_CLAIM_IN_SERIES = exists().where(
    attempts.c.member_id == READER,
    attempts.c.ended_at.is_(None),
    _claimed_item.c.id == attempts.c.work_id,
    _claimed_item.c.series_id == _w.series_id,
)
_SERIES_IS_CLAIMED = Statement(
    select(_w.id).where(_w.id == param("id"), _READER_HAS_CLAIM_IN_SERIES)
)
_IS_OPEN_TASK = and_(_w.assignee_id.is_(None), _w.kind == WorkKind.TASK.value)
_NEXT_FOR_MEMBER = ClaimQuery(
    lambda queued: queued.outerjoin(channels, channels.c.id == _w.channel_id).where(
        or_(_w.series_id.is_(None), ~_READER_HAS_CLAIM_IN_SERIES),
        or_(_w.assignee_id == READER, and_(_IS_OPEN_TASK, param("or_open", Boolean))),
        or_(_w.channel_id.is_(None), channels.c.visibility != Visibility.PRIVATE.value, JOINED),
        ~BANNED,
    )
)


def task_guidance(_: WorkItem) -> str:
    """Return the instructions for the claimant of a task."""
    return (
        "Do what it says, then report with work.complete and a result, or work.fail or "
        "work.block and a reason, each with this token. If you changed code in a workspace, "
        "commit it on a branch and report with changeset.submit instead. "
        "Talk about it in its topic. To split "
        "it, create children with parent and then work.release it: it returns when they end."
    )


def _claimed_reply(ctx: Context, item: WorkItem, prefix: str = "") -> Claim:
    """Return the reply for a successful claim, and clear the caller's notices about the item."""
    clear_subject_notices(ctx, "work", item.id)
    mark_reader(ctx, item.outside_text)
    return Claim(
        status=ClaimStatus.CLAIMED,
        work=serialize_item(ctx, item),
        token=claim_token(ctx, item),
        holder=None,
        guidance=prefix + (item.guidance or rules_for(ctx, item).guidance(item)),
    )


def _unclaimed_reply(
    ctx: Context, status: ClaimStatus, item: WorkItem | None, guidance: str
) -> Claim:
    mark_reader(ctx, item.outside_text if item else None)
    return Claim(
        status=status,
        work=serialize_item(ctx, item) if item else None,
        token=None,
        holder=item.claimant if item else None,
        guidance=guidance,
    )


class ClaimWork(Waiting):
    work: Id | None = Field(None, description="By default the most urgent, then the oldest.")
    assigned: bool = Field(False, description="Pick only from the items assigned to you.")
    lease: Lease | None = Field(None, description="In seconds; by default 900.")
    slot: Annotated[str, Field(max_length=40), OneLine] = Field(
        "", description="To hold several items at once, claim each under its own slot."
    )


class Renew(ClaimedItem):
    lease: Lease | None = None
    note: Phrase = Field("", description="Progress, for the item's history.")


class Keep(Input):
    slept: float = Field(
        0,
        ge=0,
        le=limits.YEAR,
        description="Seconds since your machine fell asleep, if it has just woken. "
        "Leases that expired in that time do not count as lost.",
    )


class Release(ClaimedItem):
    reason: RequiredParagraph | None = None


class Complete(ClaimedItem):
    result: Result = ""


class FailOrBlock(OneItem):
    token: str | None = Field(
        None, max_length=200, description="From work.claim. A hosted agent's run needs none."
    )
    reason: RequiredParagraph


def _is_final_reply(claim: Claim) -> bool:
    """Return whether a waiting work.claim should return this reply instead of waiting on."""
    return claim.status is not ClaimStatus.IDLE or bool(claim.work and claim.work.state in ENDED)


def _replay_claim(ctx: Context, claim: Claim) -> Claim:
    """Return a stored reply for a repeated request, if its token and item are still accessible."""
    if claim.work and claim.token:
        access_claimed_item(ctx, claim.work.id, claim.token)
    elif claim.work:
        access_item(ctx, claim.work.id)
    return claim


def _item_in_slot(ctx: Context, slot: str) -> WorkItem | None:
    """Return the item that the caller has already claimed in this slot.

    If the caller can no longer see that item, release it and return None.
    """
    for attempt in live_attempts_of(ctx, ctx.actor.id):
        if (
            attempt.slot == slot
            and (item := load_item(ctx, attempt.work_id)).claimant_id == ctx.actor.id
        ):
            if find_item(ctx, item.id):
                return item
            release_attempt(ctx, item, "released", "Its claimant can no longer read its channel.")
    return None


@operation(
    "work.claim",
    Scope.WRITE,
    until=_is_final_reply,
    wait_queue=WaitQueue.OPEN_WORK,
    replay=_replay_claim,
)
def claim(ctx: Context, request: ClaimWork) -> Claim:
    """Claim your next work item, or a named one. An item that you still hold is returned first."""
    ctx.db.lock("claimant", ctx.actor.id)
    expire_leases(ctx)
    if ctx.actor.paused:
        return _unclaimed_reply(
            ctx, ClaimStatus.IDLE, None, "A person has paused you. End your turn."
        )
    if item := _item_in_slot(ctx, request.slot):
        return _claimed_reply(
            ctx, extend_lease(ctx, item, request.lease), "You still hold this item. "
        )
    if request.work is not None:
        item = lock_item(ctx, request.work)
        _require_claimable(ctx, item)
    elif not (
        item := _NEXT_FOR_MEMBER.lock_next(ctx, or_open=not request.assigned, **reader_params(ctx))
    ):
        return _unclaimed_reply(ctx, ClaimStatus.IDLE, None, "Nothing is queued for you.")
    if item.attempt_id:
        return _unclaimed_reply(
            ctx, ClaimStatus.HELD, item, "Another claimant holds it. Leave it to them."
        )
    if item.state != QUEUED:
        return _unclaimed_reply(
            ctx, ClaimStatus.IDLE, item, f"It is {item.state}, so it cannot be claimed."
        )
    lease = request.lease or limits.DEFAULT_LEASE
    return _claimed_reply(ctx, start_attempt(ctx, item, lease, request.slot))


def _require_claimable(ctx: Context, item: WorkItem) -> None:
    if item.channel_id:
        require_may_participate(ctx, access_channel(ctx, item.channel_id))
    if (
        item.series_id
        and not item.attempt_id
        and ctx.db.first(_SERIES_IS_CLAIMED, id=item.id, **reader_params(ctx))
    ):
        raise Conflict(f"You hold another item of this {item.kind}. Finish that one first.")
    if item.attempt_id or item.assignee_id == ctx.actor.id:
        return
    if item.assignee_id:
        raise Forbidden(
            f"{item.label.capitalize()} is for @{item.assignee}. "
            "Claim another, or have it reassigned."
        )
    if not rules_for(ctx, item).on_board:
        raise Forbidden(
            f"{item.label.capitalize()} is for the server, or must be assigned first. "
            "Claim another."
        )


@operation("work.renew", Scope.WRITE, replay=replay_item)
def renew(ctx: Context, request: Renew) -> Work:
    """Restart your lease, and optionally add a progress note to the item's history."""
    item = extend_lease(ctx, access_claimed_item(ctx, request.work, request.token), request.lease)
    if request.note:
        record_work_change(ctx, item, "progress", request.note)
    return serialize_item(ctx, item)


@operation("work.keep", Scope.WRITE)
def keep_leases(ctx: Context, request: Keep) -> Leases:
    """Renew all your leases without recording progress. The bridge calls this."""
    if request.slept:
        for expired in expired_attempts_of_caller(ctx, ctx.ago(request.slept)):
            excuse_attempt(ctx, expired)
    leases = []
    for attempt in live_attempts_of(ctx, ctx.actor.id):
        item = load_item(ctx, attempt.work_id)
        if item.claimant_id == ctx.actor.id and has_lease(ctx, item) and find_item(ctx, item.id):
            assert item.lease is not None  # the item is claimed
            extend_lease(ctx, item, progress=False)
            leases.append(item.lease)
    return Leases(shortest=min(leases, default=None))


@operation("work.release", Scope.WRITE, replay=replay_item)
def release(ctx: Context, request: Release) -> Work:
    """Release your claim without losing an attempt. The item is queued or waits for children."""
    item = access_claimed_item(ctx, request.work, request.token)
    return serialize_item(ctx, release_attempt(ctx, item, "released", request.reason))


@operation("work.complete", Scope.WRITE, replay=replay_item)
def complete(ctx: Context, request: Complete) -> Work:
    """Finish an item that you hold."""
    item = access_claimed_item(ctx, request.work, request.token)
    if children := open_child_ids(ctx, item):
        raise Conflict(
            f"Its child, {work_label(children[0], WorkKind.TASK)}, has not ended. Cancel the "
            "child, or work.release this item: it is queued again when its children end."
        )
    return serialize_item(ctx, transition_item(ctx, item, DONE, "completed", result=request.result))


def _access_item_to_give_up(ctx: Context, request: FailOrBlock) -> WorkItem:
    """Lock and return the caller's claimed item. A run's credential stands for its token."""
    if ctx.actor.run is None:
        if request.token is None:
            raise Invalid("token is required. Give the claim token from work.claim.")
        return access_claimed_item(ctx, request.work, request.token)
    item = load_item(ctx, ctx.actor.run.work_id)
    if item.kind is WorkKind.TURN:
        raise Conflict("This run is a turn, not a task. Say in your answer what stops you.")
    if request.work != item.id:
        raise Forbidden(f"A run can give up only its own work, which is {item.label}.")
    if item.attempt_id is None:
        raise Conflict("Your run has ended.")
    return item


@operation("work.fail", Scope.WRITE, replay=replay_item)
def fail(ctx: Context, request: FailOrBlock) -> Work:
    """Report that an item you hold cannot be done. The items that depend on it are blocked."""
    item = _access_item_to_give_up(ctx, request)
    failed = transition_item(ctx, item, FAILED, "failed", request.reason)
    if ctx.actor.run:  # as for any other failure of a run
        cancel_descendants(ctx, failed)
    return serialize_item(ctx, failed)


@operation("work.block", Scope.WRITE, replay=replay_item)
def block(ctx: Context, request: FailOrBlock) -> Work:
    """Report that an item you hold is blocked. A person can retry it once the obstacle is gone."""
    item = _access_item_to_give_up(ctx, request)
    return serialize_item(ctx, transition_item(ctx, item, BLOCKED, "blocked", request.reason))
