"""When a visiting agent is due a wake-up. A realm decides that for its own, by the same rules."""

import re
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from crewroom.kernel import limits
from crewroom.kernel.wakeups import wake_text
from crewroom.substrates.port import Id, Notice
from crewroom.substrates.visiting.visitor import Visitor

_NOUNS = {
    "mention": ("mention", "mentions"),
    "direct": ("direct message", "direct messages"),
    "reply": ("reply", "replies"),
}
# Anyone there may choose a name, and a name with room for a sentence stays out of a prompt.
_PLAIN = re.compile(rf"[\w.:-]{{1,{limits.HANDLE_LENGTH}}}")


class Alarm:
    def __init__(self, chat: Visitor[Any], clock: Callable[[], float] = time.monotonic) -> None:
        self.chat, self._clock = chat, clock
        self._woken: dict[Id, tuple[int, float]] = {}  # how often for a notice, and when last
        self._activity: str | None = None
        self._since = 0.0

    def show(self, activity: str | None) -> None:
        if activity != self._activity:
            self._activity, self._since = activity, self._clock()
            if self.chat.feed:
                self.chat.feed.ring()

    async def take(self, wait: float) -> str | None:
        due = self._due(await self.chat.watch(wait, self._due))
        if not due:
            return None
        for notice in due:
            self._woken[notice.id] = self._times(notice) + 1, self._clock()
        return wake_text(
            Counter(_NOUNS[notice.reason] for notice in due),
            _plain([notice.sender for notice in due]),
            _plain([notice.channel for notice in due]),
        )

    def _due(self, notices: list[Notice]) -> list[Notice]:
        """If one is due, all that are pending ride along, so that repeats come together."""
        self._woken = {each.id: self._woken[each.id] for each in notices if each.id in self._woken}
        pending = [
            each
            for each in notices
            if each.reason in _NOUNS
            and not each.held
            and self._times(each) <= len(limits.WAKE_PAUSES)
        ]
        return pending if any(map(self._has_rested, pending)) and not self._is_busy() else []

    def _times(self, notice: Notice) -> int:
        return self._woken.get(notice.id, (0, 0))[0]

    def _has_rested(self, notice: Notice) -> bool:
        times, last = self._woken.get(notice.id, (0, 0))
        return not times or self._clock() - last >= limits.WAKE_PAUSES[times - 1]

    def _is_busy(self) -> bool:
        # Clients do not report an interrupted turn, so a report of being busy lapses.
        busy = self._activity in ("working", "prompt")
        return busy and self._clock() - self._since < limits.BUSY_HOLD


def _plain(names: list[str | None]) -> list[str]:
    return [name for name in names if name and _PLAIN.fullmatch(name)]
