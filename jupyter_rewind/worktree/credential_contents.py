"""Parsing a credential file for its secrets, and recognizing a copy of it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from jupyter_rewind.kernel.credentials import is_credential_name, iter_environment_secrets
from jupyter_rewind.worktree.exclusions import has_credential_name

_MIN_SECRET_LENGTH = 8
_MIN_MARKER_LENGTH = 12
# Each small file that changes is searched for each marker.
_MAX_MARKER_COUNT = 32
_MIN_COMMON_SHARE = 0.5
_MIN_SOURCE_COMMON_SHARE = 0.9
# dotenv, shell, INI, JSON, TOML and YAML. The value is not consumed, since it may nest another.
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]{1,100})["']?[ \t]{0,80}[=:][ \t]{0,80}(?="((?:[^"\\\n]|\\.){1,4096})"|"""
    r"""'([^'\n]{1,4096})'|(([^\s"'{\[]\S{0,4095})(?:[ \t](?![#;]|\w+=)\S{1,40}){0,8}))"""
)
# The passwords of a URL, of `.netrc`, of `.pgpass`, and of a file that has nothing else.
_PASSWORD = re.compile(
    r"://[^\s/:@]{0,200}:([^\s/]{1,200})@"
    r"|(?:^[ \t]*|\blogin[ \t]+\S+[ \t]+)password[ \t]+([^\s=:]\S*)"
    r"|^[^\s:]+:(?:\d+|\*):[^\s:]+:[^\s:]+:(\S+)$"
    r"|\A([^\s=:]+=*)\Z",
    re.MULTILINE,
)
_PUBLIC_DATA = re.compile(
    r"-----BEGIN (CERTIFICATE|[A-Z ]{0,20}PUBLIC KEY)-----[\w+/=\s\\]*|(ssh|ecdsa)-[\w-]+ AAAA\S+"
)
_PUBLIC_NAME = re.compile(
    r"(?i)(id|host|name|bucket|path|file|dir|endpoint|project|sha|commit|version|model|region"
    r"|backend|column|field|type|(primary|foreign|sort|partition|join|index)_?key)$"
)
_TEMPLATE_NAME = re.compile(r"(?i)(example|sample|template|dist|defaults?)\b[^/]*$")
_SOURCE_NAME = re.compile(
    r"(?i)(\.(py[iwx]?|r|[rq]?md|rst|tex|jl|(ba|z)?sh|ps1|bat|[cm]?[jt]sx?|html|sql|c|cpp|h|cs|go"
    r"|java|kt|scala|rb|rs|php|lock)|(^|/)((Docker|Make)file[^/]*|requirements[^/]*\.txt))$"
)
_URL_NAME = re.compile(r"(?i)ur[il]$")
_WORD = re.compile(r"[\w+/.~-]+", re.ASCII)
_ALPHANUMERIC_RUN = re.compile(r"[A-Za-z\d]{16,}", re.ASCII)
# Masking a default such as `postgres`, or a name such as `customer_name`, would change other text.
_ORDINARY_WORD = re.compile(r"[A-Za-z_ -]{1,11}|(?=.*_)[A-Za-z_]{1,15}")
_PLACEHOLDER = re.compile(
    r"(?i)^<.*>$|^\$\w+$|\$[{(]|\{\{|\.\.\.|\*\*\*|xxxx|^your|[_ -]your|[_ -]here$|change[_-]?me"
)
# A file's path or an expression says where a credential is, and the user's code repeats it.
_REFERENCE = re.compile(
    r"[\w~./-]+\.(json|toml|ya?ml|ini|cfg|txt|csv|parquet|pem|key|p12|crt|pub)$"
    r"|[~.]{0,2}/[a-z_.-]+/[a-z\d_./-]+$"
    r"""|[A-Za-z_][\w.]*(\(\)$|[(\[]["'])"""
)


def decode_file(data: bytes) -> str:
    """Return the text of a file in a Unicode encoding."""
    return data.decode(json.detect_encoding(data), "replace")


def is_secret(value: str) -> bool:
    """Return whether the credential `value` is specific enough to be masked in other text."""
    is_common = _ORDINARY_WORD.fullmatch(value) or _PLACEHOLDER.search(value)
    return len(value) >= _MIN_SECRET_LENGTH and not (is_common or _REFERENCE.match(value))


def is_source_file(path: str, text: str = "") -> bool:
    """Return whether the file `path`, which has `text`, is code or a document."""
    return text.startswith("#!") or bool(_SOURCE_NAME.search(path))


@dataclass(frozen=True)
class CredentialContent:
    """One version of a credential file. It is only ever held in memory."""

    secrets: frozenset[str]
    markers: frozenset[str]
    """The strings of which a copy has at least one: `secrets` or, if there are none, lines."""
    lines: frozenset[str]
    """The lines that are not comments."""
    credential_lines: frozenset[str]
    """If there are no `secrets`, the lines that set a credential too weak to be one."""
    words: frozenset[str]

    @classmethod
    def parse_file(cls, data: bytes, path: str = "") -> CredentialContent:
        """Return the content of the credential file `path`, which has `data`."""
        full_text = "\n".join(_split_lines(decode_file(data)))
        text, lines = _PUBLIC_DATA.sub("", full_text), _split_settings(full_text)
        # A directory such as `.docker/` also has code, whose lines and hashes other code shares.
        is_source = is_source_file(path) and not has_credential_name(path)
        secrets = frozenset(filter(is_secret, _iter_credentials(text, is_source=is_source)))
        candidates = () if secrets or is_source else sorted(lines)
        long_lines = [line for line in candidates if len(line) >= _MIN_MARKER_LENGTH]
        credential_lines = list(filter(_sets_credential, long_lines))
        markers = (sorted(secrets) or credential_lines or long_lines[:1])[:_MAX_MARKER_COUNT]
        words = frozenset(_WORD.findall(full_text))
        return cls(secrets, frozenset(markers), lines, frozenset(credential_lines), words)

    def is_copied_in(self, text: str, path: str) -> bool:
        """Return whether the file `path`, which has `text`, is a copy of this one."""
        if not (markers := [marker for marker in self.markers if marker in text]):
            return False
        lines, is_source = _split_settings(text), is_source_file(path, text)
        if not self.secrets:
            # A template shares its lines with a file that was made from it.
            if _TEMPLATE_NAME.search(path):
                return False
            is_similar = len(lines & self.lines) >= _MIN_COMMON_SHARE * len(lines)
            has_credential = bool(lines & self.credential_lines)
            return lines == self.lines or (is_similar and has_credential and not is_source)
        if is_source:
            # One long token would outweigh the short script that uses it.
            for marker in sorted(markers, key=len, reverse=True):
                text = text.replace(marker, " ")
            return self._compute_common_share(text) >= _MIN_SOURCE_COMMON_SHARE
        has_all_lines = bool(self.lines) and self.lines <= lines
        return has_all_lines or self._compute_common_share(text) >= _MIN_COMMON_SHARE

    def _compute_common_share(self, text: str) -> float:
        """Return the share of the words of `text`, by their lengths, that this file has too."""
        words = _WORD.findall(text)
        common_length = sum(len(word) for word in words if word in self.words)
        return common_length / sum(map(len, words)) if words else 1


def _split_lines(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.splitlines())))


def _split_settings(text: str) -> frozenset[str]:
    return frozenset(line for line in _split_lines(text) if not line.startswith("#"))


def _sets_credential(line: str) -> bool:
    assignments = ((name, "".join(values)) for name, *values in _ASSIGNMENT.findall(line))
    return bool(_PASSWORD.search(line)) or any(is_credential_name(*pair) for pair in assignments)


def _iter_credentials(text: str, *, is_source: bool) -> Iterator[str]:
    """Yield the values that have a credential's name or position, and the words that are random.

    In source code, a random word is usually a hash.
    """
    public_words = set()
    for name, *values in _ASSIGNMENT.findall(text):
        for value in filter(None, values):
            if _PUBLIC_NAME.search(name):
                public_words.update(_WORD.findall(value))
            elif not _URL_NAME.search(name):
                yield from iter_environment_secrets({name: value.rstrip(",;")})
    yield from filter(None, map("".join, _PASSWORD.findall(text)))
    if not is_source:
        yield from filter(_is_random, set(_WORD.findall(text.replace("\\n", "\n"))) - public_words)


def _is_random(word: str) -> bool:
    return any(not (run.isalpha() or run.isdigit()) for run in _ALPHANUMERIC_RUN.findall(word))
