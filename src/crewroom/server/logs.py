"""Structured logs on standard error: readable in a terminal, JSON lines anywhere else."""

import logging
import sys
from typing import Any

import structlog


def configure_logs(level: str) -> None:
    shared: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,  # plain, since variables may hold secrets
    ]
    render: Any = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        render = structlog.dev.ConsoleRenderer(
            repr_native_str=True, exception_formatter=structlog.dev.plain_traceback
        )
    ours = logging.getLogger("crewroom")
    ours.setLevel(logging.DEBUG)
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        # Unlike a plain write, the library's handler never raises, even when the disk is full.
        logger_factory=lambda *_: ours,
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    # These speak of addresses that hold secrets.
    for talkative in ("apprise", "mcp.client"):
        logging.getLogger(talkative).setLevel(logging.CRITICAL)
