"""The one state machine, and the rules of each kind of work."""

from dataclasses import dataclass

from crewroom.work.models import WorkKind, WorkState

QUEUED, RUNNING, WAITING, BLOCKED, DONE, FAILED, CANCELLED = WorkState

# An item is `waiting` unclaimed for a dependency or a child, and claimed for a decision.
TRANSITIONS = {
    QUEUED: {RUNNING, WAITING, BLOCKED, CANCELLED},
    RUNNING: {QUEUED, WAITING, BLOCKED, DONE, FAILED, CANCELLED},
    WAITING: {QUEUED, RUNNING, BLOCKED, DONE, FAILED, CANCELLED},
    BLOCKED: {QUEUED, WAITING, DONE, FAILED, CANCELLED},  # done or failed by reconciling
    FAILED: {QUEUED, WAITING, BLOCKED, CANCELLED},
    CANCELLED: {QUEUED, WAITING, BLOCKED},
    DONE: set(),
}
UNFINISHED = [QUEUED, RUNNING, WAITING, BLOCKED]
ENDED = (DONE, FAILED, CANCELLED)


@dataclass(frozen=True)
class Rules:
    # Members assign it, anyone may claim it, and it sends notices when it ends.
    on_board: bool
    retried: bool
    stoppable: bool  # even once it has acted outside
    editable: bool = False


# For every kind, an attempt that has acted outside is the last: if it is lost, the item is blocked.
KINDS = {
    WorkKind.TASK: Rules(on_board=True, retried=True, stoppable=True, editable=True),
    WorkKind.FEED: Rules(on_board=False, retried=True, stoppable=True, editable=True),
    WorkKind.TURN: Rules(on_board=False, retried=True, stoppable=True),
    WorkKind.ACTION: Rules(on_board=False, retried=False, stoppable=False),
    WorkKind.CLEANUP: Rules(on_board=False, retried=True, stoppable=False),
}
