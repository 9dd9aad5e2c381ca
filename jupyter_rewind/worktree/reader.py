"""Reading files into the store, with a stat cache."""

import errno
import os
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from jupyter_rewind.history.skipped_entries import create_skipped_entry
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.platform.files import (
    open_for_reading,
    read_at_offset,
    read_descriptor_status,
    read_status,
)
from jupyter_rewind.platform.writers import has_writer
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.content_store import ContentStore
from jupyter_rewind.storage.stat_key import compute_stat_key, is_past_tick
from jupyter_rewind.storage.tree import EntryKind, TreeEntry
from jupyter_rewind.worktree.content_screen import ContentScreen, ExcludedContentError
from jupyter_rewind.worktree.exclusions import contains_private_key
from jupyter_rewind.worktree.file_identity import get_move_identity
from jupyter_rewind.worktree.open_files import OpenFileIndex

_SMALL_FILE_BYTES = 16 << 10
_MAX_REREAD_BYTES = 16 << 20
_MAX_READ_ATTEMPTS = 3


class _PositionalReader:
    """Reads a file from offset 0 without seeking or closing its possibly borrowed descriptor."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._offset = descriptor, 0

    def readinto(self, buffer: memoryview) -> int:
        count = read_at_offset(self._descriptor, buffer, self._offset)
        self._offset += count
        return count


class FileReader:
    """Turns regular files into tree entries, and stores their content."""

    def __init__(
        self, contents: ContentStore, max_file_bytes: int, get_free_bytes: Callable[[bool], int]
    ) -> None:
        """`get_free_bytes(is_notebook)` returns the bytes that the store may still add."""
        self._contents, self.max_file_bytes = contents, max_file_bytes
        self._get_free_bytes = get_free_bytes
        self.stat_cache: dict[bytes, Ref] = {}
        """Content refs by stat key, not by path, so that entries survive a directory's move."""
        self.open_for_writing: set[str] = set()
        """The paths that were open for writing when they were last read."""
        self.unsaved_read_bytes = 0
        """The approximate cost, in bytes read, of the entries added since `dump_cache`."""
        self.open_files = OpenFileIndex()
        self._small_buffer = memoryview(bytearray(2 * _SMALL_FILE_BYTES))
        self._epoch = contents.store.epoch

    def find_cached_entry(
        self, path: str, status: os.stat_result, *, written: bool
    ) -> TreeEntry | None:
        """Return the entry of a regular file if that need not be read, as it must if `written`."""
        size = status.st_size
        if path in self.open_for_writing:
            written |= size < _MAX_REREAD_BYTES or status.st_ino in self.open_files.mapped_inodes
        if written or size > self.max_file_bytes:
            return None
        ref = self.stat_cache.get(compute_stat_key(status))
        return TreeEntry(EntryKind.FILE, status.st_mode & 0o7777, size, ref) if ref else None

    def read_entry(
        self,
        path: str,
        location: str,
        status: os.stat_result,
        *,
        written: bool,
        screen: ContentScreen = lambda file: file,
    ) -> TreeEntry:
        """Return the entry of a regular file. With `written`, bypass the stat cache."""
        try:
            cached = self.find_cached_entry(path, status, written=written)
            return cached or self._read_file(path, location, status, screen)
        except ExcludedContentError as error:
            identity = get_move_identity(location, status)
            return create_skipped_entry(error.reason, identity, status.st_size)

    def _read_file(
        self, path: str, location: str, status: os.stat_result, screen: ContentScreen
    ) -> TreeEntry:
        size = status.st_size
        self.open_for_writing.discard(path)
        self.stat_cache.pop(compute_stat_key(status), None)
        if size > self.max_file_bytes:
            return create_skipped_entry("large", get_move_identity(location, status), size)
        if (borrowed := self.open_files.find_own_descriptor(location, status)) is not None:
            # If its owner closes the descriptor meanwhile, the file is safe to open below.
            with suppress(OSError):
                self.open_for_writing.add(path)
                return self._read_descriptor(path, borrowed, status, screen, borrowed=True)
        try:
            descriptor = open_for_reading(location)
        except PermissionError:
            return create_skipped_entry("unreadable", get_move_identity(location, status), size)
        try:
            if has_writer(descriptor):
                self.open_for_writing.add(path)
            return self._read_descriptor(path, descriptor, status, screen)
        finally:
            os.close(descriptor)

    def may_have_writer(self, location: str) -> bool:
        """Return whether `location` is open for writing, or may be."""
        try:
            if self.open_files.find_own_descriptor(location, read_status(location)) is not None:
                return True
            descriptor = open_for_reading(location)
        except OSError:
            return False
        try:
            return has_writer(descriptor) is not False
        finally:
            os.close(descriptor)

    def prune_cache(self) -> None:
        """Remove the stat cache's entries whose content is no longer in the store."""
        store = self._contents.store
        if self._epoch == store.epoch:
            return
        missing = store.find_missing(self.stat_cache.values())
        self.stat_cache = {key: ref for key, ref in self.stat_cache.items() if ref not in missing}
        self._epoch = store.epoch

    def dump_cache(self) -> bytes:
        """Serialize the stat cache."""
        self.prune_cache()
        self.unsaved_read_bytes = 0
        return msgspec.msgpack.encode(self.stat_cache)

    def load_cache(self, data: bytes) -> None:
        """Replace the stat cache with the output of `dump_cache`."""
        self.stat_cache = msgspec.msgpack.decode(data, type=dict[bytes, Ref])

    def _read_descriptor(
        self,
        path: str,
        descriptor: int,
        before: os.stat_result,
        screen: ContentScreen,
        *,
        borrowed: bool = False,
    ) -> TreeEntry:
        notebook = is_notebook(path)
        store, free_bytes = self._contents.store, self._get_free_bytes(notebook)
        if before.st_size + store.queued_bytes > free_bytes:
            store.flush_queue()
            free_bytes = self._get_free_bytes(notebook)
        if before.st_size > free_bytes and not self._contents.fits_within(
            _PositionalReader(descriptor), free_bytes, notebook=notebook
        ):
            return create_skipped_entry("full", get_move_identity(path, before), before.st_size)
        for _ in range(_MAX_READ_ATTEMPTS):
            start_ns, file = time.time_ns(), screen(_PositionalReader(descriptor))
            if before.st_size < _SMALL_FILE_BYTES and not notebook:
                size = file.readinto(self._small_buffer) or 0
                data = bytes(self._small_buffer[:size])
                if contains_private_key(data):
                    return create_skipped_entry("credential", get_move_identity(path, before), size)
                ref = self._contents.put(data)
            else:
                ref = self._contents.put_file(file, notebook=notebook)
            self.unsaved_read_bytes += before.st_size + _SMALL_FILE_BYTES
            after = read_descriptor_status(descriptor)
            if borrowed and not os.path.samestat(before, after):
                raise OSError(errno.EBADF, os.strerror(errno.EBADF))
            if (key := compute_stat_key(after)) == compute_stat_key(before):
                if is_past_tick(after, start_ns):
                    self.stat_cache[key] = ref
                break
            before = after
            # A file that is continuously appended to would fail every attempt.
            if path in self.open_for_writing and not notebook:
                break
        return TreeEntry(EntryKind.FILE, before.st_mode & 0o7777, before.st_size, ref)
