"""Tracking a kernel's executions from its IOPub messages or its own events."""

import re
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from jupyter_rewind.history.namespace import compute_code_digest

STALL_MARGIN_SECONDS = 20
"""A request that exceeds its time limit by this much is stalled, in user code or in a queue."""

_EXECUTION_MESSAGE_TYPES = {"execute_request", "comm_msg"}
_MAX_HISTORY_LENGTH = 5000
_MAX_CONCURRENT_CELL_COUNT = 100
# Inspectors and widgets occupy a kernel briefly, which should not require a confirmation.
_BUSY_THRESHOLD_SECONDS = 1.0
# Matches a body by its indentation, since a cell with magics does not parse.
_DEFINITION_PATTERN = re.compile(
    r"^(?:async def|def|class) (\w+)(.*(?:\n(?:[ \t)#].*|$))*)", re.MULTILINE
)
_OTHER_CODE_PATTERN = re.compile(r"^[ \t]*+(?!#|(%|!jupyter[ -])rewind\b)\S", re.MULTILINE)


@dataclass
class Execution:
    """One cell, silent execution or widget callback."""

    id: str
    number: int
    """The position among this kernel's executions, from 1."""
    is_widget: bool
    subshell_id: str | None
    start_time: float = field(default_factory=time.time)
    identifiers: frozenset[str] | None = None
    """The names in a cell, and in the functions and classes that it references."""
    code_digest: str = ""
    execution_count: int = 0
    kernel_start_time: float = 0
    """By the kernel's own timestamp, which no delay in delivery affects."""
    kernel_end_time: float | None = None
    has_other_code: bool = True
    """False for a cell that has only Rewind's commands and comments."""
    has_waited_for_rewind: bool = False
    has_cell_id: bool = False
    """Like the next two fields, known only inside the kernel."""
    allows_input: bool = True
    by_user: bool | None = None

    @property
    def calls_rewind(self) -> bool:
        """Whether it is only a command, or is still running and has called Rewind."""
        return not self.has_other_code or (self.has_waited_for_rewind and not self.kernel_end_time)

    @property
    def is_attended(self) -> bool:
        """Whether an editor or a console sent it, as opposed to a batch job."""
        return self.has_cell_id or self.allows_input

    @property
    def is_cell(self) -> bool:
        """Whether the kernel broadcast its code."""
        return self.identifiers is not None


class ExecutionTracker:
    """The running and recent executions of one kernel process."""

    def __init__(self) -> None:
        self.count = 0
        self.active: dict[str, Execution] = {}
        self.inline_servers: dict[str, str] = {}
        """By notice id, each execution that waits for Rewind and serves its requests inline."""
        self.waiters: dict[str, str] = {}
        """By notice id, each execution in a subshell that waits while the main shell serves."""
        self.new_cells: deque[tuple[Execution, str]] = deque(maxlen=100)
        """The cells that `CellMonitor` has not drained, with their code."""
        self.on_end: Callable[[Execution], None] = lambda _: None
        self._cells: deque[Execution] = deque(maxlen=_MAX_HISTORY_LENGTH)
        self._history: deque[Execution] = deque(maxlen=_MAX_HISTORY_LENGTH)
        self._identifiers_by_definition: dict[str, set[str]] = {}

    def on_status(self, parent: dict[str, Any], state: str, timestamp: float | None = None) -> None:
        """Handle a `status` message with the parent header `parent`, sent at `timestamp`."""
        if parent.get("msg_type") not in _EXECUTION_MESSAGE_TYPES:
            return
        msg_id, subshell_id = parent["msg_id"], parent.get("subshell_id") or None
        timestamp = timestamp or time.time()
        if state != "busy":
            self._end_execution(msg_id, timestamp)
            return
        # IOPub may drop an idle message, and each shell runs one request at a time.
        for key in [key for key, other in self.active.items() if other.subshell_id == subshell_id]:
            self._end_execution(key, timestamp)
        self.count += 1
        is_widget = parent["msg_type"] == "comm_msg"
        self.active[msg_id] = Execution(
            msg_id, self.count, is_widget, subshell_id, kernel_start_time=timestamp
        )
        self._history.append(self.active[msg_id])

    def on_input(self, parent: dict[str, Any], code: str, execution_count: int = 0) -> None:
        """Handle an `execute_input` message with the parent header `parent`."""
        if execution := self.active.get(parent.get("msg_id", "")):
            execution.identifiers = self._collect_identifiers(code)
            execution.code_digest = compute_code_digest(code)
            execution.execution_count = execution_count
            execution.has_other_code = bool(_OTHER_CODE_PATTERN.search(code))
            self._cells.append(execution)
            self.new_cells.append((execution, code))

    def add_inline_server(self, notice_id: str, msg_id: str) -> None:
        """Record that the execution `msg_id` waits for Rewind, until `notice_id` is removed."""
        self.inline_servers[notice_id] = msg_id
        if execution := self.active.get(msg_id):
            execution.has_waited_for_rewind = True

    def find_cell(self, msg_id: str) -> Execution | None:
        """Return the cell `msg_id`, if it is among the most recent ones."""
        recent = islice(reversed(self._cells), _MAX_CONCURRENT_CELL_COUNT)
        return next((cell for cell in recent if cell.id == msg_id), None)

    def set_interval(self, msg_id: str, start_time: float, end_time: float) -> None:
        """Replace the times of a finished cell by those from `CellClock`."""
        if cell := self.find_cell(msg_id):
            cell.kernel_start_time, cell.kernel_end_time = start_time, end_time

    def get_finished_count(self) -> int:
        """Return the number of executions before the first one that is still running."""
        running = self.get_running()
        return running[0].number - 1 if running else self.count

    def get_running(self) -> list[Execution]:
        """Return the executions that occupy the main shell and are not waiting for Rewind."""
        waiting_ids = self.inline_servers.values()
        return [
            execution
            for execution in self.active.values()
            if not execution.subshell_id and execution.id not in waiting_ids
        ]

    def is_busy(self) -> bool:
        """Return whether any shell runs a cell, or another execution that is not brief."""
        cutoff = time.time() - _BUSY_THRESHOLD_SECONDS
        waiting_ids = {*self.inline_servers.values(), *self.waiters.values()}
        return any(
            execution.id not in waiting_ids and (execution.is_cell or execution.start_time < cutoff)
            for execution in self.active.values()
        )

    def get_range(self, after: int, last: int) -> list[Execution]:
        """Return the cells numbered in (`after`, `last`], or else the other executions."""
        cells = [cell for cell in self._cells if after < cell.number <= last]
        return cells or [other for other in self._history if after < other.number <= last]

    def _end_execution(self, msg_id: str, timestamp: float) -> None:
        if execution := self.active.pop(msg_id, None):
            execution.kernel_end_time = timestamp
            self.on_end(execution)

    def _collect_identifiers(self, code: str) -> frozenset[str]:
        definitions = self._identifiers_by_definition
        for name, body in _DEFINITION_PATTERN.findall(code):
            definitions[name] = set(re.findall(r"\w+", body))
        visited: set[str] = set()
        frontier = set(re.findall(r"\w+", code))
        while frontier:
            visited |= frontier
            frontier = {other for name in frontier for other in definitions.get(name, ())} - visited
        return frozenset(visited)
