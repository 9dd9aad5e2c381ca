"""Searches data for byte strings of which only a fingerprint is stored.

A fingerprint has the string's length, its digest, and two bits for each of its last bytes. Those
bits let `bytes.find` select the few offsets at which the digest is compared.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator

_FILTER_LENGTH = 12
_BYTE_CLASSES = bytes(ord("0") + ((byte ^ byte >> 2 ^ byte >> 4) & 3) for byte in range(256))


def compute_fingerprint(data: bytes) -> str:
    """Return a value from which `data` can be recognized, but not read."""
    classes = data[-_FILTER_LENGTH:].translate(_BYTE_CLASSES).decode()
    return f"{len(data)}:{classes}:{_compute_digest(data)}"


class FingerprintSearch:
    """Finds the byte strings that have one of `fingerprints`. It is false if there are none."""

    def __init__(self, fingerprints: Iterable[str] = ()) -> None:
        fields = (fingerprint.split(":") for fingerprint in fingerprints)
        self._targets = [(int(size), classes.encode(), digest) for size, classes, digest in fields]
        self.max_length = max((length for length, _, _ in self._targets), default=0)

    def __bool__(self) -> bool:
        return bool(self._targets)

    def contains_match(self, data: bytes) -> bool:
        """Return whether `data` contains one of the byte strings."""
        return bool(self._targets) and any(self.iter_matches(data))

    def iter_matches(self, data: bytes) -> Iterator[bytes]:
        """Yield each of the byte strings that `data` contains, once."""
        data_classes = data.translate(_BYTE_CLASSES) if self._targets else b""
        for length, classes, digest in self._targets:
            index = data_classes.find(classes, length - len(classes))
            while index >= 0:
                end = index + len(classes)
                window = data[end - length : end]
                if _compute_digest(window) == digest:
                    yield window
                    break
                # In a run of one byte, such as a file's zeros, each offset has the same window.
                if window.count(window[0]) == length:
                    run = re.compile(re.escape(window[:1]) + b"*").match(data, end)
                    index += run.end() - end if run else 0
                index = data_classes.find(classes, index + 1)


def _compute_digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8, person=b"jupyter-rewind").hexdigest()
