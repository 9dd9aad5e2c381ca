"""The kernel's end of the connection to the server. Importing it registers its handlers."""

from __future__ import annotations

import base64
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Callable, TypeVar

from IPython.core.error import UsageError
from IPython.core.getipython import get_ipython
from IPython.core.magic import no_var_expand
from IPython.display import display

from . import packages, start_operation  # noqa: F401  # `packages` precedes every cell.
from .cell import comment_out_magic
from .clock import CellClock
from .import_hook import IMPORT_OBSERVER
from .magic_line import expand_line
from .protocol import ANSWER, INLINE_REQUEST, NOTICE, PART, REPLY, REQUEST

if TYPE_CHECKING:
    from .service import Service

T = TypeVar("T")
Json = dict[str, Any]
Send = Callable[[str, Json], object]

_ACKNOWLEDGEMENT_TIMEOUT_SECONDS = 10
_MAX_SERVED_COUNT = 10_000
_MAX_INTERVAL_COUNT = 10


class Transport:
    """Receives the server's messages through ipykernel, and passes requests to the service."""

    def __init__(self, shell: Any) -> None:
        self._shell, self._kernel = shell, shell.kernel
        IMPORT_OBSERVER.install()
        self._serve_lock = threading.RLock()
        self._served_ids: deque[str] = deque(maxlen=_MAX_SERVED_COUNT)
        self._condition = threading.Condition()
        self._inline_requests: deque[tuple[Json, Send]] = deque()
        self._answers: dict[str, Json] = {}
        self._last_cell: Json | None = None
        self._clock = CellClock()
        self._cell_start_times: dict[str, float] = {}
        self._intervals: deque[tuple[str, float, float]] = deque(maxlen=_MAX_INTERVAL_COUNT)
        """The message id, start time and end time of the last cells."""
        self._kernel.shell_handlers[REQUEST] = self._on_request
        self._kernel.control_handlers[INLINE_REQUEST] = self._on_inline_request
        self._kernel.control_handlers[ANSWER] = self._on_answer
        shell.events.register("pre_run_cell", self._on_cell)
        shell.events.register("post_run_cell", self._on_cell_end)
        magics = shell.magics_manager
        if "rewind" not in {**magics.magics["line"], **getattr(magics, "lazy_magics", {})}:
            shell.register_magic_function(self.rewind, "line", "rewind")

    @no_var_expand
    def rewind(self, typed_line: str) -> None:
        """Go back to a checkpoint. `%rewind` lists them, and `%rewind --help` says how."""
        line = expand_line(self._shell, typed_line)
        cell = self._kernel.get_parent("shell").get("metadata", {}).get("cellId")
        with self._serve_inline() as acknowledged:
            if not acknowledged:
                raise UsageError("The Jupyter server did not answer, so nothing was changed.")
            notice_id = self._send_notice("line", line=line, cell=cell)
            self._serve_until(lambda: notice_id in self._answers)
        answer = self._answers.pop(notice_id)
        if "error" in answer:
            raise UsageError(answer["error"])
        if answer["html"]:
            display({"text/html": answer["html"], "text/plain": answer["text"]}, raw=True)
        else:
            print(answer["text"])
        if answer["changed"]:
            comment_out_magic(self._shell, typed_line)

    def serve_during(self, operation: Callable[[], T]) -> T:
        """Call `operation` in another thread, and serve requests in this one until it ends."""
        header = self._kernel.get_parent("shell").get("header", {})
        if header.get("subshell_id") and threading.current_thread() is not threading.main_thread():
            with self._serve_inline("waiting"):  # The main shell is free to serve.
                return operation()
        # Requests run in this thread, since some imports and objects require it.
        with self._serve_inline():
            outcome = start_operation(operation, self._notify_waiters)
            self._serve_until(outcome.done)
        return outcome.result()

    def _ask_server(self, event: str, timeout: float, details: Json) -> Json | None:
        """Send a notice from the running cell. Return its answer, or None after `timeout`."""
        notice_id = self._send_notice(event, run=self._get_msg_id(), **details)
        with self._condition:
            self._condition.wait_for(lambda: notice_id in self._answers, timeout)
            return self._answers.pop(notice_id, None)

    @cached_property
    def _service(self) -> Service:
        from .service import get_service

        return get_service(self._shell)

    @contextmanager
    def _serve_inline(self, event: str = "lent") -> Iterator[bool]:
        """Announce that the running cell serves requests or, with `waiting`, only waits for one.

        Yields whether the server answered.
        """
        notice_id = self._send_notice(event, run=self._get_msg_id())
        try:
            # No event reports what the cell changes before or after this call.
            self._service.invalidate_scan()
            deadline = time.monotonic() + _ACKNOWLEDGEMENT_TIMEOUT_SECONDS
            self._serve_until(lambda: notice_id in self._answers or time.monotonic() > deadline)
            yield self._answers.pop(notice_id, None) is not None
        finally:
            self._service.invalidate_scan()
            self._send_notice("returned", loan=notice_id)

    def _notify_waiters(self) -> None:
        with self._condition:
            self._condition.notify_all()

    def _serve_until(self, is_done: Callable[[], bool]) -> None:
        while True:
            with self._condition:
                if is_done():
                    return
                if not self._inline_requests:
                    self._condition.wait(1)
                    continue
                request, send = self._inline_requests.popleft()
            if not self._serve_request(request, send):
                raise KeyboardInterrupt

    def _serve_request(self, request: Json, send: Send) -> bool:
        """Handle `request` and send the reply. Return False if it was interrupted."""
        from .dispatch import INTERRUPTED_REPLY, run_request

        def send_part(data: bytes) -> None:
            send(PART, {"id": request["id"], "data": base64.b64encode(data).decode()})

        with self._serve_lock:
            # A request queued behind a cell is sent again if that cell serves requests inline.
            if request["id"] in self._served_ids:
                return True
            self._served_ids.append(request["id"])
            # The prompt waits for the busy status, so send it before holding the GIL.
            if sys.stdout:
                sys.stdout.flush()
            reply = run_request(self._shell, request["op"], request["args"], send_part)
            send(REPLY, {"id": request["id"], "intervals": list(self._intervals), **reply})
            return reply is not INTERRUPTED_REPLY

    def _send_notice(self, event: str, **details: object) -> str:
        notice_id = uuid.uuid4().hex
        content = {"id": notice_id, "event": event, **details}
        self._kernel.session.send(self._kernel.iopub_socket, NOTICE, content)
        return notice_id

    def _on_cell(self, info: object = None) -> None:
        self._last_cell = self._kernel.get_parent("shell")
        if "AiMagics" in self._shell.magics_manager.registry:
            from .ai_magic import intercept_prompts

            intercept_prompts(self._shell, self._ask_server)
        if getattr(info, "store_history", False):
            self._cell_start_times[self._get_msg_id()] = self._clock.mark_start()

    def _on_cell_end(self, result: object = None) -> None:
        # `%%capture` runs a cell inside a cell, with no history.
        if getattr(getattr(result, "info", None), "store_history", False):
            msg_id = self._get_msg_id()
            if start_time := self._cell_start_times.pop(msg_id, None):
                self._intervals.append((msg_id, start_time, self._clock.mark_end()))

    def _get_msg_id(self) -> str:
        return str(self._kernel.get_parent("shell").get("header", {}).get("msg_id"))

    def _on_request(self, stream: Any, ident: object, message: Json) -> None:
        if self._last_cell:
            # Otherwise the output of background threads would be routed to no cell.
            self._shell.set_parent(self._last_cell)
        send = partial(self._kernel.session.send, stream, parent=message, ident=ident)
        self._serve_request(message["content"], send)

    def _on_inline_request(self, stream: Any, ident: object, message: Json) -> None:
        # The socket belongs to the control thread.
        send = partial(
            stream.io_loop.add_callback,
            partial(self._kernel.session.send, stream, parent=message, ident=ident),
        )
        # The calling cell is already running, so no cell can be delayed.
        message["content"]["args"].pop("preemptible", None)
        with self._condition:
            self._inline_requests.append((message["content"], send))
            self._condition.notify_all()

    def _on_answer(self, stream: Any, ident: object, message: Json) -> None:
        with self._condition:
            self._answers[message["content"]["id"]] = message["content"]
            self._condition.notify_all()


TRANSPORT = Transport(get_ipython())
