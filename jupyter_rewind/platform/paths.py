"""Paths as users type them, and names that a file system does not distinguish."""

import os
import posixpath
lazy import ntpath
lazy import re
lazy import unicodedata
lazy from typing import Literal

from jupyter_rewind.platform import IS_WINDOWS


def normalize_separators(path: str) -> str:
    """Return `path` with `/` separators. Except on Windows, a backslash is part of a name."""
    return path.replace("\\", "/") if IS_WINDOWS else path


def is_anchored(path: str) -> bool:
    """Return whether `path` starts at a root or, on Windows, at a drive or share."""
    return any(ntpath.splitroot(path)[:2]) if IS_WINDOWS else path.startswith("/")


def join_typed_path(directory: str, path: str | os.PathLike[str]) -> str:
    """Return the typed `path` below `directory`, with `/` separators, unless it is absolute."""
    text = normalize_separators(os.path.expanduser(path))
    return text if is_anchored(text) else posixpath.join(directory, text)


def make_relative(path: str, directory: str | os.PathLike[str]) -> str:
    """Return an absolute `path` relative to `directory`, if there is one, with `/` separators."""
    if is_anchored(path):
        try:
            path = (ntpath if IS_WINDOWS else posixpath).relpath(path, directory)
        except ValueError:  # It is on another drive.
            return normalize_separators(path)
    return normalize_separators(path)


def escape_separators(line: str) -> str:
    """Return a typed `line` in which `shlex.split` keeps the backslashes of Windows paths."""
    if not IS_WINDOWS:
        return line
    # `shlex` takes single-quoted text literally, and `\'` as an apostrophe.
    pattern = r"""(\\'|'[^']*')|"[^"]*"|\\"""
    return re.sub(pattern, lambda match: match[1] or match[0].replace("\\", "\\\\"), line)


def compose_name(name: str) -> str:
    """Return `name` in NFC, as keyboards type it. macOS programs often store names in NFD."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def fold_name(name: str) -> str:
    """Return a key that is equal for names which a file system may not distinguish."""
    return compose_name(compose_name(name).upper().casefold())


def list_other_spellings(name: str) -> set[str]:
    """Return `name` in the opposite case and in the other Unicode forms."""
    forms: tuple[Literal["NFC", "NFD"], ...] = () if name.isascii() else ("NFC", "NFD")
    return {name.swapcase(), *(unicodedata.normalize(form, name) for form in forms)} - {name}
