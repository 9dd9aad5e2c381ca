"""Attributing changes to variables, from the cells that ran between two captures."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from copy import replace
from dataclasses import dataclass
from math import inf

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.formatting import format_count
from jupyter_rewind.diagnostics.server import KernelStateCode
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.kernel.setting_names import GLOBAL, is_setting, parse_setting_name
from jupyter_rewind.kernel_client.captures import MAX_CELL_COUNT, SOURCE_EXTENSIONS, ExecutedCell
from jupyter_rewind.kernel_client.executions import Execution, ExecutionTracker

# By the first part of an adapter's name, the identifiers of code that changes its settings.
_SETTER_NAMES = {
    "matplotlib": "rcParams rc rcdefaults rc_file style seaborn sns",
    "seaborn": "config",
    "pandas": "set_option reset_option options",
    "numpy": "set_printoptions seterr",
    "sklearn": "set_config",
    "polars": "Config environ",
    "plotly": "templates renderers defaults",
    "warnings": "filterwarnings simplefilter resetwarnings",
    "logging": "logging setLevel addHandler removeHandler",
    "decimal": "getcontext setcontext",
}


@dataclass(frozen=True)
class ExecutedCode:
    """The parts of an `Execution` that attribution needs."""

    by_user: bool
    identifiers: Collection[str] = ()
    digest: str = ""


@dataclass(frozen=True)
class CaptureSpan:
    """The executions that preceded one capture."""

    executed: list[ExecutedCode]
    """Those since the previous capture."""
    awaited: list[ExecutedCode]
    """The cells that the capture waited for."""
    cells: list[ExecutedCell]


class CaptureLog:
    """Divides the executions of one kernel process among its captures."""

    def __init__(
        self, executions: ExecutionTracker, is_user_execution: Callable[[Execution], bool]
    ) -> None:
        self._executions, self._is_user_execution = executions, is_user_execution
        self._captured_count = 0
        """The number of executions that had started at the last stored capture."""
        self._last_served_by: str | None = None
        self._concurrent: list[Execution] = []
        """The executions in subshells that may have continued after the last capture."""

    def get_uncaptured_cell_times(self) -> list[float]:
        """Return the start times of agents' cells that have finished since the last capture."""
        executions = self._executions
        return [
            execution.start_time
            for execution in executions.get_range(self._captured_count, executions.count)
            if execution.is_cell
            and execution.id not in executions.active
            and not self._is_user_execution(execution)
        ]

    def take_span(
        self, queued_after: int, started_after: int, served_by: str | None, request_time: float
    ) -> CaptureSpan:
        """Return the span of a capture, which the execution `served_by` may have served inline.

        `queued_after` executions had finished at `request_time`, and `started_after` had started
        when it began.
        """
        get_range, start = self._executions.get_range, self._captured_count
        executed = [*self._concurrent, *get_range(start, started_after)]
        self._concurrent = [
            e for e in executed if e.subshell_id and (e.kernel_end_time or inf) > request_time
        ]
        if self._last_served_by not in (None, served_by):
            # The cell that served the previous capture continued after it.
            executed += [e for e in get_range(start - 1, start) if e.id == self._last_served_by]
        awaited = [
            e for e in get_range(queued_after, started_after) if e.is_cell and e.id != served_by
        ]
        cells = [e for e in get_range(0, started_after)[-MAX_CELL_COUNT:] if e.is_cell]
        self._captured_count, self._last_served_by = started_after, served_by
        return CaptureSpan(
            [*map(self._get_code, executed)],
            [*map(self._get_code, awaited)],
            [*map(self._describe_cell, cells)],
        )

    def _get_code(self, execution: Execution) -> ExecutedCode:
        by_user = self._is_user_execution(execution)
        return ExecutedCode(by_user, execution.identifiers or (), execution.code_digest)

    def _describe_cell(self, execution: Execution) -> ExecutedCell:
        return ExecutedCell(
            execution.number,
            execution.execution_count,
            execution.code_digest,
            execution.kernel_start_time,
            execution.kernel_end_time,
            self._is_user_execution(execution),
            execution.calls_rewind,
            tuple(SOURCE_EXTENSIONS.intersection(execution.identifiers or ())),
        )


class VariableAttributor:
    """Attributes the successive namespaces of one kernel process."""

    def __init__(self) -> None:
        self._previous = Namespace()
        self._executed_digests: set[str] = set()

    def attribute_capture(self, namespace: Namespace, path: str, span: CaptureSpan) -> Namespace:
        """Return `namespace` with its authors, and with a note if it was captured late."""
        late = str(describe_late_capture(path, span.awaited)) if span.awaited else None
        return replace(self.attribute_changes(namespace, span.executed), late=late)

    def attribute_changes(self, namespace: Namespace, cells: Sequence[ExecutedCode]) -> Namespace:
        """Return `namespace` with its authors, given the `cells` run since the previous call."""
        previous, current = self._previous.variables, namespace.variables
        names_by_group: dict[str, list[str]] = defaultdict(list)
        for name, variable in current.items():
            names_by_group[variable.group or name].append(name)
        variables = {}
        for name, variable in current.items():
            old, names = previous.get(name), names_by_group[variable.group or name]
            if old and old.value == variable.value:
                by_user, digests, rerun = old.by_user, old.cells, old.rerun
            elif variable.by_user:  # The kernel marks a copy that `load` bound.
                by_user, digests, rerun = True, (), False
            else:
                by_user = _resolve_author(names, cells)
                digests = _find_user_cells(names, cells) if by_user else ()
                rerun = bool(digests) and self._executed_digests.issuperset(digests)
            variables[name] = replace(variable, by_user=by_user, cells=digests, rerun=rerun)
        self._executed_digests.update(cell.digest for cell in cells if cell.digest)
        removed = self._previous.removed | {
            name: _resolve_author([name], cells) for name in previous if name not in current
        }
        removed = {name: by_user for name, by_user in removed.items() if name not in current}
        self._previous = replace(namespace, variables=variables, removed=removed)
        return self._previous


def describe_late_capture(path: str, cells: Sequence[ExecutedCode]) -> Diagnostic:
    """Return the note for a capture that had to wait for one or more `cells`."""
    user_count = sum(cell.by_user for cell in cells)
    other_count = len(cells) - user_count
    user = KernelStateCode.USER_CELLS(count=format_count(user_count, "cell"))
    other = KernelStateCode.OTHER_CELLS(count=format_count(other_count, "cell"))
    summary = user if user_count else other
    if user_count and other_count:
        summary = KernelStateCode.MIXED_CELLS(user=user, other=other)
    return KernelStateCode.LATE_CAPTURE(path=path, cells=summary)


def _resolve_author(names: Sequence[str], cells: Sequence[ExecutedCode]) -> bool | None:
    """Return whether the user changed `names`, or None if that is ambiguous."""
    authors = {cell.by_user for cell in cells} or {False}
    if len(authors) > 1:
        authors = {cell.by_user for cell in _filter_referencing(cells, names)}
    return authors.pop() if len(authors) == 1 else None


def _find_user_cells(names: Sequence[str], cells: Sequence[ExecutedCode]) -> tuple[str, ...]:
    """Return the digests of the user's cells that reference `names`, or else of all of them."""
    user_cells = [cell for cell in cells if cell.by_user]
    candidates = _filter_referencing(user_cells, names) or user_cells
    return tuple(sorted({cell.digest for cell in candidates}))


def _filter_referencing(cells: Sequence[ExecutedCode], names: Sequence[str]) -> list[ExecutedCode]:
    settings = [_filter_setting_cells(cells, name) for name in names if is_setting(name)]
    return [
        cell
        for cell in cells
        if any(name in cell.identifiers for name in names)
        or any(cell in setting_cells for setting_cells in settings)
    ]


def _filter_setting_cells(cells: Sequence[ExecutedCode], name: str) -> list[ExecutedCode]:
    """Return the cells that name a setter of the setting `name` and, if any does, its key."""
    kind, source, key = parse_setting_name(name)
    key_words = re.findall(r"\w+", key)[-1:]
    if kind == GLOBAL:
        setters = [source.rpartition(".")[2], *key_words]
    else:
        library = source.partition(".")[0]
        setters = _SETTER_NAMES.get(library, library).split()
    candidates = _filter_referencing(cells, setters)
    return _filter_referencing(candidates, key_words) or candidates
