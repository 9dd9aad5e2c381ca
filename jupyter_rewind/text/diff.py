"""The differences between two sequences of lines, in near-linear time."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from jupyter_rewind.text.alignment import find_matches


class Difference(NamedTuple):
    """`old[old_start:old_end]` is replaced by `new[new_start:new_end]`. One may be empty."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def find_differences(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Difference]:
    """Return the differences in order, with at least one common item between any two.

    The result always turns `old` into `new`, and is minimal unless there are hundreds of edits
    among repeated items. An edit that has several equivalent positions takes the last, as in git.
    """
    old_changed, new_changed = bytearray(b"\1") * len(old), bytearray(b"\1") * len(new)
    for old_index, new_index in zip(*find_matches(old, new), strict=True):
        old_changed[old_index] = new_changed[new_index] = 0
    return _slide_differences(old, new, _iter_runs(old_changed, new_changed))


def group_differences(differences: Sequence[Difference], context: int) -> list[list[Difference]]:
    """Return the differences of each hunk of a unified diff that has `context` common lines."""
    groups: list[list[Difference]] = []
    for difference in differences:
        if groups and difference.old_start - groups[-1][-1].old_end <= 2 * context:
            groups[-1].append(difference)
        else:
            groups.append([difference])
    return groups


def _iter_runs(old_changed: bytearray, new_changed: bytearray) -> Iterator[Difference]:
    """Yield the runs of 1 in two arrays that have the same number of 0."""
    old_changed, new_changed = old_changed + b"\0\1", new_changed + b"\0\1"
    old_end = new_end = old_next = new_next = -1
    while True:
        if old_next <= old_end:
            old_next = old_changed.find(1, old_end + 1)
        if new_next <= new_end:
            new_next = new_changed.find(1, new_end + 1)
        offset = min(old_next - old_end, new_next - new_end)
        old_start, new_start = old_end + offset, new_end + offset
        if old_start == len(old_changed) - 1:
            return
        old_end, new_end = old_changed.find(0, old_start), new_changed.find(0, new_start)
        yield Difference(old_start, old_end, new_start, new_end)


def _slide_differences(
    old: Sequence[Hashable], new: Sequence[Hashable], differences: Iterator[Difference]
) -> list[Difference]:
    """Join each insertion or deletion with a neighbor that it can slide to, or slide it down."""

    def measure_slide(difference: Difference, step: int, limit: int) -> int:
        old_start, old_end, new_start, new_end = difference
        if old_start == old_end:
            items, start, end = new, new_start, new_end
        elif new_start == new_end:
            items, start, end = old, old_start, old_end
        else:
            return 0
        distance, index = 0, -(step < 0)
        while distance < limit and items[start + index] == items[end + index]:
            distance, index = distance + 1, index + step
        return distance

    result: list[Difference] = []
    for current in differences:
        while result:
            previous = result[-1]
            gap = current.old_start - previous.old_end
            up, down = measure_slide(current, -1, gap), measure_slide(previous, 1, gap)
            if up == gap:
                down = 0
            elif down < gap:
                if down:
                    result[-1] = Difference(*(index + down for index in previous))
                break
            result.pop()
            up = gap - down
            current = Difference(
                previous.old_start + down,
                current.old_end - up,
                previous.new_start + down,
                current.new_end - up,
            )
        result.append(current)
    if result:
        down = measure_slide(result[-1], 1, len(old) - result[-1].old_end)
        result[-1] = Difference(*(index + down for index in result[-1]))
    return result
