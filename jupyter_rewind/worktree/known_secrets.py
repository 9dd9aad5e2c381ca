"""The secrets of the workspace's credential files, and the texts that were forgotten."""

import os
from collections.abc import Iterable, Mapping
from copy import replace
from dataclasses import dataclass, field
from functools import lru_cache

from jupyter_rewind.history.conversation import Conversation
from jupyter_rewind.history.redaction import TextPattern, encode_text, mask_text
from jupyter_rewind.history.tool_calls import mask_native_calls, may_have_native_calls
from jupyter_rewind.kernel.fingerprints import FingerprintSearch, compute_fingerprint
from jupyter_rewind.worktree.file_identity import get_move_identity
lazy from jupyter_rewind.kernel.credentials import iter_environment_secrets
lazy from jupyter_rewind.worktree.credential_contents import (
    CredentialContent,
    decode_file,
    is_secret,
    is_source_file,
)
lazy from jupyter_rewind.worktree.credential_search import list_tokens

MAX_CREDENTIAL_FILE_BYTES = 64 << 10
MAX_CREDENTIAL_FILE_COUNT = 256
# A guess can be checked against a fingerprint, so a secret that could be guessed gets none.
_MIN_FINGERPRINTED_LENGTH = 20
_MAX_FINGERPRINT_COUNT = 64
_MAX_IDENTITY_COUNT = 2 * MAX_CREDENTIAL_FILE_COUNT
_get_pattern = lru_cache(4096)(TextPattern)


@dataclass(frozen=True)
class CredentialIndex:
    """What the store keeps, so that a later process knows a secret that has since been replaced."""

    sizes: dict[str, int] = field(default_factory=dict)
    """By the fingerprint of a long secret, the size of its file."""
    compared: tuple[str, ...] = ()
    """The move identities of the credential files that the stored files were compared with."""
    copies: tuple[str, ...] = ()
    """The move identities of the copies that were found."""


def get_copy_sizes(size: int) -> range:
    """Return the sizes that a slightly edited copy of a file of `size` bytes can have."""
    return range(size // 2, 2 * size + 128)


class KnownSecrets:
    """Recognizes copies of credential files, and finds secrets in other text."""

    def __init__(self) -> None:
        self.index = CredentialIndex()
        self.forgotten = FingerprintSearch()
        self.values: frozenset[str] = frozenset()
        """The secrets of every credential file that this process has read."""
        self.max_copy_bytes = 0
        self._contents: dict[str, tuple[int, CredentialContent]] = {}
        """By move identity. Replaced and deleted files stay, since a copy outlives them."""
        self._markers: set[bytes] = set()
        """A UTF-8 copy has one of these, which is cheaper to test than each of `_contents`."""
        self._fingerprints: set[str] = set()
        self._retired = FingerprintSearch()
        """The secrets of `index` that this process has not read."""
        self._is_first_update = True

    def has_read_file(self, identity: str) -> bool:
        """Return whether the credential file with this move identity was added."""
        return identity in self._contents

    def add_files(self, files_by_identity: Mapping[str, tuple[str, bytes]]) -> set[int]:
        """Add credential files, each a path with its data.

        Return the sizes of the stored files that may be their copies.
        """
        index = self.index
        copy_sizes: set[int] = set()
        sizes, compared = dict(index.sizes), dict.fromkeys(index.compared)
        for identity, (path, data) in files_by_identity.items():
            content = CredentialContent.parse_file(data, path)
            self._contents[identity] = len(data), content
            if content.markers and not (self._is_first_update and identity in compared):
                copy_sizes.update(get_copy_sizes(len(data)))
            # U+FFFD stands for the bytes of another encoding.
            self._markers.update(max(m.split("\ufffd"), key=len).encode() for m in content.markers)
            secrets = sorted(s for s in content.secrets if len(s) >= _MIN_FINGERPRINTED_LENGTH)
            fingerprints = [compute_fingerprint(encode_text(secret)) for secret in secrets]
            self._fingerprints.update(fingerprints)
            if identity not in compared:
                compared[identity] = None
                sizes = _append_items(sizes, dict.fromkeys(fingerprints, len(data)))
        if files_by_identity:
            self._contents = dict(list(self._contents.items())[-_MAX_IDENTITY_COUNT:])
            self.values = frozenset().union(*(c.secrets for _, c in self._contents.values()))
            self.index = replace(
                index, sizes=sizes, compared=tuple(compared)[-_MAX_IDENTITY_COUNT:]
            )
        self._is_first_update = False
        self._retired = FingerprintSearch(sizes.keys() - self._fingerprints)
        all_sizes = [*sizes.values(), *(size for size, _ in self._contents.values())]
        self.max_copy_bytes = max(map(_get_max_copy_bytes, all_sizes), default=0)
        return copy_sizes

    def detect_copy(self, path: str, status: os.stat_result, data: bytes) -> bool:
        """Return whether the file `path` with `data` is a copy, and if so add it to `index`."""
        if self.is_known_copy(path, status):
            return True
        if is_copy := self._is_copy(path, data):
            copies = (*self.index.copies, get_move_identity(path, status))
            self.index = replace(self.index, copies=copies[-_MAX_IDENTITY_COUNT:])
        return is_copy

    def is_known_copy(self, path: str, status: os.stat_result) -> bool:
        """Return whether the file was detected as a copy, and has not been written since."""
        return bool(self.index.copies) and get_move_identity(path, status) in self.index.copies

    def is_forgotten(self, name: str) -> bool:
        """Return whether the file name `name` contains a forgotten text."""
        return bool(self.forgotten) and self.forgotten.contains_match(os.fsencode(name))

    def find_patterns(self, data: bytes) -> list[TextPattern]:
        """Return a pattern for each secret, also of `os.environ`, that `data` may contain."""
        matches = [*self.forgotten.iter_matches(data), *self._retired.iter_matches(data)]
        texts = {
            *self.values,
            *filter(is_secret, iter_environment_secrets()),
            *(match.decode(errors="replace") for match in matches),
        }
        return [pattern for pattern in map(_get_pattern, texts) if pattern.anchor in data]

    def mask_secrets(self, text: str) -> str:
        """Return a command or message without known secrets, or tokens of known services."""
        return mask_text(text, self._find_command_patterns)

    def mask_calls(self, conversation: Conversation, data: bytes) -> Conversation:
        """Return `conversation`, whose JSON is `data`, without known secrets in its tool calls."""
        if may_have_native_calls(data) and (patterns := self._find_command_patterns(data)):
            return mask_native_calls(conversation, lambda text: mask_text(text, lambda _: patterns))
        return conversation

    def _find_command_patterns(self, data: bytes) -> list[TextPattern]:
        tokens = (_get_pattern(token.decode()) for token in set(list_tokens(data)))
        return [*self.find_patterns(data), *tokens]

    def _is_copy(self, path: str, data: bytes) -> bool:
        for secret in self._retired.iter_matches(data) if self._retired else ():
            # Of that file only the size is known, which does not tell a copy from a script.
            sizes = get_copy_sizes(self.index.sizes[compute_fingerprint(secret)])
            if len(data) in sizes and not is_source_file(path, decode_file(data)):
                return True
        if b"\0" not in data and not any(map(data.__contains__, self._markers)):
            return False
        text = decode_file(data)
        return any(
            content.is_copied_in(text, path)
            for size, content in self._contents.values()
            if len(data) <= _get_max_copy_bytes(size)
        )


def _get_max_copy_bytes(size: int) -> int:
    return 4 * size + 1024


def _append_items(old: Mapping[str, int], new: Mapping[str, int]) -> dict[str, int]:
    items: Iterable[tuple[str, int]] = (item for item in old.items() if item[0] not in new)
    return dict([*items, *new.items()][-_MAX_FINGERPRINT_COUNT:])
