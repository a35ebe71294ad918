"""Where one PostgreSQL runs out: posts by one to three servers, and the bound on them all."""

import contextlib
import re
import subprocess
import time
from functools import partial
from pathlib import Path

import psutil
from psycopg.conninfo import conninfo_to_dict

from benchmarks.figures import Figure, require
from benchmarks.pace import pace
from benchmarks.server import Server, postgres
from tests.parts import postgres_programs

CLIENTS = 24
SECONDS = 4
# How every write that makes an event ends, with no server's work around it.
LAST_STEPS = """
BEGIN;
SELECT pg_notify('unheard', '');
UPDATE counters SET value = value + 1 WHERE name = 'events' RETURNING value \\gset
INSERT INTO events (id, at, type, data) SELECT :value, at, type, data FROM events WHERE id = 1;
COMMIT;
"""


def _database_time(database):
    """The processor seconds that the cluster's processes have used."""
    noted = Path(conninfo_to_dict(database)["host"], "data/postmaster.pid").read_text()
    first = psutil.Process(int(noted.split()[0]))
    return sum(sum(it.cpu_times()[:4]) for it in [first, *first.children()])


def _bound(database):
    command = [postgres_programs() / "pgbench", "--no-vacuum", "--protocol=prepared", "--file=-"]
    printed = subprocess.check_output(
        [*command, f"--client={CLIENTS}", f"--time={SECONDS}", database],
        input=LAST_STEPS,
        text=True,
    )
    return float(re.search(r"tps = ([\d.]+)", printed)[1])


async def measure(given):
    await given.stop()
    (folder := given.folder / "shared").mkdir()
    async with contextlib.AsyncExitStack() as ending:
        database = ending.enter_context(postgres(given.folder.parent))
        servers = [first := await ending.enter_async_context(Server(folder, database))]
        tokens, posted = {}, []
        for name in (f"room_{n}" for n in range(CLIENTS)):
            agent = await first.agent(name)
            await agent.call("channel.create", name=name)
            tokens[name] = agent.token

        async def post(client, channel):
            posted.append((await client.call("message.post", channel=channel, text="Done."))["id"])

        for count in (1, 2, 3):
            if count > len(servers):
                servers.append(another := Server(folder, database))
                ending.push_async_callback(another.stop)
                await another.start()
            clients = [
                partial(post, servers[n % count].connect(token), name)
                for n, (name, token) in enumerate(tokens.items())
            ]
            await pace(clients, 1)
            used, began = _database_time(database), time.perf_counter()
            rate = await pace(clients, SECONDS)
            cores = (_database_time(database) - used) / (time.perf_counter() - began)
            note = f"PostgreSQL took {1000 * cores / rate:.2f} ms of processor time for each"
            yield Figure(f"Posts, a channel each, servers: {count}", rate, "/s", note=note)

        stored = [
            it for name in tokens for it in await first.owner.every("message.list", channel=name)
        ]
        require(sorted(it["id"] for it in stored) == sorted(posted), "posts are lost or doubled")
        for server in servers:
            await server.stop()
        note = "the event counter and the commit alone"
        yield Figure("The bound on writes, for any servers", _bound(database), "/s", note=note)
