"""The three-way merge of lines."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from jupyter_rewind.text.diff import Difference, find_differences


class Region(NamedTuple):
    """Lines that a merge replaces in our text, or on which both sides conflict."""

    start: int
    end: int
    """With `start`, the range in our text."""
    their_start: int
    lines: tuple[str, ...]
    """The replacement. For a conflict, the one that keeps our edits."""
    their_lines: tuple[str, ...] | None = None
    """For a conflict, the replacement that discards our edits."""


def merge_lines(base: Sequence[str], ours: Sequence[str], theirs: Sequence[str]) -> list[Region]:
    """Return the regions that apply to `ours` the edits from `base` to `theirs`.

    Edits of both sides conflict if they overlap or touch, unless they give the same lines.
    """
    regions = []
    offsets = [0, 0]
    for start, end, group in _group_edits(
        find_differences(base, ours), find_differences(base, theirs)
    ):
        our_start, their_start = start + offsets[0], start + offsets[1]
        for difference, side in group:
            offsets[side] = difference.new_end - difference.old_end
        our_end, their_lines = end + offsets[0], tuple(theirs[their_start : end + offsets[1]])
        sides, our_lines = {side for _, side in group}, tuple(ours[our_start:our_end])
        if 1 in sides and our_lines != their_lines:
            versions = (our_lines, their_lines) if 0 in sides else (their_lines, None)
            regions.append(Region(our_start, our_end, their_start, *versions))
    return regions


def apply_regions(ours: Sequence[str], regions: Iterable[Region]) -> list[str]:
    """Return `ours` with the `lines` of each region in place."""
    merged: list[str] = []
    index = 0
    for region in regions:
        merged += ours[index : region.start]
        merged += region.lines
        index = region.end
    return [*merged, *ours[index:]]


def _group_edits(
    *sides: Sequence[Difference],
) -> Iterator[tuple[int, int, list[tuple[Difference, int]]]]:
    """Yield each range of the base in which edits overlap or touch, with each edit and its side."""
    group: list[tuple[Difference, int]] = []
    end = 0
    for difference, side in sorted((d, side) for side, edits in enumerate(sides) for d in edits):
        if group and difference.old_start > end:
            yield group[0][0].old_start, end, group
            group = []
        group.append((difference, side))
        end = max(end, difference.old_end)
    if group:
        yield group[0][0].old_start, end, group
