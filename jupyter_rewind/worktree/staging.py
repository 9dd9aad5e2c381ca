"""Writing the new files of a restore under temporary names, which changes no file of the user's."""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress

from jupyter_rewind.diagnostics.worktree import WorktreeCode
from jupyter_rewind.errors import DamagedError
from jupyter_rewind.history.journal import FileWrite
from jupyter_rewind.history.notebook_reader import NotebookReader
from jupyter_rewind.history.tree_editor import is_directory
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.platform.bulk_sync import BulkSync, start_writeback
from jupyter_rewind.platform.files import (
    NEW_DIRECTORY_MODE,
    copy_owner,
    open_for_reading,
    read_status,
)
from jupyter_rewind.storage.content_store import ContentStore
from jupyter_rewind.storage.durable_io import open_private
from jupyter_rewind.storage.tree import EntryKind, TreeEntry, join_path
from jupyter_rewind.worktree.bulk_io import BULK_SYNC_MIN_COUNT, iter_small_contents
from jupyter_rewind.worktree.displaced import is_file

_CREATE_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
_BLOCK_BYTES = 256 << 10
# Two names that the file system does not distinguish, or a path that a staged name makes too long.
_NESTING_ERRNOS = errno.EEXIST, errno.ENAMETOOLONG, errno.ENOENT


def find_real_directory(root: str, path: str) -> str:
    """Return the longest prefix of `path` that is a directory, without following symlinks."""
    prefix = ""
    for name in filter(None, path.split("/")):
        try:
            if not stat.S_ISDIR(read_status(f"{root}/{join_path(prefix, name)}").st_mode):
                break
        except OSError:
            break
        prefix = join_path(prefix, name)
    return prefix


class StagingArea:
    """The staged copies of `writes`. A new directory is staged with its contents."""

    def __init__(
        self,
        root: str,
        contents: ContentStore,
        notebooks: NotebookReader | None,
        writes: Sequence[FileWrite],
        format_name: Callable[[int], str],
    ) -> None:
        """`writes` has parents first. `format_name` returns the staged name for an index in it."""
        self._root, self._contents, self._notebooks = root, contents, notebooks
        self._writes, self._format_name = writes, format_name
        self._staged_directories: set[str] = set()
        self.locations: dict[str, str] = {}
        """The staged location of each path."""
        self.nested_paths: set[str] = set()
        """The paths that are staged inside their staged parent, under their own name."""

    def stage_writes(self) -> None:
        """Write each new file durably, and create each new directory."""
        restored = {write.path for write in self._writes if is_directory(write.old)}
        order = sorted(enumerate(self._writes), key=lambda item: item[1].is_newest)
        is_bulk = sum(is_file(write.new) for write in self._writes) >= BULK_SYNC_MIN_COUNT
        small_contents = iter_small_contents(self._contents, (write.new for _, write in order))
        directories: dict[str, tuple[str, bool]] = {}
        """By parent path, the directory for staged names, and whether its files need an fsync."""
        with closing(BulkSync()) as bulk_sync:
            for (index, write), data in zip(order, small_contents, strict=True):
                if (parent := write.path.rpartition("/")[0]) not in directories:
                    location = self._find_writable_directory(parent, restored)
                    is_covered = is_bulk and bulk_sync.add_directory(location)
                    directories[parent] = location, not is_covered
                if is_file(write.new) or (is_directory(write.new) and not is_directory(write.old)):
                    self._stage_write(index, write, data, *directories[parent])
            bulk_sync.sync_filesystems()

    def _find_writable_directory(self, path: str, restored: set[str]) -> str:
        path = find_real_directory(self._root, path)
        # A commit makes a read-only directory writable only if that directory is restored too.
        while not os.access(location := join_path(self._root, path), os.W_OK):
            if path not in restored:
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), location)
            path = path.rpartition("/")[0]
        return location

    def _stage_write(
        self, index: int, write: FileWrite, data: bytes | None, directory: str, needs_sync: bool
    ) -> None:
        parent, _, name = write.path.rpartition("/")
        if parent in self._staged_directories and not write.old:
            try:
                self._create_entry(f"{self.locations[parent]}/{name}", write, data, needs_sync)
            except OSError as error:
                if error.errno not in _NESTING_ERRNOS:
                    raise
            else:
                self.nested_paths.add(write.path)
                return
        location = f"{directory}/{self._format_name(index)}"
        self._create_entry(location, write, data, needs_sync)

    def _create_entry(
        self, location: str, write: FileWrite, data: bytes | None, needs_sync: bool
    ) -> None:
        entry = write.new
        assert entry
        try:
            if entry.kind == EntryKind.DIRECTORY:
                os.mkdir(location, NEW_DIRECTORY_MODE)
                self._staged_directories.add(write.path)
            elif entry.kind == EntryKind.SYMLINK:
                os.symlink(os.fsdecode(self._contents.get(entry.ref)), location)
            else:
                chunks = self._iter_content(write, entry) if data is None else (data,)
                self._write_file(location, write, entry, chunks, needs_sync)
        except DamagedError:
            raise DamagedError(WorktreeCode.STORED_COPY_DAMAGED(path=write.path)) from None
        self.locations[write.path] = location

    def _write_file(
        self,
        location: str,
        write: FileWrite,
        entry: TreeEntry,
        chunks: Iterable[bytes],
        needs_sync: bool,
    ) -> None:
        descriptor = open_private(location, _CREATE_FLAGS)
        try:
            for index, block in enumerate(_iter_blocks(chunks)):
                if index:
                    start_writeback(descriptor)
                remaining = memoryview(block)
                while remaining:
                    remaining = remaining[os.write(descriptor, remaining) :]
            if write.old:
                copy_owner(f"{self._root}/{write.path}", descriptor)
            os.chmod(location, entry.mode)
            if needs_sync:
                os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def _iter_content(self, write: FileWrite, entry: TreeEntry) -> Iterator[bytes]:
        with ExitStack() as stack:
            chunks, old = None, write.old
            if self._notebooks and old and old.kind == EntryKind.FILE and is_notebook(write.path):
                with suppress(OSError):
                    location = f"{self._root}/{write.path}"
                    file = stack.enter_context(open(location, "rb", opener=_open_no_follow))
                    chunks = self._notebooks.iter_content(entry.ref, old.ref, file)
            yield from chunks or self._contents.iter_chunks(entry.ref)


def _open_no_follow(location: str, _flags: int) -> int:
    return open_for_reading(location)


def _iter_blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield `chunks` joined into blocks, each of which is worth a system call."""
    parts, size = [], 0
    for chunk in chunks:
        parts.append(chunk)
        if (size := size + len(chunk)) >= _BLOCK_BYTES:
            yield b"".join(parts)
            parts, size = [], 0
    yield b"".join(parts)
