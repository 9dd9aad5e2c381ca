"""Probing, detaching and interrupting processes. Hooks import this module on every prompt."""

import os
import sys
lazy import _thread
lazy import signal
lazy import subprocess
lazy import threading
lazy from typing import Any

lazy import psutil


def is_process_running(pid: int) -> bool:
    """Return whether the process `pid` exists, and this user may signal it."""
    try:
        if sys.platform == "win32":
            return psutil.pid_exists(pid)  # There, `os.kill` would interrupt it.
        os.kill(pid, 0)
    except OSError, OverflowError:
        return False
    return True


def get_detach_options() -> dict[str, Any]:
    """Return the `Popen` options for a child that its parent's interrupts must not reach."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    return {"start_new_session": True}


def interrupt_main_thread() -> None:
    """Raise `KeyboardInterrupt` in the main thread."""
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:
        # Unlike `interrupt_main`, a signal also ends a blocking system call.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
