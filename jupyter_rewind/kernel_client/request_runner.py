"""Passes an endpoint's requests to the payload, and attributes its captures. In the kernel."""

import threading
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from jupyter_rewind.history.namespace import Namespace, Variable
from jupyter_rewind.kernel import payload
from jupyter_rewind.kernel.protocol import PACKAGE
from jupyter_rewind.kernel_client.attribution import CaptureLog, VariableAttributor
from jupyter_rewind.kernel_client.executions import Execution, ExecutionTracker

type Json = dict[str, Any]


class RequestRunner:
    """Holds what the server's `KernelInstance` does, since a client may live for one request."""

    def __init__(self, shell: Any, executions: ExecutionTracker, lock: threading.Condition) -> None:
        """`lock` guards `executions`."""
        self._shell, self._executions, self._lock = shell, executions, lock
        self._capture_log = CaptureLog(executions, self._is_user_execution)
        self._attributor = VariableAttributor()
        self._turn_start_time: float | None = None
        self._spool_directory: Path | None = None
        """That of the store which has the chunks of the last capture."""

    def load_payload(self) -> ModuleType:
        """Import the payload, and return its `dispatch` module."""
        payload.import_payload("service")
        return payload.import_payload("dispatch")

    def forget_sent_chunks(self) -> None:
        """Have the next capture send every chunk."""
        self._spool_directory = None

    def get_uncaptured_cell_times(self, turn_start_time: float | None) -> list[float]:
        """Return the start times of agents' cells that have finished since the last capture."""
        with self._lock:
            self._turn_start_time = turn_start_time
            return self._capture_log.get_uncaptured_cell_times()

    def run_request(self, request: Json, queued_after: int, served_by: str | None) -> Json:
        """Return the reply to `request`. `CaptureLog.take_span` describes the other parameters."""
        dispatch, args = self.load_payload(), request["args"]
        if served_by is not None:
            # No event reports what the calling cell has changed.
            import_module(f"{PACKAGE}.service").get_service(self._shell).invalidate_scan()
            args.pop("preemptible", None)
        run_operation: Callable[..., Json] = dispatch.run_request
        if request["op"] != "capture":
            return run_operation(self._shell, request["op"], args, lambda _: None)
        pack, started_after = Path(args["pack"]), self._executions.count
        # Another process expires the file of a capture that waits for over an hour.
        pack.touch(0o600)
        args["forget"] |= pack.parent != self._spool_directory
        self._turn_start_time = request["turn_start_time"]
        start_time = time.time()
        reply = run_operation(self._shell, "capture", args, lambda _: None)
        if "variables" not in (result := reply.get("result", {})):
            return reply
        self._spool_directory = pack.parent
        with self._lock:
            span = self._capture_log.take_span(queued_after, started_after, served_by, start_time)
        variables = {name: Variable(**fields) for name, fields in result["variables"].items()}
        namespace = self._attributor.attribute_capture(
            Namespace(result["process"], variables), request["path"], span
        )
        return {
            "result": result | {"variables": {n: vars(v) for n, v in namespace.variables.items()}},
            "removed": namespace.removed,
            "late": namespace.late,
            "cells": span.cells,
            "started_after": started_after,
        }

    def _is_user_execution(self, execution: Execution) -> bool:
        """An editor names the cell that it runs. Other code belongs to any turn in progress."""
        if execution.by_user is None:
            turn_start_time = self._turn_start_time
            is_in_turn = turn_start_time is not None and execution.start_time >= turn_start_time
            execution.by_user = (
                execution.is_widget
                or execution.has_cell_id
                or (execution.is_attended and not is_in_turn)
            )
        return execution.by_user
