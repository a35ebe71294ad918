"""Creating backups and restoring them, on the same database or the other one."""

import base64
import hashlib
import json
import tracemalloc
import zipfile
from random import Random

import pytest
import structlog
from sqlalchemy import inspect

from crewroom.chat.messages.message_delete import purge_deleted_messages
from crewroom.installation.backup import create
from crewroom.installation.backup import restore as backup_restore
from crewroom.kernel import limits
from crewroom.store import database
from crewroom.store.schema import metadata
from tests.actions.steps import approve, carry_out, deploy_table, propose
from tests.agents import manual_runner
from tests.feeds import agent_steps
from tests.installation.backup_steps import back_up, check_progress, restore, table_contents
from tests.realms import eventually, refused


@pytest.fixture
def operator_settings(external_server):
    connectors = agent_steps.connector_settings(external_server)["connectors"] | {
        "deploy": deploy_table(external_server)
    }
    return manual_runner.profile() | {"connectors": connectors}


def upload(member, content, name="data.bin"):
    return member("file.upload", name=name, content=base64.b64encode(content).decode())["id"]


def database_kind(realm):
    return realm.dispatcher.store.engine.name


def manifest_of(archive):
    with zipfile.ZipFile(archive) as zipped:
        return json.loads(zipped.read("manifest.json"))


def test_every_table_moves_to_the_other_database_and_back(realm, ada, claude, new_realm):
    text = 'Grüße\t"\\N" \\ 日本語 \u2028 🙂\nend'
    file = upload(ada, bytes(range(256)), "ledger.bin")
    first = ada.post(text, files=[file], key="once")
    carry_out(claude, ada, arguments={"none": None, "ratio": 0.1})
    ada("feed.create", name="inbox", purpose="Watch my mail")
    ada("feed.set_source", feed="inbox", name="box", brief="New mail")
    ada("feed.bind", feed="inbox", agent="claude")
    agent_steps.run_collection(ada, claude, rent="Is Friday fine?")
    drop = ada("drop.deposit", recipient="claude", kind="dead_drop", body="Sealed")["id"]
    manual_runner.attach_agents(ada, "rex")
    ada.post("@rex look")
    manual_runner.Runner(ada).turn("Looks good")
    early, late = ada.task("Early"), ada.task("Late")
    ada("work.cancel", work=late)
    ada("work.edit", work=early, after=[late])  # a row that refers to a later one
    kept = ada.post("Kept", key="twice")
    ada("message.delete", message=(purged := ada.post("Oops")["id"]))
    realm.system_write(purge_now)

    archive, before = back_up(realm), table_contents(realm)
    tables = manifest_of(archive)["tables"]
    assert {name: record["rows"] for name, record in tables.items()} == {
        name: len(rows) for name, rows in before.items()
    }
    with zipfile.ZipFile(archive) as zipped:
        blobs = zipped.read("tables/blobs.jsonl")
    assert hashlib.sha256(blobs).hexdigest() == tables["blobs"]["sha256"]

    title = ada("work.get", work=late)["title"]
    other = "postgresql" if database_kind(realm) == "sqlite" else "sqlite"
    moved_once = new_realm(other, "there", clock=realm.clock)
    back = new_realm(database_kind(realm), "back", clock=realm.clock)
    assert restore(moved_once, archive, realm).sealed == []
    after = table_contents(moved_once)
    assert {name for name in before if before[name] != after[name]} == {"audit", "counters"}
    assert set(before["audit"]) < set(after["audit"])
    restore(back, back_up(moved_once, "second.zip"), realm)
    for moved in (moved_once, back):
        with moved:
            restored_ada = moved.caller(ada.token)
            assert restored_ada.post("Kept", key="twice")["id"] == kept["id"]
            assert restored_ada.post("New")["id"] == purged + 1
            assert restored_ada.task() > late
            assert (
                moved.caller(claude.token).with_signing_key()("drop.claim", drop=drop)["body"]
                == "Sealed"
            )
            assert late in [
                record["id"]
                for record in restored_ada.items("realm.search", query=title, among="work")
            ]
            for query in ("grusse", "本語", "ledger"):
                assert [
                    record["id"] for record in restored_ada.items("message.search", query=query)
                ] == [first["id"]]


def purge_now(ctx):
    ctx.now = ctx.after(limits.UNDO_WINDOW)
    purge_deleted_messages(ctx)


def test_no_table_of_either_database_is_left_out(realm):
    rebuilt = ("alembic_version", "message_terms", "task_terms", "card_terms")
    table_names = inspect(realm.dispatcher.store.engine).get_table_names()
    wanted = {name for name in table_names if not name.startswith(rebuilt)}
    assert set(manifest_of(back_up(realm))["tables"]) == wanted == set(metadata.tables)


def test_a_backup_shows_one_moment_while_the_server_goes_on(realm, ada, new_realm):
    ada.post("Before")
    posted = []

    def meanwhile(done, total):
        posted.append(ada.post("Meanwhile", topic=f"Topic {done}"))

    create.back_up(realm.settings, archive := realm.home.parent / "live.zip", meanwhile)
    restore(new := new_realm(), archive, realm)
    with new:
        assert posted
        assert new.caller(ada.token).texts() == ["Before"]


def test_claims_and_unspent_approvals_in_a_restored_backup_are_invalid(
    realm, ada, claude, codex, external_server, new_realm, operator_settings
):
    ada.task()
    claim = claude.claim()
    manual_runner.attach_agents(ada, "rex")
    ada.post("@rex look")
    run = manual_runner.Runner(ada).take()
    ada("grant.create", member="claude", connector="deploy", arguments={"version": 9}, ttl=3600)
    link = ada("invitation.create")["link"]
    external_server.open.clear()
    running = approve(ada, propose(claude))
    eventually(lambda: external_server.calls)
    approved, claimed = (approve(ada, propose(codex, "agent", tool=name)) for name in "ab")
    codex.claim(work=claimed["work"], slot="action")
    proposed = propose(claude, arguments={"version": 2})
    archive, cursors = back_up(realm), [ada("event.list")["cursor"]]
    lost = codex.claim(work=approved["work"])  # the restored realm reuses this attempt's id
    external_server.open.set()
    ada.post("This is lost, but its event was seen")
    cursors.append(ada("event.list")["cursor"])

    new = new_realm(database_kind(realm), clock=realm.clock)
    assert restore(new, archive, realm).unknown == 3
    new.settings = new.settings.model_copy(update={"connectors": realm.settings.connectors})
    with new:
        ada, claude = new.caller(ada.token), new.caller(claude.token)
        with refused(409, code="stale_token"):
            claude("work.complete", **claim)
        with refused(401):
            new.caller(run.agent.token)("member.me")
        assert ada.states(claim["work"]) == ["queued"]
        assert claude.claim()["token"] not in (claim["token"], lost["token"])
        actions = [
            ada("action.get", action=record["id"]) for record in (running, approved, claimed)
        ]
        assert [record["state"] for record in actions] == ["unknown"] * 3
        waiting = {row["action"] for row in ada.items("attention.list")}
        assert waiting >= {record["id"] for record in actions}
        assert ada.items("grant.list") == []
        assert propose(claude, arguments={"version": 9})["state"] == "proposed"
        with refused(404):
            new.caller()("invitation.get", secret=link.partition("#")[2])
        fresh = ada("event.list")["cursor"]
        for _ in range(10):
            ada.post("More")
        assert len(ada.items("event.list", cursor=fresh)) >= 10
        for cursor in cursors:
            with refused(409, code="unknown_cursor"):
                ada("event.list", cursor=cursor)
        ada("action.reconcile", action=running["id"], happened=True)
        approve(ada, proposed)
        assert claude("action.get", action=proposed["id"], wait=30)["state"] == "done"
    assert external_server.bodies == [{"version": 1}, {"version": 2}]


def test_a_restore_overwrites_no_realm_but_fills_one_that_was_only_started(realm, ada, new_realm):
    archive, before = back_up(realm), table_contents(realm)
    with refused(409, "there already"):
        back_up(realm)
    with new_realm(database_kind(realm)) as new, refused(409, "already running"):
        restore(new, archive, realm)
    realm.stop()
    with refused(409, "overwrites none"):
        restore(realm, archive, realm)
    assert table_contents(realm) == before
    restore(new, archive, realm)
    with new:
        assert new.caller(ada.token)("member.me")["handle"] == "ada"


def rewritten(archive, changes):
    """Return a well-formed copy of the archive, with each named file passed through a function."""
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(f"{archive}2", "w") as new:
        for name in old.namelist():
            if (content := changes.get(name, bytes)(old.read(name))) is not None:
                new.writestr(name, content)
    return archive.with_suffix(".zip2").read_bytes()


def test_a_damaged_or_newer_archive_is_refused_before_anything_is_written(sqlite_realm, new_realm):
    sqlite_realm.person("ada").post("Hello")
    archive, new = back_up(sqlite_realm), new_realm()
    intact, manifest = archive.read_bytes(), manifest_of(archive)

    def declaring(**other):
        return rewritten(archive, {"manifest.json": lambda _: json.dumps(manifest | other)})

    offset = intact.index(b"tables/members.jsonl") + 60
    fewer = {name: record for name, record in manifest["tables"].items() if name != "grants"}
    for content, pattern in [
        (b"", "damaged"),
        (intact[: len(intact) // 2], "damaged"),
        (intact[:offset] + bytes([intact[offset] ^ 1]) + intact[offset + 1 :], "damaged"),
        (rewritten(archive, {"tables/messages.jsonl": bytes.upper}), "the table messages"),
        (rewritten(archive, {"tables/messages.jsonl": lambda _: None}), "damaged"),
        (declaring(tables=fewer), "damaged"),
        (declaring(revision="9999", tables="new"), "newer Crewroom"),
        (declaring(format=2), "newer Crewroom"),
    ]:
        (bad := archive.with_name("bad.zip")).write_bytes(content)
        with refused(409 if "newer" in pattern else 422, pattern):
            restore(new, bad, sqlite_realm)
        assert not new.home.exists()


def test_a_restore_that_breaks_off_can_be_run_again(realm, ada, new_realm):
    archive, new = back_up(realm), new_realm(database_kind(realm))

    def interrupt(done, total):
        if done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        backup_restore.restore(new.settings, archive, None, interrupt)
    with refused(404, "no realm"):
        back_up(new, "none.zip")
    with pytest.raises(KeyboardInterrupt):
        create.back_up(realm.settings, archive.with_name("half.zip"), interrupt)
    assert not list(archive.parent.glob("*half*"))
    assert restore(new, archive, realm).with_key


def test_memory_does_not_grow_with_the_realm(realm, ada, new_realm):
    size, files = 100_000, 100
    for number in range(files):
        upload(ada, Random(number).randbytes(size))
    new = new_realm(database_kind(realm))
    backup_restore.rehearse_restore(realm.settings, back_up(realm, "warm.zip"), check_progress)
    tracemalloc.start()
    try:
        restore(new, back_up(realm), realm)
        assert tracemalloc.get_traced_memory()[1] < size * files / 2
    finally:
        tracemalloc.stop()


def test_an_upgrade_takes_a_backup_first_which_the_new_release_restores(
    realm, ada, new_realm, monkeypatch
):
    ada.post("Old news")
    realm.stop()
    migrate = database.migrate

    def with_one_more(connection, revision="head"):
        migrate(connection, revision)
        if revision == "head":
            connection.exec_driver_sql("UPDATE messages SET text = upper(text)")

    monkeypatch.setattr(database, "REVISIONS", (*database.REVISIONS, "next"))
    for module in (database, backup_restore):
        monkeypatch.setattr(module, "migrate", with_one_more)
    with structlog.testing.capture_logs() as logs:
        realm.start()
    (archive,) = realm.home.glob("before-upgrade-from-*.zip")
    assert [entry["backup"] for entry in logs if "upgrading" in entry["event"]] == [str(archive)]
    with zipfile.ZipFile(archive) as zipped:
        assert b"Old news" in zipped.read("tables/messages.jsonl").partition(b"<p>")[0]
    restore(new := new_realm(), archive, realm)
    assert "OLD NEWS" in table_contents(new)["messages"][0]
