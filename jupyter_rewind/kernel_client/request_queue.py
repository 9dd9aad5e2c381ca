"""Runs an endpoint's requests in the kernel's main thread, between its executions."""

import asyncio
import hmac
import json
import socket
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import Context
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from jupyter_rewind.kernel.clock import CellClock
from jupyter_rewind.kernel_client.executions import STALL_MARGIN_SECONDS, ExecutionTracker
from jupyter_rewind.platform.processes import interrupt_main_thread
lazy from jupyter_rewind.diagnostics.server import KernelStateCode
lazy from jupyter_rewind.kernel import start_operation
lazy from jupyter_rewind.kernel_client.request_runner import RequestRunner

type Json = dict[str, Any]

# A GUI event loop runs no callback of the kernel's until the next message arrives.
_STALL_SECONDS = 5
# The longest that a reply waits for the previous capture's client, which may be suspended.
_PREDECESSOR_TIMEOUT_SECONDS = 60
_MAX_REQUEST_BYTES = 256 << 20
_AUTHENTICATION_TIMEOUT_SECONDS = 10
# The coroutines in which ipykernel 7 and 6 run cells.
_SHELL_COROUTINES = ("shell_main", "dispatch_queue")


@dataclass
class _QueuedRequest:
    request: Json
    queued_after: int
    time: float = field(default_factory=time.monotonic)
    reply: Future[Json] = field(default_factory=Future)


class RequestQueue:
    """Tracks executions from IPython's events. Each method says which thread calls it."""

    def __init__(self, shell: Any) -> None:
        self._shell, self._executions = shell, ExecutionTracker()
        self._condition = threading.Condition()
        """Guards `_executions` and `_requests`."""
        self._requests: deque[_QueuedRequest] = deque()
        self._nesting_depths: dict[str, int] = {}
        self._run_lock = threading.RLock()
        self._clock = CellClock()
        self._is_serving, self._serving_deadline = False, 0.0
        self._runner: RequestRunner | None = None
        self._cell_context: Context | None = None
        """It holds the decimal context and numpy's options, which are context variables."""
        self._previous_capture_end = threading.Event()
        self._previous_capture_end.set()

    def on_execution_start(self) -> None:
        """In the executing thread, serve the requests that precede it, and record its start."""
        message = self._shell.kernel.get_parent("shell")
        header = message.get("header", {})
        msg_id = header.get("msg_id", "")
        # `%%capture` runs a cell inside a cell, and so may code that a request calls.
        if msg_id in self._executions.active or (
            self._is_serving and not header.get("subshell_id")
        ):
            self._nesting_depths[msg_id] = self._nesting_depths.get(msg_id, 0) + 1
            return
        is_widget = header.get("msg_type") == "comm_msg"
        if not header.get("subshell_id") and not (is_widget and self._executions.get_running()):
            self._cell_context = _find_cell_context() or self._cell_context
            self._serve_requests(is_preempted=True)
        with self._condition:
            # A widget's message can be handled while a cell awaits, and must not end that cell.
            if not (is_widget and self._executions.get_running()):
                self._executions.on_status(header, "busy")
            if execution := self._executions.active.get(msg_id):
                execution.has_cell_id = "cellId" in message.get("metadata", {})
                execution.allows_input = message.get("content", {}).get("allow_stdin", True)
        if is_widget:
            # A callback that raises triggers no `post_execute`.
            self._shell.kernel.io_loop.add_callback(self._end_execution, header)

    def on_cell_start(self, info: Any) -> bool:
        """In the executing thread, record a cell's code. Return whether a user may have run it."""
        header = self._get_header()
        with self._condition:
            execution = self._executions.active.get(header.get("msg_id", ""))
            if not execution or execution.is_cell or execution.is_widget or not info.store_history:
                return False
            self._executions.on_input(header, info.raw_cell)
        execution.kernel_start_time = self._clock.mark_start()
        return execution.is_attended

    def on_execution_end(self) -> None:
        """In the executing thread, record its end."""
        header = self._get_header()
        if depth := self._nesting_depths.pop(header.get("msg_id", ""), 0):
            if depth > 1:
                self._nesting_depths[header.get("msg_id", "")] = depth - 1
        else:
            self._end_execution(header)

    def on_cell_end(self, result: Any) -> bool:
        """In the executing thread, record a cell's count. Return whether a user may have run it."""
        with self._condition:
            cell = self._executions.find_cell(self._get_header().get("msg_id", ""))
        if not (cell and cell.kernel_end_time):
            return False
        cell.kernel_end_time = self._clock.mark_end()
        cell.execution_count = getattr(result, "execution_count", None) or 0
        return cell.is_attended

    def handle_request(
        self, request: Json, send: Callable[[Json], None], read_receipt: Callable[[], bool]
    ) -> None:
        """In a connection's thread, acknowledge and answer `request`.

        `read_receipt` blocks until the client has stored a capture, or has gone.
        """
        if request["op"] == "interrupt":
            interrupt_main_thread()
        if request["op"] in ("status", "interrupt"):
            send({})
            send({"result": self._get_status(request)})
            return
        if request["args"].get("preemptible") and not self._is_busy():
            # Importing the payload in this thread delays no cell.
            self._get_runner().load_payload()
        with self._order_captures(request) as wait_for_predecessor:
            queued = self._enqueue_request(request)
            send({})
            reply = queued.reply.result()
            wait_for_predecessor()
            send(reply)
            if request["op"] == "capture":
                is_stored = False
                with suppress(OSError):
                    is_stored = read_receipt()
                if not is_stored:
                    self._get_runner().forget_sent_chunks()

    def run_inline(self, request: Json) -> Json:
        """In a cell that has an engine of its own, return the reply to `request`."""
        with self._serve_inline() as served_by, self._order_captures(request) as wait:
            self._serve_requests()
            reply = self._run_request(_QueuedRequest(request, self._executions.count), served_by)
            wait()
            return reply

    def serve_during[T](self, operation: Callable[[], T]) -> T:
        """In a cell that waits for a server, call `operation` and serve requests until it ends."""
        if threading.current_thread() is not threading.main_thread():
            with self._mark_waiting():
                return operation()
        with self._serve_inline():
            outcome = start_operation(operation, self._notify_waiters)
            while not outcome.done():
                with self._condition:
                    self._condition.wait_for(lambda: self._requests or outcome.done())
                self._serve_requests()
        return outcome.result()

    def _get_header(self) -> Json:
        header: Json = self._shell.kernel.get_parent("shell").get("header", {})
        return header

    def _get_runner(self) -> RequestRunner:
        with self._condition:
            if not self._runner:
                self._runner = RequestRunner(self._shell, self._executions, self._condition)
            return self._runner

    def _is_busy(self) -> bool:
        with self._condition:
            waited_seconds = time.monotonic() - self._requests[0].time if self._requests else 0
            is_stalled = waited_seconds > _STALL_SECONDS
            if self._is_serving:
                is_stalled = time.monotonic() > self._serving_deadline
            return is_stalled or self._executions.is_busy()

    def _get_status(self, request: Json) -> Json:
        if not self._is_busy():
            return {"busy": False, "uncaptured_times": []}
        times = self._get_runner().get_uncaptured_cell_times(request["turn_start_time"])
        return {"busy": True, "uncaptured_times": times}

    def _notify_waiters(self) -> None:
        with self._condition:
            self._condition.notify_all()

    def _end_execution(self, header: Json) -> None:
        with self._condition:
            self._executions.on_status(header, "idle")
            if self._requests:
                self._shell.kernel.io_loop.add_callback(self._serve_in_cell_context)

    def _enqueue_request(self, request: Json) -> _QueuedRequest:
        with self._condition:
            queued = _QueuedRequest(request, self._executions.get_finished_count())
            args = request["args"]
            if (args.get("cheap") or args.get("preemptible")) and self._is_busy():
                queued.reply.set_result(_create_busy_reply())
                return queued
            self._requests.append(queued)
            self._condition.notify_all()
        # Before the event loop exists, the first execution serves it.
        if io_loop := getattr(self._shell.kernel, "io_loop", None):
            io_loop.add_callback(self._serve_in_cell_context)
        return queued

    def _serve_in_cell_context(self) -> None:
        asyncio.get_running_loop().call_soon(self._serve_requests, context=self._cell_context)

    def _serve_requests(self, *, is_preempted: bool = False) -> None:
        while True:
            with self._condition:
                # The event loop also runs while a cell awaits.
                if not self._requests or (self._executions.get_running() and not is_preempted):
                    return
                queued = self._requests.popleft()
                served_by = next(iter(self._executions.inline_servers.values()), None)
            if is_preempted and queued.request["args"].get("preemptible"):
                queued.reply.set_result(_create_busy_reply())
            else:
                queued.reply.set_result(self._run_request(queued, served_by))

    def _run_request(self, queued: _QueuedRequest, served_by: str | None) -> Json:
        with self._run_lock:
            max_seconds = queued.request["args"].get("limits", {}).get("max_seconds", 0)
            self._serving_deadline = time.monotonic() + max_seconds + STALL_MARGIN_SECONDS
            self._is_serving = True
            try:
                return self._get_runner().run_request(
                    queued.request, queued.queued_after, served_by
                )
            except BaseException as error:  # The client waits for a reply.
                return {"error": str(KernelStateCode.CONNECTION_LOST(error=repr(error)))}
            finally:
                self._is_serving = False

    @contextmanager
    def _serve_inline(self) -> Iterator[str]:
        """Treat the calling execution as waiting for Rewind, and yield its id."""
        notice_id, msg_id = uuid.uuid4().hex, self._get_header().get("msg_id", "")
        with self._condition:
            self._executions.add_inline_server(notice_id, msg_id)
        try:
            yield msg_id
        finally:
            with self._condition:
                del self._executions.inline_servers[notice_id]

    @contextmanager
    def _mark_waiting(self) -> Iterator[None]:
        """Keep the calling execution, if it is in a subshell, from making the kernel busy."""
        notice_id, header = uuid.uuid4().hex, self._get_header()
        with self._condition:
            if header.get("subshell_id"):
                self._executions.waiters[notice_id] = header["msg_id"]
        try:
            yield
        finally:
            with self._condition:
                self._executions.waiters.pop(notice_id, None)

    @contextmanager
    def _order_captures(self, request: Json) -> Iterator[Callable[[], object]]:
        """Yield a function that waits until the previous capture is stored.

        A capture omits the chunks that the previous one sent, possibly to another process.
        """
        if request["op"] != "capture":
            yield lambda: None
            return
        end = threading.Event()
        with self._condition:
            previous_end, self._previous_capture_end = self._previous_capture_end, end
        try:
            yield partial(previous_end.wait, _PREDECESSOR_TIMEOUT_SECONDS)
        finally:
            end.set()


def serve_connection(connection: socket.socket, token: str, queue: RequestQueue) -> None:
    """Pass the request on `connection` to `queue`, if `token` precedes it."""

    def send_message(message: Json) -> None:
        # A capture still has to end in order if its client has gone.
        with suppress(OSError):
            connection.sendall(json.dumps(message).encode() + b"\n")

    expected = f"{token}\n".encode()
    with connection, connection.makefile("rb") as stream, suppress(OSError, ValueError):
        connection.settimeout(_AUTHENTICATION_TIMEOUT_SECONDS)
        if not hmac.compare_digest(stream.readline(len(expected)), expected):
            return
        request = json.loads(stream.readline(_MAX_REQUEST_BYTES))
        connection.settimeout(None)
        queue.handle_request(request, send_message, lambda: bool(stream.readline()))


def _find_cell_context() -> Context | None:
    """Return the context that persists between cells, unless a cell with `await` has a copy."""
    with suppress(RuntimeError):  # No loop runs in this thread.
        task = asyncio.current_task()
        if task and getattr(task.get_coro(), "__name__", "") in _SHELL_COROUTINES:
            return task.get_context()
    return None


def _create_busy_reply() -> Json:
    return {"result": {"missing": str(KernelStateCode.WAS_BUSY())}}
