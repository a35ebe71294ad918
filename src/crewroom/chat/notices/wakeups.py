"""Decides when a connected agent is due a wake-up, and writes the wake-up's text."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import Field
from sqlalchemy import union_all

from crewroom.chat.models import Reason, Wake, WakeReasons
from crewroom.chat.notices.inbox import select_readable_notices
from crewroom.chat.notices.notice_updates import emit_delivery_changed
from crewroom.chat.rows import NoticeRow
from crewroom.chat.tables import MAY_WAKE, channels, notices
from crewroom.kernel import limits
from crewroom.kernel.errors import Invalid
from crewroom.kernel.wakeup_text import format_wakeup_text
from crewroom.members.account_permissions import require_may_manage_account
from crewroom.members.agent_pause import is_paused
from crewroom.members.directory import access_member, reader_params
from crewroom.members.models import Activity
from crewroom.members.rows import MemberRow
from crewroom.members.signals import AgentConnected
from crewroom.members.tables import members
from crewroom.operations.actor import Kind, Scope
from crewroom.operations.authorization import find_refusal
from crewroom.operations.context import Context
from crewroom.operations.field_types import AnyCase, Input, Ref, Waiting
from crewroom.operations.registry import find_operation, operation
from crewroom.store.statement import Statement, in_list, param

_END_OF_TIME = datetime.max.replace(tzinfo=UTC)
_NOUNS_BY_REASON = {
    Reason.MENTION: ("mention", "mentions"),
    Reason.DIRECT: ("direct message", "direct messages"),
    Reason.REPLY: ("reply", "replies"),
    Reason.TASK: ("message about your task", "messages about your tasks"),
    Reason.REACTION: ("reaction", "reactions"),
    Reason.FOLLOW: ("followed message", "followed messages"),
    Reason.ASSIGNED: ("assigned task", "assigned tasks"),
    Reason.UNBLOCKED: ("unblocked task", "unblocked tasks"),
    Reason.COMPLETED: ("completed task", "completed tasks"),
    Reason.FAILED: ("failed task", "failed tasks"),
    Reason.BLOCKED: ("blocked task", "blocked tasks"),
    Reason.CANCELLED: ("cancelled task", "cancelled tasks"),
    Reason.OVERLAP: ("overlapping reservation", "overlapping reservations"),
    Reason.ANSWERED: ("closed question", "closed questions"),
    Reason.ACTION: ("update on an action", "updates on actions"),
    Reason.DROP: ("open drop", "open drops"),
}


class _PendingRow(NoticeRow):
    sender: str | None
    channel: str | None
    direct: bool | None


_n = notices.c
_PENDING = Statement(
    select_readable_notices(
        notices,
        members.c.handle.label("sender"),
        channels.c.name.label("channel"),
        channels.c.direct,
    )
    .outerjoin(members, members.c.id == _n.sender_id)
    .where(MAY_WAKE, _n.woken <= len(limits.WAKE_PAUSES))
    .order_by(_n.id),
    _PendingRow,
)
_waking = select_readable_notices(_n.id).where(MAY_WAKE)
_unreported = _waking.where(_n.woken == 0)
_ANY_UNREPORTED = Statement(_unreported.where(_n.created_at <= param("created_by")).limit(1))
# Each part is one range of the index, so notices that are not due are never read.
_ANY_DUE = Statement(
    union_all(
        _unreported,
        *(
            _waking.where(_n.woken == times, _n.woken_at <= param(f"woken_by_{times}"))
            for times in range(1, len(limits.WAKE_PAUSES) + 1)
        ),
    ).limit(1)
)
_RECORD_WAKEUP = Statement(notices.update().where(in_list(_n.id, "ids")).values(woken=_n.woken + 1))
_RESET_WAKEUPS = Statement(
    notices.update().where(_n.member_id == param("member"), _n.wakes).values(woken=0, woken_at=None)
)


def reset_wakeups(ctx: Context, signal: AgentConnected) -> None:
    """Make an agent's notices due again when it connects, in case its last client missed them."""
    ctx.db.run(_RESET_WAKEUPS, member=signal.member_id)


def _is_busy(ctx: Context, agent: MemberRow) -> bool:
    """Return whether the agent's bridge has recently reported it as working or at a prompt."""
    reported_at = agent.connected_until - timedelta(seconds=limits.CONNECTION_LIFE)
    busy = agent.activity in (Activity.WORKING, Activity.PROMPT)
    return busy and reported_at > ctx.ago(limits.BUSY_HOLD)


def _has_notice_to_interrupt_for(ctx: Context, agent: MemberRow) -> bool:
    """Return whether a notice has waited long enough to interrupt a busy agent's turn.

    Only a notice's first wake-up may interrupt. Repeats wait until the turn ends.
    """
    assert agent.activity_at, "a busy agent has reported its activity"
    if agent.activity != Activity.WORKING:
        return False
    overdue = ctx.ago(limits.BUSY_HOLD)
    created_by = _END_OF_TIME if agent.activity_at <= overdue else overdue
    return bool(ctx.db.column(_ANY_UNREPORTED, created_by=created_by, **reader_params(ctx)))


def _has_due_notice(ctx: Context) -> bool:
    """Return whether a notice has had no wake-up yet, or the delay before its repeat is over."""
    times = {f"woken_by_{n}": ctx.ago(pause) for n, pause in enumerate(limits.WAKE_PAUSES, 1)}
    return bool(ctx.db.column(_ANY_DUE, **times, **reader_params(ctx)))


def _should_claim(ctx: Context, pending: list[_PendingRow]) -> bool:
    """Return whether the inbox would only advise a claim, so that the agent can skip that call.

    A repeated wake-up names the inbox, in case the claim did not clear the notice.
    """
    is_new_task = [(notice.reason, notice.woken) for notice in pending] == [(Reason.ASSIGNED, 0)]
    return is_new_task and not find_refusal(ctx.actor, find_operation("work.claim"))


def _build_wakeup_text(ctx: Context, pending: list[_PendingRow]) -> str:
    counts: Counter[Reason] = Counter()
    for notice in pending:
        counts[notice.reason] += notice.times
    return format_wakeup_text(
        {_NOUNS_BY_REASON[reason]: count for reason, count in counts.items()},
        [notice.sender for notice in pending if notice.sender],
        [notice.channel for notice in pending if notice.channel and not notice.direct],
        should_claim=_should_claim(ctx, pending),
    )


class ConfigureWakeups(Input):
    reasons: list[Annotated[Reason, AnyCase]] | None = Field(
        None, max_length=len(Reason), description="Omit this to see the current reasons."
    )
    member: Ref | None = Field(None, description="One of your agents; by default, yourself.")


@operation("wake.take", Scope.WRITE, until=lambda wake: wake.text is not None)
def take_wakeup(ctx: Context, _: Waiting) -> Wake:
    """Wait until a wake-up is due for you, and return its text. The bridge calls this."""
    ctx.db.lock("wake", ctx.actor.id)
    if not _has_due_notice(ctx) or is_paused(ctx, ctx.actor.id):
        return Wake(text=None)
    agent = access_member(ctx, ctx.actor.id)
    if _is_busy(ctx, agent) and not _has_notice_to_interrupt_for(ctx, agent):
        return Wake(text=None)
    if not (pending := ctx.db.all(_PENDING, **reader_params(ctx))):  # acknowledged meanwhile
        return Wake(text=None)
    # Include the pending notices that are not due yet, so that repeats do not come one by one.
    ctx.db.run(_RECORD_WAKEUP, ids=[notice.id for notice in pending], woken_at=ctx.now)
    repeated = [notice for notice in pending if notice.woken and notice.message_id]
    emit_delivery_changed(ctx, {notice.topic_id for notice in repeated if notice.topic_id})
    return Wake(text=_build_wakeup_text(ctx, pending))


@operation("wake.configure", Scope.WRITE)
def configure_wakeups(ctx: Context, request: ConfigureWakeups) -> WakeReasons:
    """Choose which notices wake an agent. By default, all but reaction, follow and overlap."""
    agent = access_member(ctx, request.member or ctx.actor.id)
    require_may_manage_account(ctx, agent)
    if agent.kind != Kind.AGENT:
        raise Invalid("Only agents are woken. Name one of yours as member.")
    if request.reasons is None:
        return WakeReasons(reasons=agent.wake_on.split())
    reasons = [reason for reason in _NOUNS_BY_REASON if reason in request.reasons]
    ctx.db.update(members, agent.id, wake_on=" ".join(reasons))
    return WakeReasons(reasons=reasons)
