"""The rules that exclude paths from checkpoints."""

import posixpath
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

lazy from pathspec import GitIgnoreSpec

from jupyter_rewind.diagnostics.worktree import WorktreeCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.platform.paths import compose_name
from jupyter_rewind.storage.tree import join_path

IGNORE_FILE = ".rewindignore"
DIRECTORY_MARKERS = {
    "pyvenv.cfg": "environment",
    "conda-meta": "environment",
    "CACHEDIR.TAG": "cache",
}
"""A directory that contains one of these names is skipped, for the given reason."""
TRANSIENT_NAME = re.compile(r"\.rewind-[0-9a-f]{12}-\d+(\.old|\.new)?~$|\.~")
"""Staged files and backups, Rewind's and Jupyter's, which get no tree entry."""

_CREDENTIAL_DIRECTORY = r"\.ssh|\.aws|\.azure|\.gnupg|\.kube|\.docker|\.kaggle"
_DIRECTORY_PATTERNS = {
    "versions": r"\.git|\.hg|\.svn|\.jj|\.bzr",
    "environment": r"node_modules|site-packages|\.pixi|\.tox|\.nox",
    "cache": r"__pycache__|\.cache|\.(mypy|pytest|ruff)_cache|\.hypothesis",
    "jupyter": r"\.ipynb_checkpoints|\.virtual_documents|\.jupyter|\.Trash(-\d+)?",
    "credential": rf"{_CREDENTIAL_DIRECTORY}|\.?secrets|\.?credentials",
}
_FILE_PATTERNS = {
    "versions": r"\.git",
    "cache": r".*\.pyc|\.DS_Store",
    "jupyter": r".*\.chat|\.jupyter_ystore\.db.*",
    "credential": (
        r".*\.env[~#]?|\.env[._-](?!(example|sample|template)$).*|\.envrc|\.Renviron"
        r"|.*\.(pem|key|p12|pfx|ppk|jks|keystore|kdbx)|id_(rsa|dsa|ecdsa|ed25519)(_sk)?"
        r"|[._]netrc|\.pgpass|\.pypirc|\.npmrc|\.git-credentials|\.htpasswd|\.my\.cnf"
        r"|\.databrickscfg|\.boto|\.s3cfg|\.vault-token|kaggle\.json|token\.json"
        r"|\.?(credentials|secrets?)(\.(json|toml|ya?ml|ini|cfg|txt))?"
        r"|(client[_-]secret|service[_-]account).*\.json"
        # A link to such a directory is matched as a file.
        rf"|{_CREDENTIAL_DIRECTORY}"
    ),
}
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(\s|\\[nr])+[\w+/]{4}")


def _compile_patterns(groups: dict[str, str]) -> re.Pattern[str]:
    alternatives = "|".join(f"(?P<{reason}>{names})" for reason, names in groups.items())
    return re.compile(alternatives, re.IGNORECASE | re.DOTALL)


_DEFAULT_PATTERNS = {
    True: _compile_patterns(_DIRECTORY_PATTERNS),
    False: _compile_patterns(_FILE_PATTERNS),
}


def contains_private_key(data: bytes) -> bool:
    """Return whether `data` contains a PEM private key."""
    return b"PRIVATE KEY" in data and bool(_PRIVATE_KEY.search(data))


def has_credential_name(path: str) -> bool:
    """Return whether the file `path` is a credential file by its own name."""
    match = _DEFAULT_PATTERNS[False].fullmatch(posixpath.basename(path))
    return bool(match and match.lastgroup == "credential")


# An alias, since a dataclass would evaluate the annotation and so import `pathspec`.
type _IgnoreFiles = tuple[tuple[str, GitIgnoreSpec], ...]


@lru_cache(256)
def _parse_ignore_file(text: str) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(compose_name(text).splitlines())


class _IgnoreMatch(NamedTuple):
    directory: str
    line_index: int | None
    ignores: bool


@dataclass(frozen=True)
class Exclusions:
    """The exclusion rules in effect in one directory."""

    internal_paths: Collection[str]
    """The store's and Jupyter's own directories, if they are inside the workspace."""
    home_path: str | None
    """The home directory, if it is inside the workspace."""
    specs: _IgnoreFiles = ()
    """Each `.rewindignore` in effect with its directory, innermost first."""

    def add_ignore_file(self, directory: str, file: Path) -> Exclusions:
        """Return these rules extended by `file`, the `.rewindignore` of `directory`."""
        # Decoded as file names are, so that a pattern matches the name that it was copied from.
        text = file.read_text("utf-8-sig", "surrogateescape")
        path = join_path(directory, IGNORE_FILE)
        # Continuing without the file would store what the user asked to exclude.
        if "\0" in text:
            raise RewindError(WorktreeCode.IGNORE_FILE_NOT_UTF8(path=path))
        try:
            spec = _parse_ignore_file(text)
        except ValueError as error:
            raise RewindError(WorktreeCode.IGNORE_FILE_INVALID(path=path, error=error)) from None
        return replace(self, specs=((directory, spec), *self.specs))

    def get_skip_reason(self, path: str, *, is_directory: bool) -> str | None:
        """Return the reason why `path` is skipped, or None if it is stored."""
        if path in self.internal_paths:
            return "jupyter"
        parent, _, name = path.rpartition("/")
        name_match = _DEFAULT_PATTERNS[is_directory].fullmatch(name)
        default = name_match.lastgroup if name_match else None
        if default in ("jupyter", "versions"):
            return default
        is_home_dotfile = parent == self.home_path and name.startswith(".")
        if is_home_dotfile and (is_directory or "history" in name):
            default = "home"
        if self.specs and (match := self._find_match(path, is_directory=is_directory)):
            if match.ignores:
                return default if default == "credential" else "ignored"
            if default and self.is_explicitly_included(path, is_directory=is_directory):
                return None
        return default

    def is_explicitly_included(self, path: str, *, is_directory: bool) -> bool:
        """Return whether a `!` pattern matches `path` by its name.

        A pattern such as `!data/` or `!*.json` also matches unrelated probe names, and must not
        include a credential file.
        """
        match = self._find_match(path, is_directory=is_directory)
        parent, _, name = path.rpartition("/")
        probes = ("\1", ".\1", "\1.\1", "\1" + posixpath.splitext(name)[1])
        return bool(match and not match.ignores) and not any(
            self._find_match(join_path(parent, probe), is_directory=is_directory) == match
            for probe in probes
            if not _DEFAULT_PATTERNS[is_directory].fullmatch(probe)
        )

    def _find_match(self, path: str, *, is_directory: bool) -> _IgnoreMatch | None:
        """Return the innermost `.rewindignore` line that matches `path`."""
        for directory, spec in self.specs:
            relative_path = compose_name(path[len(directory) + bool(directory) :])
            result = spec.check_file(relative_path + "/" * is_directory)
            if result.include is not None:
                return _IgnoreMatch(directory, result.index, result.include)
        return None
