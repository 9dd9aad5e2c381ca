"""Comparing commits, the index and contents by their blob ids. Nothing is written."""

import hashlib
import os
from collections.abc import Collection
from typing import NamedTuple

from jupyter_rewind.git.repository import Repository, quote_path

_SUBMODULE_MODE = "160000"
_SHA1_LENGTH = 40
_RAW_DIFF = ("-z", "--raw", "--no-abbrev", "--no-renames", "--relative")


class BlobChange(NamedTuple):
    """A file's blob id before and after. None is an absent file."""

    old: str | None
    new: str | None
    changes_mode: bool


def diff_commits(repository: Repository, old: str | None, new: str) -> dict[str, BlobChange]:
    """Return the files that differ between two commits, relative to `repository.root`."""
    old = old or repository.try_run("hash-object", "-t", "tree", "--stdin")
    return _parse_raw_diff(repository.try_run("diff-tree", "-r", *_RAW_DIFF, old, new, "--"))


def diff_index(repository: Repository) -> dict[str, BlobChange]:
    """Return the staged changes, from HEAD to the index."""
    return _parse_raw_diff(repository.try_run("diff-index", "--cached", *_RAW_DIFF, "HEAD", "--"))


def read_blob(repository: Repository, blob_id: str) -> bytes:
    """Return a blob's content. No filter runs, since one may download."""
    return repository.query_binary("cat-file", "blob", blob_id)


def matches_blob(data: bytes | None, blob_id: str | None) -> bool:
    """Return whether `data` is the blob, or its checkout with CRLF. None is an absent file."""
    if data is None or blob_id is None:
        return data is None and blob_id is None
    algorithm = "sha1" if len(blob_id) == _SHA1_LENGTH else "sha256"
    return any(
        hashlib.new(algorithm, b"blob %d\0%b" % (len(form), form)).hexdigest() == blob_id
        for form in (data, data.replace(b"\r\n", b"\n"))
    )


def hash_files(repository: Repository, paths: Collection[str]) -> dict[str, str]:
    """Return the id that `git add` would give each of `paths` that is a file or a symlink."""
    locations = {path: repository.root / path for path in paths}
    ids = {
        path: repository.query("hash-object", "--stdin", stdin=os.fsencode(os.readlink(location)))
        for path, location in locations.items()
        if location.is_symlink()
    }
    files = [path for path in paths if path not in ids and locations[path].is_file()]
    lines = b"".join(quote_path(locations[path]) + b"\n" for path in files)
    output = repository.query("hash-object", "--stdin-paths", stdin=lines) if files else ""
    return ids | dict(zip(files, output.split(), strict=True))


def _parse_raw_diff(output: str) -> dict[str, BlobChange]:
    fields, changes = output.split("\0"), {}
    for header, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, new_mode, *ids, _ = header.removeprefix(":").split()
        if _SUBMODULE_MODE not in (old_mode, new_mode):
            old, new = (blob_id if blob_id.strip("0") else None for blob_id in ids)
            changes[path] = BlobChange(old, new, old_mode != new_mode)
    return changes
