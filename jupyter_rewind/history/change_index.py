"""An index of what each snapshot changed, so that a query does not compare stored objects.

A row is a function of the two refs that it names, so it can be missing but never out of date.
Readers fall back to the objects wherever a row is missing or damaged.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from jupyter_rewind.errors import DamagedError
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.state import TreeChange, find_changed_paths
from jupyter_rewind.notebook.cell_identity import CellEdits, find_cell_edits
from jupyter_rewind.notebook.outline import CellOutline, is_notebook
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.record_codec import decode_record, encode_record
from jupyter_rewind.storage.table import Table, TableReader, list_table_names

# For more changes, a row saves little against the objects, and takes as much space.
_MAX_ROW_CHANGE_COUNT = 50
_BATCH_SNAPSHOT_COUNT = 50
_TREE_TABLE, _NOTEBOOK_TABLE = "tree_changes", "cell_changes"


class NotebookEdits(NamedTuple):
    """What leads from one outline to another: the digest of its metadata, and its edited cells."""

    metadata: str
    cells: CellEdits


class _TreeRow(NamedTuple):
    before: Ref
    after: Ref
    changes: list[TreeChange]


class _NotebookRow(NamedTuple):
    metadata: str
    cells: list[tuple[int, Ref]]
    """The index of each edited cell, and the chunk that the newer outline has for it."""


class ChangeIndex:
    """The entries that differ between consecutive snapshots, and the cells that were edited."""

    def __init__(self, objects: ObjectStore) -> None:
        self._objects, self._database = objects, objects.store.database

    @cached_property
    def _trees(self) -> Table[int, _TreeRow]:
        """By the id of the later snapshot."""
        return Table(self._database, _TREE_TABLE, int, _TreeRow)

    @cached_property
    def _notebooks(self) -> Table[str, _NotebookRow]:
        """By the refs of the two versions, with a space between."""
        return Table(self._database, _NOTEBOOK_TABLE, str, _NotebookRow)

    @cached_property
    def _table_names(self) -> list[str]:
        """The tables that exist. Opening another would create it, which a query must not do."""
        return list_table_names(self._database)

    def load_tree_changes(
        self, first_id: int, last_id: int
    ) -> dict[tuple[Ref, Ref], Sequence[TreeChange]]:
        """Return the indexed diffs in a range of snapshots, by their two trees."""
        if _TREE_TABLE not in self._table_names:
            return {}
        with suppress(DamagedError):
            rows = self._trees.get_range(first_id, last_id)
            return {(before, after): changes for before, after, changes in rows}
        return {}

    def load_cell_edits(
        self, pairs: Iterable[tuple[Ref, Ref]]
    ) -> dict[tuple[Ref, Ref], NotebookEdits]:
        """Return the edits between each of the pairs of notebooks that is indexed."""
        if _NOTEBOOK_TABLE not in self._table_names:
            return {}
        keys = {" ".join(pair): pair for pair in pairs}
        with suppress(DamagedError):
            rows = self._notebooks.get_many(keys)
            refs = list({ref for row in rows.values() for _, ref in row.cells})
            chunks = zip(refs, self._objects.store.iter_chunks(refs), strict=True)
            cells = {ref: decode_record(chunk, CellOutline) for ref, chunk in chunks}
            return {
                keys[key]: NotebookEdits(row.metadata, [(i, cells[ref]) for i, ref in row.cells])
                for key, row in rows.items()
            }
        return {}

    def add_newest_snapshots(self, table: TableReader[int, Snapshot]) -> None:
        """Index the snapshots that follow the last indexed one, or the newest batch of them."""
        # A damaged earlier snapshot must not fail the turn that is being recorded.
        with self._objects.store.transaction(), suppress(DamagedError):
            last_id, snapshots = self._trees.get_last_key() or 0, []
            for snapshot in islice(table.iter_descending(), _BATCH_SNAPSHOT_COUNT):
                snapshots.append(snapshot)
                if snapshot.id <= last_id:
                    break
            self._add_snapshots(snapshots[::-1])

    def add_all_snapshots(self, table: TableReader[int, Snapshot]) -> None:
        """Add every missing row, in short transactions so that no prompt waits long."""
        previous_id = 0
        while True:
            with self._objects.store.transaction():
                snapshots = list(islice(table.iter_after(previous_id), _BATCH_SNAPSHOT_COUNT))
                self._add_snapshots(snapshots)
            if len(snapshots) < _BATCH_SNAPSHOT_COUNT:
                return
            # Batches overlap by one snapshot.
            previous_id = snapshots[-2].id

    def delete_damaged(self) -> None:
        """Delete the rows that fail their checksum."""
        self._trees.delete_damaged()
        self._notebooks.delete_damaged()

    def delete_unreachable(self, marked: Container[Ref]) -> None:
        """Delete the damaged rows, and those that name a ref which is not in `marked`."""
        self.delete_damaged()
        for snapshot_id, row in self._trees.get_all().items():
            if row.before not in marked or row.after not in marked:
                self._trees.delete(snapshot_id)
        for key in self._notebooks.get_all():
            if not all(ref in marked for ref in key.split()):
                self._notebooks.delete(key)

    def _add_snapshots(self, snapshots: Sequence[Snapshot]) -> None:
        """Requires the transaction that read `snapshots`, so that no row outlives a `forget`."""
        known = self.load_tree_changes(snapshots[0].id, snapshots[-1].id) if snapshots else {}
        for before, after in pairwise(snapshots):
            with suppress(DamagedError):
                if (changes := known.get((before.files, after.files))) is None:
                    diff = self._objects.trees.diff(before.files, after.files)
                    changes = list(islice(diff, _MAX_ROW_CHANGE_COUNT + 1))
                    if 0 < len(changes) <= _MAX_ROW_CHANGE_COUNT:
                        self._trees.put(after.id, _TreeRow(before.files, after.files, changes))
                for old_ref, new_ref in self._iter_notebook_pairs(before, after, changes):
                    self._add_notebook(old_ref, new_ref)

    def _iter_notebook_pairs(
        self, before: Snapshot, after: Snapshot, changes: Sequence[TreeChange]
    ) -> Iterator[tuple[Ref, Ref]]:
        for path, (old, new) in find_changed_paths(self._objects, before, after, changes).items():
            old_ref, new_ref = old.displayed_ref, new.displayed_ref
            if is_notebook(path) and old_ref and new_ref and old_ref != new_ref:
                yield old_ref, new_ref

    def _add_notebook(self, before: Ref, after: Ref) -> None:
        objects, key = self._objects, f"{before} {after}"
        # Indexing parses no notebook, so it leaves out a version that has no outline yet.
        if self._notebooks.get(key) or not all(map(objects.outlines.get, (before, after))):
            return
        old, new = objects.get_outline(before), objects.get_outline(after)
        edits = find_cell_edits(old.cells, new.cells) if old and new else None
        if new and edits is not None and len(edits) <= _MAX_ROW_CHANGE_COUNT:
            cells = [(index, objects.store.put(encode_record(cell))) for index, cell in edits]
            self._notebooks.put(key, _NotebookRow(new.metadata, cells))
