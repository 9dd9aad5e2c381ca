"""The workspace's directory tree in memory, with the paths that the engine asks for."""

import errno
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from jupyter_rewind.history.skipped_entries import UNREPORTED_REASONS, get_skip_reason
from jupyter_rewind.history.thread_kind import CHAT_SUFFIX
from jupyter_rewind.storage.chunk_store import ChunkStore, Ref
from jupyter_rewind.storage.tree import EntryKind, TreeBuilder, TreeEntry, join_path
from jupyter_rewind.worktree.exclusions import DIRECTORY_MARKERS, IGNORE_FILE, Exclusions
from jupyter_rewind.worktree.listing import Listing, has_name, list_names
from jupyter_rewind.worktree.reader import FileReader
lazy from jupyter_rewind.worktree.watcher import Watcher

# A scan's own reads raise events, which must not overflow inotify's queue.
_DRAIN_INTERVAL = 1000


class Directory:
    """A directory whose entries are tracked."""

    def __init__(self, path: str, parent: Directory | None, rules: Exclusions) -> None:
        self.path, self.parent, self.rules = path, parent, rules
        self.builder = TreeBuilder()
        self.mode = 0
        self.ref: Ref | None = None
        self.stale_children: dict[str, Directory] = {}
        """The subdirectories whose entries in `builder` are out of date."""
        self.listing: Listing | None = None
        """While the directory has this listing, only `unverified_names` can be out of date."""
        self.unverified_names: list[str] = []

    def get_marker_reason(self, listing: Listing) -> str | None:
        """Return the reason to skip this directory if `listing` has one of `DIRECTORY_MARKERS`."""
        markers = DIRECTORY_MARKERS.keys() & list_names(listing) if self.parent else ()
        return DIRECTORY_MARKERS[min(markers)] if markers else None

    def update_rules(self, root_rules: Exclusions, location: str, listing: Listing) -> bool:
        """Extend the parent's rules by any ignore file, and return whether `rules` changed."""
        rules = self.parent.rules if self.parent else root_rules
        if has_name(listing, IGNORE_FILE) and not self.get_marker_reason(listing):
            with suppress(FileNotFoundError, IsADirectoryError):
                rules = rules.add_ignore_file(self.path, Path(location, IGNORE_FILE))
        if rules is self.rules or rules == self.rules:
            return False
        self.rules = rules
        return True

    def has_files(self, names: Iterable[str]) -> bool:
        """Return whether any of `names` is a stored file."""
        entries = map(self.builder.entries.get, names)
        return any(entry and entry.kind is EntryKind.FILE for entry in entries)

    def invalidate_ref(self) -> None:
        """Mark this directory and its ancestors as changed."""
        directory, self.ref = self, None
        while directory.parent:
            name = directory.path.rpartition("/")[2]
            if name in directory.parent.stale_children:
                return
            directory.parent.stale_children[name] = directory
            directory = directory.parent
            directory.ref = None

    def save_tree(self, store: ChunkStore) -> Ref:
        """Store the nodes that changed, and return the ref of this directory."""
        if self.ref is None:
            for name, child in self.stale_children.items():
                ref = child.save_tree(store)
                self.builder.put(name, TreeEntry(EntryKind.DIRECTORY, child.mode, 0, ref))
            self.stale_children = {}
            self.ref = self.builder.save(store)
        return self.ref


class TreeMirror:
    """The state of a `Scanner` and its watches, which stay consistent as entries are set."""

    def __init__(self, root: Path, reader: FileReader) -> None:
        self._root, self._reader = str(root), reader
        self.watcher: Watcher | None = None
        self._access_count = 0
        self._clear_tree()

    def _clear_tree(self) -> None:
        self._directories: dict[str, Directory] = {}
        self._hard_linked: set[str] = set()
        self.entry_count = 0
        self.skipped: dict[str, str] = {}
        """The skip reason of each path that the user might expect to be stored."""
        self.repositories: set[str] = set()
        self.chats: set[str] = set()
        self.agent_directories: set[str] = set()
        """The directories in which a terminal agent's settings have been seen."""

    def _add_watch(self, path: str, location: str) -> bool:
        """Return whether the directory was not watched until now."""
        try:
            return bool(self.watcher and self.watcher.add_watch(path, location))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.ENOMEM):
                raise
            # The watch limit is reached. Full scans are slower, but equally correct.
            self._close_watcher()
            return False

    def _close_watcher(self) -> None:
        if self.watcher:
            self.watcher.close()
            self.watcher = None

    def _drain_periodically(self) -> None:
        self._access_count += 1
        if self.watcher and not self._access_count % _DRAIN_INTERVAL:
            self.watcher.drain_queue()

    def _untrack_directory(self, path: str) -> None:
        if (directory := self._directories.get(path)) and directory.parent:
            for name in list(directory.builder.entries):
                self._set_entry(directory, name, None)
            del self._directories[path]
            directory.parent.stale_children.pop(path.rpartition("/")[2], None)
            if self.watcher:
                self.watcher.remove_watch(path)

    def _set_entry(self, directory: Directory, name: str, entry: TreeEntry | None) -> None:
        path = join_path(directory.path, name)
        kind, reason = entry.kind if entry else None, get_skip_reason(entry)
        if kind is not EntryKind.DIRECTORY:
            self._untrack_directory(path)
        if kind is not EntryKind.FILE:
            self._hard_linked.discard(path)
            self._reader.open_for_writing.discard(path)
        if kind is EntryKind.SYMLINK and self._points_outside(path):
            reason = "outside"
        if reason and reason not in UNREPORTED_REASONS:
            self.skipped[path] = reason
        else:
            self.skipped.pop(path, None)
        if name == ".git":
            (self.repositories.add if entry else self.repositories.discard)(directory.path)
        elif name in (".claude", ".codex", ".gemini"):
            self.agent_directories.add(directory.path)
        elif name.endswith(CHAT_SUFFIX):
            (self.chats.add if entry else self.chats.discard)(path)
        self.entry_count += bool(entry) - (name in directory.builder.entries)
        if directory.builder.put(name, entry):
            directory.invalidate_ref()

    def _points_outside(self, link: str) -> bool:
        return not Path(os.path.realpath(f"{self._root}/{link}")).is_relative_to(self._root)
