"""Years of use, written straight into a stopped realm's database. Posting them would take hours.

Nearly all talk is in private channels, in topics of twenty messages and in one endless topic.
The owner has read all but the latest, @away has read nothing, and @outsider is in #general alone.
"""

import contextlib
import time

from crewroom.store.opening import connected, writing

MEMBERS, TEAMS, TASKS = 1000, 30, 100_000
COMMON, RARE = "passes", "mod77"  # in every message, and in one of 5,000

_PER_TOPIC = 20
_FIRST = 1000  # the ids from here on are free for what is written here
_TALK = _FIRST + TASKS + 1  # the first topic after the tasks' own and the endless one
_YEAR_AGO = int(time.time() - 365 * 86_400) * 10**6

_MEMBERS = [
    f"""members (id, handle, kind, role, state, person_id, pinned, hosted, paused, hidden, wake_on,
                 created_at)
    SELECT {_FIRST} + n, 'member' || n, CASE n % 10 WHEN 0 THEN 'person' ELSE 'agent' END, 'member',
           'active', CASE WHEN n % 10 > 0 THEN {_FIRST} + n - n % 10 END,
           true, false, false, false, 'mention', {_YEAR_AGO} FROM counting""",
    f"presences (id, wakeable, connected_until) SELECT {_FIRST} + n, false, 0 FROM counting",
    f"""memberships (channel_id, member_id, subscription, desktop, since_id)
    SELECT id, {_FIRST} + n, 'none', 'inbox', 0 FROM counting, channels
    WHERE id = 1 OR id % 10 = n % 10""",
]
_TASKS = [
    f"""work (id, kind, state, rank, lost, channel_id, creator_id, assignee_id, created_at,
              changed_at, title, instruction, result)
    SELECT {_FIRST} + n, 'task', CASE n % 1000 WHEN 0 THEN 'failed' ELSE 'done' END, 1, 0,
           2 + n % {TEAMS}, CASE n % 1000 WHEN 1 THEN 1 ELSE {_FIRST} + n % {MEMBERS} END,
           {_FIRST} + n * 7 % {MEMBERS}, {_YEAR_AGO} + n, {_YEAR_AGO} + n,
           'Mend mod' || (n % 5000), 'Until the test passes.', 'Done.' FROM counting""",
    f"""topics (id, channel_id, name, key, resolved, last_message_id, agent_wakes, work_id)
    SELECT {_FIRST} + n, 2 + n % {TEAMS}, 'task ' || n, 'task ' || n, false, 0, 0, {_FIRST} + n
    FROM counting""",
    f"""attempts (work_id, member_id, slot, nonce, lease, acted, expires_at, active_at, ended_at)
    SELECT {_FIRST} + n, {_FIRST} + n * 7 % {MEMBERS}, '', '', 900, false, 0, 0, 0 FROM counting""",
    f"""history (work_id, at, change, state)
    SELECT {_FIRST} + n, {_YEAR_AGO}, 'completed', 'done' FROM counting""",
]
_ENDLESS = [
    f"""topics (id, channel_id, name, key, resolved, last_message_id, agent_wakes)
    SELECT {_TALK - 1}, 2, 'chat', 'chat', false, 0, 0 FROM counting""",
    f"""positions (topic_id, member_id, read_id, following)
    SELECT {_TALK - 1}, 1, 0, 'follow' FROM counting""",
]
_TOPICS = [
    f"""topics (id, channel_id, name, key, resolved, last_message_id, agent_wakes)
    SELECT {_TALK} + n, 2 + n % {TEAMS}, 'topic ' || n, 'topic ' || n, false,
           {_FIRST} + (n + 1) * {_PER_TOPIC} - 1, 0 FROM counting""",
    f"""positions (topic_id, member_id, read_id, following)
    SELECT {_TALK} + n, {_FIRST} + n % {MEMBERS}, 0, 'follow' FROM counting""",
    f"""positions (topic_id, member_id, read_id, following)
    SELECT {_TALK} + n, 1, 0, 'default' FROM counting""",
]
_MESSAGES = f"""messages (id, channel_id, topic_id, author_id, created_at, mentions, files, gist,
                          text, html)
    SELECT {_FIRST} + n, CASE n % 10 WHEN 0 THEN 2 ELSE 2 + n / {_PER_TOPIC} % {TEAMS} END,
           CASE n % 10 WHEN 0 THEN {_TALK - 1} ELSE {_TALK} + n / {_PER_TOPIC} END,
           {_FIRST} + n * 7 % {MEMBERS}, {_YEAR_AGO} + n * 1000000, '[]', '[]',
           said, said, '<p>' || said || '</p>'
    FROM (SELECT n, 'the test of mod' || (n % 5000) || ' passes again after step ' || (n % 97)
          AS said FROM counting) AS lines"""
_NOTICES = f"""notices (member_id, sender_id, topic_id, message_id, first_message_id, reason, times,
                        created_at, wakes, held, woken)
    SELECT {_FIRST} + n % {MEMBERS}, 1, {_TALK} + n, {_FIRST} + n * {_PER_TOPIC} + 1,
           {_FIRST} + n * {_PER_TOPIC} + 1, 'mention', 1, {_YEAR_AGO}, true, false, 3
    FROM counting"""


class _Pen:
    def __init__(self, connection):
        self._cursor = connection.connection.driver_connection.cursor()
        self.postgres = connection.dialect.name == "postgresql"

    def run(self, sql):
        self._cursor.execute(sql)

    def insert(self, numbers, *insertions):
        """Each selects from `counting`, which holds those numbers as `n`."""
        for insertion in insertions:
            self.run(
                f"WITH RECURSIVE counting(n) AS (SELECT CAST({numbers.start} AS BIGINT) UNION ALL "
                f"SELECT n + 1 FROM counting WHERE n < {numbers[-1]}) INSERT INTO {insertion}"
            )

    def index(self, index, table, words, first):
        if self.postgres:
            words = f"array_to_tsvector(string_to_array({words}, ' '))"
        rows = f"SELECT id, {words} FROM {table} WHERE id >= {first}"
        self.run(f"INSERT INTO {index} (rowid, terms) {rows}")


@contextlib.asynccontextmanager
async def _writing_into(server):
    await server.stop()
    url = server.database or f"sqlite:///{next(server.folder.rglob('crewroom.db'))}"
    with connected(url) as connection:
        pen = _Pen(connection)
        # Checking each row's references would take most of the time.
        pen.run("SET session_replication_role=replica" if pen.postgres else "PRAGMA foreign_keys=0")
        with writing(connection):
            yield pen
        if pen.postgres:
            for table in ("members", "work", "topics", "messages"):
                pen.run(f"SELECT setval('{table}_id_seq', max(id)) FROM {table}")
            pen.run("VACUUM ANALYZE")  # as autovacuum would have
            pen.run("CHECKPOINT")
    await server.start()


async def populate(server):
    """The members, the channels and the finished tasks. Answers with @away and @outsider."""
    away, outsider = await server.agent("away"), await server.agent("outsider")
    for team in range(TEAMS):
        await server.owner.call("channel.create", name=f"team{team}", visibility="private")
        await server.owner.call("channel.add", channel=f"team{team}", member="away")
    for number in range(20):  # less than a page, so that @outsider's search cannot stop early
        await away.call("message.post", channel="general", text=f"@owner test {number} {COMMON}")
    async with _writing_into(server) as pen:
        pen.insert(range(MEMBERS), *_MEMBERS)
        pen.insert(range(TASKS), *_TASKS)
        pen.index("task_terms", "work", "lower(title) || ' until the test passes done'", _FIRST)
        pen.insert(range(1), *_ENDLESS)
    return away, outsider


async def add_messages(server, numbers):
    """Those of a first call are numbered from 0, and a later call leaves room for real posts."""
    topics = range(numbers.start // _PER_TOPIC, numbers.stop // _PER_TOPIC)
    last = _FIRST + numbers[-1]
    async with _writing_into(server) as pen:
        pen.insert(topics, *_TOPICS)
        pen.insert(numbers, _MESSAGES)
        pen.index("message_terms", "messages", "text", _FIRST + numbers.start)
        pen.insert(topics, _NOTICES)
        pen.run(f"UPDATE topics SET last_message_id = {last - 9} WHERE id = {_TALK - 1}")
        pen.run(f"UPDATE positions SET read_id = {last - 500} WHERE member_id = 1")
