"""What the disk allows with plain `sqlite3`, and where the rest of a post's time goes."""

import contextlib
import sqlite3
import time
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, require
from benchmarks.pace import pace
from benchmarks.peers import CLIENTS, ours

TEXT = "A step is **done**, and `make test` passes again."


def plain_sqlite(folder: Path, seconds: float) -> float:
    """Rows a second, with one durable commit for as many rows as there are clients."""
    with contextlib.closing(sqlite3.connect(folder / "plain.db")) as db:
        db.execute("PRAGMA journal_mode = WAL")
        # Synapse leaves this at the library's default.
        require(db.execute("PRAGMA synchronous").fetchone()[0] >= 2, "SQLite is not durable here")
        db.execute("CREATE TABLE messages (id INTEGER PRIMARY KEY, author INTEGER, text TEXT)")
        began, rows = time.perf_counter(), 0
        while (took := time.perf_counter() - began) < seconds:
            with db:
                batch = [(author, TEXT) for author in range(CLIENTS)]
                db.executemany("INSERT INTO messages (author, text) VALUES (?, ?)", batch)
            rows += CLIENTS
        require(db.execute("SELECT count(*) FROM messages").fetchone() == (rows,), "rows are lost")
    return rows / took


async def measure(folder: Path, seconds: float) -> AsyncIterator[Figure]:
    note = f"{CLIENTS} rows to a durable commit"
    yield Figure("The ceiling: plain sqlite3", plain_sqlite(folder, seconds), "/s", note=note)
    async with ours.channel(folder) as channel:
        layers = {
            "HTTP": lambda it: it.request("GET", "/healthz"),
            "the credential, and one read": lambda it: it.call("member.me"),
            "the post, its notices and commit": lambda it: channel.post(it, TEXT),
        }
        below = 0.0
        for what, step in layers.items():
            clients = [partial(step, member) for member in channel.members[:CLIENTS]]
            await pace(clients, seconds / 10)
            used, began = channel.server.cpu(), time.perf_counter()
            rate = await pace(clients, seconds)
            each = (channel.server.cpu() - used) / (time.perf_counter() - began) / rate
            note = f"of processor time; up to here {rate:,.0f} a second"
            yield Figure(f"  {what}", 1000 * (each - below), "ms", note=note)
            below = each
