"""Telling from their change times which files a kernel's cells wrote."""

import math
import posixpath
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from jupyter_rewind.engine.namespace_tracker import AttachedCapture
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.tree_editor import is_directory
from jupyter_rewind.kernel.clock import BACK_TO_BACK_SECONDS
from jupyter_rewind.kernel_client.captures import SOURCE_EXTENSIONS, ExecutedCell
from jupyter_rewind.platform import IS_LINUX
from jupyter_rewind.platform.files import read_status
from jupyter_rewind.storage.tree import TreeEntry, is_within

type Interval = tuple[float, float]

_WHOLE_SECONDS_TOLERANCE = 2
# File times come from a coarser clock than `time.time()`.
_CLOCK_TOLERANCE_SECONDS = 0.02
# Another program is unlikely to write during a shorter cell.
_MIN_OVERLAP_SECONDS = 1.0


class CellWrites:
    """The writes of `cells`, which ran during `snapshots`. The last of those is `capture`'s."""

    def __init__(
        self,
        root: Path,
        capture: AttachedCapture,
        cells: Sequence[ExecutedCell],
        snapshots: Sequence[Snapshot],
    ) -> None:
        self._root, self._capture_time = root, capture.start_time
        self._excluded_paths = {capture.path, *capture.snapshot.tabs}.union(
            *(s.attribution.restore.written for s in snapshots if s.attribution.restore)
        )
        self._intervals = _list_intervals(cells, capture.future.cells)
        save_times = capture.save_times.items()
        self._saved_paths = [path for path, saved in save_times if saved >= cells[0].start_time]

    def is_last_write(self, path: str) -> bool:
        """Return whether `path` last changed during one of the cells."""
        return path not in self._excluded_paths and _is_in_intervals(
            get_change_time(self._root, path), self._intervals
        )

    def may_include(self, path: str) -> bool:
        """Return whether the cells can have written the version of `path` that was captured."""
        if path in self._excluded_paths or any(is_within(path, p) for p in self._saved_paths):
            return False
        change_time = get_change_time(self._root, path)
        # A later change hides the time of the one that the snapshot holds.
        return change_time > self._capture_time or _is_in_intervals(change_time, self._intervals)

    def filter_changes(
        self, changes: Iterable[tuple[str, TreeEntry | None, TreeEntry | None]]
    ) -> dict[str, tuple[TreeEntry | None, TreeEntry | None]]:
        """Return by path the old and new entry of the `changes` that the cells can have made."""
        return {
            path: (old, new)
            for path, old, new in changes
            if not (is_directory(old) and is_directory(new)) and self.may_include(path)
        }


def get_change_time(root: Path, path: str) -> float:
    """Return the ctime of `path` or, if it was deleted, of its nearest existing directory."""
    try:
        return read_status(root / path).st_ctime
    except OSError:
        return get_change_time(root, posixpath.dirname(path)) if path else 0


def list_editor_paths(paths: Iterable[str], cells: Sequence[ExecutedCell]) -> set[str]:
    """Return the source files of a type that a long cell does not name. An editor saves those."""
    long_cells = filter(_is_long, cells)
    extensions = {e for cell in long_cells for e in SOURCE_EXTENSIONS - {*cell.named_extensions}}
    return {path for path in paths if path.rpartition(".")[2].lower() in extensions}


def _is_long(cell: ExecutedCell) -> bool:
    return (cell.end_time or math.inf) - cell.start_time > _MIN_OVERLAP_SECONDS


def _list_intervals(
    cells: Sequence[ExecutedCell], all_cells: Sequence[ExecutedCell]
) -> list[Interval]:
    """Return the range of ctimes that the writes of each of `cells` can have."""
    previous_ends = {later.number: earlier.end_time for earlier, later in pairwise(all_cells)}
    intervals = []
    for cell in cells:
        is_aligned = cell.start_time - (previous_ends.get(cell.number) or 0) > BACK_TO_BACK_SECONDS
        tolerance = 0 if is_aligned and IS_LINUX else _CLOCK_TOLERANCE_SECONDS
        intervals.append((cell.start_time - tolerance, cell.end_time or math.inf))
    return intervals


def _is_in_intervals(change_time: float, intervals: Sequence[Interval]) -> bool:
    # Some file systems store whole seconds.
    tolerance = _WHOLE_SECONDS_TOLERANCE if change_time.is_integer() else 0
    return any(start - tolerance <= change_time <= end for start, end in intervals)


def iter_ambiguous_paths(
    changed_paths: Collection[str],
    cells: Sequence[ExecutedCell],
    snapshots: Sequence[Snapshot],
) -> Iterator[str]:
    """Yield the paths that something other than `cells` may have written during `snapshots`."""
    turns = [turn for snapshot in snapshots[1:] for turn in snapshot.attribution.turns]
    has_other_writer = any(map(_is_long, cells)) and (
        turns or snapshots[0].heads != snapshots[-1].heads
    )
    named_paths = {path for turn in turns for path in turn.named_paths}
    foreign_paths = named_paths | list_editor_paths(changed_paths, cells)
    return (path for path in changed_paths if has_other_writer or path in foreign_paths)
