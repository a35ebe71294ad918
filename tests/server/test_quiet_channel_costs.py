"""On PostgreSQL, reading a quiet channel does not read the messages of a busy one."""

import pytest

BUSY = 20_000
FILL = f"""
    INSERT INTO messages
        (channel_id, topic_id, author_id, created_at, mentions, files, gist, text, html)
    SELECT channel_id, topic_id, author_id, created_at, mentions, files, gist, text, html
    FROM messages, generate_series(1, {BUSY}) WHERE text = 'Busy'
"""
ROWS_READ = """
    SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'messages'
"""


@pytest.fixture
def database(cluster, postgres_template):
    with cluster.database(postgres_template) as name:
        yield cluster.url(name)


def test_a_quiet_channel_costs_little_beside_a_busy_one(realm, ada, bo, monkeypatch):
    ada("channel.create", name="quiet")
    bo.post("Early", "quiet")
    ada("channel.mark_read", channel="quiet")
    bo.post("Busy")
    store = realm.dispatcher.store
    with store.engine.connect() as connection:
        connection.exec_driver_sql(FILL)
        connection.exec_driver_sql("ANALYZE")
    bo.post("Late", "quiet")
    read, rows_read = store.read, []

    def counting(work):
        def run(db):
            [(before,)] = db._pipeline.execute(ROWS_READ).fetchall()
            result = work(db)
            rows_read.append(db._pipeline.execute(ROWS_READ).fetchall()[0][0] - before)
            return result

        return read(run)

    monkeypatch.setattr(store, "read", counting)
    for _ in range(30):  # after five runs, a connection may change to a generic plan
        for place in ({}, {"topic": "chat"}):
            assert ada.texts("quiet", **place) == ["Early", "Late"]
            assert ada.texts("quiet", unread=True, **place) == ["Late"]
        assert ada("channel.get", channel="quiet")["unread"] == 1
    assert 0 < max(rows_read) < BUSY / 20
