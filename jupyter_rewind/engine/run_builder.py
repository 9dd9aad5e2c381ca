"""Deriving runs from captures.

Any snapshot ends the run of the cells that finished before it, whatever it was taken for. So a
prompt, or `undo-run` itself, records the cells whose own capture was preempted.
"""

import math
import time
from collections.abc import Iterator, Sequence
from copy import replace
from operator import itemgetter
from pathlib import Path

from jupyter_rewind.diagnostics.formatting import format_count
from jupyter_rewind.engine.cell_writes import (
    CellWrites,
    get_change_time,
    iter_ambiguous_paths,
    list_editor_paths,
)
from jupyter_rewind.engine.namespace_tracker import AttachedCapture
from jupyter_rewind.engine.settings import RewindSettings
from jupyter_rewind.engine.snapshots.rewriter import rewrite_attributions
from jupyter_rewind.history.namespace import is_process_state
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.record_store import RecordStore
from jupyter_rewind.history.records import Ambiguity, Attribution, Snapshot
from jupyter_rewind.history.run_cells import find_cell_index
from jupyter_rewind.history.run_records import RUN_COUNTER, KernelPosition, Run, RunCell
from jupyter_rewind.history.run_variables import find_namespace, list_changed_names
from jupyter_rewind.history.state import read_displayed_outline
from jupyter_rewind.history.tree_editor import is_directory
from jupyter_rewind.kernel.database_names import is_database
from jupyter_rewind.kernel_client.captures import (
    MAX_CELL_COUNT,
    ExecutedCell,
)
from jupyter_rewind.storage.tree import EntryKind, is_within

_MAX_AGENT_WRITE_COUNT = 1000


class RunBuilder:
    """Stores runs and kernel positions, each in one transaction without the workspace lock."""

    def __init__(
        self, root: Path, objects: ObjectStore, records: RecordStore, settings: RewindSettings
    ) -> None:
        self._root, self._objects, self._records, self._settings = root, objects, records, settings

    def record_capture(self, capture: AttachedCapture) -> bool:
        """Advance the kernel's position to `capture`. Return whether that ended a run."""
        records, process = self._records, capture.namespace.process
        position = records.kernel_positions.get(process)
        if position and position.snapshot > capture.snapshot.id:
            return False
        last_number = position.execution_number if position else 0
        cells = [cell for cell in capture.future.cells if cell.number > last_number]
        user_cells = [cell for cell in cells if cell.by_user and not cell.calls_rewind]
        if any((cell.end_time or time.time()) > capture.start_time for cell in user_cells):
            return False  # The files were read while one of them ran.
        # Without all cells since the start state, that state cannot be labeled.
        has_all_cells = len(cells) < MAX_CELL_COUNT and bool(
            records.snapshots.get(position.snapshot)
            if position
            else cells and cells[0].execution_count <= 1
        )
        run = None
        if user_cells and has_all_cells:
            run = self._build_run(capture, position, user_cells)
            run = replace(run, has_agent_cells=not all(cell.by_user for cell in cells))
        last_number = cells[-1].number if cells else last_number
        late_paths = tuple(self._iter_late_paths(capture))
        agent_writes = self._update_agent_writes(capture, position)
        with self._objects.store.transaction():
            if records.kernel_positions.get(process) != position:
                return False
            records.kernel_positions.put(
                process,
                KernelPosition(
                    capture.path, capture.snapshot.id, last_number, late_paths, agent_writes
                ),
            )
            if run and all(map(records.snapshots.get, run.snapshot_ids)):
                self._add_run(run)
                return True
        return False

    def _build_run(
        self,
        capture: AttachedCapture,
        position: KernelPosition | None,
        cells: Sequence[ExecutedCell],
    ) -> Run:
        end, trees = capture.snapshot, self._objects.trees
        before, has_late_start = self._find_start_snapshot(capture, position, cells[0].start_time)
        snapshots = self._records.snapshots.get_range(before.id + 1, end.id)
        writes = CellWrites(self._root, capture, cells, snapshots)
        changes = writes.filter_changes(trees.diff(before.files, end.files))
        uncovered_paths: Sequence[str] = ()
        if has_late_start and position:
            uncovered_paths = [path for path in position.late_paths if writes.may_include(path)]
        elif has_late_start:
            uncovered_paths = [
                path
                for path, _, entry in trees.diff(None, before.files)
                if entry and entry.kind != EntryKind.DIRECTORY and writes.is_last_write(path)
            ]
        # A snapshot that was adopted from a nested workspace lacks everything outside it.
        uncovered_paths = [*uncovered_paths, *(p for p in changes if not is_within(p, before.base))]
        for path in uncovered_paths:
            changes.pop(path, None)
        process, variables_id = capture.namespace.process, position.snapshot if position else None
        old_namespace = find_namespace(self._objects, self._records, variables_id, process)
        names = list_changed_names(old_namespace or capture.namespace, capture.namespace)
        counts = {
            "file": sum(not any(map(is_directory, entries)) for entries in changes.values()),
            "variable": sum(not is_process_state(name) for name in names),
            "database": sum(map(is_database, names)),
        }
        return Run(
            0,
            cells[0].start_time,
            capture.path,
            process,
            tuple(self._iter_run_cells(capture, cells)),
            variables_id,
            before.id,
            end.id,
            self._find_last_seq_before(cells[0].start_time),
            tuple(changes),
            tuple(iter_ambiguous_paths(changes, cells, [before, *snapshots])),
            tuple(uncovered_paths),
            changed=", ".join(format_count(count, noun) for noun, count in counts.items() if count),
        )

    def _update_agent_writes(
        self, capture: AttachedCapture, position: KernelPosition | None
    ) -> dict[str, int]:
        """Return `position.agent_writes`, with the files that agents' cells have written since."""
        known, since = (position.agent_writes, position.snapshot / 1e6) if position else ({}, 0)
        cells = [
            cell
            for cell in capture.future.cells
            if not (cell.by_user or cell.calls_rewind) and (cell.end_time or math.inf) > since
        ]
        if not cells:
            return known
        before, _ = self._find_start_snapshot(capture, position, cells[0].start_time)
        snapshots = self._records.snapshots.get_range(before.id + 1, capture.snapshot.id)
        writes = CellWrites(self._root, capture, cells, snapshots)
        changes = writes.filter_changes(
            self._objects.trees.diff(before.files, capture.snapshot.files)
        )
        paths = set(filter(writes.is_last_write, changes)) - list_editor_paths(changes, cells)
        items = (known | dict.fromkeys(sorted(paths), capture.snapshot.id)).items()
        return dict(sorted(items, key=itemgetter(1))[-_MAX_AGENT_WRITE_COUNT:])

    def _find_last_seq_before(self, start_time: float) -> int:
        """Return the highest seq at `start_time`. A prompt can be recorded before its run is."""
        checkpoints, seq = self._records.checkpoints, self._records.get_next_seq()
        while (previous := checkpoints.get_previous(seq)) and previous.time > start_time:
            seq = previous.seq
        return seq - 1

    def _find_start_snapshot(
        self, capture: AttachedCapture, position: KernelPosition | None, start_time: float
    ) -> tuple[Snapshot, bool]:
        """Return the snapshot of the files before `start_time`, and whether it was taken after."""
        snapshots, start_id = self._records.snapshots, int(start_time * 1e6)
        first_id = position.snapshot if position else int(capture.future.tracking_start_time * 1e6)
        previous = snapshots.get_previous(start_id + 1)
        if previous and previous.id >= first_id:
            return previous, False
        return next(
            iter(snapshots.get_range(first_id, capture.snapshot.id)), capture.snapshot
        ), True

    def _iter_run_cells(
        self, capture: AttachedCapture, cells: Sequence[ExecutedCell]
    ) -> Iterator[RunCell]:
        outline = read_displayed_outline(self._objects, capture.snapshot, capture.path)
        for cell in cells:
            run_cell = RunCell(cell.execution_count, cell.digest)
            index = find_cell_index(self._objects, capture.snapshot, capture.path, run_cell)
            yield replace(
                run_cell, cell_id=outline.cells[index].id if outline and index is not None else None
            )

    def _iter_late_paths(self, capture: AttachedCapture) -> Iterator[str]:
        """Yield the paths in which the snapshot may hold a write of the next cell."""
        previous = self._records.snapshots.get_previous(capture.snapshot.id)
        changes = (
            self._objects.trees.diff(previous.files, capture.snapshot.files) if previous else ()
        )
        for path, old, new in changes:
            stays_directory = is_directory(old) and is_directory(new)
            if not stays_directory and get_change_time(self._root, path) > capture.start_time:
                yield path

    def _add_run(self, run: Run) -> None:
        records = self._records
        run = replace(run, number=(records.counters.get(RUN_COUNTER) or 0) + 1)
        records.counters.put(RUN_COUNTER, run.number)
        records.runs.put(run.number, run)
        candidates = records.runs.iter_descending(containing=run.notebook)
        numbers = [other.number for other in candidates if other.notebook == run.notebook]
        for number in numbers[self._settings.max_runs :]:
            records.runs.delete(number)

        def add_ambiguities(attribution: Attribution) -> Attribution:
            ambiguities = dict.fromkeys(run.paths, Ambiguity.USER_CELL_RUNNING)
            if not attribution.turns:
                return attribution
            return replace(attribution, ambiguities=ambiguities | attribution.ambiguities)

        # Without a tab, nothing else tells a turn's snapshots that the user ran a cell.
        snapshots = records.snapshots.get_range(run.before + 1, run.end) if run.paths else ()
        rewrite_attributions(records, snapshots, add_ambiguities)
