"""Finding a text in the forms in which files and records encode it, and masking it."""

import json
import re
from collections.abc import Callable, Iterable
from copy import replace
from dataclasses import fields, is_dataclass
from functools import cached_property
from typing import Any, Literal, cast, get_args, get_origin
lazy import html

import msgspec

MASK = "[redacted]"

_PLAIN_RUN = re.compile(r"[A-Za-z\d_.-]+", re.ASCII)
# JSON that is nested in JSON, such as a tool call in a conversation, escapes its backslashes again.
_BACKSLASHES = rb"\\{1,7}"
_NEWLINE = rb"(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)"
# A notebook stores a source or an output as a JSON list of strings.
_LIST_SEPARATOR = rb'(?:",\s{0,16}")?'
# JSON, Python or a shell may write these after a backslash.
_ESCAPED_CHARACTERS = "\"'/\t\r !#$&()*;<>?[]`{|}"
_MAX_ESCAPE_BYTES = 48
_CUT = re.compile(r'\Z|\n|"\)|…|\.\.\.')
_REF = re.compile(r"[pltf][\da-f]{40}|x[\da-f]{32}|s[\da-f]{64}")
_FIELD_NAME = re.compile(r"[A-Za-z_]{1,24}")


def encode_text(text: str) -> bytes:
    """Return `text` as UTF-8, including lone surrogates."""
    return text.encode(errors="surrogatepass")


class TextPattern:
    """Matches `text` as it is, with either line ending, or escaped for JSON, URLs, HTML or sh."""

    def __init__(self, text: str) -> None:
        self.text = text.replace("\r\n", "\n")
        self.anchor = max(_PLAIN_RUN.findall(self.text), key=len, default="").encode()
        """The longest part of the text that is the same in every form."""

    @cached_property
    def regex(self) -> re.Pattern[bytes]:
        """The pattern for any data."""
        return self._compile_regex(b"")

    @cached_property
    def notebook_regex(self) -> re.Pattern[bytes]:
        """The pattern for a notebook, which may split the text over list items at any index."""
        return self._compile_regex(_LIST_SEPARATOR)

    @cached_property
    def wide_forms(self) -> list[bytes]:
        """The text in UTF-16 and UTF-32. Without its outer NULs, ASCII matches both byte orders."""
        encodings = "utf-16-le", "utf-32-le"
        return [self.text.encode(name, "surrogatepass").strip(b"\0") for name in encodings]

    @property
    def max_match_bytes(self) -> int:
        """An upper bound of the length of a match that has at most a few list separators."""
        escaped_count = len(_PLAIN_RUN.sub("", self.text))
        return 4 * len(self.text) + _MAX_ESCAPE_BYTES * (escaped_count + 4)

    def mask_bytes(self, data: bytes) -> bytes:
        """Return `data` with `MASK` in place of each match."""
        return self.regex.sub(MASK.encode(), data) if self.anchor in data else data

    def mask_text(self, text: str) -> str:
        """Return `text` with `MASK` in place of each match."""
        return mask_text(text, lambda _: [self])

    def mask_prefixes(self, text: str, min_length: int) -> str:
        """Return `text` with `MASK` in place of each start of the text that is cut off."""
        parts: list[str] = []
        end, start = 0, text.find(prefix := self.text[:min_length])
        while start >= 0:
            stop = start + len(prefix)
            while stop < len(text) and self.text.startswith(text[stop], stop - start):
                stop += 1
            if _CUT.match(text, stop):
                parts += text[end:start], MASK
                end = stop
            start = text.find(prefix, stop)
        return "".join([*parts, text[end:]])

    def list_line_patterns(self, min_length: int) -> list[TextPattern]:
        """Return a pattern for each line of the text that has at least `min_length` characters."""
        lines = map(str.strip, self.text.split("\n"))
        return [TextPattern(line) for line in lines if len(line) >= min_length]

    def _compile_regex(self, separator: bytes) -> re.Pattern[bytes]:
        return re.compile(separator.join(map(_build_character_pattern, self.text)))


def mask_bytes(data: bytes, patterns: Iterable[TextPattern]) -> bytes:
    """Return `data` without `patterns`. The longest goes first, since it may contain another."""
    for pattern in sorted(patterns, key=lambda pattern: -len(pattern.text)):
        data = pattern.mask_bytes(data)
    return data


def mask_text(text: str, find_patterns: Callable[[bytes], Iterable[TextPattern]]) -> str:
    """Return `text` without the patterns that `find_patterns` returns for its encoding."""
    data = encode_text(text)
    masked = mask_bytes(data, find_patterns(data))
    return text if masked == data else masked.decode(errors="replace")


def is_binary(data: bytes) -> bool:
    """Return whether `data` has a format that a mask would corrupt."""
    return b"\0" in data or data.startswith(b"%PDF")


def map_strings[T](value: T, transform: Callable[[str], str], *, is_foreign: bool = False) -> T:
    """Return a record with `transform` applied to each string that is not part of its structure.

    Refs, enum members and literals stay. So do the field names of another program's JSON, which
    `is_foreign` marks.
    """

    def map_child(child: Any) -> Any:
        return map_strings(child, transform, is_foreign=is_foreign)

    def map_key(key: Any) -> Any:
        return key if is_foreign and _FIELD_NAME.fullmatch(str(key)) else map_child(key)

    result: Any = value
    if type(value) is str:
        result = result if _REF.fullmatch(result) else transform(result)
    elif isinstance(value, dict):
        result = {map_key(key): map_child(item) for key, item in value.items()}
    elif isinstance(value, list | tuple | set | frozenset):
        result = getattr(type(value), "_make", type(value))(map(map_child, value))
    elif isinstance(value, msgspec.Struct) or is_dataclass(value):
        result = _map_fields(value, transform)
    return cast(T, result)


def _map_fields(record: Any, transform: Callable[[str], str]) -> Any:
    names = getattr(record, "__struct_fields__", None) or [f.name for f in fields(record) if f.init]
    changes = {}
    for name in names:
        old, annotation = getattr(record, name), type(record).__annotations__.get(name)
        if old and get_origin(annotation) is not Literal:
            is_foreign = dict[str, Any] in (annotation, *get_args(annotation))
            if (new := map_strings(old, transform, is_foreign=is_foreign)) != old:
                changes[name] = new
    return replace(record, **changes) if changes else record


def _build_character_pattern(character: str) -> bytes:
    data = encode_text(character)
    if _PLAIN_RUN.fullmatch(character):
        return re.escape(data)
    if character == "\n":
        return _NEWLINE + _LIST_SEPARATOR
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = [
        b"".join(rb"%bu%b" % (_BACKSLASHES, unit.encode()) for unit in units),
        b"".join(b"%%%02x" % byte for byte in data),
    ]
    forms = [b"(?i:%b)" % escape for escape in escapes]
    if character == "\\":
        forms += [rb"\\{4}", rb"\\{2}"]
    elif character in _ESCAPED_CHARACTERS:
        forms.append(_BACKSLASHES + re.escape(json.dumps(character)[-2].encode()))
    literals = encode_text(html.escape(character)), data, character.encode("cp1252", "ignore")
    return b"(?:%b)" % b"|".join([*forms, *map(re.escape, filter(None, dict.fromkeys(literals)))])
