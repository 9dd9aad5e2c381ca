"""Tree entries for paths that a snapshot lists but does not store."""

from jupyter_rewind.diagnostics.history import SkipCode
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.tree import EntryKind, TreeEntry, TreeStore, list_ancestors

SKIP_REASONS = {code.name.lower(): code() for code in SkipCode}
"""The diagnostic for each stored reason."""
UNREPORTED_REASONS = {"cache", "home", "jupyter", "versions"}
"""Results omit these, since users do not expect them to be restored."""


def create_skipped_entry(reason: str, identity: str, size: int = 0) -> TreeEntry:
    """Return a skipped entry. `identity` lets a restore recognize the path after a move."""
    return TreeEntry(EntryKind.SKIPPED, 0, size, f"{reason} {identity}")


def get_skip_reason(entry: TreeEntry | None) -> str | None:
    """Return the reason of a skipped entry, or None for any other."""
    return entry.ref.partition(" ")[0] if entry and entry.kind == EntryKind.SKIPPED else None


def get_skipped_identity(entry: TreeEntry) -> str | None:
    """Return the inode identity of a skipped entry, or None for any other."""
    return entry.ref.partition(" ")[2] if entry.kind == EntryKind.SKIPPED else None


def is_skipped_path(trees: TreeStore, root: Ref, path: str) -> bool:
    """Return whether `path` or an ancestor is a skipped entry in the tree `root`."""
    return any(get_skip_reason(trees.find_entry(root, p)) for p in (path, *list_ancestors(path)))
