"""Running a callback just before each system call with which Rewind touches a workspace."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

_EVENTS = {"open", "os.rename", "os.link", "os.remove", "os.mkdir", "os.rmdir", "os.chmod"}
_state = threading.local()
_CRASHING_RESTORE = """
import os, sys, jupyter_rewind
rewind = jupyter_rewind.Rewind()
def exit_on_rename(event, arguments):
    if event == "os.rename" and os.path.basename(arguments[1]) == "b":
        os._exit(9)
sys.addaudithook(exit_on_rename)
rewind.restore(1)
"""


def crash_during_restore(root):
    """Restore checkpoint 1 in a process that exits just before it replaces the file `b`."""
    assert subprocess.run([sys.executable, "-c", _CRASHING_RESTORE], cwd=root).returncode == 9


def _dispatch_event(event, arguments):
    if event not in _EVENTS or not (listener := getattr(_state, "listener", None)):
        return
    root, callback = listener
    paths = [Path(value) for value in arguments[:2] if isinstance(value, str | os.PathLike)]
    paths = [path for path in paths if path.is_relative_to(root)]
    if paths:
        _state.listener = None  # The callback's own calls are not intercepted.
        try:
            callback(event, paths)
        finally:
            _state.listener = listener


@cache
def _install_audit_hook():
    sys.addaudithook(_dispatch_event)


@contextmanager
def intercept_calls(root, callback):
    """Call `callback(event, paths)` before each call of this thread on paths under `root`."""
    _install_audit_hook()
    _state.listener = root, callback
    try:
        yield
    finally:
        _state.listener = None
