"""Finding the processes that have a file open."""

import os
import stat
from functools import cached_property

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.worktree import ProcessCode
from jupyter_rewind.history.database_files import DATABASE_SUFFIX
from jupyter_rewind.platform.writers import (
    OpenFile,
    find_mapped_inodes,
    is_file_in_use,
    iter_open_files,
    iter_own_descriptors,
)


class OpenFileIndex:
    """A snapshot of the open files of all processes, taken on first use."""

    def find_writer(self, location: str, status: os.stat_result | None = None) -> Diagnostic | None:
        """Return a process that has `location` open for writing or, for a database, at all."""
        try:
            status = status or os.lstat(location)
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        if self.find_own_descriptor(location, status) is not None:
            return ProcessCode.CURRENT_PROCESS()
        if DATABASE_SUFFIX.search(location) and location in self._processes_by_path:
            return self._processes_by_path[location][0]
        is_written = is_file_in_use(location)
        if is_written is False:
            return None
        default = ProcessCode.UNKNOWN_PROCESS(), False
        owner, is_writable = self._processes_by_path.get(location, default)
        return owner if is_writable or is_written else None

    def find_other_process(self, location: str, pid: int) -> Diagnostic | None:
        """Return a process other than `pid` that has `location` open, in any mode."""
        others = (file for file in self._open_files if file.path == location and file.pid != pid)
        return next(map(_describe_process, others), None)

    def find_own_descriptor(self, location: str, status: os.stat_result) -> int | None:
        """Return a descriptor through which this process may hold POSIX locks on the file.

        Read the file through it, since closing any other descriptor would release those locks.
        """
        key = status.st_dev, status.st_ino
        descriptor, is_writable = self._own_descriptors.get(key, (None, False))
        may_lock = is_writable or (descriptor and DATABASE_SUFFIX.search(location))
        return descriptor if may_lock else None

    @cached_property
    def _own_descriptors(self) -> dict[tuple[int, int], tuple[int | None, bool]]:
        index: dict[tuple[int, int], tuple[int | None, bool]] = {}
        for descriptor, flags, status in iter_own_descriptors():
            key = status.st_dev, status.st_ino
            if flags & os.O_RDWR or not (flags & os.O_WRONLY or key in index):
                index[key] = descriptor, bool(flags & os.O_RDWR)
        return index

    @cached_property
    def _open_files(self) -> list[OpenFile]:
        return list(iter_open_files())

    @cached_property
    def _processes_by_path(self) -> dict[str, tuple[Diagnostic, bool]]:
        """For each open file, a process that has it open, and whether for writing."""
        index = {}
        for file in self._open_files:
            if file.is_writable or file.path not in index:
                index[file.path] = _describe_process(file), file.is_writable
        return index

    @cached_property
    def mapped_inodes(self) -> set[int]:
        """The inodes that are mapped shared and writable."""
        return find_mapped_inodes()


def _describe_process(file: OpenFile) -> Diagnostic:
    return ProcessCode.OTHER_PROCESS(name=file.process_name, pid=file.pid)
