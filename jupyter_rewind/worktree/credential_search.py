"""Searching bytes for credentials by their format.

The patterns are stricter than those for variables, since they also run on base64 images and on
source code. Each starts with a literal, which `re` finds much faster than an alternation.
"""

import os
import re
import string
from collections.abc import Iterable, Iterator

from jupyter_rewind.kernel.credentials import is_credential_name, iter_environment_secrets
from jupyter_rewind.worktree.exclusions import contains_private_key

OVERLAP_BYTES = 512
"""The bytes of the previous chunk that a search needs, to find what spans a boundary."""
_MIN_KNOWN_SECRET_LENGTH = 12
_MAX_NAME_LENGTH = 60

_TOKENS = [
    re.compile(pattern)
    for pattern in (
        rb"sk[-_](?=[\w-]{0,80}?[A-Za-z\d]{16})(?=[\w-]{0,80}?[A-Z\d])[\w-]{16}",
        rb"gh[pousr]_[A-Za-z\d]{20}",
        rb"github_pat_\w{20}",
        rb"glpat-[\w-]{20}",
        rb"gsk_[A-Za-z\d]{20}",
        rb"hooks\.slack\.com/services/\w{9,12}/\w{9,12}/\w{20}",
        rb"hf_(?=[a-z]{0,40}[A-Z\d])[A-Za-z\d]{20}",
        rb"xox[abps]-\d{5}[\w-]{10}",
        rb"AKIA[A-Z\d]{16}(?![\w+/])",
        rb"ASIA(?=[A-Z]{0,15}\d)[A-Z\d]{16}(?![\w+/])",
        rb"AccountKey=[A-Za-z\d+/]{20}",
        rb"AIza[\w-]{35}(?![\w+/=])",
        rb"eyJ[\w-]{10,300}\.eyJ[\w-]{10}",
    )
]
_TOKEN_REST = re.compile(rb"[\w.+/-]{0,2000}[\w=-]")
# An escaped line break in JSON, or an ANSI color code in a traceback, can precede a token.
_WORD_START = re.compile(rb"(?<![A-Za-z\d])|(?<=\\[nrt])|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)")
_PASSWORD = rb"([!#$%&*+,.;=^~\w-]{1,200})"
_QUOTE = rb"""\\?["']"""
# The password after a user name: in a URL, in an HTTP client's `auth`, and in curl's `-u`.
_LOGINS = [
    re.compile(rb"://[\w.%+-]{0,80}:" + _PASSWORD + rb"@[\w\[]"),
    *(
        re.compile(start + rb"[^,()]{1,80}, ?" + _QUOTE + _PASSWORD + _QUOTE + rb"\)")
        for start in (rb"auth ?= ?\(", rb"Auth\(")
    ),
    re.compile(
        rb"""curl [^\n]{0,200}?(?<= )(?:-u ?|--user )[\\"']{0,2}[\w.@+-]{1,80}:""" + _PASSWORD
    ),
]
_NAME_ENDINGS = (
    b"key",
    b"secret",
    b"pass",
    b"password",
    b"passwd",
    b"passphrase",
    b"pwd",
    b"token",
    b"authorization",
)
# `NAME = `, with an optional type annotation; `"NAME", ` in a call; a space after an option.
_SEPARATOR = (
    rb"""(?:(?:: ?str)?\\?["']?\]? {0,40}[:=] {0,40}"""
    rb"""|(?P<argument>\\?["'], ?)|(?P<space> ))"""
)
_SPACED_NAME_PREFIX = re.compile(rb"(--|%(set_)?env )[\w-]*\Z")
_ARGUMENT_NAME_PREFIX = re.compile(rb"""(getenv|environ\.(get|setdefault)|putenv)\(\\?["']\w*\Z""")
_ASSIGNMENTS = [
    re.compile(
        ending
        + rb"(?P<end>)(?:_?\d{1,2})?"
        + _SEPARATOR
        + rb"""(?P<quote>[bfr]?\\?["'])?(?:bearer |basic |token )?"""
        rb"""(?P<value>[^\x00-\x20\x7f-\xff"'\\;&]{6,200})"""
    )
    for ending in _NAME_ENDINGS
]
_NAME_BYTES = f"{string.ascii_letters}{string.digits}_-".encode()
_RANDOM_RUN = re.compile(rb"^(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{20,}$")
_PLACEHOLDER = re.compile(
    rb"(?i)^[$%~/]|[{}<>]|\.\.\.|\*\*\*|xxx|your|example|changeme|^(pass(word)?|pwd?|secret)$"
)
_SERVICE_KEY_NAME = re.compile(rb"[A-Z\d_]+_KEY")
_EXPRESSION = re.compile(rb"[.(\[]|^[a-z_]+\d?[,)]?$")


class CredentialSearch:
    """Finds tokens, private keys, passwords, and the secrets of this process's environment."""

    def __init__(self, known_secrets: Iterable[str] = ()) -> None:
        secrets = {*iter_environment_secrets(), *known_secrets}
        self._secrets = [os.fsencode(s) for s in secrets if len(s) >= _MIN_KNOWN_SECRET_LENGTH]

    def find_offset(self, data: bytes) -> int | None:
        """Return the offset of a credential in `data`, or None."""
        return next(self._iter_offsets(data), None)

    def _iter_offsets(self, data: bytes) -> Iterator[int]:
        if contains_private_key(data):
            yield data.index(b"PRIVATE KEY")
        yield from (data.index(secret) for secret in self._secrets if secret in data)
        yield from (match.start() for match in _iter_token_matches(data))
        for pattern in _LOGINS:
            yield from (m.start() for m in pattern.finditer(data) if not _PLACEHOLDER.search(m[1]))
        lowercase = data.lower()
        for pattern in _ASSIGNMENTS:
            for match in pattern.finditer(lowercase):
                if _is_assigned_credential(data, match):
                    yield match.start()


def list_tokens(data: bytes) -> list[bytes]:
    """Return the access tokens in `data` that have the prefix of a known service."""
    matches = ((m[0], _TOKEN_REST.match(data, m.end())) for m in _iter_token_matches(data))
    return [start + (rest[0] if rest else b"") for start, rest in matches]


def _iter_token_matches(data: bytes) -> Iterator[re.Match[bytes]]:
    for pattern in _TOKENS:
        for match in pattern.finditer(data):
            if _WORD_START.match(data, match.start()) and b"xxxx" not in match[0].lower():
                yield match


def _is_assigned_credential(data: bytes, match: re.Match[bytes]) -> bool:
    """Return whether `NAME = VALUE` gives a literal secret, not a placeholder or an expression."""
    value, end = match["value"], match.start("end")
    prefix = data[max(0, end - _MAX_NAME_LENGTH) : end]
    if match["space"] and not _SPACED_NAME_PREFIX.search(prefix):
        return False
    if match["argument"] and not _ARGUMENT_NAME_PREFIX.search(prefix):
        return False
    name = prefix[len(prefix.rstrip(_NAME_BYTES)) :]
    # A constant such as `OPENAI_KEY` is a credential under the same condition as a token.
    name = b"token" if _SERVICE_KEY_NAME.fullmatch(name) and _RANDOM_RUN.search(value) else name
    is_literal = match["quote"] or (re.search(rb"\d", value) and not _EXPRESSION.search(value))
    # `api_key="OPENAI_API_KEY"` names a variable.
    is_name = is_credential_name(value.decode(), "") and not re.search(rb"\d", value)
    return bool(
        is_literal
        and not (is_name or _PLACEHOLDER.search(value))
        and is_credential_name(name.decode(), value.decode())
    )
