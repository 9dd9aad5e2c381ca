"""`blame`: the turn that last changed each current line, or a variable."""

import posixpath
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, override

from jupyter_rewind.api.inspection import BlameLine, BlameRequest, Origin
from jupyter_rewind.diagnostics.formatting import format_list, format_timestamp
from jupyter_rewind.diagnostics.inspection import BlameCode, ContentCode, VariableCode
from jupyter_rewind.engine.cycle_collector import pause_cycle_collector
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.inspection.paths import (
    find_cell_index,
    find_stored_file,
    prefer_within,
    resolve_path,
    split_unit_name,
)
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.attribution import Edit, find_last_edit
from jupyter_rewind.history.cell_history import CellHistory
from jupyter_rewind.history.line_history import blame_cell, blame_file
from jupyter_rewind.history.records import Checkpoint, Snapshot
from jupyter_rewind.history.renames import create_rename, rename_paths
from jupyter_rewind.history.state import PathVersion, read_displayed_outline
from jupyter_rewind.history.timeline import PathHistory, Timeline
from jupyter_rewind.history.variable_history import VariableHistory
from jupyter_rewind.kernel_client.transfer import get_unstored_reason
from jupyter_rewind.merge.hunks import MAX_TEXT_BYTES
from jupyter_rewind.storage.tree import is_within
from jupyter_rewind.text.lines import decode_versions


@dataclass(frozen=True, kw_only=True)
class _FileTimeline(Timeline):
    """The timeline of one file. Its snapshots have today's name everywhere except in the tree."""

    names: dict[int, str]
    """The name in the tree, by snapshot id."""

    @override
    def get_path_histories(
        self, paths: Collection[str], *, all_changed: bool = False
    ) -> dict[str, PathHistory]:
        (path,) = paths
        bases = (snapshot.base for snapshot in self.snapshots if is_within(path, snapshot.base))
        snapshots, find_entry = (
            self._select_snapshots(max(bases, key=len)),
            self.objects.trees.find_entry,
        )
        entry = find_entry(snapshots[0].files, self.names[snapshots[0].id])
        history: PathHistory = [(snapshots[0], PathVersion(entry, snapshots[0].tabs.get(path)))]
        for before, after in pairwise(snapshots):
            if (name := self.names[after.id]) != self.names[before.id]:
                entry = find_entry(after.files, name)
            elif change := self.find_entry_change(before.files, after.files, name):
                entry = change[2]
            if (version := PathVersion(entry, after.tabs.get(path))) != history[-1][1]:
                history.append((after, version))
        return {path: history}


def blame_target(workspace: Workspace, request: BlameRequest) -> list[BlameLine]:
    """Return a line for each line of the requested file, notebook or cell, or for the variable."""
    typed_path, name = request.path, request.cell
    if name is None:
        typed_path, name = split_unit_name(request.path)
    path = resolve_path(workspace, typed_path, request.folder)
    # A capture would store the files of a directory that has no history, unasked.
    if not workspace.records.checkpoints.count_records():
        raise RewindError(BlameCode.NO_HISTORY())
    if name is None and typed_path.isidentifier() and not (workspace.root / path).is_file():
        notebook = request.notebook and resolve_path(workspace, request.notebook)
        blamer = _Blamer(workspace, needs_variables=True)
        paths = blamer.find_notebooks(typed_path, notebook)
        preferred = prefer_within(paths, posixpath.dirname(path))
        return [blamer.blame_variable(typed_path, {path: paths[path] for path in preferred})]
    blamer = _Blamer(workspace, needs_variables=False)
    if not (file := find_stored_file(workspace.objects, blamer.current, path)):
        raise RewindError(BlameCode.TARGET_NOT_FOUND(name=path))
    if not (outline := read_displayed_outline(workspace.objects, blamer.current, file)):
        if name is not None:
            raise RewindError(ContentCode.NOT_A_NOTEBOOK(path=path, cell=name))
        return blamer.blame_file(file)
    if name is None:
        return blamer.blame_cells(file, range(len(outline.cells)))
    if name.isidentifier() and all(cell.id != name for cell in outline.cells):
        blamer = _Blamer(workspace, needs_variables=True)
        if not (paths := blamer.find_notebooks(name, file)):
            raise RewindError(BlameCode.UNIT_NOT_FOUND(path=path, name=name))
        return [blamer.blame_variable(name, paths)]
    return blamer.blame_cells(file, [find_cell_index(outline.cells, path, name)])


def _find_last_variable_edit(timeline: Timeline, path: str, name: str) -> Edit | None:
    """Return the edit that gave `name` its value. One like `alias = name` only regroups it."""
    snapshots = {snapshot.id: snapshot for snapshot in timeline.snapshots}

    def get_own_value(snapshot_id: int) -> str | None:
        namespace = timeline.get_namespaces(snapshots[snapshot_id]).get(path)
        variable = namespace.variables.get(name) if namespace else None
        return (variable.own_value or variable.value) if variable else None

    initial_value = value = get_own_value(timeline.target.id)
    edits = []
    for edit in VariableHistory(timeline, path, "", set()).edits[name]:
        if (new_value := get_own_value(edit.snapshot_id)) != value:
            edits.append(edit._replace(value=(value := new_value)))
    return find_last_edit(initial_value, edits)


class _Blamer:
    """Records a snapshot, and attributes its content."""

    def __init__(self, workspace: Workspace, *, needs_variables: bool) -> None:
        self._history: HistoryReader = workspace
        with workspace.lock() as locked:
            with locked.recorder.capture(cheap=not needs_variables) as self.current:
                pass
            with pause_cycle_collector():
                self._snapshots = list(locked.records.snapshots.get_all().values())
        self._get_checkpoint = cache(workspace.records.checkpoints.get)

    @pause_cycle_collector()
    def blame_file(self, path: str) -> list[BlameLine]:
        objects = self._history.objects
        entry = objects.trees.find_entry(self.current.files, path)
        assert entry
        if entry.size > MAX_TEXT_BYTES:
            raise RewindError(BlameCode.TOO_LARGE(path=path, megabytes=MAX_TEXT_BYTES // 10**6))
        if not decode_versions([objects.contents.get(entry.ref)]):
            raise RewindError(BlameCode.NOT_TEXT(path=path))
        return self._describe_lines(blame_file(self._create_timeline(path), path))

    @pause_cycle_collector()
    def blame_cells(self, path: str, indexes: Sequence[int]) -> list[BlameLine]:
        versions = self._create_timeline(path).get_path_histories([path])[path]
        cells = CellHistory(self._history.objects, path, versions)
        current, lines = cells.versions[-1], []
        for index in indexes:
            key = current.order[index]
            location = {"cell_number": index + 1, "cell_id": current.cells[key].id}
            lines += self._describe_lines(blame_cell(cells, key), **location)
        return lines

    def blame_variable(self, name: str, paths: Mapping[str, Snapshot]) -> BlameLine:
        if len(paths) > 1:
            raise UsageError(
                VariableCode.AMBIGUOUS_VARIABLE(name=name, notebooks=format_list(paths))
            )
        if not paths:
            raise RewindError(BlameCode.TARGET_NOT_FOUND(name=name))
        ((path, snapshot),) = paths.items()
        variable = self._history.namespaces.get_namespaces(snapshot)[path].variables[name]
        if not variable.group:
            # Only its rebinding is detected, so a later change in place would be missed.
            reason = get_unstored_reason(variable)
            raise RewindError(BlameCode.VARIABLE_NOT_STORED(name=name, reason=reason))
        edit = _find_last_variable_edit(self._create_timeline(path, snapshot.id), path, name)
        return BlameLine(variable.summary, **self._describe_author(edit))

    def find_notebooks(self, name: str, notebook: str | None) -> dict[str, Snapshot]:
        """Return each notebook whose last capture has `name`, with that snapshot.

        Those with a live kernel take precedence, and then those captured most recently.
        """
        self._history.wait_for_variables(self.current)
        seen_paths: set[str] = set()
        for snapshot in reversed(self._snapshots):
            paths = [p for p in snapshot.kernels if p not in seen_paths and notebook in (None, p)]
            namespaces = self._history.namespaces.get_namespaces(snapshot) if paths else {}
            seen_paths.update(path for path in paths if not namespaces[path].missing)
            if matches := [path for path in paths if name in namespaces[path].variables]:
                return dict.fromkeys(matches, snapshot)
        return {}

    def _create_timeline(self, path: str, last_id: int | None = None) -> Timeline:
        history = self._history
        snapshots = [s for s in self._snapshots if last_id is None or s.id <= last_id]
        timeline = Timeline(history.objects, snapshots, snapshots[0])
        names = timeline.list_path_names(path)
        renamed = [
            snapshot if name == path else rename_paths(snapshot, create_rename(name, path))
            for snapshot, name in zip(snapshots, names, strict=True)
        ]
        return _FileTimeline(
            history.objects,
            renamed,
            renamed[0],
            history.namespaces.get_namespaces,
            tree_diffs=timeline.tree_diffs,
            names={snapshot.id: name for snapshot, name in zip(snapshots, names, strict=True)},
        )

    def _describe_lines(
        self, lines: Sequence[tuple[str, Edit | None]], **location: Any
    ) -> list[BlameLine]:
        edits = {id(edit): edit for _, edit in lines}
        fields = {key: self._describe_author(edit) | location for key, edit in edits.items()}
        return [
            BlameLine(text.strip("\ufeff\r\n"), line_number=number, **fields[id(edit)])
            for number, (text, edit) in enumerate(lines, 1)
        ]

    def _find_turn(self, edit: Edit) -> Checkpoint | None:
        """Return the turn that made `edit`, or whose changes a cherry-pick applied."""
        seqs = edit.author.seqs
        if not edit.author.is_pick:
            return self._get_checkpoint(seqs[0]) if len(seqs) == 1 else None
        snapshot = self._history.records.snapshots.get(edit.snapshot_id)
        pick = snapshot.attribution.restore if snapshot else None
        return self._turns_by_end.get(pick.target) if pick else None

    @cached_property
    def _turns_by_end(self) -> dict[int | None, Checkpoint]:
        checkpoints = self._history.records.checkpoints.iter_descending()
        return {turn.end: turn for turn in checkpoints if turn.kind.is_turn}

    def _describe_author(self, edit: Edit | None) -> dict[str, Any]:
        """Return the fields of a `BlameLine` that depend on `edit`."""
        if edit is None:
            return {"origin": Origin.INITIAL}
        author, time = edit.author, format_timestamp(edit.snapshot_id / 1e6)
        if not author.threads:
            return {"origin": Origin.USER, "time": time}
        if not (turn := self._find_turn(edit)):
            return {"origin": Origin.UNKNOWN, "time": time}
        return {
            "origin": Origin.TURN,
            "seq": turn.seq,
            "prompt": turn.prompt,
            "thread": turn.thread,
            "time": format_timestamp(turn.time),
            "ambiguous": bool(author.ambiguity),
        }
