"""The edits of each cell of one notebook, with their authors."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count, pairwise

from jupyter_rewind.diagnostics.history import AmbiguityCode
from jupyter_rewind.history.attribution import USER, Edit, EditAuthor, get_edit_author
from jupyter_rewind.history.change_index import ChangeIndex, NotebookEdits
from jupyter_rewind.history.discards import SavedState
from jupyter_rewind.history.edit_log import CellPart, EditEvent
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.records import OperationKind, Snapshot
from jupyter_rewind.history.state import PathVersion, read_outline
from jupyter_rewind.history.timeline import PathHistory
from jupyter_rewind.notebook.cell_identity import CellTracker, ChangedCells, find_moved_cells
from jupyter_rewind.notebook.composition import CellRef
from jupyter_rewind.notebook.outline import CellOutline, Outline, is_notebook
from jupyter_rewind.storage.chunk_store import Ref

type CellUnit = tuple[int, CellPart]
"""A key from `CellTracker`, and a part of that cell."""
NOTEBOOK_METADATA: CellUnit = 0, CellPart.METADATA
_DELETED = "deleted"
"""The position of a deleted cell."""


@dataclass(frozen=True)
class NotebookVersion:
    """One version of a notebook, whose cells have the keys in `order`."""

    file: PathVersion
    metadata: str | None
    order: list[int]
    load_outline: Callable[[], Outline | None]
    """Called on demand, since most versions of a history are not read again."""

    @cached_property
    def cells(self) -> dict[int, CellOutline]:
        """Each cell by key, in order."""
        outline = self.load_outline()
        return dict(zip(self.order, outline.cells if outline else (), strict=True))

    @cached_property
    def indexes(self) -> dict[int, int]:
        """Each cell's index by key."""
        return dict(zip(self.order, count()))

    def get_cell_ref(self, key: int) -> CellRef:
        """Return where the cell `key` is stored."""
        return CellRef(self.file.displayed_ref or "", self.indexes[key], bool(self.file.tab_ref))

    def get_value(self, unit: CellUnit) -> object:
        """Return the digest of a unit other than a position, or None if its cell is absent."""
        if unit == NOTEBOOK_METADATA:
            return self.metadata
        return getattr(self.cells.get(unit[0]), unit[1], None)


def track_cells(
    objects: ObjectStore,
    path: str,
    files: Iterable[PathVersion],
    known_edits: Mapping[tuple[Ref, Ref], NotebookEdits] | None = None,
) -> Iterator[tuple[NotebookVersion, ChangedCells]]:
    """Yield each version of the notebook `path`, and the cells that differ from the previous.

    A version that `known_edits` leads to is not read.
    """
    tracker, previous_ref = CellTracker(), None
    metadata: str | None
    for file in files:
        ref = file.displayed_ref
        load_outline = partial(read_outline, objects, path, ref)
        if known_edits and previous_ref and ref and (edits := known_edits.get((previous_ref, ref))):
            metadata, changed = edits.metadata, tracker.track_edits(edits.cells)
        else:
            outline = load_outline()
            changed = tracker.track_version(outline.cells if outline else ())
            metadata = outline.metadata if outline else None
        previous_ref = ref
        yield NotebookVersion(file, metadata, tracker.order, load_outline), changed


def _load_known_edits(
    objects: ObjectStore, path: str, files: Sequence[PathVersion]
) -> Mapping[tuple[Ref, Ref], NotebookEdits]:
    # The first and last versions are read anyway.
    if len(files) <= 2 or not is_notebook(path):
        return {}
    refs = (file.displayed_ref or "" for file in files)
    return ChangeIndex(objects).load_cell_edits(pairwise(refs))


class CellHistory:
    """The versions of the notebook `path`, and the edits of each of its units."""

    def __init__(
        self,
        objects: ObjectStore,
        path: str,
        history: PathHistory,
        authors: Mapping[tuple[int, str], EditAuthor] | None = None,
    ) -> None:
        """`authors` is `Timeline.authors`."""
        self._objects, self._path, self._authors = objects, path, authors or {}
        self._snapshot_ids = [snapshot.id for snapshot, _ in history]
        self._values: dict[CellUnit, object] = {}
        self.versions: list[NotebookVersion] = []
        self.initial_values: dict[CellUnit, object] = {}
        self.edits: dict[CellUnit, list[Edit]] = defaultdict(list)
        self._cell_changes: dict[int, list[tuple[int, CellOutline | None]]] = defaultdict(list)
        """By key, each snapshot id after the first at which the cell differs, with the cell."""
        files = [file for _, file in history]
        versions = track_cells(objects, path, files, _load_known_edits(objects, path, files))
        for (snapshot, _), (version, changed) in zip(history, versions, strict=True):
            if self.versions:
                self._add_edits(snapshot, self.versions[-1], version, changed)
                for key, (_, cell) in changed.items():
                    self._cell_changes[key].append((snapshot.id, cell))
            self.versions.append(version)

    def list_cell_versions(self, key: int) -> list[tuple[int, CellOutline | None]]:
        """Return the first version of the cell `key`, and each change, with its snapshot's id."""
        first = self._snapshot_ids[0], self.versions[0].cells.get(key)
        return [first, *self._cell_changes.get(key, ())]

    def get_version(self, snapshot_id: int) -> NotebookVersion:
        """Return the version at a snapshot, or the first version if the snapshot is older."""
        return self.versions[max(bisect_right(self._snapshot_ids, snapshot_id) - 1, 0)]

    def list_text_edits(self, key: int) -> list[Edit]:
        """Return edits whose values are the texts of the cell `key`, or None where it is absent.

        The first is the initial text, which is nobody's.
        """
        source_edits: dict[int, list[Edit]] = defaultdict(list)
        for edit in self.edits.get((key, CellPart.SOURCE), ()):
            source_edits[edit.snapshot_id].append(edit)
        edits: list[Edit] = []
        for snapshot_id, cell in self.list_cell_versions(key):
            text = cell.text if cell else None
            if snapshot_id in source_edits:
                edits += _resolve_texts(source_edits[snapshot_id], text)
            elif not edits or edits[-1].value != text:
                # The digest of a source ignores what editors change on their own.
                edits.append(Edit(snapshot_id, text, USER))
        return edits

    def _add_edits(
        self,
        snapshot: Snapshot,
        before: NotebookVersion,
        after: NotebookVersion,
        changed: ChangedCells,
    ) -> None:
        events = [event for event in snapshot.attribution.edit_events if event.path == self._path]
        in_tab = bool(events or after.file.tab_ref or before.file.tab_ref)
        author = get_edit_author(snapshot.attribution, self._path, in_tab=in_tab)
        author = self._authors.get((snapshot.id, self._path), author)
        is_turn = author.threads and not author.is_operation
        saved = self._get_saved_state(before) if is_turn else None
        is_new_tab = not before.file.tab_ref and not author.is_operation
        reconnected = self._get_saved_state(after) if is_new_tab else None
        for unit, old, new, cell_id in self._iter_unit_values(snapshot, before, after, changed):
            key, part = unit
            if unit not in self._values:
                # A new cell's outputs and metadata are not separate edits.
                is_new = old is None and part in (CellPart.OUTPUTS, CellPart.METADATA)
                self.initial_values[unit] = self._values[unit] = new if is_new else old
            if new != self._values[unit]:
                # Tabs report an insertion or deletion as an edit of the source.
                if part == CellPart.POSITION and cell_id is not None:
                    part = CellPart.SOURCE
                # A move matches any cell, since a swap does not show which of two cells moved.
                unit_events = [
                    event
                    for event in events
                    if event.part == part and (part == CellPart.POSITION or event.cell == cell_id)
                ]
                unit_author = author
                if not unit_events and saved and _is_saved_value(saved, key, part, after):
                    unit_author = USER
                elif (
                    not unit_events
                    and reconnected
                    and _is_unsaved(reconnected, key, part, before, after)
                ):
                    new, unit_author = self._find_earlier_edit(unit, new)
                cell = after.cells.get(key) if unit_events and unit[1] == CellPart.SOURCE else None
                edit = Edit(snapshot.id, new, unit_author)
                self.edits[unit] += _split_edit(edit, unit_events, cell.text if cell else None)
            self._values[unit] = new

    def _find_earlier_edit(self, unit: CellUnit, value: object) -> tuple[object, EditAuthor]:
        """Return the value and author of an unsaved edit that a reconnected tab brings back."""
        edits = self.edits[unit]
        if unit[1] == CellPart.POSITION and value != _DELETED and edits:
            # A position has no digest, so it takes the value from before the tab disconnected.
            value = edits[-2].value if len(edits) > 1 else self.initial_values[unit]
        return value, next((edit.author for edit in reversed(edits) if edit.value == value), USER)

    def _get_saved_state(self, version: NotebookVersion) -> SavedState | None:
        """Return None unless a tab held unsaved edits in `version`."""
        if version.file.tab_ref in (None, version.file.disk_ref):
            return None
        saved = read_outline(self._objects, self._path, version.file.disk_ref)
        return (
            SavedState(version.cells, saved) if saved and saved != version.load_outline() else None
        )

    def _iter_unit_values(
        self,
        snapshot: Snapshot,
        before: NotebookVersion,
        after: NotebookVersion,
        changed: ChangedCells,
    ) -> Iterator[tuple[CellUnit, object, object, str | None]]:
        """Yield each unit that may differ, with its old value, new value and cell id."""
        if (metadata := after.metadata or before.metadata) is not None:
            yield NOTEBOOK_METADATA, before.metadata, metadata, ""
        for key, (old, new) in changed.items():
            for part in (CellPart.SOURCE, CellPart.OUTPUTS, CellPart.METADATA):
                old_value, new_value = getattr(old, part, None), getattr(new, part, None)
                # A deleted cell keeps its outputs and metadata, since it may be inserted again.
                if new_value is None and part != CellPart.SOURCE:
                    new_value = old_value
                yield (key, part), old_value, new_value, getattr(new or old, "id", None)
            position = key, CellPart.POSITION
            if old and not new:
                yield position, None, _DELETED, old.id or ""
            elif new and self._values.get(position) == _DELETED:
                yield position, None, self._get_position_value(position, snapshot), new.id or ""
        for key in find_moved_cells(before.order, after.order):
            position = key, CellPart.POSITION
            yield position, None, self._get_position_value(position, snapshot), None

    def _get_position_value(self, unit: CellUnit, snapshot: Snapshot) -> object:
        """Return the id of the snapshot at which the cell took a position, which has no digest."""
        if (restore := snapshot.attribution.restore) and restore.kind != OperationKind.CHERRY_PICK:
            values = [edit.value for edit in self.edits[unit] if edit.snapshot_id <= restore.target]
            restored = values[-1] if values else None
            if restored != self._values.get(unit):
                return restored
        return snapshot.id


def _is_saved_value(saved: SavedState, key: int, part: CellPart, after: NotebookVersion) -> bool:
    """Return whether a unit only returned to what the file held before, as a discard does."""
    if (key, part) == NOTEBOOK_METADATA:
        return after.metadata == saved.metadata
    if part == CellPart.POSITION:
        return saved.has_order(after.order)
    return saved.has_value(key, part, after.cells.get(key))


def _is_unsaved(
    saved: SavedState, key: int, part: CellPart, before: NotebookVersion, after: NotebookVersion
) -> bool:
    """Return whether a unit of the tab in `after` differs from that tab's file."""
    if (key, part) == NOTEBOOK_METADATA or part == CellPart.POSITION:
        return not _is_saved_value(saved, key, part, after)
    return saved.is_unsaved(key, part, before.cells.get(key))


def _split_edit(edit: Edit, events: Sequence[EditEvent], text: str | None) -> list[Edit]:
    """Return a change between two snapshots as one edit for each author that `events` shows.

    `text` is the source that it gave. An edit that no snapshot holds has a unique value.
    """
    last_index = max((index for index, event in enumerate(events) if event.by_user), default=None)
    if last_index is None:
        return [edit]
    typed_text = events[last_index].text
    edits = [] if all(e.by_user for e in events[:last_index]) else [edit._replace(value=object())]
    # A write to the file raises no event when it is merged into the user's unsaved text.
    is_merged = edit.author.threads and None not in (text, typed_text) and text != typed_text
    if last_index == len(events) - 1 and not is_merged:
        return [*edits, edit._replace(author=USER)]
    return [*edits, Edit(edit.snapshot_id, object(), USER, typed_text), edit]


def _resolve_texts(edits: Sequence[Edit], text: str | None) -> Iterator[Edit]:
    """Yield the edits of `_split_edit` with texts as values, of which `text` is the last.

    An edit whose text is unknown is joined with the next, and their author is ambiguous.
    """
    authors: list[EditAuthor] = []
    for edit in edits:
        authors.append(edit.author)
        if edit is edits[-1] or edit.text is not None:
            author = next((author for author in authors if author.threads), edit.author)
            if len(authors) > 1 and author.threads:
                author = replace(author, ambiguity=AmbiguityCode.TYPED_DURING_TURN)
            yield Edit(edit.snapshot_id, text if edit is edits[-1] else edit.text, author)
            authors = []
