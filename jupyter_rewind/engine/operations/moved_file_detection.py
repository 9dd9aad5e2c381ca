"""Evidence on disk that an added path was moved from one that is not stored."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.merge import MergeCode
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.history.skipped_entries import get_skip_reason
from jupyter_rewind.storage.tree import EntryKind, TreeEntry
from jupyter_rewind.worktree.file_identity import get_move_identity

type _TreeDiff = Sequence[tuple[str, TreeEntry | None, TreeEntry | None]]

_MAX_WALKED_DIRECTORIES = 1000
_MAX_MTIME_LAG_MICROSECONDS = 20_000


def read_added_identities(root: Path, entries: _TreeDiff) -> dict[str, str]:
    """Return the inode identity of each added path, if a skipped entry has disappeared."""
    identities = {}
    if any(get_skip_reason(old) for _, old, new in entries if not new):
        for path in (path for path, old, _ in entries if not old):
            with suppress(OSError):
                identities[path] = get_move_identity(f"{root}/{path}", os.lstat(root / path))
    return identities


def find_possibly_moved_files(
    locked: LockedWorkspace, entries: _TreeDiff, snapshot_id: int
) -> dict[str, Diagnostic]:
    """Return the added files that predate `snapshot_id`, if an excluded directory has changed."""
    root, skipped = locked.root, locked.recorder.scanner.skipped.items()
    directories = [path for path, reason in skipped if reason in ("ignored", "credential")]
    if not directories:
        return {}
    # Content that came from a stored path is restored there.
    stored_refs = {old.ref for _, old, _ in entries if old}
    added_paths = (
        path
        for path, old, new in entries
        if not old and new and new.kind == EntryKind.FILE and new.ref not in stored_refs
    )
    cutoff = snapshot_id - _MAX_MTIME_LAG_MICROSECONDS
    old_paths = [path for path in added_paths if _get_mtime(root / path) < cutoff]
    for directory in directories if old_paths else ():
        walk = islice(os.walk(root / directory), _MAX_WALKED_DIRECTORIES)
        if any(_get_mtime(subdirectory) >= cutoff for subdirectory, _, _ in walk):
            return dict.fromkeys(old_paths, MergeCode.POSSIBLY_MOVED(directory=directory))
    return {}


def _get_mtime(path: str | Path) -> float:
    """Return microseconds, the unit of a snapshot's id, or NaN if `path` cannot be read."""
    with suppress(OSError):
        return os.lstat(path).st_mtime_ns / 1000
    return math.nan
