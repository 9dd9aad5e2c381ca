"""Writing git objects, Rewind's own branches and new worktrees.

The HEAD, the index and the files of the user's worktree are never written.
"""

import os
import subprocess
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO

from jupyter_rewind.diagnostics.git import GitCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.git.untrusted import UntrustedDirectories

# A hook or an editor may have set these for a command of its own.
_INHERITED_ENV = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
_PLAIN_DIFF = ("--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")
_SETTINGS = ("core.splitIndex=false", "core.fsmonitor=false")
_TIMEOUT_SECONDS = 120


class GitError(RewindError):
    """Git is not installed, or a git command failed."""


class _OwnershipError(GitError):
    """Git refuses the repository, because another user owns it."""


class Repository:
    """The git repository whose worktree is at `root`. `env` is added to git's environment."""

    def __init__(self, root: Path, env: Mapping[str, str] = frozendict()) -> None:
        self.root, self._env = root, dict(env)
        self._untrusted: tuple[UntrustedDirectories, dict[str, str]] | None = None

    @classmethod
    def find_enclosing(cls, directory: Path) -> Repository | None:
        """Return the repository that contains `directory`, or None."""
        root = next((p for p in (directory, *directory.parents) if (p / ".git").exists()), None)
        return cls(root) if root else None

    def run(self, *arguments: str, stdin: bytes = b"", probe: bool = False) -> str:
        """Run git and return its output. With `probe`, exit status 1 means false, not failure."""
        output = self.run_binary(*arguments, stdin=stdin, probe=probe)
        return os.fsdecode(output).removesuffix("\n")

    def try_run(self, *arguments: str) -> str:
        """Like `query`, but the output is empty if git fails or is not installed."""
        with suppress(GitError):
            return self.query(*arguments)
        return ""

    def query(self, *arguments: str, stdin: bytes = b"") -> str:
        """Run a command that writes nothing, even where git refuses the repository's ownership."""
        return os.fsdecode(self.query_binary(*arguments, stdin=stdin)).removesuffix("\n")

    def query_binary(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Like `query`, but return the exact bytes."""
        try:
            if not self._untrusted:
                try:
                    return self.run_binary(*arguments, stdin=stdin)
                except _OwnershipError:
                    self._untrusted = self._read_untrusted_settings()
            directories, settings = self._untrusted
            with directories.isolate_config(settings) as env:
                return Repository(self.root, self._env | env).run_binary(*arguments, stdin=stdin)
        except OSError as error:
            raise GitError(GitCode.UNAVAILABLE(error=error)) from error

    def run_binary(self, *arguments: str, stdin: bytes = b"", probe: bool = False) -> bytes:
        """Like `run`, but return the exact bytes."""
        try:
            process = subprocess.run(
                self._build_command(arguments),
                input=stdin,
                capture_output=True,
                env=self._build_environment(),
                timeout=_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.SubprocessError) as error:
            raise GitError(GitCode.UNAVAILABLE(error=error)) from error
        if process.returncode not in (0, int(probe)):
            raise create_command_error(arguments[0], process.stderr)
        return process.stdout

    def start_process(
        self, settings: Iterable[str], arguments: Iterable[str], stderr: IO[bytes]
    ) -> subprocess.Popen[bytes]:
        """Start git with pipes for its input and output. Each of `settings` is `NAME=VALUE`."""
        command, env = self._build_command(arguments, settings), self._build_environment()
        try:
            return subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, env=env
            )
        except OSError as error:
            raise GitError(GitCode.UNAVAILABLE(error=error)) from error

    def find_git_directory(self) -> Path:
        """Return the directory with this worktree's HEAD and index."""
        directory = self.root / ".git"
        if directory.is_dir():
            return directory
        return Path(self.try_run("rev-parse", "--absolute-git-dir") or directory)

    def resolve_commit(self, name: str) -> str | None:
        """Return the id of the commit `name`, or None if it does not exist."""
        return self.run("rev-parse", "-q", "--verify", f"{name}^{{commit}}", probe=True) or None

    def list_branches(self) -> list[str]:
        """Return the names of the local branches."""
        return self.run("for-each-ref", "--format=%(refname:strip=2)", "refs/heads").split()

    def is_checked_out(self, branch: str) -> bool:
        """Return whether any worktree has `branch` checked out."""
        listing = self.run("worktree", "list", "--porcelain")
        return f"branch refs/heads/{branch}" in listing.split("\n")

    def update_branch(self, branch: str, old: str | None, new: str) -> None:
        """Point `branch` at `new`. Raise `GitError` if it is no longer at `old`."""
        self.run("update-ref", "-m", "jupyter rewind", f"refs/heads/{branch}", new, old or "")

    def find_merged_commits(
        self, base: str | None, commits: Collection[str]
    ) -> tuple[str, set[str]] | None:
        """Return the default branch, and the prefix of `commits` that was merged into it."""
        for name, ref in self._find_default_branches():
            commit_range = f"{base}..{ref}" if base else ref
            merged = set(self.run("rev-list", commit_range).split())
            if not (merged and commits):
                continue
            chain = list(commits)
            paths = self._list_pathspecs(base, chain[-1])
            log_arguments = ("-p", "--format=commit %H", commit_range, "--", *paths)
            patch_ids = self._compute_patch_ids("log", *log_arguments)
            merged_count = 0
            for count, commit in enumerate(chain, 1):
                # A commit was squashed with all since the last merged one, or rebased alone.
                starts = {[base, *chain][n] or self._empty_tree for n in (merged_count, count - 1)}
                if commit in merged or any(
                    patch_ids & self._compute_patch_ids("diff", start, commit) for start in starts
                ):
                    merged_count = count
            if merged_count:
                return name, set(chain[:merged_count])
        return None

    @contextmanager
    def create_worktree(self, directory: Path, branch: str, commit: str) -> Iterator[Repository]:
        """Add a worktree, whose files the block writes. `directory` has no `.git` until it ends."""
        # Without `-f`, git refuses the path of a worktree that the user deleted manually.
        self.run("worktree", "add", "-qf", "--no-checkout", "-b", branch, str(directory), commit)
        link = (directory / ".git").read_bytes()
        try:
            (directory / ".git").unlink()
            yield Repository(directory)
        except BaseException:
            (directory / ".git").write_bytes(link)
            self.run("worktree", "remove", "--force", str(directory))
            self.run("update-ref", "-d", f"refs/heads/{branch}", commit)
            raise
        (directory / ".git").write_bytes(link)

    def check_out_files(self, predicate: Callable[[str], bool]) -> None:
        """Fill a new worktree's index, and write the files whose paths satisfy `predicate`."""
        self.run("read-tree", "HEAD")
        paths = filter(predicate, self.run("ls-files", "-z").split("\0")[:-1])
        self.run("checkout-index", "-q", "-z", "--stdin", stdin=encode_null_terminated(paths))

    def _build_command(self, arguments: Iterable[str], settings: Iterable[str] = ()) -> list[str]:
        options = (part for setting in (*_SETTINGS, *settings) for part in ("-c", setting))
        return ["git", "-C", str(self.root), *options, *arguments]

    def _build_environment(self) -> dict[str, str]:
        return {k: v for k, v in os.environ.items() if k not in _INHERITED_ENV} | self._env

    def _read_untrusted_settings(self) -> tuple[UntrustedDirectories, dict[str, str]]:
        directories = UntrustedDirectories((self.find_enclosing(self.root) or self).root)
        # `--file` parses the config as data, and follows no include.
        config = directories.common / "config"
        output = (
            self.run("config", "--file", str(config), "-z", "--list") if config.is_file() else ""
        )
        return directories, dict(entry.partition("\n")[::2] for entry in output.split("\0"))

    @cached_property
    def _empty_tree(self) -> str:
        return self.run("hash-object", "-t", "tree", "--stdin")

    def _find_default_branches(self) -> list[tuple[str, str]]:
        """Return the name and ref of the default branch, remote (for pull requests) and local."""
        remote = "refs/remotes/origin/"
        remote_head = self.run("symbolic-ref", "-q", f"{remote}HEAD", probe=True)
        configured = self.run("config", "init.defaultBranch", probe=True)
        names = (remote_head.removeprefix(remote), configured, "main", "master", "trunk")
        for name in filter(None, names):
            if refs := list(filter(self.resolve_commit, (remote + name, f"refs/heads/{name}"))):
                return [(name, ref) for ref in refs]
        return []

    def _list_pathspecs(self, base: str | None, tip: str) -> list[str]:
        """Return the paths that the commits change, or none if too many for a command line."""
        commit_range = f"{base}..{tip}" if base else tip
        names = self.run("log", "--format=", "--name-only", "--no-renames", "-z", commit_range)
        paths = [f":(literal){path}" for path in set(names.split("\0")) - {""}]
        return paths if len(paths) < 500 else []

    def _compute_patch_ids(self, command: str, *arguments: str) -> set[str]:
        patches = os.fsencode(self.run(command, "-U0", "--binary", *_PLAIN_DIFF, *arguments) + "\n")
        output = self.run("patch-id", "--stable", stdin=patches)
        return {line.split()[0] for line in output.splitlines()}


def create_command_error(command: str, stderr: bytes) -> GitError:
    """Return the error for a git `command` that failed and printed `stderr`."""
    text = " ".join(os.fsdecode(stderr).split())[-300:]
    # The name of the setting is in git's message in every language.
    error_type = _OwnershipError if b"safe.directory" in stderr else GitError
    return error_type(GitCode.COMMAND_FAILED(command=command, stderr=text))


def encode_null_terminated(items: Iterable[str]) -> bytes:
    """Return `items` as the input of a command with `-z`."""
    return b"".join(os.fsencode(item) + b"\0" for item in items)


def quote_path(path: str | Path) -> bytes:
    """Return `path` in C-style quotes, for a command that reads lines."""
    data = os.fsencode(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    return b'"%b"' % data.replace(b"\n", b"\\n")
