"""Matches the rows of two versions of a table, which need no key column.

A column is an array with a 64-bit key for each cell. Several alignments can explain the same two
tables, so the candidates are tried from the most likely edit to the least: by index label, in
order, and by content. The first that is not much costlier than the cheapest is chosen.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

Array = Any
NULL_KEY = 0x6A09E667F3BCC909

_MAX_COST_RATIO = 2
_MIN_DISTINCT_SHARE = 0.99
# Limits of the dynamic program that places rows which the unchanged columns do not identify.
_MAX_AMBIGUOUS_ROW_COUNT = 50_000
_MAX_COMPARISON_COUNT = 100_000_000
_MAX_BAND_CELL_COUNT = 20_000_000
_MAX_OMITTED_COLUMN_COUNT = 16


class Alignment(NamedTuple):
    """The row `old[i]` became the row `new[i]`. `new` is ascending."""

    old: Array
    new: Array
    is_reordered: bool = False


def align_rows(
    old: Sequence[Array], new: Sequence[Array], labels: tuple[Array, Array] | None = None
) -> Alignment:
    """Return the rows that both versions have. `labels` are their integer index labels."""
    candidates = []
    for align in (partial(_align_by_label, labels), partial(_align_in_order, old, new)):
        if (candidate := align()) is not None:
            if _is_conclusive(old, new, candidate):
                return candidate
            candidates.append(candidate)
    by_content = _align_by_content(old, new)
    is_permutation = len(old[0]) == len(new[0]) == len(by_content.new) and all(
        np.array_equal(a[by_content.old], b) and not np.array_equal(a, b) for a, b in zip(old, new)
    )
    if is_permutation or _is_conclusive(old, new, by_content):
        return by_content
    candidates.append(by_content)
    costs = [_compute_cost(old, new, candidate) for candidate in candidates]
    max_cost = max(_MAX_COST_RATIO * min(costs), 1)
    return next(candidate for candidate, cost in zip(candidates, costs) if cost < max_cost)


def _compute_cost(old: Sequence[Array], new: Sequence[Array], alignment: Alignment) -> float:
    """Return the changed cells and moved rows. An unmatched row counts for half of its cells."""
    changed_count = sum(
        np.count_nonzero(a[alignment.old] != b[alignment.new]) for a, b in zip(old, new)
    )
    unmatched_count = min(len(old[0]), len(new[0])) - len(alignment.new)
    moved_count = np.count_nonzero(np.diff(alignment.old) < 0) * alignment.is_reordered
    return float(changed_count + moved_count + unmatched_count * len(old))


def _is_conclusive(old: Sequence[Array], new: Sequence[Array], alignment: Alignment) -> bool:
    """Return whether all possible rows match, and the columns that agree identify them."""
    if len(alignment.new) < min(len(old[0]), len(new[0])):
        return False
    equal = [a for a, b in zip(old, new) if np.array_equal(a[alignment.old], b[alignment.new])]
    if len(equal) == len(old):
        return True
    # Row numbers agree in any alignment by position.
    equal = [column for column in equal if not _is_row_number(column)]
    return bool(equal) and _is_mostly_distinct(_hash_rows(equal, len(old[0])))


def _align_by_label(labels: tuple[Array, Array] | None) -> Alignment | None:
    # Labels that count from 0 may have been reset.
    if labels is None or _is_row_number(labels[1]) or not all(map(_is_distinct, labels)):
        return None
    old_rows, new_rows = _join_keys(*labels)
    return Alignment(old_rows, new_rows, bool((np.diff(old_rows) < 0).any()))


def _align_in_order(old: Sequence[Array], new: Sequence[Array]) -> Alignment | None:
    """Return the best alignment in which no row moves, and rows are only added or only removed."""
    is_shrunk = len(old[0]) >= len(new[0])
    long, short = (old, new) if is_shrunk else (new, old)
    all_rows = np.arange(len(short[0]))
    if len(long[0]) == len(short[0]) or not len(all_rows):
        return Alignment(all_rows, all_rows)
    # A column with a value that the longer version lacks has certainly changed.
    contained = [
        index
        for index, column in enumerate(short)
        if not _is_row_number(column) and _count_common(long[index], column) == len(column)
    ]
    without_nulls = [index for index in contained if not (long[index] == NULL_KEY).any()]
    # Comparing all cells is slow, and needless if matching by content can identify the rows.
    is_identified = _is_mostly_distinct(
        _hash_rows([short[i] for i in without_nulls], len(all_rows))
    )
    last_resort = without_nulls if is_identified else []
    for stable in dict.fromkeys(map(tuple, (contained, without_nulls, last_resort))):
        rows = _embed_rows(long, short, stable)
        # If most of every column differs, nothing says that these are the same rows.
        if rows is not None and any((a[rows] == b).mean() >= 0.5 for a, b in zip(long, short)):
            return Alignment(rows, all_rows) if is_shrunk else Alignment(all_rows, rows)
    return None


def _embed_rows(long: Sequence[Array], short: Sequence[Array], stable: Sequence[int]) -> Array:
    """Return an ascending row of `long` for each row of `short`, or None if there is none.

    The `stable` columns must agree, and as few other cells as possible differ.
    """
    long_keys = _hash_rows([long[index] for index in stable], len(long[0]))
    short_keys = _hash_rows([short[index] for index in stable], len(short[0]))
    first = _find_subsequence(long_keys, short_keys)
    others = [index for index in range(len(long)) if index not in stable]
    if first is None or not others:
        return first
    last = len(long_keys) - 1 - _find_subsequence(long_keys[::-1], short_keys[::-1])[::-1]
    ambiguous = np.flatnonzero(first != last)
    if not len(ambiguous):
        return first
    band_cell_count = int((last - first + 1)[ambiguous].sum())
    if (
        len(ambiguous) > _MAX_AMBIGUOUS_ROW_COUNT
        or band_cell_count > _MAX_BAND_CELL_COUNT
        or band_cell_count * len(others) > _MAX_COMPARISON_COUNT
    ):
        return None
    long_cells = np.stack([long[index] for index in others])
    short_cells = np.stack([short[index] for index in others])
    # For each row, the lowest cost of it and its ambiguous predecessors at each position.
    costs: dict[int, Array] = {}
    for row in ambiguous.tolist():
        band = slice(first[row], last[row] + 1)
        candidates, cells = long_cells[:, band], short_cells[:, row, None]
        # A null that was filled or set is likelier than another change, and costs half as much.
        has_null = (candidates == NULL_KEY) | (cells == NULL_KEY)
        cost = (candidates != cells).sum(0, dtype=np.float32)
        cost -= ((candidates != cells) & has_null).sum(0) / 2
        cost[long_keys[band] != short_keys[row]] = np.inf
        if row - 1 in costs:
            offsets = np.arange(band.start, band.stop) - 1 - first[row - 1]
            cost += np.minimum.accumulate(costs[row - 1]).take(offsets, mode="clip")
        costs[row] = cost
    rows = np.append(first, len(long_keys))
    for row in reversed(costs):
        rows[row] += costs[row][: rows[row + 1] - first[row]].argmin()
    return rows[:-1]


def _align_by_content(old: Sequence[Array], new: Sequence[Array]) -> Alignment:
    """Match equal rows in any order, then the remaining ones on fewer and fewer columns."""
    old_count, new_count = len(old[0]), len(new[0])
    sources = np.full(new_count, -1)
    old_rows, new_rows = np.arange(old_count), np.arange(new_count)
    for columns, filled in _iter_column_subsets(old, new):
        rows = old_rows if filled is None else old_rows[old[filled][old_rows] == NULL_KEY]
        old_keys = _hash_rows([old[index][rows] for index in columns], len(rows))
        new_keys = _hash_rows([new[index][new_rows] for index in columns], len(new_rows))
        match_count = _count_common(old_keys, new_keys)
        if match_count and _is_reliable(
            old, new, columns, is_complete=match_count == len(new_rows)
        ):
            old_matches, new_matches = _join_keys(old_keys, new_keys)
            sources[new_rows[new_matches]] = rows[old_matches]
            old_rows = np.setdiff1d(old_rows, rows[old_matches], assume_unique=True)
            new_rows = np.delete(new_rows, new_matches)
        if not (len(old_rows) and len(new_rows)):
            break
    matched = np.flatnonzero(sources >= 0)
    # Duplicate rows can be matched out of order although none moved.
    keys = _hash_rows(old, old_count)
    in_order = _find_subsequence(keys, keys[sources[matched]])
    if in_order is None:
        return Alignment(sources[matched], matched, is_reordered=True)
    return Alignment(in_order, matched)


def _is_reliable(
    old: Sequence[Array], new: Sequence[Array], columns: Sequence[int], *, is_complete: bool
) -> bool:
    """Return whether rows that agree in `columns` are the same rows, and do not agree by chance.

    `is_complete` says that they match every remaining new row.
    """
    omitted = [
        i for i in range(len(old)) if i not in columns and not _is_renumbered(old[i], new[i])
    ]
    is_minor_change = len(omitted) <= len(columns) and not any(
        _is_mostly_distinct(old[index]) for index in omitted if is_complete
    )
    if not omitted or (is_complete and is_minor_change):
        return True
    return all(
        _is_mostly_distinct(_hash_rows([table[index] for index in columns], len(table[0])))
        for table in (old, new)
    )


def _iter_column_subsets(
    old: Sequence[Array], new: Sequence[Array]
) -> Iterator[tuple[list[int], int | None]]:
    """Yield the columns of each pass and, if it only matches filled nulls, their column."""
    yield list(range(len(old))), None
    common_counts = {
        index: _count_common(old[index], new[index])
        for index in range(len(old))
        if not _is_renumbered(old[index], new[index])
    }
    # The columns that keep the most values come first. One that keeps none matches no row.
    columns = sorted(filter(common_counts.get, common_counts), key=lambda i: -common_counts[i])
    if 0 < len(columns) < len(old):
        yield columns, None
    for omitted in columns[::-1][:_MAX_OMITTED_COLUMN_COUNT] if columns[1:] else ():
        others = [index for index in columns if index != omitted]
        if (old[omitted] == NULL_KEY).any():
            yield others, omitted
        yield others, None
    count = len(columns) - 2
    while count > 0:
        yield columns[:count], None
        count -= 1 + count // _MAX_OMITTED_COLUMN_COUNT * count // 4
    for index in columns[:_MAX_OMITTED_COLUMN_COUNT]:
        if _is_distinct(old[index]) and _is_distinct(new[index]):
            yield [index], None


def _hash_rows(columns: Sequence[Array], row_count: int) -> Array:
    keys = np.zeros(row_count, np.uint64)
    for column in columns:
        keys ^= column
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # Those of SplitMix64.
            keys *= np.uint64(multiplier)
            keys ^= keys >> np.uint64(31)
        keys += np.uint64(NULL_KEY)
    return keys


def _join_keys(old: Array, new: Array) -> tuple[Array, Array]:
    """Return the rows of `old` and `new` that pair the nth occurrences of each key."""
    old_order, new_order = (np.argsort(keys, kind="stable") for keys in (old, new))
    indices, is_found = _search_occurrences(old[old_order], new[new_order])
    sources = np.full(len(new), -1)
    sources[new_order[is_found]] = old_order[indices[is_found]]
    matched = np.flatnonzero(sources >= 0)
    return sources[matched], matched


def _count_common(old: Array, new: Array) -> int:
    """Return the size of the intersection of two multisets."""
    return int(_search_occurrences(np.sort(old), np.sort(new))[1].sum())


def _search_occurrences(old: Array, new: Array) -> tuple[Array, Array]:
    """For each key of sorted `new`, return its index in sorted `old` and whether it is there."""
    indices = np.searchsorted(old, new) + np.arange(len(new)) - np.searchsorted(new, new)
    is_found = indices < len(old)
    is_found[is_found] = old[indices[is_found]] == new[is_found]
    return indices, is_found


def _find_subsequence(long: Array, short: Array) -> Array:
    """Return the lowest ascending indices at which `long` has the keys of `short`, or None."""
    find_index, index, indices = long.tolist().index, -1, []
    try:
        for key in short.tolist():
            index = find_index(key, index + 1)
            indices.append(index)
    except ValueError:
        return None
    return np.array(indices, np.intp)


def _count_distinct(keys: Array) -> int:
    return int(np.count_nonzero(np.diff(np.sort(keys)))) + bool(len(keys))


def _is_distinct(keys: Array) -> bool:
    return _count_distinct(keys) == len(keys)


def _is_mostly_distinct(keys: Array) -> bool:
    return _count_distinct(keys) >= _MIN_DISTINCT_SHARE * len(keys)


def _is_row_number(keys: Array) -> bool:
    """Return whether `keys` count up from 0."""
    return not len(keys) or (keys[0] == 0 and bool((np.diff(keys) == 1).all()))


def _is_renumbered(old: Array, new: Array) -> bool:
    """Return whether a column may be an index that was reset."""
    return _is_row_number(new) and len(new) < len(old)
