"""The three-way merge of one unit."""

from typing import NamedTuple

from jupyter_rewind.history.attribution import OWNED, UNCHANGED, USER, Edit, UnitOwnership

OUR_EDIT = Edit(0, None, USER)
"""Stands for any difference between a base state and ours."""


class UnitMerge(NamedTuple):
    """How a unit merges. It is a conflict if the first two fields are set."""

    takes_theirs: bool
    """Whether their value differs from both the base and ours."""
    foreign_edit: Edit | None
    """The edit on our side that taking their value would discard."""
    is_shared: bool = False
    """Whether both sides changed it, so that a text has to merge by lines."""


_OURS, _THEIRS = UnitMerge(False, None), UnitMerge(True, None)


def merge_unit(base: object, ours: object, theirs: object) -> UnitMerge:
    """Merge the values of a file, a part of a cell, a notebook's metadata or a variable.

    `base` is a value or a `UnitOwnership`. The latter stands for our value if the restoring
    thread changed the unit, and for theirs if it did not.
    """
    if not isinstance(base, UnitOwnership):
        if ours in (base, theirs):
            return _THEIRS if ours != theirs else _OURS
        return UnitMerge(theirs != base, OUR_EDIT, theirs != base)
    if base is UNCHANGED or base is OWNED:
        return _THEIRS if base is OWNED and ours != theirs else _OURS
    is_changed = base.changed_by_thread
    return UnitMerge(
        is_changed and ours != theirs, base.foreign_edit, is_changed and base.is_shared
    )
