"""Tracking credential files by identity, so that a renamed or linked one stays excluded."""

import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from jupyter_rewind.worktree.file_identity import get_move_identity, get_persistent_identity
from jupyter_rewind.worktree.known_secrets import (
    MAX_CREDENTIAL_FILE_BYTES,
    MAX_CREDENTIAL_FILE_COUNT,
    KnownSecrets,
)

# A stat key has only the low bits of a 128-bit inode number.
_INODE_MODULUS = 1 << 64
_MAX_DIRECTORY_COUNT = 8
_MAX_FILES_PER_DIRECTORY_TREE = 32


class CredentialUpdate(NamedTuple):
    """What a scan must look at again, now that it has found every credential file."""

    link_targets: list[str]
    copy_sizes: set[int]
    """The sizes of the stored files that may be copies of a new credential file."""


class CredentialFiles:
    """The set of files and directories that were excluded as credentials."""

    def __init__(self, paths_by_identity: Mapping[str, str]) -> None:
        self.paths_by_identity: dict[str, str] = {}
        """The path at which each file was first seen."""
        self.secrets = KnownSecrets()
        self._inodes: set[int] = set()
        self._paths: set[str] = set()
        self.load_identities(paths_by_identity)

    def load_identities(self, paths_by_identity: Mapping[str, str]) -> None:
        """Add the files that an earlier process has stored in `paths_by_identity`."""
        self.paths_by_identity |= paths_by_identity
        self._inodes |= {int(key.split()[0]) % _INODE_MODULUS for key in paths_by_identity}

    def add(self, path: str, location: str, status: os.stat_result) -> None:
        """Remember the file at `location`, whose workspace path is `path`."""
        self.paths_by_identity.setdefault(_compute_key(location, status), path)
        self._inodes.add(status.st_ino % _INODE_MODULUS)
        self._paths.add(path)

    def may_contain(self, inode: int) -> bool:
        """Return whether a file with this inode number was added."""
        return inode % _INODE_MODULUS in self._inodes

    def contains(self, location: str, status: os.stat_result) -> bool:
        """Return whether the file at `location` was added, under any name."""
        keys = self.paths_by_identity
        return self.may_contain(status.st_ino) and _compute_key(location, status) in keys

    def read_files(self, root: str, skip_reasons: Mapping[str, str]) -> CredentialUpdate:
        """Add the targets of links, and pass the files that changed to `secrets`.

        `skip_reasons` has the reason for each path under `root` that is excluded now.
        """
        self._paths = {path for path in self._paths if path in skip_reasons}
        paths = [path for path in self._paths if skip_reasons[path] == "credential"]
        paths.sort(key=lambda path: (path.count("/"), path))
        del paths[MAX_CREDENTIAL_FILE_COUNT:]
        targets = filter(None, (self._add_link_target(root, path) for path in paths))
        link_targets = [target for target in targets if target not in skip_reasons]
        files = chain.from_iterable(_iter_files(f"{root}/{path}") for path in paths)
        files_by_identity = {}
        for location, status in islice(files, MAX_CREDENTIAL_FILE_COUNT):
            identity = f"{get_move_identity(location, status)} {status.st_size}"
            if not self.secrets.has_read_file(identity):
                with suppress(OSError):
                    files_by_identity[identity] = location, Path(location).read_bytes()
        return CredentialUpdate(link_targets, self.secrets.add_files(files_by_identity))

    def _add_link_target(self, root: str, path: str) -> str | None:
        """Return the workspace path that the link `path` leads to, after adding that."""
        if not os.path.islink(location := f"{root}/{path}"):
            return None
        with suppress(OSError, ValueError):
            target = Path(location).resolve(strict=True)
            target_path, status = target.relative_to(root).as_posix(), target.lstat()
            # A link to one of its own parents would exclude everything beside it.
            if not Path(location).is_relative_to(target):
                if not self.contains(str(target), status):
                    self.add(target_path, str(target), status)
                return target_path
        return None


def _iter_files(location: str) -> Iterator[tuple[str, os.stat_result]]:
    """Yield `location`, or the first files below it, if they are small and regular."""
    locations: Iterator[str] = iter([location])
    if os.path.isdir(location):
        walk = islice(os.walk(location), _MAX_DIRECTORY_COUNT)
        locations = (f"{parent}/{name}" for parent, _, names in walk for name in sorted(names))
    for file in islice(locations, _MAX_FILES_PER_DIRECTORY_TREE):
        with suppress(OSError):
            status = os.stat(file)
            if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_CREDENTIAL_FILE_BYTES:
                yield file, status


def _compute_key(location: str, status: os.stat_result) -> str:
    identity = stat.S_ISREG(status.st_mode) and get_persistent_identity(location)
    return identity or get_move_identity(location, status)
