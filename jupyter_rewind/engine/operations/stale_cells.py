"""Finding the cells that an operation leaves stale, and listing those that still are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cache

from jupyter_rewind.api.requests import StaleCellsRequest
from jupyter_rewind.api.results import StaleCell
from jupyter_rewind.diagnostics.engine import StaleCode
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.operations.prepared import Effect, PreparedOperation
from jupyter_rewind.history.namespace import Namespace, compute_code_digest, is_process_state
from jupyter_rewind.history.stale_marks import StaleMark
from jupyter_rewind.history.state import (
    PathVersion,
    get_path_version,
    read_displayed_outline,
    read_outline,
)
from jupyter_rewind.merge.changes import ChangeKind
from jupyter_rewind.notebook.composition import CellPatch, CellRef
from jupyter_rewind.notebook.outline import CellOutline, is_notebook
lazy from jupyter_rewind.text.variable_reads import find_dependencies, find_read_names

_MAX_UNUSED_MARK_COUNT = 200


def find_stale_cells(
    history: HistoryReader, operation: PreparedOperation, effect: Effect
) -> tuple[list[StaleCell], dict[str, tuple[StaleMark, ...]]]:
    """Return the cells that `effect` makes stale, and the marks of each notebook whose differ."""
    changed_names: dict[str, set[str]] = {}
    for change in effect.changes:
        if is_notebook(change.path):
            names = changed_names.setdefault(change.path, set())
            if change.kind == ChangeKind.VARIABLE and not is_process_state(change.name):
                names.add(change.name)
    cells, marks = [], {}
    for path, names in sorted(changed_names.items()):
        old_marks = history.records.stale_marks.get(path) or ()
        if names or old_marks or path in operation.plan.notebook_writes:
            finder = _StaleCellFinder(history, operation, effect, path, names)
            notebook_cells, new_marks = finder.update_marks(old_marks)
            cells += notebook_cells
            if new_marks != old_marks:
                marks[path] = new_marks
    return cells, marks


def list_stale_cells(history: HistoryReader, request: StaleCellsRequest) -> list[StaleCell]:
    """Return the marked cells that had their stale output in the last snapshot."""
    snapshot, cells = history.records.snapshots.get_last(), []
    for path, marks in history.records.stale_marks.get_all().items():
        if request.path not in (None, path) or not any(mark.is_stale for mark in marks):
            continue
        outline = snapshot and read_displayed_outline(history.objects, snapshot, path)
        index = _MarkIndex(marks)
        for cell_index, cell in enumerate(outline.cells if outline else ()):
            if (mark := index.find_mark(cell)) and mark.is_stale:
                cells.append(_describe_cell(path, cell_index, cell, mark))
    return cells


class _MarkIndex:
    """Finds the mark of a cell's current output."""

    def __init__(self, marks: Iterable[StaleMark]) -> None:
        self._marks: dict[tuple[str, str], StaleMark] = {}
        for mark in marks:
            for identity in filter(None, (mark.cell_id, mark.code, mark.executed_code)):
                self._marks[mark.outputs, identity] = mark

    def find_mark(self, cell: CellOutline) -> StaleMark | None:
        # A tab gives new ids to the cells of a file that has none, so the source identifies too.
        mark = self._marks.get((cell.outputs, cell.id or ""))
        return mark or self._marks.get((cell.outputs, compute_code_digest(cell.text)))


@dataclass(frozen=True)
class _MergedCell:
    """A cell after the operation."""

    outline: CellOutline
    executed_code: str
    """The digest of the source that its outputs were stored with."""
    outputs_ref: CellRef


class _StaleCellFinder:
    """Compares one notebook after an operation with what its outputs were computed from."""

    def __init__(
        self,
        history: HistoryReader,
        operation: PreparedOperation,
        effect: Effect,
        path: str,
        changed_names: set[str],
    ) -> None:
        self._objects, self._operation = history.objects, operation
        self._path, self._changed_names = path, changed_names
        self._is_written = not any(s.path == path and not s.name for s in effect.unrestored)
        self._read_notebook = cache(history.objects.open_notebook)
        namespaces = history.namespaces.get_namespaces(operation.current)
        self._old_namespace = namespaces.get(path, Namespace())
        self._new_values = {
            name: namespace.get_value(name)
            for write_path, namespace, names in operation.plan.variable_writes
            if write_path == path
            for name in changed_names.intersection(names)
        }
        target = history.records.snapshots.get(operation.target) if changed_names else None
        outline = target and read_displayed_outline(history.objects, target, path)
        self._target_outputs: dict[str, set[str | None]] = defaultdict(set)
        """The id and source of each cell in the state that the variables come from, by output."""
        for cell in outline.cells if outline else ():
            self._target_outputs[cell.outputs].update((cell.id or cell.source, cell.source))

    def update_marks(
        self, old_marks: Sequence[StaleMark]
    ) -> tuple[list[StaleCell], tuple[StaleMark, ...]]:
        """Return the cells that the operation makes stale, and all marks of the notebook."""
        index, cells, marks, replaced_ids = _MarkIndex(old_marks), [], [], set()
        merged_cells = dict(self._iter_merged_cells({mark.outputs for mark in old_marks}))
        sources = (cell.outline.text for cell in merged_cells.values())
        dependencies = find_dependencies(sources, self._new_values) if self._new_values else {}
        for cell_index, cell in merged_cells.items():
            old = index.find_mark(cell.outline)
            if mark := self._mark_cell(cell, old, self._find_reads(cell.outline, dependencies)):
                marks.append(mark)
                replaced_ids.add(id(old))
                is_affected = self._changed_names.intersection(mark.changed_names)
                if mark.is_stale and (is_affected or not old or old.code != mark.code):
                    cells.append(_describe_cell(self._path, cell_index, cell.outline, mark))
        # An undo can bring back the outputs of the others.
        unused = [mark for mark in old_marks if id(mark) not in replaced_ids]
        return cells, (*unused[-_MAX_UNUSED_MARK_COUNT:], *marks)

    def _mark_cell(
        self, cell: _MergedCell, old: StaleMark | None, read_names: Iterable[str]
    ) -> StaleMark | None:
        outline, code = cell.outline, compute_code_digest(cell.outline.text)
        values = {name: self._old_namespace.get_value(name) for name in read_names}
        if not old:
            if not values and code == cell.executed_code:
                return None
            ref = cell.outputs_ref
            stored = self._read_notebook(ref.notebook)["cells"][ref.cell_index]
            count = stored.get("execution_count")
            if count is None and not stored.get("outputs"):
                return None
            count = count if isinstance(count, int) else None
            old = StaleMark(outline.id, code, outline.outputs, count, cell.executed_code)
        values |= old.values
        changed_names = (
            name
            for name, value in sorted(values.items())
            if (
                self._new_values[name] != value
                if name in self._new_values
                else name in old.changed_names
            )
        )
        return replace(old, code=code, values=values, changed_names=tuple(changed_names))

    def _find_reads(self, cell: CellOutline, dependencies: Mapping[str, set[str]]) -> set[str]:
        """Return the changed variables that `cell` reads, if its output is newer than they are."""
        identities = self._target_outputs.get(cell.outputs, set())
        if not identities.isdisjoint((cell.id, cell.source)):
            return set()
        if not dependencies or dependencies.keys().isdisjoint(re.findall(r"\w+", cell.text)):
            return set()
        return {name for read in find_read_names(cell.text) for name in dependencies.get(read, ())}

    def _iter_merged_cells(self, marked_outputs: Set[str]) -> Iterator[tuple[int, _MergedCell]]:
        """Yield each cell that may be stale, with its index."""
        plan, path = self._operation.plan, self._path
        patches: Sequence[CellPatch] | None = None
        ref = get_path_version(self._objects, self._operation.current, path).displayed_ref
        if self._is_written and (write := plan.notebook_writes.get(path)):
            ref, patches = write.patch.template, write.patch.cells
        elif self._is_written and (file_write := plan.file_writes.get(path)):
            ref = PathVersion(file_write.new, None).disk_ref
        if patches is None:
            outline = read_outline(self._objects, path, ref)
            indexes = range(len(outline.cells) if outline else 0)
            patches = [CellPatch.keep_cell(CellRef(ref or "", index, False)) for index in indexes]
        for index, patch in enumerate(patches):
            executed = self._get_cell(patch.outputs)
            if not (self._new_values or executed.outputs in marked_outputs) and patch.is_unchanged:
                continue
            source = self._get_cell(patch.source)
            merged = source._replace(
                id=self._get_cell(patch.replaces or patch.source).id,
                text=source.text if patch.text is None else patch.text,
                outputs=executed.outputs,
            )
            yield index, _MergedCell(merged, compute_code_digest(executed.text), patch.outputs)

    def _get_cell(self, ref: CellRef) -> CellOutline:
        outline = self._objects.get_outline(ref.notebook)
        assert outline
        return outline.cells[ref.cell_index]


def _describe_cell(path: str, index: int, cell: CellOutline, mark: StaleMark) -> StaleCell:
    reason = StaleCode.OUTPUT_OF_OTHER_SOURCE()
    if mark.changed_names:
        reason = StaleCode.READS_CHANGED_VARIABLES(names=format_list(mark.changed_names))
    return StaleCell(path, cell.id, index, mark.execution_count, reason)
