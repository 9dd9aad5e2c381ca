"""The client of one kernel's endpoint."""

import json
import os
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from copy import replace
from typing import Any

from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.runs import EndpointCode
from jupyter_rewind.diagnostics.server import KernelStateCode
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.kernel_client.captures import (
    CaptureFuture,
    CaptureMode,
    ExecutedCell,
    create_capture_request,
)
from jupyter_rewind.kernel_client.discovery import connect_to_kernel
from jupyter_rewind.kernel_client.registration import Json, Registration
from jupyter_rewind.kernel_client.transfer import KernelError, KernelRequest, VariableTransfer
lazy from jupyter_rewind.kernel_client import endpoint

# Only a cell that holds the GIL, or a suspended process, keeps an endpoint from answering.
_ACKNOWLEDGEMENT_TIMEOUT_SECONDS = 1.0
_STATUS_TIMEOUT_SECONDS = 3.0
# A capture for a snapshot that was rolled back is never attached.
_ATTACH_TIMEOUT_SECONDS = 30


class _Exchange:
    """One request on a connection of its own. The constructor sends it."""

    def __init__(self, registration: Registration, request: Json) -> None:
        self.acknowledged = threading.Event()
        try:
            self._socket = connect_to_kernel(registration, _STATUS_TIMEOUT_SECONDS)
            self._socket.sendall(f"{registration.token}\n{json.dumps(request)}\n".encode())
        except TimeoutError, BlockingIOError:
            raise KernelError(EndpointCode.UNRESPONSIVE()) from None
        except OSError:
            raise KernelError(KernelStateCode.DIED()) from None

    def read_reply(self, timeout: float | None = None) -> Json:
        """Return the reply, or raise `KernelError`."""
        try:
            self._socket.settimeout(timeout)
            with self._socket.makefile("rb") as stream:
                stream.readline()
                self.acknowledged.set()
                reply: Json = json.loads(stream.readline())
                return reply
        except TimeoutError:
            raise KernelError(EndpointCode.UNRESPONSIVE()) from None
        except OSError, ValueError:
            raise KernelError(KernelStateCode.DIED()) from None
        finally:
            self.acknowledged.set()

    def send_receipt(self) -> None:
        """Tell the kernel that the store has the chunks of this capture."""
        with suppress(OSError):
            self._socket.sendall(b"stored\n")

    def close(self) -> None:
        self._socket.close()


class RegisteredKernel:
    """A kernel in another process or, for a cell that has its own engine, in this one."""

    def __init__(
        self,
        registration: Registration,
        transfer: VariableTransfer,
        get_turn_start_time: Callable[[], float | None],
    ) -> None:
        """`get_turn_start_time` returns when the oldest running turn began, if there is one."""
        self.registration, self.transfer = registration, transfer
        self._get_turn_start_time = get_turn_start_time
        self._is_local = registration.pid == os.getpid()

    def get_status(self) -> Json:
        """Return `busy`, and the `uncaptured_times` of agents' cells."""
        if self._is_local:
            return {"busy": False, "uncaptured_times": []}
        try:
            status: Json = self._exchange_messages("status", {}, _STATUS_TIMEOUT_SECONDS)["result"]
        except KernelError as error:
            is_dead = error.diagnostic == KernelStateCode.DIED()
            return {"busy": not is_dead, "uncaptured_times": []}
        return status

    def send_interrupt(self) -> None:
        """Send an interrupt, without waiting for its effect."""
        with suppress(KernelError):
            self._exchange_messages("interrupt", {}, _STATUS_TIMEOUT_SECONDS)

    def send_request(self, request: KernelRequest) -> Any:
        """Block until the kernel has served `request`. Return its result or raise `KernelError`."""
        return _get_result(self._exchange_messages(request.op, request.args))

    def start_capture(self, path: str, mode: CaptureMode) -> CaptureFuture:
        """Return the future of a capture, once the kernel will serve it before any later cell."""
        request = create_capture_request(self.transfer, mode)
        # The kernel knows which store has its last capture, and a new `transfer` does not.
        request.args["forget"] = False
        future = CaptureFuture(self.registration.start_time)
        if self._is_local:
            self._resolve_capture(future, path, request, None)
            return future
        try:
            exchange = _Exchange(
                self.registration, self._build_message("capture", request.args, path)
            )
        except KernelError as error:
            future.set_result(Namespace(missing=str(error)))
            return future

        def finish_capture() -> None:
            with closing(exchange):
                self._resolve_capture(future, path, request, exchange)

        threading.Thread(target=finish_capture, name="rewind-variables", daemon=True).start()
        exchange.acknowledged.wait(_ACKNOWLEDGEMENT_TIMEOUT_SECONDS)
        return future

    def _resolve_capture(
        self, future: CaptureFuture, path: str, request: KernelRequest, exchange: _Exchange | None
    ) -> None:
        reply: Json = {}

        def read_result() -> Any:
            reply.update(
                exchange.read_reply()
                if exchange
                else self._exchange_messages("capture", request.args, path=path)
            )
            return _get_result(reply)

        def resend(retry: KernelRequest) -> Any:
            # The next capture waits for this one's connection.
            if exchange:
                exchange.close()
            args = retry.args | {"preemptible": request.args["preemptible"]}
            retried = self._exchange_messages("capture", args, path=path)
            if retried.get("started_after") != reply["started_after"]:
                raise KernelError(EndpointCode.CAPTURE_SUPERSEDED())
            return _get_result(retried)

        try:
            namespace = self.transfer.store_capture(request, read_result, resend)
        except KernelError as error:
            future.set_result(Namespace(missing=str(error)))
            return
        except Exception as error:
            future.set_result(Namespace(missing=str(KernelStateCode.STORE_FAILED(error=error))))
            return
        if not namespace.missing:
            namespace = replace(namespace, removed=reply["removed"], late=reply["late"])
            future.cells = [ExecutedCell(*fields) for fields in reply["cells"]]
        future.set_result(namespace)
        if exchange:
            # Until the receipt, the kernel holds back later captures, so an operation in another
            # process never reads this snapshot without its namespace.
            if not namespace.missing:
                future.attached.wait(_ATTACH_TIMEOUT_SECONDS)
            exchange.send_receipt()

    def _build_message(self, op: str, args: Json, path: str) -> Json:
        return {
            "op": op,
            "args": args,
            "path": path,
            "turn_start_time": self._get_turn_start_time(),
        }

    def _exchange_messages(
        self, op: str, args: Json, timeout: float | None = None, path: str = ""
    ) -> Json:
        message = self._build_message(op, args, path)
        if self._is_local and endpoint.ENDPOINT:
            return endpoint.ENDPOINT.queue.run_inline(message)
        with closing(_Exchange(self.registration, message)) as exchange:
            reply = exchange.read_reply(timeout)
            exchange.send_receipt()
            return reply


def ping_kernel(registration: Registration, timeout: float) -> None:
    """Raise `KernelError` unless the kernel runs a query within `timeout` seconds."""
    args = {"function": "health.answer_ping", "inputs": [], "args": {}, "locations": {}}
    with closing(_Exchange(registration, {"op": "query", "args": args})) as exchange:
        _get_result(_get_result(exchange.read_reply(timeout)))


def _get_result(reply: Json) -> Any:
    if "error" in reply:
        raise KernelError(EngineCode.TEXT(text=reply["error"]))
    return reply["result"]
