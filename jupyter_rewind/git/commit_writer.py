"""Writing any number of commits through one `git fast-import` process. No ref moves."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import IO

from jupyter_rewind.git.repository import (
    GitError,
    Repository,
    create_command_error,
    encode_null_terminated,
    quote_path,
)

type Blob = tuple[str, Callable[[], bytes]]
"""A git file mode, and a function that returns the content."""
SYMLINK_MODE = "120000"
_TREE_MODE = "040000"
_FALLBACK_IDENTITY = "Jupyter Rewind <rewind@localhost>"
# Besides these attributes, only CRLF line ends can make git convert a file's content.
_CONVERSION_ATTRIBUTES = ("filter", "ident", "working-tree-encoding")
# Git refuses to check out a path that some file system would read as being in `.git`.
_RESERVED_PATH = re.compile(r"(?i)(^|[/\\])(\.git|git~1)[. ]*($|[/\\:])")
_SETTINGS = (
    # Otherwise fast-import takes the two names of a case-only rename for one file.
    "core.ignoreCase=false",
    # `git gc` looks for no deltas within a pack, so this one is unpacked, and is only temporary.
    f"fastimport.unpackLimit={2**31 - 1}",
    "pack.compression=0",
)
_ARGUMENTS = ("fast-import", "--quiet", "--depth=0")
# A larger blob is worth a process of its own, which keeps it out of the temporary pack.
_MAX_PACKED_BYTES = 256 << 10
# A commit must name a ref. This one is reset after each commit, so git never writes it.
_SCRATCH_REF = b"refs/rewind/import"


@contextmanager
def open_commit_writer(repository: Repository) -> Iterator[CommitWriter]:
    """Yield a writer. Other git commands can read its commits once the block has ended."""
    with ExitStack() as stack:
        yield CommitWriter(repository, stack)


class CommitWriter:
    """Creates commits as `git add` and `git commit` would, with the ignore rules and filters."""

    def __init__(self, repository: Repository, stack: ExitStack) -> None:
        self._repository, self._stack = repository, stack
        self._marks: dict[str, bytes] = {}
        """By id, the mark of each object written so far, which git cannot yet find by its id."""
        self._mark_count = 0
        self._checked_paths: set[str] = set()
        self._ignored_paths: set[str] = set()
        self._filtered_paths: set[str] = set()

    def create_commit(
        self, parent: str | None, files: Mapping[str, Blob | None], message: str, timestamp: float
    ) -> str | None:
        """Commit `parent` with `files` set, or removed if None. Return None if nothing changes."""
        files = {path: blob for path, blob in files.items() if not _RESERVED_PATH.search(path)}
        self._check_paths({path for path, blob in files.items() if blob} - self._checked_paths)
        removals, writes = [], []
        for path, blob in files.items():
            old = self._find_file(parent, path) if parent else None
            if not blob:
                removals += [b"D %b\n" % quote_path(path)] if old else []
            elif old or path not in self._ignored_paths:
                mode, blob_id = blob[0], self._write_blob(path, blob)
                if (mode, blob_id) != old:
                    fields = (mode.encode(), self._get_reference(blob_id), quote_path(path))
                    writes.append(b"M %b %b %b\n" % fields)
        if not (removals or writes):
            return None
        text = f"{message.strip()}\n".replace("\0", "").encode(errors="replace")
        author, committer = (b"%b %d +0000" % (name, timestamp) for name in self._identities)
        return self._write_object(
            b"commit %b\n" % _SCRATCH_REF,
            b"author %b\ncommitter %b\ndata %d\n%b" % (author, committer, len(text), text),
            b"from %b\n" % self._get_reference(parent) if parent else b"",
            *removals,
            *writes,
            b"\nreset %b\n\n" % _SCRATCH_REF,
        )

    def _check_paths(self, paths: Collection[str]) -> None:
        """Find which of `paths` git ignores, and which have an attribute that converts them."""
        if not paths:
            return
        # A leading `./` keeps a name that starts with a colon from being read as a pattern.
        run, stdin = self._repository.run, encode_null_terminated(f"./{path}" for path in paths)
        ignored = run("check-ignore", "--no-index", "-z", "--stdin", stdin=stdin, probe=True)
        self._ignored_paths.update(path[2:] for path in ignored.split("\0"))
        output = run("check-attr", "-z", "--stdin", *_CONVERSION_ATTRIBUTES, stdin=stdin)
        fields = output.split("\0")[:-1]
        values = zip(fields[::3], fields[2::3], strict=True)
        self._filtered_paths.update(path[2:] for path, value in values if value != "unspecified")
        self._checked_paths.update(paths)

    def _find_file(self, commit: str, path: str) -> tuple[str, str] | None:
        """Return the mode and id of `path` in `commit`, or None if it is absent or a directory."""
        reply = self._send_query(b"ls %b %b\n" % (self._get_reference(commit), quote_path(path)))
        if reply.startswith(("missing", _TREE_MODE)):
            return None
        mode, _, object_id, *_ = reply.split()
        return mode, object_id

    def _write_blob(self, path: str, blob: Blob) -> str:
        data = blob[1]()
        if blob[0] != SYMLINK_MODE and (
            len(data) > _MAX_PACKED_BYTES or path in self._filtered_paths or b"\r\n" in data
        ):
            arguments = ("hash-object", "-w", "--stdin", f"--path={path}")
            return self._repository.run(*arguments, stdin=data)
        return self._write_object(b"blob\n", b"data %d\n" % len(data), data, b"\n")

    def _write_object(self, command: bytes, *parts: bytes) -> str:
        self._mark_count += 1
        mark = b":%d" % self._mark_count
        object_id = self._send_query(command, b"mark %b\n" % mark, *parts, b"get-mark %b\n" % mark)
        self._marks[object_id] = mark
        return object_id

    def _get_reference(self, object_id: str) -> bytes:
        return self._marks.get(object_id) or object_id.encode()

    def _send_query(self, *parts: bytes) -> str:
        """Send `parts`, which end with a command that has a reply, and return that line."""
        process, stderr = self._process
        assert process.stdin and process.stdout
        with suppress(OSError):  # The process has exited, and its stderr has the reason.
            process.stdin.writelines(parts)
            process.stdin.flush()
        if reply := process.stdout.readline():
            return os.fsdecode(reply).removesuffix("\n")
        raise _read_error(stderr)

    @cached_property
    def _process(self) -> tuple[subprocess.Popen[bytes], IO[bytes]]:
        stderr = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        process = self._repository.start_process(_SETTINGS, _ARGUMENTS, stderr)
        self._stack.callback(_finish_import, process, stderr)
        return process, stderr

    @cached_property
    def _identities(self) -> list[bytes]:
        """The name and address of the author, and those of the committer."""
        try:
            lines = [self._repository.run("var", f"GIT_{r}_IDENT") for r in ("AUTHOR", "COMMITTER")]
        except GitError:
            return [_FALLBACK_IDENTITY.encode()] * 2
        return [os.fsencode(line.rsplit(" ", 2)[0]) for line in lines]


def _finish_import(process: subprocess.Popen[bytes], stderr: IO[bytes]) -> None:
    process.communicate()
    if process.returncode:
        raise _read_error(stderr)


def _read_error(stderr: IO[bytes]) -> GitError:
    stderr.seek(0)
    return create_command_error("fast-import", stderr.read())
