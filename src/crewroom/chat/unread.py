"""What unread means, as pieces of SQL: others' messages past the reader's position in a topic."""

from sqlalchemy import FromClause, and_, case, func, select

from crewroom.chat.models import Following
from crewroom.chat.tables import memberships, messages, positions, topics
from crewroom.members.directory import READER


def with_position(source: FromClause) -> FromClause:
    """Join the reader's membership and position to a source that holds `topics`."""
    return source.outerjoin(
        memberships,
        and_(memberships.c.channel_id == topics.c.channel_id, memberships.c.member_id == READER),
    ).outerjoin(
        positions, and_(positions.c.topic_id == topics.c.id, positions.c.member_id == READER)
    )


_read, _since = func.coalesce(positions.c.read_id, 0), func.coalesce(memberships.c.since_id, 0)
READ_TO = case((_read > _since, _read), else_=_since)
FOLLOWING = func.coalesce(positions.c.following, Following.DEFAULT.value)
MUTED = FOLLOWING.is_not_distinct_from(Following.MUTE.value)

_later = messages.alias("later")
_count = (
    select(func.count())
    .where(_later.c.topic_id == topics.c.id, _later.c.id > READ_TO)
    .where(_later.c.author_id != READER, _later.c.deleted_at.is_(None))
    .correlate_except(_later)
    .scalar_subquery()
)
# Outside the channels that one has joined, only followed topics count.
_counts = memberships.c.member_id.is_not(None) | (positions.c.following == Following.FOLLOW.value)
UNREAD = case((and_(_counts, topics.c.last_message_id > READ_TO), _count), else_=0)
