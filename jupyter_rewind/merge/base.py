"""The base of a merge, which gives `merge_unit` its `base` for each unit."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence, Set
from functools import cache
from typing import NamedTuple

from jupyter_rewind.history.attribution import (
    UNCHANGED,
    Edit,
    EditSelection,
    UnitOwnership,
    find_overwritten_edit,
    resolve_ownership,
    resolve_pick_ownership,
    resolve_undo_ownership,
)
from jupyter_rewind.history.cell_history import CellHistory, CellUnit, NotebookVersion, track_cells
from jupyter_rewind.history.edit_log import CellPart
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.state import PathVersion, State, get_path_version
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.history.variable_history import VariableHistory
from jupyter_rewind.merge.line_base import LineBase, create_attributed_base, create_three_way_base
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.merge.unit import OUR_EDIT
from jupyter_rewind.notebook.cell_identity import find_moved_cells

type MergeBase = StateBase | AttributedBase


class NotebookBase(NamedTuple):
    """Our and their version of a notebook, with cells matched through the base."""

    ours: NotebookVersion
    theirs: NotebookVersion
    get_unit: Callable[[CellUnit], object]
    get_version: Callable[[Edit], NotebookVersion]
    """Returns the version that holds a foreign edit."""
    get_lines: Callable[[int], LineBase]
    """Returns the base of a cell's lines, whose values are texts."""
    versions: Sequence[NotebookVersion]
    """Oldest first."""
    overwritten_edits: Mapping[int, Edit]
    """By key, a foreign edit of a source that the thread then took back."""
    edited_keys: Container[int] = ()
    """The cells whose source has edits, even if both sides now have the same."""


class NamespaceBase(NamedTuple):
    """Our last captured namespace, and the base of each variable that either side has."""

    ours: Namespace
    units: Mapping[str, object]
    is_involved: bool
    """Whether the kernel's variables are reported even if none is changed."""


class StateBase:
    """A base that is a state."""

    def __init__(self, objects: ObjectStore, base: State, ours: State, theirs: State) -> None:
        self._objects, self._base, self._ours, self._theirs = objects, base, ours, theirs

    def get_state(self, edit: Edit) -> State:
        """Return the state that holds a foreign edit."""
        return self._ours

    def get_file(self, path: str, get_value: Callable[[PathVersion], object]) -> object:
        """Return the base of the unit that `get_value` reads from a version of `path`."""
        return get_value(get_path_version(self._objects, self._base, path))

    def get_file_lines(self, path: str) -> LineBase:
        """Return the base of the lines of `path`, whose values are `PathVersion`s."""
        states = self._base, self._theirs, self._ours
        return create_three_way_base(*(get_path_version(self._objects, s, path) for s in states))

    def get_notebook(self, path: str) -> NotebookBase:
        """Return the base of the cells and metadata of `path`."""
        states = self._theirs, self._base, self._ours
        files = (get_path_version(self._objects, state, path) for state in states)
        theirs, base, ours = (version for version, _ in track_cells(self._objects, path, files))
        their_moves = find_moved_cells(theirs.order, base.order)
        our_moves = find_moved_cells(base.order, ours.order)

        def get_unit(unit: CellUnit) -> object:
            key, part = unit
            if part == CellPart.POSITION:
                # A position has no digest, so it is described by which sides changed it.
                is_ours = key in our_moves or key not in base.cells
                return UnitOwnership(key in their_moves, OUR_EDIT if is_ours else None)
            # The outputs and metadata of a cell that they added are not separate changes.
            return base.get_value(unit) or (
                None if part == CellPart.SOURCE else theirs.get_value(unit)
            )

        def get_lines(key: int) -> LineBase:
            cells = (version.cells.get(key) for version in (base, theirs, ours))
            return create_three_way_base(*(cell.text if cell else None for cell in cells))

        return NotebookBase(ours, theirs, get_unit, lambda _: ours, get_lines, (), {})

    def get_namespace(self, path: str, theirs: Namespace, thread_code: Set[str]) -> NamespaceBase:
        """Return the base of the variables of `path`."""
        base, ours = (state.namespaces.get(path, Namespace()) for state in (self._base, self._ours))
        ours = theirs if ours.missing else ours
        units = {name: base.get_value(name) for name in theirs.variables | ours.variables}
        return NamespaceBase(ours, units, is_involved=bool(units))


class AttributedBase:
    """A base that holds only the edits which `policy` selects, as `timeline` attributes them."""

    def __init__(self, timeline: Timeline, paths: Collection[str], policy: Policy) -> None:
        self._timeline, self._policy = timeline, policy
        self._histories = timeline.get_path_histories(paths, all_changed=policy.is_restore)
        snapshots = {snapshot.id: snapshot for snapshot in timeline.snapshots}
        self._get_state = cache(lambda snapshot_id: timeline.get_state(snapshots[snapshot_id]))
        target_id, end_id = timeline.target.id, policy.reverting or policy.picking
        seqs = frozenset(
            turn.seq
            for snapshot in timeline.snapshots
            if end_id and target_id < snapshot.id <= end_id
            for turn in snapshot.attribution.turns
            if turn.thread == policy.thread
        )
        self._selection = EditSelection(policy.thread, target_id, end_id, seqs)

    def get_state(self, edit: Edit) -> State:
        """Return the state that holds a foreign edit."""
        return self._get_state(edit.snapshot_id)

    def find_overwritten_files(
        self, changed_paths: Collection[str]
    ) -> Iterator[tuple[str, tuple[PathVersion, PathVersion]]]:
        """Yield each other path whose foreign edit the thread took back, as by deleting it.

        It comes with our version, and that of the foreign edit. If the latter may hold edits of
        the thread too, ours comes twice, and only a merge by lines can separate them.
        """
        for path, history in self._histories.items():
            if len(history) > 2 and path not in changed_paths and self._policy.covers_path(path):
                edits = self._timeline.list_edits(path, history)
                edit = find_overwritten_edit(edits[1:], self._selection)
                if edit and (edit.value.disk_ref or not edit.value.entry):
                    yield path, (edits[-1].value, edit.value)
                elif (ours := edits[-1].value).disk_ref:
                    ownership = self._resolve_ownership(edits[0].value, edits[1:])
                    if ownership.changed_by_thread and ownership.is_shared:
                        yield path, (ours, ours)

    def get_file(self, path: str, get_value: Callable[[PathVersion], object]) -> object:
        """Return the base of the unit that `get_value` reads from a version of `path`."""
        history, get_author = self._histories[path], self._timeline.get_author
        value = initial_value = get_value(history[0][1])
        edits = []
        for snapshot, version in history[1:]:
            if (new_value := get_value(version)) != value:
                edits.append(Edit(snapshot.id, value := new_value, get_author(snapshot, path)))
        return self._resolve_ownership(initial_value, edits)

    def get_file_lines(self, path: str) -> LineBase:
        """Return the base of the lines of `path`, whose values are `PathVersion`s."""
        edits = self._timeline.list_edits(path, self._histories[path])
        return create_attributed_base(edits, self._selection, self._policy)

    def get_notebook(self, path: str) -> NotebookBase:
        """Return the base of the cells and metadata of `path`."""
        timeline, selection, policy = self._timeline, self._selection, self._policy
        history = CellHistory(timeline.objects, path, self._histories[path], timeline.authors)
        source_edits = {
            key: edits for (key, part), edits in history.edits.items() if part == CellPart.SOURCE
        }
        overwritten_edits = {
            key: edit
            for key, edits in source_edits.items()
            if policy.is_restore and len(edits) > 1
            if (edit := find_overwritten_edit(edits, selection))
        }
        return NotebookBase(
            history.versions[-1],
            history.get_version(policy.picking or selection.target_id),
            lambda unit: self._resolve_ownership(
                history.initial_values.get(unit), history.edits.get(unit, ())
            ),
            lambda edit: history.get_version(edit.snapshot_id),
            lambda key: create_attributed_base(history.list_text_edits(key), selection, policy),
            history.versions,
            overwritten_edits,
            source_edits.keys(),
        )

    def get_namespace(self, path: str, theirs: Namespace, thread_code: Set[str]) -> NamespaceBase:
        """Return the base of the variables of `path`. `VariableHistory` takes `thread_code`."""
        history = VariableHistory(self._timeline, path, self._policy.thread, thread_code)
        units = dict.fromkeys(theirs.variables | history.last_namespace.variables, UNCHANGED)
        for name in history.edits.keys() & units.keys():
            initial_value = history.initial_values.get(name)
            units[name] = self._resolve_ownership(initial_value, history.edits[name])
        is_involved = any(ownership.changed_by_thread for ownership in units.values())
        return NamespaceBase(history.last_namespace, units, is_involved)

    def _resolve_ownership(self, initial_value: object, edits: Sequence[Edit]) -> UnitOwnership:
        selection, policy = self._selection, self._policy
        if policy.undoing is not None:
            return resolve_undo_ownership(edits, selection.target_id, policy.undoing)
        if policy.picking is not None:
            current_id = self._timeline.snapshots[-1].id
            return resolve_pick_ownership(initial_value, edits, selection, current_id)
        return resolve_ownership(initial_value, edits, selection)
