"""Writing a restore to disk: first every step that needs free space, then only renames."""

import errno
import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.spellings import SpellingCode
from jupyter_rewind.diagnostics.worktree import WorktreeCode
from jupyter_rewind.history.database_files import JOURNAL_SUFFIX
from jupyter_rewind.history.journal import FileWrite
from jupyter_rewind.history.notebook_reader import NotebookReader
from jupyter_rewind.history.tree_editor import is_directory
from jupyter_rewind.platform.files import NEW_DIRECTORY_MODE, read_status
from jupyter_rewind.platform.paths import fold_name
from jupyter_rewind.platform.writers import is_sharing_violation
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.content_store import ContentStore
from jupyter_rewind.storage.tree import TreeEntry, join_path, list_ancestors
from jupyter_rewind.worktree.atomic_rename import rename_exclusive
from jupyter_rewind.worktree.bulk_io import delete_trees, sync_directories
from jupyter_rewind.worktree.displaced import (
    CHANGED,
    OPENED,
    DisplacedFile,
    DisplacedFiles,
    is_file,
)
from jupyter_rewind.worktree.spellings import SpellingIndex, is_respelling
from jupyter_rewind.worktree.staging import StagingArea, find_real_directory


def is_same_entry(first: TreeEntry | None, second: TreeEntry | None) -> bool:
    """Return whether two entries are equal, ignoring the contents and modes of directories."""
    return first == second or (is_directory(first) and is_directory(second))


def invert_write(write: FileWrite) -> FileWrite:
    """Return the write that undoes `write`."""
    if write.origin:
        return FileWrite(write.origin, None, write.new, write.path)
    return FileWrite(write.path, write.new, write.old)


def format_staged_name(token: str, index: int = 0) -> str:
    """Return the name of a staged file or directory.

    Jupyter hides names that end in `~`. Its directory listing fails if a listed file vanishes.
    """
    return f".rewind-{token}-{index}~"


class WorktreeWriter:
    """Applies file writes in two phases: `stage`, then `commit`."""

    def __init__(
        self,
        root: Path,
        contents: ContentStore,
        writes: Sequence[FileWrite],
        token: str,
        notebooks: NotebookReader | None = None,
    ) -> None:
        """`token` is twelve hex digits, by which staged files are found after a crash.

        With `notebooks`, the unchanged parts of a notebook are copied from its present file.
        """
        self._root, self._token = str(root), token
        self._writes = sorted(writes, key=lambda write: write.path.split("/"))
        format_name = partial(format_staged_name, token)
        self._staging = StagingArea(self._root, contents, notebooks, self._writes, format_name)
        self._placed_paths: set[str] = set()
        """The paths that a staged directory brought into place."""
        self.conflicts: dict[str, Diagnostic] = {}
        """The reason for each path that was not restored because another process wrote to it."""
        self._displaced = DisplacedFiles(contents, self.conflicts)
        self._spellings = SpellingIndex()
        self._reused_directories: dict[str, Path] = {}
        """By folded path, each directory to be created that existed already."""

    def stage(self) -> None:
        """Write each new file durably under a staged name. Changes no file of the user's."""
        self._staging.stage_writes()

    def commit(self, stat_cache: Mapping[bytes, Ref] = frozendict()) -> None:
        """Apply the writes, except those that would lose a concurrent write: see `conflicts`."""
        writes, staged = self._writes, self._staging.locations
        for write in writes:
            if write.old and is_directory(write.old) and write.old.mode & 0o700 != 0o700:
                with suppress(FileNotFoundError):
                    self._resolve_location(write.path).chmod(write.old.mode | 0o700)
        self._displace_files(stat_cache)
        for index, write in enumerate(writes):
            if is_directory(write.new) and not self._place_with_parent(write.path):
                self._create_path(write, partial(self._create_directory, index))
        for index, write in enumerate(writes):
            if write.origin:
                origin = self._resolve_location(write.origin)
                self._create_path(write, partial(self._move_path, index, origin))
        for write in reversed(writes):
            if is_directory(write.old) and not is_directory(write.new):
                self._remove_directory(write)
        for write in writes:
            is_new_file = is_file(write.new) and not is_file(write.old)
            if is_new_file and not self._place_with_parent(write.path):
                self._create_path(write, partial(rename_exclusive, staged[write.path]))
        unused_paths = {w.path for w in writes if is_directory(w.new)}.union(self.conflicts)
        unused_paths -= self._placed_paths | self._staging.nested_paths
        delete_trees(staged[path] for path in unused_paths & staged.keys())
        for write in reversed(writes):
            entry = write.old if write.path in self.conflicts else write.new
            if entry and is_directory(entry) and self._is_real_directory(write.path):
                os.chmod(f"{self._root}/{write.path}", entry.mode)
        directories = {find_real_directory(self._root, path) for path in self._list_parents()}
        sync_directories([join_path(self._root, path) for path in directories])

    def clean_up(self) -> None:
        """Remove the staged files and backups of this process or of one that died.

        A backup whose content is not stored returns to its path, and is added to `conflicts`.
        """
        files = list(map(self._describe_displaced, range(len(self._writes))))
        for file in files:
            if not (file.write.old or is_file(file.write.new)) and os.path.lexists(file.backup):
                self._displaced.finish_respelling(file)
        leftovers = set(self._iter_leftovers())
        self._displaced.recover_backups(
            [
                f
                for f in files
                if is_file(f.write.old) and leftovers & {f.backup, f.secondary.backup}
            ]
        )
        delete_trees(path for path in leftovers if not path.endswith((".old~", ".new~")))

    def _iter_leftovers(self) -> Iterator[str]:
        """Yield the location of each staged name and backup that has this writer's token."""
        parents, prefix = self._list_parents(), f".rewind-{self._token}-"
        for path in parents.union([""], *map(list_ancestors, parents)):
            directory = join_path(self._root, path)
            with suppress(FileNotFoundError, NotADirectoryError):
                names = os.listdir(directory)
                yield from (f"{directory}/{name}" for name in names if name.startswith(prefix))

    def _list_parents(self) -> set[str]:
        paths = (path for write in self._writes for path in (write.path, write.origin) if path)
        return {path.rpartition("/")[0] for path in paths}

    def _displace_files(self, stat_cache: Mapping[bytes, Ref]) -> None:
        for index, write in enumerate(self._writes):
            if is_file(write.old):
                self._require_real_parent(write.path)
                staged = self._staging.locations[write.path] if is_file(write.new) else None
                self._displaced.displace_file(self._describe_displaced(index), staged, stat_cache)
        self._displaced.verify_backups()

    def _describe_displaced(self, index: int) -> DisplacedFile:
        write = self._writes[index]
        directory = join_path(self._root, write.path.rpartition("/")[0])
        backup = f"{directory}/.rewind-{self._token}-{index}.old~"
        return DisplacedFile(write, f"{self._root}/{write.path}", backup)

    def _place_with_parent(self, path: str) -> bool:
        """Return whether `path` is in place because its staged parent is, and record that."""
        parent = path.rpartition("/")[0]
        if is_placed := parent in self._placed_paths and path in self._staging.nested_paths:
            self._placed_paths.add(path)
        return is_placed

    def _create_path(self, write: FileWrite, create: Callable[[Path], None]) -> None:
        """Call `create` with the location of `write.path`, unless a conflict blocks it."""
        if write.path in self.conflicts:
            return
        if self.conflicts and (reason := self._find_blocking_conflict(write.path)):
            self.conflicts[write.path] = reason
            return
        location = self._resolve_location(write.path)
        try:
            create(location)
        except FileExistsError:
            other = self._spellings.find_other_spelling(str(location.parent), location.name)
            reason = SpellingCode.NAME_COLLISION(name=other) if other else CHANGED
            self.conflicts[write.path] = reason
        except PermissionError as error:
            if not is_sharing_violation(error):
                raise
            self.conflicts[write.path] = OPENED

    def _create_directory(self, index: int, location: Path) -> None:
        """Create a directory, or reuse an existing one and give it the spelling of `location`."""
        write = self._writes[index]
        # Otherwise its contents are renamed one by one, and each gets its own conflict or error.
        if not self.conflicts and (staged := self._staging.locations.get(write.path)):
            with suppress(OSError):
                rename_exclusive(staged, location)
                self._placed_paths.add(write.path)
                return
        try:
            location.mkdir(NEW_DIRECTORY_MODE)
        except FileExistsError:
            if not self._is_real_directory(write.path):
                raise
            if write.old:
                return
            self._reused_directories[fold_name(write.path)] = location
            if other := self._spellings.find_other_spelling(str(location.parent), location.name):
                self._move_path(index, location.with_name(other), location)

    def _move_path(self, index: int, origin: Path, location: Path) -> None:
        if not is_respelling(origin, location):
            rename_exclusive(origin, location)
        elif origin.name != location.name:
            self._displaced.respell_path(self._describe_displaced(index), origin)

    def _find_blocking_conflict(self, path: str) -> Diagnostic | None:
        for parent in list_ancestors(path):
            if parent in self.conflicts and not self._is_real_directory(parent):
                return WorktreeCode.PARENT_CHANGED(parent=parent)
        database = JOURNAL_SUFFIX.sub("", path)
        if database in self.conflicts:
            return WorktreeCode.RELATED_FILE_SKIPPED(path=database)
        return None

    def _remove_directory(self, write: FileWrite) -> None:
        try:
            location = self._resolve_location(write.path)
            if not stat.S_ISDIR(read_status(location).st_mode):
                # Windows would remove a link or junction that has taken the directory's place.
                self.conflicts[write.path] = CHANGED
                return
            reused = self._reused_directories.get(fold_name(write.path))
            if reused and is_respelling(location, reused):
                return
            _remove_bytecode_cache(location)
            location.rmdir()
        except OSError as error:
            if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
                self.conflicts[write.path] = WorktreeCode.DIRECTORY_NOT_EMPTY()
            elif error.errno == errno.ENOTDIR:
                self.conflicts[write.path] = CHANGED
            elif is_sharing_violation(error):
                self.conflicts[write.path] = OPENED
            elif error.errno != errno.ENOENT:
                raise

    def _is_real_directory(self, path: str) -> bool:
        return find_real_directory(self._root, path) == path

    def _resolve_location(self, path: str) -> Path:
        """Return the absolute path of `path`. Raise if a parent is a symlink or is missing."""
        self._require_real_parent(path)
        return Path(self._root, path)

    def _require_real_parent(self, path: str) -> None:
        if not self._is_real_directory(parent := path.rpartition("/")[0]):
            raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), f"{self._root}/{parent}")


def _remove_bytecode_cache(directory: Path) -> None:
    """Remove `__pycache__` if it is all that keeps `directory` importable as a package."""
    cache = directory / "__pycache__"
    if os.listdir(directory) != [cache.name] or not stat.S_ISDIR(read_status(cache).st_mode):
        return
    files = list(cache.iterdir())
    if all(file.suffix == ".pyc" for file in files):
        cache.chmod(0o700)
        for file in files:
            file.unlink(missing_ok=True)
        cache.rmdir()
