"""Private names of Jupyter Server and of the interpreter that runs it."""

import atexit
import threading
from collections.abc import Callable


def has_file_system(contents_manager: object) -> bool:
    """Return whether `contents_manager` maps its paths to local files."""
    return hasattr(contents_manager, "_get_os_path")


def register_exit_callback(callback: Callable[[], None]) -> None:
    """Call `callback` at exit, before the interpreter joins its threads.

    `atexit` runs only after the join. `concurrent.futures` uses the same private hook.
    """
    getattr(threading, "_register_atexit", atexit.register)(callback)
