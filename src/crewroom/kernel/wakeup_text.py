"""Builds the text of a wake-up.

The text enters an agent's prompt unrequested, so it holds only handles, channel names and counts.
"""

_MAX_NAMES = 5  # senders or channels in one wake-up


def format_wakeup_text(
    counts: dict[tuple[str, str], int],
    senders: list[str],
    channels: list[str],
    *,
    should_claim: bool = False,
) -> str:
    """Return a wake-up's text. `counts` maps a noun's (singular, plural) to its count."""
    what = ", ".join(f"{count} {noun[count > 1]}" for noun, count in counts.items())
    who = _list_names("from", [f"@{sender}" for sender in senders])
    where = _list_names("in", [f"#{channel}" for channel in channels])
    tool = "claim tool with assigned=true" if should_claim else "inbox tool"
    return f"Crewroom: {what}{who}{where}. Call the crewroom {tool}."


def _list_names(preposition: str, names: list[str]) -> str:
    if not (distinct := list(dict.fromkeys(names))):
        return ""
    rest = f" and {len(distinct) - _MAX_NAMES} more" if len(distinct) > _MAX_NAMES else ""
    return f" {preposition} " + ", ".join(distinct[:_MAX_NAMES]) + rest
