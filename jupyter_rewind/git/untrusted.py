"""Reading a repository that git refuses for its ownership, without its config or hooks.

Git refuses such a repository because its config can name programs to run, and `safe.directory`
would run them. Instead `GIT_COMMON_DIR`, from which git takes the config and the hooks, points at
an empty directory of this user's. HEAD, refs, the index and objects still come from the repository.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

# The settings that say how to read the data, each with the values that are taken over.
_COPIED_SETTINGS = {
    "extensions.objectformat": ("sha1", "sha256"),
    "extensions.refstorage": ("files", "reftable"),
    "core.autocrlf": ("true", "false", "input"),
}
_MAX_POINTER_BYTES = 4096


class UntrustedDirectories:
    """The directories of the repository whose worktree is at `worktree`."""

    def __init__(self, worktree: Path) -> None:
        self.worktree = worktree
        self.git = _follow_pointer(worktree / ".git", b"gitdir: ") or worktree / ".git"
        self.common = _follow_pointer(self.git / "commondir", b"") or self.git

    @contextmanager
    def isolate_config(self, settings: Mapping[str, str]) -> Iterator[dict[str, str]]:
        """Yield git's environment variables. Of `settings`, only `_COPIED_SETTINGS` take effect."""
        lines = ["[core]", "repositoryformatversion = 1"]
        for key, allowed_values in _COPIED_SETTINGS.items():
            if settings.get(key) in allowed_values:
                section, name = key.split(".")
                lines += [f"[{section}]", f"{name} = {settings[key]}"]
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "refs").mkdir()
            Path(directory, "config").write_text("\n".join((*lines, "")))
            yield {
                "GIT_COMMON_DIR": directory,
                "GIT_DIR": str(self.git),
                "GIT_OBJECT_DIRECTORY": str(self.common / "objects"),
                "GIT_WORK_TREE": str(self.worktree),
            }


def _follow_pointer(file: Path, prefix: bytes) -> Path | None:
    """Return the path that `file` holds after `prefix`, or None unless it is a regular file."""
    if not file.is_file():
        return None
    with file.open("rb") as stream:
        text = stream.read(_MAX_POINTER_BYTES).removeprefix(prefix).rstrip(b"\r\n")
    return file.parent / os.fsdecode(text.replace(b"\0", b""))
