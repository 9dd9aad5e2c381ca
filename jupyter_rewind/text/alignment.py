"""A long common subsequence of two sequences, in near-linear time.

Myers' algorithm is exact, and quadratic in the number of edits. Past a limit on them, it runs on
one window of a few edits at a time. Where that finds little, as at a long insertion or a move, the
rest is first split at runs of items that occur once on each side.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import compress

type _Items = Sequence[Hashable]
type _Matches = tuple[list[int], list[int]]

_EXACT_EDIT_LIMIT = 200
"""Two whole sequences are aligned exactly if at most this many shared items are edited."""
_WINDOW_EDIT_LIMIT = 24
_MIN_WINDOW_MATCH_COUNT = 4 * _WINDOW_EDIT_LIMIT
"""Unrelated sequences of two values have about two matches for each edit."""
_MAX_SPLIT_DEPTH = 3
_ANCHOR_LENGTHS = (1, 4, 32)
_MAX_ITEMS_PER_ANCHOR = 64
_SLICE_LENGTH = 32


def find_matches(old: _Items, new: _Items) -> _Matches:
    """Return the increasing indexes in `old` and in `new` of a common subsequence."""
    return _match_range(old, new, 0)


def find_increasing_indexes(values: Sequence[int]) -> list[int]:
    """Return the indexes of a longest increasing subsequence of the distinct `values`."""
    if list(values) == sorted(values):
        return list(range(len(values)))
    tails: list[int] = []
    lengths = []
    for value in values:
        length = bisect_left(tails, value)
        tails[length : length + 1] = [value]
        lengths.append(length)
    indexes, length = [], len(tails) - 1
    for index in reversed(range(len(values))):
        if lengths[index] == length:
            indexes.append(index)
            length -= 1
    return indexes[::-1]


def _match_range(old: _Items, new: _Items, depth: int) -> _Matches:
    prefix = _count_equal(old, new, 0, 0)
    suffix = _count_equal(old[prefix:][::-1], new[prefix:][::-1], 0, 0)
    matches = list(range(prefix)), list(range(prefix))
    old_rest, new_rest = old[prefix : len(old) - suffix], new[prefix : len(new) - suffix]
    # An item that only one side has cannot match, and most edited lines are such items.
    if shared := set(old_rest).intersection(new_rest):
        old_indexes, new_indexes = (
            list(compress(range(prefix, prefix + len(rest)), map(shared.__contains__, rest)))
            for rest in (old_rest, new_rest)
        )
        old_matches, new_matches = _match_shared(
            [old[index] for index in old_indexes], [new[index] for index in new_indexes], depth
        )
        matches[0].extend(map(old_indexes.__getitem__, old_matches))
        matches[1].extend(map(new_indexes.__getitem__, new_matches))
    matches[0].extend(range(len(old) - suffix, len(old)))
    matches[1].extend(range(len(new) - suffix, len(new)))
    return matches


def _match_shared(old: _Items, new: _Items, depth: int) -> _Matches:
    """Match two sequences that have the same set of items."""
    matches: _Matches = [], []
    end = len(old), len(new)
    if not depth and _extend_matches(old, new, (0, 0), _EXACT_EDIT_LIMIT, matches) == end:
        return matches
    matches = [], []
    old_start, new_start = _match_windows(old, new, (0, 0), _MIN_WINDOW_MATCH_COUNT, matches)
    if old_start == len(old) or new_start == len(new):
        return matches
    anchors = _find_anchors(old[old_start:], new[new_start:]) if depth < _MAX_SPLIT_DEPTH else []
    if not anchors:
        _match_windows(old, new, (old_start, new_start), 0, matches)
        return matches
    anchors = [(old_start + old_index, new_start + new_index) for old_index, new_index in anchors]
    for old_end, new_end in [*anchors, end]:
        if old_start < old_end and new_start < new_end:
            inner = _match_range(old[old_start:old_end], new[new_start:new_end], depth + 1)
            matches[0].extend([old_start + index for index in inner[0]])
            matches[1].extend([new_start + index for index in inner[1]])
        matches[0].append(old_end)
        matches[1].append(new_end)
        old_start, new_start = old_end + 1, new_end + 1
    return matches[0][:-1], matches[1][:-1]


def _match_windows(
    old: _Items, new: _Items, start: tuple[int, int], min_match_count: int, matches: _Matches
) -> tuple[int, int]:
    """Match a few edits at a time, and return the start of a window that has too few matches."""
    while start[0] < len(old) and start[1] < len(new):
        window: _Matches = [], []
        end = _extend_matches(old, new, start, _WINDOW_EDIT_LIMIT, window)
        if len(window[0]) < min_match_count and end != (len(old), len(new)):
            break
        matches[0].extend(window[0])
        matches[1].extend(window[1])
        start = end
    return start


def _find_anchors(old: _Items, new: _Items) -> list[tuple[int, int]]:
    """Return increasing pairs of indexes, at which starts a run that each side has once."""
    best: list[tuple[int, int]] = []
    for length in _ANCHOR_LENGTHS:
        old_indexes, new_indexes = _index_unique_runs(old, length), _index_unique_runs(new, length)
        pairs = [(i, new_indexes[run]) for run, i in old_indexes.items() if run in new_indexes]
        anchors = [pairs[i] for i in find_increasing_indexes([index for _, index in pairs])]
        best = max(best, anchors, key=len)
        if len(best) * _MAX_ITEMS_PER_ANCHOR >= min(len(old), len(new)):
            break
    # Only a collision of hashes gives a pair of unequal items.
    return [pair for pair in best if old[pair[0]] == new[pair[1]]]


def _index_unique_runs(items: _Items, length: int) -> dict[Hashable, int]:
    """Return the index of each run of `length` items that occurs once, by a hash of the run."""
    runs = items
    if length > 1:
        runs = list(map(hash, zip(*(items[start:] for start in range(length)), strict=False)))
    counts = Counter(runs)
    return {run: index for index, run in enumerate(runs) if counts[run] == 1}


def _extend_matches(
    old: _Items, new: _Items, start: tuple[int, int], limit: int, matches: _Matches
) -> tuple[int, int]:
    """Add to `matches` the furthest path from `start` with `limit` edits, and return its end.

    `rows[d][i]` is the furthest index in `old` after `d` edits, of which `i` are deletions. A
    path may run past the end of one sequence, where nothing matches.
    """
    old_length, new_length, offset = len(old), len(new), start[1] - start[0]
    rows: list[list[int]] = []
    previous, is_complete = [start[0]], False
    while len(rows) <= limit and not is_complete:
        row, shift, deleted = [], offset + len(rows), -1
        for inserted in [*previous, -1] if rows else previous:
            x = deleted if deleted > inserted else inserted
            y = x + shift
            if x < old_length and y < new_length and old[x] == new[y]:
                count = _count_equal(old, new, x, y)
                x, y = x + count, y + count
            row.append(x)
            if is_complete := x >= old_length and y >= new_length:
                break
            shift, deleted = shift - 2, inserted + 1
        rows.append(previous := row)

    def get_end(index: int) -> tuple[int, int]:
        x = rows[-1][index]
        return min(x, old_length), min(x + offset + len(rows) - 1 - 2 * index, new_length)

    index = max(range(len(rows[-1])), key=lambda index: sum(get_end(index)))
    end, runs = get_end(index), []
    for depth in reversed(range(len(rows))):
        last, shift = rows[depth][index], offset + depth - 2 * index
        deleted = rows[depth - 1][index - 1] + 1 if index else -1
        inserted = rows[depth - 1][index] if index < depth else -1
        runs.append((max(deleted, inserted) if depth else start[0], last, shift))
        index -= deleted > inserted
    for first, last, shift in reversed(runs):
        matches[0].extend(range(first, last))
        matches[1].extend(range(first + shift, last + shift))
    return end


def _count_equal(old: _Items, new: _Items, old_start: int, new_start: int) -> int:
    """Return the length of the common prefix of `old[old_start:]` and `new[new_start:]`."""
    x, y, end = old_start, new_start, min(len(old), old_start + len(new) - new_start)
    while x < end and old[x] == new[y]:
        x, y = x + 1, y + 1
        if x - old_start == _SLICE_LENGTH:
            # Slices compare several times faster than a loop.
            size = _SLICE_LENGTH
            while x + size <= end and old[x : x + size] == new[y : y + size]:
                x, y = x + size, y + size
    return x - old_start
