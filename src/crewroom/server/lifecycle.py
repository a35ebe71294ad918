"""Starts and stops the server: lock the home, bind the port, serve, and run background tasks."""

import asyncio
import contextlib
import errno
import json
import resource
import socket
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import structlog
import uvicorn
from starlette.types import ASGIApp

from crewroom.actions.grant_invalidation import end_invalid_grants
from crewroom.installation.database_check import describe_database
from crewroom.installation.settings import Settings
from crewroom.installation.startup import lock_home, open_realm
from crewroom.kernel import default_address, home
from crewroom.kernel.clock import Clock, system_clock
from crewroom.kernel.errors import Conflict, Invalid, Unavailable
from crewroom.operations.dispatch import Dispatcher
from crewroom.server.app import build_app
from crewroom.server.background_tasks import SHUTDOWN_GRACE, run_background_tasks
from crewroom.server.builtin_runner import run_builtin_runner
from crewroom.server.connection_limits import BoundedConnection
from crewroom.server.http_server import HttpServer
from crewroom.server.reload import SettingsReloader

_OPEN_FILES = 10_240  # the most that macOS grants

log = structlog.get_logger()


@contextlib.asynccontextmanager
async def run_server(
    settings: Settings, clock: Clock = system_clock, options: dict[str, Any] | None = None
) -> AsyncIterator[Dispatcher]:
    """Serve the realm while the block runs, and yield its dispatcher.

    `options` are the command-line options that the settings were loaded with.
    """
    raise_open_file_limit()
    with lock_home(settings), _listen(settings) as listener:
        async with (
            open_realm(settings, clock, _log_upgrade) as dispatcher,
            contextlib.AsyncExitStack() as stack,
        ):
            await dispatcher.system_write(end_invalid_grants)
            app = build_app(dispatcher, settings.public_url, settings.host, settings.home)
            app.state.reloader = reloader = SettingsReloader(dispatcher, settings, options or {})
            config = uvicorn.Config(
                await stack.enter_async_context(_with_metrics(app, dispatcher, settings)),
                forwarded_allow_ips=settings.proxies,
                http=BoundedConnection,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=SHUTDOWN_GRACE,
            )
            config.load()
            server = HttpServer(config)
            _write_server_info(settings, dispatcher, listener.getsockname()[1])
            server_task = asyncio.create_task(server.serve([listener]))
            log.info(
                "started", url=dispatcher.installation.url, database=dispatcher.store.engine.name
            )
            async with run_background_tasks(dispatcher, lambda: reloader.settings.alerts):
                try:
                    async with run_builtin_runner(dispatcher, settings):
                        yield dispatcher
                        app.state.leaving = True
                        drained = asyncio.create_task(asyncio.sleep(settings.drain))
                    await drained  # load balancers notice meanwhile, and the last runs end
                finally:
                    server.stopping.set()
                    dispatcher.drain()
                    await server_task
    log.info("stopped")


def _log_upgrade(backup: Path) -> None:
    log.warning("upgrading the database, which takes a while if it is large", backup=str(backup))


def raise_open_file_limit() -> None:
    """Raise the limit on open files. Each connection is one, and the default can be only 256."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (max(soft_limit, min(hard_limit, _OPEN_FILES)), hard_limit)
    )


def _with_metrics(
    app: ASGIApp, dispatcher: Dispatcher, settings: Settings
) -> contextlib.AbstractAsyncContextManager[ASGIApp]:
    if not settings.metrics_port:
        return contextlib.nullcontext(app)
    from crewroom.server.metrics import serve_metrics

    return serve_metrics(app, dispatcher, settings.metrics_host, settings.metrics_port)


def _listen(settings: Settings) -> socket.socket:
    if settings.host not in default_address.LOOPBACK_NAMES and not settings.public_url:
        raise Invalid(
            f"Listening on {settings.host} opens the realm to other machines. Set public_url in "
            f"{home.SETTINGS}, or --public-url, to the address that they will use."
        )
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Conflict(
                f"Port {settings.port} is taken. Stop what uses it, or choose another with --port."
            ) from None
        raise Unavailable(
            f"Cannot listen on {settings.host}:{settings.port} ({error.strerror}). "
            "Check --host and --port."
        ) from None
    # Connections inherit this. Without it, a response's body can lag 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _write_server_info(settings: Settings, dispatcher: Dispatcher, port: int) -> None:
    """Write server.json, which tells commands on this machine how to reach the server.

    The login secret in it is new at each start, so an old copy of the file is useless.
    """
    # Use this server's own address: a load balancer could pass the secret to another server.
    host = (default_address.EVERY_ADDRESS | {"localhost": default_address.LOOPBACK}).get(
        settings.host, settings.host
    )
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host.lower()}:{port}"
    dispatcher.installation.url = settings.public_url or url
    server_info = {
        "url": url,
        "public_url": dispatcher.installation.url,
        "proof": dispatcher.installation.local_proof,
        "database": describe_database(settings),
    }
    home.write_private(settings.home / home.SERVER, json.dumps(server_info))
