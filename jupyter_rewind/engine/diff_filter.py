"""Limiting a diff to paths, glob patterns, cells and variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from jupyter_rewind.diagnostics.data import DiffFilterCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.threads import normalize_path
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.skipped_entries import is_skipped_path
from jupyter_rewind.history.state import read_displayed_outline
from jupyter_rewind.merge.changes import Change, ChangeAction, ChangeKind, StateDiff
from jupyter_rewind.platform.paths import join_typed_path
from jupyter_rewind.storage.tree import is_within


@dataclass(frozen=True)
class _Selector:
    text: str
    path: str
    """`text` relative to the workspace root."""

    def selects_unit(self, path: str, name: str = "") -> bool:
        """Return whether it names `path`, an ancestor, or the cell or variable `name` in it."""
        if is_within(path, self.path) or fnmatchcase(path, self.path):
            return True
        return bool(name) and (name == self.text or f"{path}:{name}" == self.path)

    def selects_change(self, change: Change) -> bool:
        if change.kind == ChangeKind.CELL:
            keys = (change.key, f"{change.path}:{change.name.removeprefix('cell ')}")
            return self.path in keys or self.selects_unit(change.path)
        is_moved = change.kind == ChangeKind.FILE and change.action == ChangeAction.MOVED
        return self.selects_unit(change.path, change.name) or (
            is_moved and self.selects_unit(change.old or "")
        )


def filter_diff(
    history: HistoryReader,
    diff: StateDiff,
    selectors: Sequence[str],
    directory: str,
    snapshots: Sequence[Snapshot],
) -> StateDiff:
    """Return the part of `diff` that `selectors` name. Relative paths start from `directory`.

    Raise `RewindError` for a selector that names nothing in `snapshots`.
    """
    paths = (normalize_path(join_typed_path(directory, text), history.root) for text in selectors)
    parsed = list(map(_Selector, selectors, paths, strict=True))
    for selector in parsed:
        if not (
            any(map(selector.selects_change, diff.changes))
            or any(selector.selects_unit(v.path, v.name) for v in diff.variable_outcomes)
            or any(_exists_in_snapshot(history, selector.path, s) for s in snapshots)
        ):
            raise RewindError(DiffFilterCode.UNKNOWN_SELECTOR(selector=selector.text))
    return StateDiff(
        [change for change in diff.changes if any(s.selects_change(change) for s in parsed)],
        [
            item
            for item in diff.skipped
            if any(
                s.selects_unit(item.path, item.name)
                or (not item.name and is_within(s.path, item.path))
                for s in parsed
            )
        ],
        [v for v in diff.variable_outcomes if any(s.selects_unit(v.path, v.name) for s in parsed)],
    )


def _exists_in_snapshot(history: HistoryReader, path: str, snapshot: Snapshot) -> bool:
    trees = history.objects.trees
    is_pattern = not set("*?[").isdisjoint(path)
    if is_pattern or trees.find_entry(snapshot.files, path):
        return True
    notebook, _, cell = path.rpartition(":")
    if outline := read_displayed_outline(history.objects, snapshot, notebook):
        return any(cell in (c.id, str(number)) for number, c in enumerate(outline.cells, 1))
    return is_skipped_path(trees, snapshot.files, path)
