"""The payload that runs inside a kernel, on Python 3.9 or later with only ipykernel installed.

The server sends this directory's source to each kernel, where it is the package `_jupyter_rewind`
(see `bootstrap`). It must import nothing else from `jupyter_rewind`, and its own modules only
relatively.
"""

from __future__ import annotations

import sys
import threading
from concurrent.futures import Future
from typing import Callable, TypeVar

from .cell import comment_out_magic
from .protocol import PACKAGE

__all__ = ["comment_out_magic", "is_unattended", "serve_during", "start_operation"]

T = TypeVar("T")


def start_operation(operation: Callable[[], T], on_end: Callable[[], object]) -> Future[T]:
    """Call `operation` in a new thread, and `on_end` once the returned future is done."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(operation())
        except BaseException as error:
            outcome.set_exception(error)
        on_end()

    threading.Thread(target=run, name="rewind-operation", daemon=True).start()
    return outcome


def serve_during(operation: Callable[[], T]) -> T:
    """Call `operation`, which waits for the server, and serve the server's requests meanwhile."""
    transport = sys.modules.get(f"{PACKAGE}.transport")
    # A kernel that the server does not manage has an endpoint instead.
    endpoint = getattr(sys.modules.get("jupyter_rewind.kernel_client.endpoint"), "ENDPOINT", None)
    receiver = transport.TRANSPORT if transport else endpoint
    result: T = receiver.serve_during(operation) if receiver else operation()
    return result


def is_unattended(shell: object) -> bool:
    """Return whether a program such as nbconvert or papermill runs the cells, with no stdin."""
    kernel = getattr(shell, "kernel", None)
    if kernel is None or f"{PACKAGE}.transport" in sys.modules:
        return False
    return not kernel.get_parent("shell").get("content", {}).get("allow_stdin", True)
