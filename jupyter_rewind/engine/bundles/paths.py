"""The paths and links that a bundle may hold, and where its file may be."""

import ntpath
import os
import re
import unicodedata
from functools import lru_cache
from pathlib import Path

from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.errors import UsageError
from jupyter_rewind.platform import IS_WINDOWS
from jupyter_rewind.worktree.exclusions import TRANSIENT_NAME, Exclusions

BUNDLE_SUFFIX = ".rewind"
_MAX_DEPTH = 101
_MAX_NAME_BYTES = 255
_DEFAULT_EXCLUSIONS = Exclusions((), None)
_PROTECTED_REASONS = ("versions", "jupyter")
_GIT_SHORT_NAME = re.compile(r"git~\d+", re.IGNORECASE)


def resolve_bundle_path(history: HistoryReader, path: str) -> Path:
    """Return the absolute path of a bundle. For a server it must lie inside the workspace."""
    if "\0" not in path:
        resolved = (history.root / path).resolve()
        if not history.is_served or resolved.is_relative_to(history.root):
            return resolved
    raise UsageError(EngineCode.PATH_OUTSIDE_WORKSPACE(path=path))


def get_default_skip_reason(path: str, *, is_directory: bool) -> str | None:
    """Return why the last name of `path` is skipped in a workspace with no `.rewindignore`."""
    return _DEFAULT_EXCLUSIONS.get_skip_reason(path, is_directory=is_directory)


def is_safe_path(path: str) -> bool:
    """Return whether `path` is relative, normalized, and outside git's and Jupyter's state."""
    return path.count("/") < _MAX_DEPTH and all(map(_is_safe_name, path.split("/")))


def is_safe_link(path: str, target: bytes) -> bool:
    """Return whether the link at `path` stays below the root, whatever the other links are."""
    # After a name, `..` would leave the target of that name if it is a link.
    names = [name for name in os.fsdecode(target).split("/") if name not in ("", ".")]
    parent_count = next((i for i, name in enumerate(names) if name != ".."), len(names))
    return (
        target[:1] not in (b"", b"/")
        and parent_count <= path.count("/")
        and all(map(_is_safe_name, names[parent_count:]))
    )


@lru_cache(10_000)
def _is_safe_name(name: str) -> bool:
    try:
        length = len(os.fsencode(name))
    except UnicodeError:
        return False
    if not 0 < length <= _MAX_NAME_BYTES or "\0" in name or TRANSIENT_NAME.match(name):
        return False
    if IS_WINDOWS and ntpath.isreserved(name):
        return False
    # macOS ignores format characters. Windows also splits at `\` and `:`, and drops a final dot.
    visible = (
        name if name.isascii() else "".join(c for c in name if unicodedata.category(c) != "Cf")
    )
    for part in re.split(r"[\\:]", visible):
        stem = part.rstrip(". ")
        if part in (".", "..") or _GIT_SHORT_NAME.fullmatch(stem):
            return False
        reasons = {get_default_skip_reason(stem, is_directory=value) for value in (True, False)}
        if not reasons.isdisjoint(_PROTECTED_REASONS):
            return False
    # `isreserved` accepts a drive, as in `D:x`.
    return not (IS_WINDOWS and ("\\" in name or ":" in name))
