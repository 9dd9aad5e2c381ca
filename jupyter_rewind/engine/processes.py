"""Identifying the process that owns a running turn."""

import os
from functools import cache

from jupyter_rewind.history.records import RunningTurn
from jupyter_rewind.platform.process_info import open_process, suppress_process_errors

type ProcessIdentity = tuple[int, float | None]
"""A process id and its start time, since ids are reused. The time is None if it has exited."""


def get_process_identity(pid: int | None = None) -> ProcessIdentity:
    """Return the identity of process `pid`, by default the current one."""
    return (pid, _get_start_time(pid)) if pid else _get_own_identity(os.getpid())


def is_turn_alive(turn: RunningTurn) -> bool:
    """Return whether the process that should end `turn` still runs."""
    if turn.is_abandoned:
        return False
    pid, start_time = turn.owner
    return turn.owner == get_process_identity() or (
        start_time is not None and _get_start_time(pid) == start_time
    )


@cache
def _get_own_identity(pid: int) -> ProcessIdentity:
    return pid, _get_start_time(pid)


def _get_start_time(pid: int) -> float | None:
    with suppress_process_errors():
        process = open_process(pid)
        return None if process.status() == "zombie" else process.create_time()
    return None
