"""The versions of a text that a merge by lines reads, and how each operation merges them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import compress, islice
from typing import Any, NamedTuple

from jupyter_rewind.history.attribution import Edit, EditSelection, find_edit_index
from jupyter_rewind.history.line_history import build_weave, find_regions
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.text.merge import Region, apply_regions, merge_lines

type Regions = Mapping[Region, Edit | None]
"""In order, each with the foreign edit that it conflicts with, if that is known."""


class LineBase(NamedTuple):
    """The versions of a cell's source or of a file."""

    values: Sequence[Any]
    """The last is ours."""
    their_index: int
    find_regions: Callable[[Iterable[Sequence[str]]], Regions]
    """Takes the lines of each of `values`."""


def create_three_way_base(base: object, theirs: object, ours: object) -> LineBase:
    """Return the base that applies to `ours` the edits from `base` to `theirs`."""

    def merge_versions(versions: Iterable[Sequence[str]]) -> Regions:
        base_lines, their_lines, our_lines = versions
        return dict.fromkeys(merge_lines(base_lines, our_lines, their_lines))

    return LineBase([base, theirs, ours], 1, merge_versions)


def create_attributed_base(
    edits: Sequence[Edit], selection: EditSelection, policy: Policy
) -> LineBase:
    """Return the base for a text's history, which starts with its initial value."""

    if policy.undoing is None:
        edits = _join_edits(edits, selection)
    get_index = partial(find_edit_index, edits)
    values, target_index = [edit.value for edit in edits], get_index(selection.target_id)
    if policy.undoing is not None:
        written = [e.value for e in edits[: get_index(policy.undoing) + 1] if e.author.is_operation]
        return create_three_way_base(written[-1], values[target_index], values[-1])
    if policy.picking is None:
        return LineBase(
            values, target_index, lambda lines: find_regions(build_weave(edits, lines), selection)
        )
    turn_edits = edits[target_index : get_index(policy.picking) + 1]

    def pick_lines(versions: Iterable[Sequence[str]]) -> Regions:
        """Merge from the turn's result without its own edits, so that others' stay behind."""
        iterator = iter(versions)
        weave = build_weave(turn_edits, islice(iterator, len(turn_edits)))
        theirs = list(compress(weave.texts, weave.is_present))
        reverts = (
            region if region.their_lines is None else region._replace(lines=region.their_lines)
            for region in find_regions(weave, selection)
        )
        return dict.fromkeys(merge_lines(apply_regions(theirs, reverts), next(iterator), theirs))

    return LineBase([*(e.value for e in turn_edits), values[-1]], len(turn_edits) - 1, pick_lines)


def _join_edits(edits: Sequence[Edit], selection: EditSelection) -> list[Edit]:
    """Return only the last of consecutive edits by one author, so that fewer versions are read."""
    snapshot_ids = {edit.author.restored_from for edit in edits}
    snapshot_ids |= {selection.target_id, selection.end_id}
    needed = {0, len(edits) - 1, *(find_edit_index(edits, id_) for id_ in snapshot_ids if id_)}
    authors = [(e.author, selection.includes(e), selection.is_foreign(e)) for e in edits]
    return [
        edit
        for index, edit in enumerate(edits)
        if index in needed or edit.author.is_operation or authors[index] != authors[index + 1]
    ]
