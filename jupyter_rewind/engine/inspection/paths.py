"""Resolving typed paths and cells, and following a path back through renames."""

import os
import posixpath
from collections.abc import Collection, Sequence
from pathlib import Path

from jupyter_rewind.diagnostics.history import HistoryCode
from jupyter_rewind.diagnostics.inspection import ContentCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.threads import normalize_path
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.record_store import MAX_KEY
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.skipped_entries import SKIP_REASONS, get_skip_reason, is_skipped_path
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.notebook.outline import CellOutline, is_notebook
from jupyter_rewind.platform.paths import is_anchored
from jupyter_rewind.storage.tree import EntryKind, is_within, join_path

_MAX_LINK_COUNT = 40


def resolve_path(history: HistoryReader, path: str, directory: str = "") -> str:
    """Return the workspace path of `path`, which is absolute or relative to `directory`."""
    if is_anchored(path) and "\0" not in path:
        relative_path = history.get_relative_path(Path(path))
        return normalize_path(path) if relative_path is None else relative_path
    return normalize_path(posixpath.join(normalize_path(directory), path))


def split_unit_name(target: str) -> tuple[str, str | None]:
    """Split `NOTEBOOK:NAME`. Any other colon is part of a file's name."""
    path, _, name = target.rpartition(":")
    return (path, name) if is_notebook(path) and "/" not in name else (target, None)


def resolve_notebook(workspace: Workspace, path: str | None) -> str | None:
    """Return the workspace path of a request's notebook, under which the history then knows it."""
    if path is None:
        return None
    _record_recent_rename(workspace, path := resolve_path(workspace, path))
    return path


def load_timeline_since(history: HistoryReader, snapshot_id: int) -> Timeline:
    """Return the timeline from a snapshot to the last one."""
    snapshots = history.records.snapshots.get_range(snapshot_id, MAX_KEY)
    return Timeline(history.objects, snapshots, snapshots[0])


def find_former_path(history: HistoryReader, snapshot: Snapshot, path: str) -> str:
    """Return `path` if `snapshot` has it, else the name that today's `path` had then."""
    if history.objects.trees.find_entry(snapshot.files, path):
        return path
    return load_timeline_since(history, snapshot.id).list_path_names(path)[0]


def find_current_notebook(workspace: Workspace, snapshot: Snapshot, path: str) -> str:
    """Return today's name of the notebook `path` of `snapshot`, if a kernel runs under it."""
    if os.path.lexists(workspace.root / path):
        return path
    _record_recent_rename(workspace, path)
    later = load_timeline_since(workspace, snapshot.id)
    former_names = {later.list_path_names(name)[0]: name for name in later.snapshots[-1].kernels}
    return former_names.get(path, path)


def prefer_within(paths: Collection[str], directory: str) -> list[str]:
    """Return those of `paths` that are inside `directory`, or all if none is."""
    return [path for path in paths if is_within(path, directory)] or list(paths)


def find_stored_file(objects: ObjectStore, snapshot: Snapshot, path: str) -> str | None:
    """Return the regular file that `path` leads to in `snapshot`, or None if it is absent.

    Raises `RewindError` for a directory, and for anything that is not stored.
    """
    resolved, parts, link_count = "", path.split("/")[::-1], 0
    entry = None
    while parts:
        resolved = posixpath.normpath(join_path(resolved, parts.pop()) or ".")
        if resolved == ".":
            resolved, entry = "", None
            continue
        if not (entry := objects.trees.find_entry(snapshot.files, resolved)):
            break
        if reason := get_skip_reason(entry):
            raise RewindError(ContentCode.PATH_NOT_STORED(path=path, reason=SKIP_REASONS[reason]))
        if entry.kind == EntryKind.SYMLINK:
            if (link_count := link_count + 1) > _MAX_LINK_COUNT:
                raise RewindError(ContentCode.LINK_LOOP(path=path))
            target = objects.contents.get(entry.ref).decode(errors="surrogateescape")
            if posixpath.isabs(target):
                raise RewindError(ContentCode.ABSOLUTE_LINK(path=resolved, target=target))
            resolved = posixpath.dirname(resolved)
            parts += target.split("/")[::-1]
    if is_within(resolved, "..") or not is_within(resolved, snapshot.base):
        outside = ContentCode.OUTSIDE_SNAPSHOT()
        raise RewindError(ContentCode.PATH_NOT_STORED(path=path, reason=outside))
    if not resolved or (entry and entry.kind == EntryKind.DIRECTORY):
        raise RewindError(ContentCode.IS_DIRECTORY(path=path or "."))
    return resolved if entry else None


def find_cell_index(cells: Sequence[CellOutline], path: str, cell: str) -> int:
    """Return the index of the cell whose id, or else whose number from 1, is `cell`."""
    indexes = {str(index + 1): index for index in range(len(cells))}
    indexes |= {outline.id: index for index, outline in enumerate(cells) if outline.id}
    if cell not in indexes:
        raise RewindError(HistoryCode.CELL_NOT_FOUND(path=path, cell=cell))
    return indexes[cell]


def _record_recent_rename(workspace: Workspace, path: str) -> None:
    """Record a snapshot if `path` appeared or disappeared since the last one."""
    trees, last = workspace.objects.trees, workspace.records.snapshots.get_last()
    if not last or is_skipped_path(trees, last.files, path):
        return
    if os.path.lexists(workspace.root / path) != bool(trees.find_entry(last.files, path)):
        with workspace.lock() as locked, locked.recorder.capture(cheap=True):
            pass
