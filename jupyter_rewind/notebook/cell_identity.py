"""Matching cells across the versions of a notebook: by id, then by content."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, compress, count, repeat
from operator import ne
lazy from difflib import SequenceMatcher

from jupyter_rewind.notebook.outline import CellOutline
from jupyter_rewind.text.alignment import find_increasing_indexes
from jupyter_rewind.text.diff import find_differences

type ChangedCells = dict[int, tuple[CellOutline | None, CellOutline | None]]
"""The old and new version of each cell that differs, by key."""
type CellEdits = Sequence[tuple[int, CellOutline]]
"""The index and new version of each cell that differs, where no cell was added or moved."""

_MAX_COMPARED_PAIRS = 2500
_MAX_COMPARED_CHARACTERS = 1000
_MIN_SIMILARITY = 0.5


class CellTracker:
    """Gives each cell a key above 0 that it keeps through edits, moves, deletion and return."""

    def __init__(self) -> None:
        self.order: list[int] = []
        """The keys of the last version's cells. Edits in place keep the same list object."""
        self._cells: list[CellOutline] = []
        self._cells_by_key: dict[int, CellOutline] = {}
        """The previous version, while cells are matched."""
        self._unindexed: list[Iterable[tuple[int, CellOutline]]] = []
        """Cell versions that the next three lack, which only matching needs."""
        self._keys_by_id: dict[str, int] = {}
        self._keys_by_source: dict[str, dict[int, None]] = {}
        self._keys_without_id: set[int] = set()
        """A restore may insert these cells again under a new id."""
        self._last_key = 0

    def track_version(self, cells: Sequence[CellOutline]) -> ChangedCells:
        """Match `cells` with the previous version, and return those that differ."""
        if (edits := find_cell_edits(self._cells, cells)) is not None:
            return self.track_edits(edits)
        changed: ChangedCells
        if self._last_key:
            before = self._cells_by_key = dict(zip(self.order, self._cells, strict=True))
            self._index_cells()
            self.order = self._match_cells(cells, by_id=not _is_renumbered(self._cells, cells))
            after = dict(zip(self.order, cells, strict=True))
            both = ((key, before.get(key), after.get(key)) for key in before.keys() | after.keys())
            changed = {key: (old, new) for key, old, new in both if old != new}
            self._unindexed.append([(key, new) for key, (_, new) in changed.items() if new])
        else:
            self.order, self._last_key = list(range(1, len(cells) + 1)), len(cells)
            changed = dict(enumerate(zip(repeat(None), cells), 1))
            self._unindexed.append(enumerate(tuple(cells), 1))
        self._cells = list(cells)
        return changed

    def track_edits(self, edits: CellEdits) -> ChangedCells:
        """Do as `track_version` for the version that `edits` give, in time proportional to them."""
        changed: ChangedCells = {}
        for index, cell in edits:
            changed[self.order[index]] = self._cells[index], cell
            self._cells[index] = cell
        self._unindexed.append([(self.order[index], cell) for index, cell in edits])
        return changed

    def _index_cells(self) -> None:
        for cells in self._unindexed:
            for key, cell in cells:
                self._keys_by_source.setdefault(cell.source, {})[key] = None
                if cell.id:
                    self._keys_by_id[cell.id] = key
                else:
                    self._keys_without_id.add(key)
        self._unindexed.clear()

    def _match_cells(self, cells: Sequence[CellOutline], *, by_id: bool) -> list[int]:
        keys: dict[int, int] = {}
        used_keys: set[int] = set()
        ids = (cell.id or "" for cell in cells if by_id)
        for index, key in enumerate(map(self._keys_by_id.get, ids)):
            if key is not None and key not in used_keys:
                keys[index] = key
                used_keys.add(key)
        if len(keys) < len(cells):
            for index, key in self._iter_content_matches(cells, keys, used_keys):
                if index not in keys and key not in used_keys:
                    keys[index] = key
                    used_keys.add(key)
        for index in range(len(cells)):
            if index not in keys:
                keys[index] = self._last_key = self._last_key + 1
        return [keys[index] for index in range(len(cells))]

    def _iter_content_matches(
        self, cells: Sequence[CellOutline], keys: Mapping[int, int], used_keys: set[int]
    ) -> Iterator[tuple[int, int]]:
        """Yield (index, key), best first. The caller adds matches to `keys` and `used_keys`."""
        previous, previous_keys = self._cells_by_key, list(self._cells_by_key)
        # Where ids are stable, different ids mean different cells. Some tools regenerate all ids.
        has_stable_ids = any(key in previous for key in used_keys)

        def can_match(index: int, key: int) -> bool:
            is_free = index not in keys and key not in used_keys
            return is_free and not (has_stable_ids and cells[index].id and previous[key].id)

        # Where cells were only added, no previous cell is left to align.
        old, new = [], []
        if not used_keys.issuperset(previous):
            old = [key if key in used_keys else cell.source for key, cell in previous.items()]
            new = [keys.get(index, cell.source) for index, cell in enumerate(cells)]
        differences = find_differences(old, new)
        old_index = new_index = 0
        for old_start, old_end, new_start, new_end in [*differences, (len(old), 0, len(new), 0)]:
            pairs = zip(
                range(new_index, new_start), previous_keys[old_index:old_start], strict=True
            )
            yield from (pair for pair in pairs if can_match(*pair))
            old_index, new_index = old_end, new_end
        # A key that one cell skips is of no use to the next like it, so they share an iterator.
        candidates: dict[tuple[str, bool], Iterator[int]] = {}
        for index, cell in enumerate(cells):
            if index not in keys and cell.text.strip():
                same_source = iter(self._keys_by_source.get(cell.source, ()))
                for key in candidates.setdefault((cell.source, bool(cell.id)), same_source):
                    ids_differ = has_stable_ids and cell.id and key not in self._keys_without_id
                    if can_match(index, key) if key in previous else not ids_differ:
                        yield index, key
                    if index in keys:
                        break
        for old_start, old_end, new_start, new_end in differences:
            indexes, block_keys = range(new_start, new_end), previous_keys[old_start:old_end]
            edited = self._iter_edited_matches(cells, indexes, block_keys, keys, used_keys)
            yield from (pair for pair in edited if can_match(*pair))

    def _iter_edited_matches(
        self,
        cells: Sequence[CellOutline],
        indexes: Sequence[int],
        block_keys: Sequence[int],
        keys: Mapping[int, int],
        used_keys: set[int],
    ) -> Iterator[tuple[int, int]]:
        """Yield matches in a replaced block: by similarity, then by order."""

        def get_unmatched() -> tuple[list[int], list[int]]:
            free_indexes = [index for index in indexes if index not in keys]
            return free_indexes, [key for key in block_keys if key not in used_keys]

        free_indexes, free_keys = get_unmatched()
        if 1 < len(free_indexes) * len(free_keys) <= _MAX_COMPARED_PAIRS:
            scores = sorted(
                (-_compute_similarity(cells[index], self._cells_by_key[key]), index, key)
                for index in free_indexes
                for key in free_keys
            )
            yield from ((index, key) for score, index, key in scores if -score >= _MIN_SIMILARITY)
        free_indexes, free_keys = get_unmatched()
        if len(free_indexes) == len(free_keys):
            yield from zip(free_indexes, free_keys, strict=True)


def find_cell_edits(
    before: Sequence[CellOutline], after: Sequence[CellOutline]
) -> CellEdits | None:
    """Return the edits from `before` to `after`, or None unless each keeps its id and position."""
    if len(before) != len(after):
        return None
    indexes = compress(count(), map(ne, before, after, strict=True))
    edits = [(index, after[index]) for index in indexes]
    is_in_place = all(cell.id and cell.id == before[index].id for index, cell in edits)
    return edits if is_in_place and not (edits and _is_renumbered(before, after)) else None


def find_moved_cells(before: Sequence[int], after: Sequence[int]) -> set[int]:
    """Return the fewest keys whose moves explain the order. Insertions and deletions move none."""
    if before is after:
        return set()
    old, new = _get_common_orders(before, after)
    if old == new:
        return set()
    ranks = {key: rank for rank, key in enumerate(old)}
    unmoved = find_increasing_indexes([ranks[key] for key in new])
    return set(old).difference(new[index] for index in unmoved)


def find_reordered_cells(before: Sequence[int], after: Sequence[int]) -> set[int]:
    """Return every key whose order relative to some other key differs."""
    if before is after:
        return set()
    old, new = _get_common_orders(before, after)
    ranks = {key: rank for rank, key in enumerate(new)}
    max_ranks = list(accumulate(map(ranks.__getitem__, old), max))
    return {key for index, key in enumerate(old) if not ranks[key] == max_ranks[index] == index}


def reorder_cells(
    order: Sequence[int], keys: set[int], target_order: Sequence[int], unanchored: set[int]
) -> list[int]:
    """Return `order` with each of `keys` after its predecessor in `target_order`.

    Keys in `unanchored` do not count as predecessors.
    """
    fixed = [key for key in order if key not in keys]
    anchors = set(fixed) - unanchored
    successors: dict[int | None, list[int]] = {}
    anchor = None
    for key in target_order:
        if key in keys:
            successors.setdefault(anchor, []).append(key)
        elif key in anchors:
            anchor = key
    return successors.get(None, []) + [k for key in fixed for k in (key, *successors.get(key, ()))]


def _get_common_orders(before: Sequence[int], after: Sequence[int]) -> tuple[list[int], list[int]]:
    common = set(before) & set(after)
    return [key for key in before if key in common], [key for key in after if key in common]


def _is_renumbered(before: Sequence[CellOutline], after: Sequence[CellOutline]) -> bool:
    """Return whether ids moved to other cells, as when nbstripout sets each id to the index."""
    if any(cell.id != str(index) for index, cell in enumerate(after)):
        return False
    sources, known = {cell.source for cell in before}, {(c.id, c.source) for c in before}
    return any(c.source in sources and (c.id, c.source) not in known for c in after if c.text)


def _compute_similarity(first: CellOutline, second: CellOutline) -> float:
    limit = _MAX_COMPARED_CHARACTERS
    return SequenceMatcher(None, first.text[:limit], second.text[:limit]).ratio()
