"""Replacing and deleting files without losing a concurrent write.

A check before a rename or unlink is a race. So the old inode is first moved to a backup name,
where no new writer can reach it, and is verified there. It is unlinked only if no process has it
open for writing and its content is in the store. Otherwise it returns to its path.
"""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.formatting import iter_numbered_names
from jupyter_rewind.diagnostics.worktree import ProcessCode, WorktreeCode
from jupyter_rewind.errors import DamagedError
from jupyter_rewind.history.database_files import JOURNAL_SUFFIX, RELATED_SUFFIXES
from jupyter_rewind.history.journal import FileWrite
from jupyter_rewind.platform.files import delete_file, open_for_reading, read_status
from jupyter_rewind.platform.writers import is_sharing_violation
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.content_store import ContentStore
from jupyter_rewind.storage.stat_key import compute_stat_key
from jupyter_rewind.storage.tree import EntryKind, TreeEntry
from jupyter_rewind.worktree.atomic_rename import exchange_paths, rename_exclusive
from jupyter_rewind.worktree.bulk_io import delete_files, iter_small_contents
from jupyter_rewind.worktree.open_files import OpenFileIndex

CHANGED = WorktreeCode.CHANGED()
OPENED = WorktreeCode.OPENED(process=ProcessCode.UNKNOWN_PROCESS())
# A larger file is verified by `stat` if the stat cache has it, so deleting it stays cheap.
_MAX_COMPARED_BYTES = 1 << 20
_FILE_KINDS = {stat.S_IFREG: EntryKind.FILE, stat.S_IFLNK: EntryKind.SYMLINK}


def is_file(entry: TreeEntry | None) -> bool:
    """Return whether `entry` is a regular file or a symbolic link."""
    return entry is not None and entry.kind in _FILE_KINDS.values()


class DisplacedFile(NamedTuple):
    """A file that `write` replaces or deletes, and the name of its backup."""

    write: FileWrite
    location: str
    backup: str
    cached_status: os.stat_result | None = None
    """The status before the move, if the stat cache maps it to the content of `write.old`."""

    @property
    def secondary(self) -> DisplacedFile:
        """The backup of the restored file, while the first is moved back without an exchange."""
        return DisplacedFile(self.write, self.location, self.backup.rpartition(".")[0] + ".new~")


class DisplacedFiles:
    """The files that one commit has moved to backup names."""

    def __init__(self, contents: ContentStore, conflicts: dict[str, Diagnostic]) -> None:
        """Each path that is not restored is added to `conflicts`, with the reason."""
        self._contents, self._conflicts = contents, conflicts
        self._pending: list[DisplacedFile] = []
        self._can_exchange = True

    def displace_file(
        self, file: DisplacedFile, staged: str | None, stat_cache: Mapping[bytes, Ref]
    ) -> None:
        """Move `file.location` to `file.backup`, and `staged`, if given, to `file.location`."""
        assert file.write.old
        try:
            status = read_status(file.location)
            if not _matches_status(status, file.write.old):
                self._conflicts[file.write.path] = CHANGED
                return
            is_large = status.st_size > _MAX_COMPARED_BYTES
            if is_large and stat_cache.get(compute_stat_key(status)) == file.write.old.ref:
                file = file._replace(cached_status=status)
            if staged and self._exchange_staged(file, staged):
                self._pending.append(file)
                return
            os.rename(file.location, file.backup)
        except FileNotFoundError:
            if staged:
                self._conflicts[file.write.path] = CHANGED
            return
        except PermissionError as error:
            if not is_sharing_violation(error):
                raise
            self._conflicts[file.write.path] = OPENED
            return
        self._pending.append(file)
        try:
            if staged:
                rename_exclusive(staged, file.location)
        except FileExistsError:
            self._conflicts[file.write.path] = CHANGED

    def verify_backups(self) -> None:
        """Unlink each backup whose content is stored, and move the others back."""
        files, self._pending = self._pending, []
        paths = chain(self._conflicts, (file.write.path for file in files))
        journals = [path for path in paths if path.endswith(RELATED_SUFFIXES)]
        database_paths = {*journals, *(JOURNAL_SUFFIX.sub("", path) for path in journals)}
        # Each other backup is unlinked while the next ones are verified.
        delete_files(
            file.backup
            for file in self._iter_verified(files)
            if file.write.path not in database_paths
        )
        held_paths = database_paths.union(self._conflicts)
        self._release_backups([file for file in files if file.write.path in held_paths])

    def recover_backups(self, candidates: Sequence[DisplacedFile]) -> None:
        """Handle the backups of an interrupted commit, which may hold the old or new content."""
        self._pending, open_files, files = [], OpenFileIndex(), []
        small_contents = iter_small_contents(self._contents, (c.write.old for c in candidates))
        for candidate, data in zip(candidates, small_contents, strict=True):
            for file in (candidate, candidate.secondary):
                if not os.path.lexists(file.backup):
                    continue
                reason = self._find_change(file.backup, file.write.old, open_files, data=data)
                restored = reason and not self._find_change(file.backup, file.write.new, open_files)
                if restored or _is_linked_at_path(file):
                    delete_file(file.backup)
                elif reason:
                    self._conflicts.setdefault(file.write.path, reason)
                    files.append(file)
                elif is_file(file.write.new) and not os.path.lexists(file.location):
                    # Interrupted between the two renames that emulate an exchange.
                    self._move_back([file])
                else:
                    files.append(file)
        self._release_backups(files)

    def respell_path(self, file: DisplacedFile, origin: Path) -> None:
        """Rename `origin` to `file.location`, which is another spelling of it.

        Linux ignores a direct rename between the two, so it goes through the backup name.
        """
        origin.rename(file.backup)
        self.finish_respelling(file)

    def finish_respelling(self, file: DisplacedFile) -> None:
        """Move `file.backup` to `file.location` or, if that is taken, to a name beside it."""
        try:
            rename_exclusive(file.backup, file.location)
        except FileExistsError:
            self._keep_conflict_copy(file)

    def _iter_verified(self, files: Sequence[DisplacedFile]) -> Iterator[DisplacedFile]:
        """Yield each file that has no conflict, and record why any other's backup differs."""
        open_files = OpenFileIndex()
        small_contents = iter_small_contents(self._contents, (file.write.old for file in files))
        for file, data in zip(files, small_contents, strict=True):
            old, status = file.write.old, file.cached_status
            if reason := self._find_change(file.backup, old, open_files, status, data):
                self._conflicts.setdefault(file.write.path, reason)
            if file.write.path not in self._conflicts:
                yield file

    def _release_backups(self, files: Sequence[DisplacedFile]) -> None:
        # A database and its journals are only valid together.
        units = {JOURNAL_SUFFIX.sub("", path): path for path in self._conflicts}
        unneeded = []
        for file in files:
            if related := units.get(JOURNAL_SUFFIX.sub("", file.write.path)):
                reason = WorktreeCode.RELATED_FILE_SKIPPED(path=related)
                self._conflicts.setdefault(file.write.path, reason)
            else:
                unneeded.append(file.backup)
        delete_files(unneeded)
        self._move_back([file for file in files if file.write.path in self._conflicts])

    def _exchange_staged(self, file: DisplacedFile, staged: str) -> bool:
        """Staged names are unlinked unverified, so the old inode must never get one."""
        if self._can_exchange:
            os.rename(staged, file.backup)
            try:
                self._can_exchange = exchange_paths(file.backup, file.location)
            except FileNotFoundError:
                os.rename(file.backup, staged)
                raise
            if not self._can_exchange:
                os.rename(file.backup, staged)
        return self._can_exchange

    def _move_back(self, files: Sequence[DisplacedFile]) -> None:
        """Return each backup to its path. The restored file there may have been written too."""
        open_files, exchanged = OpenFileIndex(), []
        for file in files:
            with suppress(FileExistsError):
                rename_exclusive(file.backup, file.location)
                continue
            secondary = file.secondary
            if os.path.lexists(secondary.backup) or self._find_change(
                file.location, file.write.new, open_files
            ):
                self._keep_conflict_copy(file)
            elif exchange_paths(file.backup, file.location):
                exchanged.append(file)
            else:
                os.rename(file.location, secondary.backup)
                exchanged.append(secondary)
                try:
                    rename_exclusive(file.backup, file.location)
                except FileExistsError:
                    self._keep_conflict_copy(file)
        open_files = OpenFileIndex()
        for file in exchanged:
            if self._find_change(file.backup, file.write.new, open_files):
                self._keep_conflict_copy(file)
            else:
                delete_file(file.backup)

    def _keep_conflict_copy(self, file: DisplacedFile) -> None:
        """Give the backup a visible name beside its path, such as `data.conflict.csv`."""
        # The slices keep the name within 255 bytes.
        location = Path(file.location)
        stem, suffix = location.stem[:45], location.suffix[:12]
        for name in iter_numbered_names(f"{stem}.conflict", suffix):
            with suppress(FileExistsError):
                rename_exclusive(file.backup, location.with_name(name))
                path = file.write.path
                reason = self._conflicts.get(path, CHANGED)
                self._conflicts[path] = WorktreeCode.CONFLICT_COPY_KEPT(reason=reason, name=name)
                return

    def _find_change(
        self,
        location: str,
        entry: TreeEntry | None,
        open_files: OpenFileIndex,
        cached_status: os.stat_result | None = None,
        data: bytes | None = None,
    ) -> Diagnostic | None:
        """Return why `location` may hold bytes other than those of `entry`, or None.

        `data` is the content of `entry`, if the caller has read it.
        """
        status = read_status(location)
        # Writers first: once there is none, the content that is compared below is final.
        if writer := open_files.find_writer(location, status):
            return WorktreeCode.OPENED(process=writer)
        if not entry or _FILE_KINDS.get(stat.S_IFMT(status.st_mode)) != entry.kind:
            return CHANGED
        if cached_status and _get_version(cached_status) == _get_version(read_status(location)):
            return None
        try:
            return None if self._has_content(location, entry, data) else CHANGED
        except PermissionError, BlockingIOError:
            return CHANGED
        except DamagedError:
            return WorktreeCode.UNVERIFIABLE()

    def _has_content(self, location: str, entry: TreeEntry, data: bytes | None) -> bool:
        if entry.kind == EntryKind.SYMLINK:
            return os.fsencode(os.readlink(location)) == self._contents.get(entry.ref)
        descriptor = open_for_reading(location)
        try:
            chunks = self._contents.iter_chunks(entry.ref) if data is None else (data,)
            is_prefix = all(_read_bytes(descriptor, len(chunk)) == chunk for chunk in chunks)
            return is_prefix and not os.read(descriptor, 1)
        finally:
            os.close(descriptor)


def _read_bytes(descriptor: int, count: int) -> bytes:
    """Return the next `count` bytes, or fewer only at the end of the file."""
    data = os.read(descriptor, count)
    while 0 < len(data) < count and (more := os.read(descriptor, count - len(data))):
        data += more
    return data


def _get_version(status: os.stat_result) -> tuple[int, int, int]:
    """Return the fields that a write changes and a rename does not."""
    return status.st_ino, status.st_size, status.st_mtime_ns


def _matches_status(status: os.stat_result, entry: TreeEntry) -> bool:
    if _FILE_KINDS.get(stat.S_IFMT(status.st_mode)) != entry.kind:
        return False
    mode = stat.S_IMODE(status.st_mode)
    return entry.kind == EntryKind.SYMLINK or (status.st_size == entry.size and mode == entry.mode)


def _is_linked_at_path(file: DisplacedFile) -> bool:
    """Return whether a rename by link and unlink was interrupted between the two."""
    with suppress(FileNotFoundError):
        return os.path.samestat(read_status(file.backup), read_status(file.location))
    return False
