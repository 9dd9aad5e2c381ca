"""The server's connection to one kernel process. For the event loop only."""

import asyncio
import base64
import time
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from jupyter_core.utils import ensure_async
from jupyter_server.gateway.managers import GatewayKernelManager

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.server import KernelStateCode
from jupyter_rewind.kernel import protocol
from jupyter_rewind.kernel.payload import build_bootstrap_code
from jupyter_rewind.kernel_client.executions import ExecutionTracker
from jupyter_rewind.kernel_client.transfer import KernelError, KernelRequest
from jupyter_rewind.server.kernels.channels import Channels, GatewayChannels, Json, LocalChannels

MAX_INTERRUPT_COUNT = 10
_REPLY_TIMEOUT_SECONDS = 2.0
# How long a prompt waits for a kernel that seems idle. The request stays queued in any case.
_REQUEST_START_TIMEOUT_SECONDS = 0.25
_POLL_INTERVAL_SECONDS = 1.0
_RETRY_INTERVAL_SECONDS = 0.05


@dataclass
class PendingRequest:
    """A request that has no result yet."""

    request: KernelRequest
    future: Future[Any] = field(default_factory=Future)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    creation_time: float = field(default_factory=time.time)
    queued_after: int = 0
    """The number of executions that had finished when it was submitted."""
    started_after: int | None = None
    """The number of executions that had started when the kernel began to serve it."""
    served_by: str | None = None
    """The id of the execution that served it inline, if any."""
    is_sent_on_shell: bool = False
    reply_content: Json | None = None


class KernelConnection:
    """Loads the payload into a kernel, sends it requests and tracks its executions."""

    def __init__(self, manager: Any, run_magic: Callable[[Json], Awaitable[Json]]) -> None:
        self._manager = manager
        self.is_remote = isinstance(manager, GatewayKernelManager)
        self.executions = ExecutionTracker()
        self.pending_requests: dict[str, PendingRequest] = {}
        self.unavailable_reason: Diagnostic | None = None
        """Why this kernel serves no requests."""
        self.is_closed = False
        self.is_ready = False
        self._run_magic = run_magic
        self._channels: Channels | None = None
        self._requests_by_msg_id: dict[str, PendingRequest] = {}
        self._replies: dict[str, asyncio.Future[Json]] = {}
        self._ping_ids: set[str] = set()
        self._is_subscribed = False
        self._last_progress_time = 0.0
        self._changed = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._start_task(self._connect())
        self._start_task(self._monitor_process())

    def submit_request(self, pending: PendingRequest) -> None:
        """Queue a request. Its future fails with `KernelError` if the kernel cannot serve it."""
        if self.unavailable_reason:
            pending.future.set_exception(KernelError(self.unavailable_reason))
            return
        pending.queued_after = self.executions.get_finished_count()
        if not self.pending_requests:
            self._last_progress_time = time.monotonic()
        self.pending_requests[pending.id] = pending
        self._send_request(pending)

    async def wait_until(self, condition: Callable[[], object], timeout: float) -> bool:
        """Wait until `condition` holds or the connection closes. Return False on timeout."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not (self.is_closed or condition()):
                    await self._changed.wait()
                return True
        return False

    async def wait_until_started(self, pending: PendingRequest) -> None:
        """Wait briefly until the kernel serves `pending`, or is found running a cell."""

        def is_decided() -> bool:
            has_started = pending.started_after is not None or pending.future.done()
            return has_started or self.executions.is_busy()

        timeout = _REQUEST_START_TIMEOUT_SECONDS if self.is_ready else _REPLY_TIMEOUT_SECONDS
        await self.wait_until(is_decided, timeout)

    async def wait_for_empty_queue(self) -> None:
        """Wait until the kernel has reached the end of its queue, or is found running a cell."""
        if self.is_closed or not self._is_subscribed or self.executions.inline_servers:
            return
        ping = self._send("shell", *self._create_ping())
        self._ping_ids.add(ping)

        def is_decided() -> bool:
            is_running = self.executions.get_running() or self.executions.inline_servers
            return ping not in self._ping_ids or bool(is_running)

        # Cells may be queued behind a capture, which has its own time limit.
        while not await self.wait_until(is_decided, _REPLY_TIMEOUT_SECONDS):
            if all(pending.started_after is None for pending in self.pending_requests.values()):
                return

    async def send_interrupt(self) -> None:
        """Send an interrupt, without waiting for its effect."""
        await ensure_async(self._manager.interrupt_kernel())

    def close(self, reason: Diagnostic) -> None:
        """Disconnect, and fail the pending and later requests with `reason`."""
        if self.is_closed:
            return
        self.is_closed = True
        self._reject_requests(reason)
        self.executions.active.clear()
        for task in self._tasks:
            task.cancel()
        if self._channels:
            self._channels.close()
        self._notify_waiters()

    def get_stall_seconds(self) -> float:
        """Return how long requests have waited with no cell or request starting or ending."""
        return time.monotonic() - self._last_progress_time if self.pending_requests else 0

    def _create_ping(self) -> tuple[str, Json]:
        if self.unavailable_reason:
            return "kernel_info_request", {}
        # IPython's kernel_info_reply has a random tip, which advances the user's random state.
        return "comm_info_request", {"target_name": protocol.PACKAGE}

    def _start_task(self, coroutine: Awaitable[None]) -> None:
        async def close_on_error() -> None:
            try:
                await coroutine
            except Exception as error:
                self.close(KernelStateCode.CONNECTION_LOST(error=error))

        task = asyncio.create_task(close_on_error())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _connect(self) -> None:
        if self.is_remote:
            self._channels = await GatewayChannels.open(
                self._manager.kernel_id,
                self._on_message,
                lambda: self.close(KernelStateCode.GATEWAY_CLOSED()),
            )
        else:
            ready = self._manager.ready
            await asyncio.shield(ready if asyncio.isfuture(ready) else asyncio.wrap_future(ready))
            self._channels = LocalChannels(self._manager, self._on_message)
        # A query first would let a client's first cell, perhaps `%rewind`, precede the bootstrap.
        is_launcher = not self.is_remote and "ipykernel_launcher" in self._manager.kernel_spec.argv
        if is_launcher or await self._is_ipykernel():
            await self._run_bootstrap()
        # An IOPub subscription takes effect after a delay.
        while not await self.wait_until(lambda: self._is_subscribed, _RETRY_INTERVAL_SECONDS):
            await self._send_query(*self._create_ping())
        self.is_ready = True
        for pending in list(self.pending_requests.values()):
            self._send_request(pending)
        self._notify_waiters()

    async def _is_ipykernel(self) -> bool:
        info = await self._send_query("kernel_info_request", {})
        language = info.get("language_info", {}).get("name", "unknown")
        if language != "python":
            self._reject_requests(KernelStateCode.NOT_PYTHON(language=language))
        elif info.get("implementation") != "ipython":
            self._reject_requests(KernelStateCode.NOT_IPYKERNEL())
        return not self.unavailable_reason

    async def _run_bootstrap(self) -> None:
        content = {"code": build_bootstrap_code(), "silent": True, "store_history": False}
        while (reply := await self._send_query("execute_request", content))["status"] == "aborted":
            await asyncio.sleep(_RETRY_INTERVAL_SECONDS)
        if reply["status"] != "ok":
            name, value = reply.get("ename"), reply.get("evalue")
            self._reject_requests(KernelStateCode.BOOTSTRAP_FAILED(name=name, value=value))

    async def _monitor_process(self) -> None:
        """Detect a dead kernel, which Jupyter does later and only if it restarts kernels."""
        while not self.is_remote:
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)
            is_awaited = self._channels and (self.pending_requests or self.executions.active)
            if is_awaited and not await ensure_async(self._manager.is_alive()):
                self.close(KernelStateCode.DIED())

    async def _send_query(self, message_type: str, content: Json) -> Json:
        reply: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._replies[self._send("shell", message_type, content)] = reply
        return await reply

    def _send(self, channel: str, message_type: str, content: Json) -> str:
        assert self._channels
        return self._channels.send(channel, message_type, content)

    def _send_request(self, pending: PendingRequest) -> None:
        content = {"id": pending.id, "op": pending.request.op, "args": pending.request.args}
        if self.executions.inline_servers:
            msg_id = self._send("control", protocol.INLINE_REQUEST, content)
            self._requests_by_msg_id[msg_id] = pending
        elif self.is_ready and not pending.is_sent_on_shell:
            pending.is_sent_on_shell = True
            self._requests_by_msg_id[self._send("shell", protocol.REQUEST, content)] = pending

    def _reject_requests(self, reason: Diagnostic) -> None:
        self.unavailable_reason = self.unavailable_reason or reason
        failed, self.pending_requests = self.pending_requests, {}
        for pending in failed.values():
            pending.future.set_exception(KernelError(reason))

    def _notify_waiters(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _on_message(self, message: Json) -> None:
        if self.is_closed:
            return
        message_type, content = message["header"]["msg_type"], message["content"]
        parent = message["parent_header"] or {}
        if message_type == "status":
            # A gateway's dates stay text, and are not by this machine's clock.
            date = message["header"].get("date")
            timestamp = date.timestamp() if isinstance(date, datetime) else None
            self._on_status(parent, content["execution_state"], timestamp)
        elif message_type == "execute_input":
            self.executions.on_input(parent, content["code"], content.get("execution_count", 0))
        elif message_type == protocol.NOTICE:
            self._on_notice(content)
        elif message_type in (protocol.PART, protocol.REPLY):
            if pending := self.pending_requests.get(content["id"]):
                self._on_response(pending, message_type, content)
        elif message_type.endswith("_reply") and parent["msg_id"] in self._replies:
            self._replies.pop(parent["msg_id"]).set_result(content)
        self._notify_waiters()

    def _on_response(self, pending: PendingRequest, message_type: str, content: Json) -> None:
        if message_type == protocol.PART:
            pending.request.append_to_pack(base64.b64decode(content["data"]))
            return
        pending.reply_content = content
        # The reply can arrive before the IOPub messages of the cells that preceded it.
        delay = _POLL_INTERVAL_SECONDS if pending.started_after is None else 0
        asyncio.get_running_loop().call_later(delay, self._resolve_request, pending)

    def _on_status(self, parent: Json, state: str, timestamp: float | None) -> None:
        if state in ("restarting", "dead") or (state == "starting" and self.is_ready):
            self.close(KernelStateCode.DIED() if state == "dead" else KernelStateCode.RESTARTED())
            return
        self._is_subscribed = True
        self.executions.on_status(parent, state, timestamp)
        if state == "idle":
            self._ping_ids.discard(parent.get("msg_id", ""))
        pending = self._requests_by_msg_id.pop(parent.get("msg_id", ""), None)
        if pending or parent.get("msg_type") == "execute_request":
            self._last_progress_time = time.monotonic()
        if pending and pending.started_after is None:
            pending.started_after = self.executions.count
            if parent["msg_type"] == protocol.INLINE_REQUEST:
                pending.served_by = next(iter(self.executions.inline_servers.values()), None)
            if pending.reply_content:
                self._resolve_request(pending)

    def _resolve_request(self, pending: PendingRequest) -> None:
        if not pending.reply_content or not self.pending_requests.pop(pending.id, None):
            return
        if pending.started_after is None:
            pending.started_after = self.executions.count
        for interval in () if self.is_remote else pending.reply_content["intervals"]:
            self.executions.set_interval(*interval)
        if "error" in pending.reply_content:
            reason = EngineCode.TEXT(text=pending.reply_content["error"])
            pending.future.set_exception(KernelError(reason))
        else:
            pending.future.set_result(pending.reply_content["result"])
        self._notify_waiters()

    def _on_notice(self, notice: Json) -> None:
        self._last_progress_time = time.monotonic()
        if notice["event"] in ("line", "prompt", "reply"):
            self._start_task(self._answer_magic(notice))
            return
        if notice["event"] == "lent":
            self.executions.add_inline_server(notice["id"], notice["run"])
        elif notice["event"] == "waiting":
            self.executions.waiters[notice["id"]] = notice["run"]
        else:
            self.executions.inline_servers.pop(notice["loan"], None)
            self.executions.waiters.pop(notice["loan"], None)
        for pending in list(self.pending_requests.values()):
            self._send_request(pending)
        if notice["event"] != "returned":
            self._send("control", protocol.ANSWER, {"id": notice["id"]})

    async def _answer_magic(self, notice: Json) -> None:
        answer = await self._run_magic(notice)
        self._send("control", protocol.ANSWER, {"id": notice["id"], **answer})
