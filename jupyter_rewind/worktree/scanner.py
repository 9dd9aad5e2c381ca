"""Incremental maintenance of the workspace's hash tree."""

import errno
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from itertools import batched
from pathlib import Path

from jupyter_rewind.history.skipped_entries import (
    UNREPORTED_REASONS,
    create_skipped_entry,
    get_skip_reason,
)
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.platform.files import read_status
from jupyter_rewind.storage.chunk_store import ChunkStore, Ref
from jupyter_rewind.storage.stat_key import STAT_KEY
from jupyter_rewind.storage.tree import EntryKind, TreeEntry, join_path
from jupyter_rewind.worktree.content_screen import create_screen
from jupyter_rewind.worktree.credential_files import CredentialFiles
from jupyter_rewind.worktree.exclusions import (
    DIRECTORY_MARKERS,
    IGNORE_FILE,
    TRANSIENT_NAME,
    Exclusions,
)
from jupyter_rewind.worktree.file_identity import get_move_identity
from jupyter_rewind.worktree.listing import Listing, iter_records, list_names, read_listing
from jupyter_rewind.worktree.listing_pool import ListingPool
from jupyter_rewind.worktree.open_files import OpenFileIndex
from jupyter_rewind.worktree.reader import FileReader
from jupyter_rewind.worktree.spellings import SpellingIndex
from jupyter_rewind.worktree.tree_mirror import Directory, TreeMirror
lazy from jupyter_rewind.worktree.watcher import Watcher

_MAX_DEPTH = 100
# Listing a directory raises four events, and inotify queues 16,384 by default.
_PREFETCH_SIZE = 2500
_UNREADABLE_ERRNOS = errno.EACCES, errno.ENAMETOOLONG, errno.ELOOP
_UNREAD_ENTRY = TreeEntry(EntryKind.FILE, 0, 0, "")


class Scanner(TreeMirror):
    """Mirrors the directory tree in memory, and updates it from inotify events or full scans."""

    def __init__(
        self,
        root: Path,
        store: ChunkStore,
        reader: FileReader,
        rules: Exclusions,
        *,
        max_entries: int,
        watch: bool,
    ) -> None:
        super().__init__(root, reader)
        self._store, self._rules, self._max_entries = store, rules, max_entries
        self._written: set[str] = set()
        self.credentials = CredentialFiles({})
        self._must_check: dict[str, set[str]] = {}
        """By directory, the files that may have changed although their status has not."""
        self._unread: dict[str, None] | None = None
        """While directories are listed, the files that `_read_files` will read."""
        self._pool = ListingPool()
        self._prefetched: dict[str, Listing | None] = {}
        """During a full scan, the listings that `_pool` has read, by location."""
        self._seen_keys: set[bytes] | None = None
        """During a scan that prunes the stat cache, the keys that stay."""
        self._root_inode = 0
        self._has_ignore_file = False
        self._epoch = store.epoch
        if watch:
            with suppress(OSError):
                self.watcher = Watcher(root)

    def refresh_tree(self, *, full: bool = False) -> Ref:
        """Store the current tree and return its ref. Requires a transaction of the store."""
        inode = os.stat(self._root).st_ino
        # A directory that has replaced the root is not watched yet.
        full, self._root_inode = full or inode != self._root_inode, inode
        if self._epoch != self._store.epoch:
            self._reader.prune_cache()
            self._clear_tree()
            self._epoch = self._store.epoch
        self._reader.open_files, self._unread = OpenFileIndex(), {}
        with self._store.batch_writes():
            if not self._apply_events(full=full):
                self._scan_all()
            self._read_files()
            return self._directories[""].save_tree(self._store)

    def close(self) -> None:
        """Stop watching, and end the worker processes. Later refreshes are full scans."""
        self._close_watcher()
        self._pool.close()

    def _apply_events(self, *, full: bool) -> bool:
        """Update the paths that the watcher reports. Return False if a full scan is needed."""
        events = self.watcher.take_events() if self.watcher else None
        self._written = set()
        if events:
            self._written |= {path for path, written in events.changed.items() if written}
            self._written |= set(filter(self._is_open_for_writing, events.open_counts))
        must_check = self._written | self._hard_linked | self._reader.open_for_writing
        self._must_check = {}
        for path in must_check:
            parent, _, name = path.rpartition("/")
            self._must_check.setdefault(parent, set()).add(name)
        if full or not events or events.lost or not self._directories:
            return False
        link_count = len(self._hard_linked)
        self._update_paths(must_check | events.changed.keys())
        # The other name of a new hard link is unknown, and only a full scan finds it.
        return len(self._hard_linked) <= link_count

    def _is_open_for_writing(self, path: str) -> bool:
        parent, _, name = path.rpartition("/")
        directory = self._directories.get(parent)
        entry = directory.builder.entries.get(name) if directory else None
        is_file = entry is not None and entry.kind is EntryKind.FILE
        return is_file and self._reader.may_have_writer(f"{self._root}/{path}")

    def _scan_all(self) -> None:
        reader = self._reader
        root = self._directories.setdefault("", Directory("", None, self._rules))
        self._seen_keys = set() if len(reader.stat_cache) > self.entry_count else None
        try:
            self._prefetch_listings()
            if self._scan_directory(root):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES), self._root)
            if (keys := self._seen_keys) is not None and not keys >= reader.stat_cache.keys():
                reader.stat_cache = {k: ref for k, ref in reader.stat_cache.items() if k in keys}
        finally:
            self._prefetched, self._seen_keys = {}, None

    def _prefetch_listings(self) -> None:
        for directories in batched(self._directories.values(), _PREFETCH_SIZE, strict=False):
            entry_counts, previous_names = {}, {}
            for directory in directories:
                location = join_path(self._root, directory.path)
                entry_counts[location] = len(directory.builder.entries)
                if directory.listing:
                    previous_names[location] = directory.listing[0]
            self._prefetched |= self._pool.read_listings(entry_counts, previous_names)
            if self.watcher:
                self.watcher.drain_queue()

    def _update_paths(self, paths: Iterable[str]) -> None:
        spellings = SpellingIndex()
        for path in sorted(paths):
            parent, _, name = path.rpartition("/")
            if (name == IGNORE_FILE or name in DIRECTORY_MARKERS) and parent in self._directories:
                if not parent:
                    self._scan_directory(self._directories[""])
                    continue
                self._written.add(parent)
                parent, _, name = parent.rpartition("/")
            if directory := self._directories.get(parent):
                # Where case is ignored, the old name of a renamed file still resolves.
                if other := spellings.find_other_spelling(join_path(self._root, parent), name):
                    self._set_entry(directory, name, None)
                    self._written.add(join_path(parent, name := other))
                recursive = join_path(parent, name) in self._written
                self._update_entry(directory, name, recursive=recursive)

    def _read_files(self) -> None:
        """Read files last, since one may be a copy or link target of any credential file."""
        link_targets, copy_sizes = self.credentials.read_files(self._root, self.skipped)
        possible_copies = [
            join_path(directory.path, name)
            for directory in (self._directories.values() if copy_sizes else ())
            for name, entry in directory.builder.entries.items()
            if entry.kind is EntryKind.FILE and entry.size in copy_sizes
        ]
        self._written.update(possible_copies)
        paths, self._unread = [*link_targets, *(self._unread or ()), *possible_copies], None
        for path in dict.fromkeys(paths):
            parent, _, name = path.rpartition("/")
            if directory := self._directories.get(parent):
                self._update_entry(directory, name, recursive=False)

    def _scan_directory(self, directory: Directory) -> str | None:
        """Update every entry of `directory`. Return the reason if it is skipped instead."""
        location = join_path(self._root, directory.path)
        listing = self._prefetched.pop(location, None)
        self._drain_periodically()
        try:
            # Watch before listing, so that no change between the two is missed.
            if self._add_watch(directory.path, location) or not listing:
                listing = read_listing(location)
        except PermissionError, FileNotFoundError, NotADirectoryError:
            return "unreadable"
        if self._seen_keys is not None:
            self._seen_keys.update([key for key, _, _ in iter_records(listing)])
        has_new_rules = directory.update_rules(self._rules, location, listing)
        self._has_ignore_file |= bool(directory.rules.specs)
        if has_new_rules or listing != directory.listing or directory.path in self._must_check:
            return self._apply_listing(directory, listing, has_new_rules=has_new_rules)
        for name in directory.unverified_names:
            if not self._rescan_subdirectory(join_path(directory.path, name)):
                self._update_entry(directory, name, recursive=True)
        if not directory.has_files(directory.unverified_names):
            directory.listing = listing
        return None

    def _rescan_subdirectory(self, path: str) -> bool:
        """Scan `path`, whose own status is unchanged. Return whether it is and stays tracked."""
        try:
            return path in self._directories and not self._scan_directory(self._directories[path])
        except OSError as error:
            if error.errno not in _UNREADABLE_ERRNOS:
                raise
            return False

    def _apply_listing(
        self, directory: Directory, listing: Listing, *, has_new_rules: bool
    ) -> str | None:
        if reason := directory.get_marker_reason(listing):
            return reason
        names, entries = list_names(listing), directory.builder.entries
        for name in entries.keys() - names:
            self._set_entry(directory, name, None)
        must_check = {
            *self._must_check.get(directory.path, ()),
            *(entries if has_new_rules else ()),
        }
        stat_cache, unverified_names = self._reader.stat_cache, []
        for name, (key, mode, link_count) in zip(names, iter_records(listing), strict=True):
            if link_count == 1 and stat.S_ISREG(mode) and name not in must_check:
                ref, mode = stat_cache.get(key), mode & 0o7777
                if old := entries.get(name):
                    if old.ref == ref and old.mode == mode and old.kind is EntryKind.FILE:
                        continue
                elif self._add_ordinary_file(directory, name, key, mode, ref):
                    if not ref:
                        unverified_names.append(name)
                    continue
            self._update_entry(directory, name, recursive=True)
            # The same status and rules give an ignored path the same entry.
            if get_skip_reason(entries.get(name)) != "ignored":
                unverified_names.append(name)
        # Only the stat cache knows that a file was not written in the tick in which it was read.
        is_verified = not directory.has_files(unverified_names)
        directory.listing = listing if is_verified else None
        directory.unverified_names = unverified_names if is_verified else []
        return None

    def _add_ordinary_file(
        self, directory: Directory, name: str, key: bytes, mode: int, ref: Ref | None
    ) -> bool:
        """Add a new regular file that no rule or limit can exclude, or return False.

        This saves a status call and most of `_update_entry` for each file of a first scan.
        """
        _, inode, size, _, _ = STAT_KEY.unpack(key)
        path = join_path(directory.path, name)
        if (
            self._unread is None
            or size > self._reader.max_file_bytes
            or self.entry_count >= self._max_entries
            or self.credentials.may_contain(inode)
            or self._is_hidden(name)
            or directory.rules.get_skip_reason(path, is_directory=False)
        ):
            return False
        if not ref:
            self._unread[path] = None
        directory.builder.put(
            name, TreeEntry(EntryKind.FILE, mode, size, ref) if ref else _UNREAD_ENTRY
        )
        self.entry_count += 1
        if directory.ref:
            directory.invalidate_ref()
        return True

    def _is_hidden(self, name: str) -> bool:
        """Return whether `name` gets no entry, not even a skipped one."""
        return bool(TRANSIENT_NAME.match(name)) or self.credentials.secrets.is_forgotten(name)

    def _update_entry(self, directory: Directory, name: str, *, recursive: bool) -> None:
        path = join_path(directory.path, name)
        self._drain_periodically()
        entry = directory.listing = None
        try:
            if not self._is_hidden(name):
                entry = self._build_entry(directory, path, name, recursive=recursive)
        except FileNotFoundError, NotADirectoryError:
            pass
        except OSError as error:
            if error.errno not in _UNREADABLE_ERRNOS:
                raise
            entry = create_skipped_entry("unreadable", path)
        old = directory.builder.entries.get(name)
        if entry and old and entry.kind is old.kind is EntryKind.FILE:
            # Nothing else that `_set_entry` tracks depends on a file's content.
            if directory.builder.put(name, entry):
                directory.invalidate_ref()
        elif entry is None or entry != old:
            self._set_entry(directory, name, entry)

    def _build_entry(
        self, directory: Directory, path: str, name: str, *, recursive: bool
    ) -> TreeEntry:
        location = f"{self._root}/{path}"
        status = read_status(location)
        old = directory.builder.entries.get(name)
        is_directory, rules = stat.S_ISDIR(status.st_mode), directory.rules
        reason = None
        # Without a `.rewindignore`, the rules for a file that is already stored cannot change.
        if is_directory or self._has_ignore_file or not old or old.kind is not EntryKind.FILE:
            reason = rules.get_skip_reason(path, is_directory=is_directory)
        if not reason and self.entry_count >= self._max_entries and not is_notebook(name):
            reason = "many" if not old or get_skip_reason(old) == "many" else None
        if not reason and self.credentials.contains(location, status):
            is_included = rules.is_explicitly_included(path, is_directory=is_directory)
            reason = None if is_included else "credential"
        if is_directory and not reason:
            # A change of mode can make a directory's contents readable.
            recursive = recursive or not old or old.mode != status.st_mode & 0o7777
            reason = self._track_directory(directory, path, recursive=recursive)
        if reason and reason in UNREPORTED_REASONS and not is_directory:
            # These files are written constantly, so their identity omits the mtime.
            return create_skipped_entry(reason, f"{status.st_ino} {name}")
        if reason:
            if reason == "credential":
                self.credentials.add(path, location, status)
            size = 0 if is_directory else status.st_size
            return create_skipped_entry(reason, get_move_identity(location, status), size)
        if is_directory:
            mode = self._directories[path].mode = status.st_mode & 0o7777
            ref = old.ref if old and old.kind is EntryKind.DIRECTORY else ""
            return TreeEntry(EntryKind.DIRECTORY, mode, 0, ref)
        if stat.S_ISLNK(status.st_mode):
            target = os.fsencode(os.readlink(location))
            if self.credentials.secrets.forgotten.contains_match(target):
                return create_skipped_entry("forgotten", get_move_identity(location, status))
            return TreeEntry(EntryKind.SYMLINK, 0, len(target), self._store.put(target))
        if not stat.S_ISREG(status.st_mode):
            return create_skipped_entry("special", str(status.st_ino))
        if status.st_nlink > 1:
            self._hard_linked.add(path)
        elif self._hard_linked:
            self._hard_linked.discard(path)
        written = path in self._written
        if self._unread is None:
            screen = create_screen(self.credentials.secrets, rules, path, status)
            return self._reader.read_entry(path, location, status, written=written, screen=screen)
        if not (entry := self._reader.find_cached_entry(path, status, written=written)):
            self._unread[path] = None
        return entry or (old if old and old.kind is EntryKind.FILE else _UNREAD_ENTRY)

    def _track_directory(self, parent: Directory, path: str, *, recursive: bool) -> str | None:
        if path.count("/") >= _MAX_DEPTH:
            return "deep"
        if path not in self._directories:
            self._directories[path] = Directory(path, parent, parent.rules)
            self._directories[path].invalidate_ref()
        elif not recursive:
            return None
        if reason := self._scan_directory(self._directories[path]):
            self._untrack_directory(path)
        return reason
