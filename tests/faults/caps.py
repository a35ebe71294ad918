"""Caps on this process's memory and CPU time, which a loaded machine does not eat into."""

import contextlib
import math
import resource
import signal
import time

import psutil

from crewroom.kernel.limits import MIB


class OverTime(BaseException):
    """No `except Exception` in the product swallows it."""


def _over_time(*_):
    raise OverTime("It took too much CPU time.")


@contextlib.contextmanager
def capped(seconds=3, memory=400 * MIB):
    """Both count from what is in use now."""
    caps = {
        resource.RLIMIT_CPU: math.ceil(time.process_time() + seconds),
        resource.RLIMIT_AS: psutil.Process().memory_info().vms + memory,
    }
    before = {kind: resource.getrlimit(kind) for kind in caps}
    handler = signal.signal(signal.SIGXCPU, _over_time)
    try:
        for kind, cap in caps.items():
            resource.setrlimit(kind, (cap, before[kind][1]))
        yield
    finally:
        for kind, limit in before.items():
            resource.setrlimit(kind, limit)
        signal.signal(signal.SIGXCPU, handler)
