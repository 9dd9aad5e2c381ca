"""Detects credentials, so that no variable that holds one is stored."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from itertools import chain, islice, repeat
from types import FunctionType
from typing import Any

from .fingerprints import FingerprintSearch
from .introspection import DICT_TYPES, find_base, get_instance_dict, is_template

_CREDENTIAL_WORDS = (
    r"api_?key|secret(_value)?|password|passwd|passphrase|credentials?|authorization"
    r"|(db|pg|sql|smtp|ftp|admin)_?pass"
    r"|(access|private|secret|auth)_?key|(access|auth|api|refresh|bearer|session|hf)_?token"
)
_CREDENTIAL_NAME = re.compile(rf"({_CREDENTIAL_WORDS}|(^|_)pwd?)_?\d*$")
_LOGIN_NAME = re.compile(r"(^|_)(auth|creds|credentials)$", re.IGNORECASE)
# Loop variables and columns also have these names, so the value must look random too.
_TOKEN_NAME = re.compile(rf"(^|_)({_CREDENTIAL_WORDS})_|(^|_)(token|auth|pat)_?\d*$")
_KEY_NAME = re.compile(r"(^|_)key_?\d*$")
_RANDOM_TEXT = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.:~-]{16,}", re.ASCII)
_ALPHANUMERIC_RUN = re.compile(r"[A-Za-z\d]{16}")
_PREFIXED_TOKEN = re.compile(
    r"(sk-|sk_live_|gh[pousr]_|github_pat_|glpat-|hf_|xox[abps]-|AKIA|AIza|eyJ)(?=[\w.-]*[A-Z\d])"
    r"[\w.-]{16,}",
    re.ASCII,
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:[^\s/@]+@")
_SETTING = re.compile(r"""(?i)\b(password|pwd|api_?key)=[^\s;&{}$%<>'"()\[\]]{6,}(?![^\s;&])""")
_QUOTED_FIELD = re.compile(r"""["']([\w -]{1,60})["']\s*:\s*["']([^"']+)""")
_WORD = re.compile(r"[\w.-]{20,}", re.ASCII)
_HEADER_TYPE_NAMES = ("CaseInsensitiveDict", "Headers")
# Visited first, since an HTTP response holds its request's headers.
_PRIORITY_KEYS = ("request", "_request", "headers")
_PRIVATE_KEY = b"PRIVATE KEY-----"
_MIN_SECRET_LENGTH = 8
_MAX_STRING_LENGTH = 8192
_MAX_SEARCHED_LENGTH = 1024
_MAX_VISITED_COUNT = 150


class CredentialDetector:
    """Finds credentials by name and format, and then finds copies of them in raw data."""

    def __init__(self) -> None:
        # Never cleared: a copy remains a credential after the original is deleted.
        self._secrets: set[bytes] = {_PRIVATE_KEY}
        self._fingerprints: list[str] = []
        self._forgotten = FingerprintSearch()

    def update_forgotten_texts(self, fingerprints: list[str]) -> bool:
        """Treat the texts with these `fingerprints` as credentials. Return whether they changed."""
        is_changed, self._fingerprints = fingerprints != self._fingerprints, fingerprints
        self._forgotten = FingerprintSearch(fingerprints)
        return is_changed

    def find_credential_variables(self, variables: Mapping[str, object]) -> set[str]:
        """Return the names of the `variables` that hold a credential.

        Those credentials, and the ones in `os.environ`, are added to the known credentials.
        """
        self.add_environment_secrets()
        return {
            name
            for name, value in variables.items()
            if sum(
                self._detect_credential(key, text, key is name)
                for key, text in _iter_named_strings(name, value)
            )
        }

    def add_environment_secrets(self) -> None:
        """Add the credentials in `os.environ` to the known credentials."""
        for secret in iter_environment_secrets():
            self._add_secret(secret)

    def contains_credential(self, data: bytes, *, wide: bool = False) -> bool:
        """Return whether `data` contains a known credential. `wide` selects UTF-32, for numpy."""
        if self._forgotten.contains_match(data):
            return True
        if wide:
            return any(s.decode(errors="ignore").encode("utf-32-le") in data for s in self._secrets)
        return any(secret in data for secret in self._secrets)

    def is_credential(self, text: str, labels: Iterable[str]) -> bool:
        """Return whether `text` holds a credential, by its format or by one of its `labels`."""
        text = text[:_MAX_SEARCHED_LENGTH].strip()
        return bool(
            any(is_credential_name(label, text) for label in labels)
            or any(is_credential_name(*field) for field in _QUOTED_FIELD.findall(text))
            or _PREFIXED_TOKEN.fullmatch(text)
            or _find_embedded_credential(text)
            or self.contains_credential(text.encode(errors="surrogatepass"))
        )

    def _detect_credential(self, name: str, text: str, is_variable: bool) -> bool:
        is_directory = name.lower().endswith("pwd") and os.path.isabs(text) and os.path.isdir(text)
        category = None if is_directory else _classify_name(name)
        if match := _find_embedded_credential(text):
            self._add_secret(match)
            return True
        looks_random = bool(category and _RANDOM_TEXT.fullmatch(text))
        if (
            _PREFIXED_TOKEN.fullmatch(text)
            or (category == "credential" and is_variable)
            or (looks_random and category != "key")
        ):
            self._add_secret(text)
            return True
        return category == "credential" or (
            looks_random and is_variable and bool(_ALPHANUMERIC_RUN.search(text))
        )

    def _add_secret(self, text: str) -> None:
        if len(text) >= _MIN_SECRET_LENGTH:
            self._secrets.add(text.strip().encode(errors="surrogatepass") or _PRIVATE_KEY)


def iter_environment_secrets(environment: Mapping[str, str] | None = None) -> Iterator[str]:
    """Yield the credentials in `environment`, by default `os.environ`."""
    for name, value in (os.environ if environment is None else environment).items():
        has_credential_name = (
            _classify_name(name) and len(value) >= _MIN_SECRET_LENGTH and not os.path.exists(value)
        )
        if has_credential_name or _PREFIXED_TOKEN.fullmatch(value):
            yield value
        elif match := _URL_PASSWORD.search(value):
            yield match[0]


def is_credential_name(name: str, value: str) -> bool:
    """Return whether `name` says that `value` is a credential. A token must also look random."""
    category = _classify_name(name[-100:])
    return category == "credential" or (category == "token" and bool(_RANDOM_TEXT.fullmatch(value)))


def _find_embedded_credential(text: str) -> str | None:
    """Return a credential that is a substring of `text`, as in a connection string or header."""
    if match := _URL_PASSWORD.search(text):
        return match[0]
    if len(text) > _MAX_SEARCHED_LENGTH:
        return None
    if "=" in text and (match := _SETTING.search(text)):
        return match[0]
    tokens = (word for word in _WORD.findall(text) if _PREFIXED_TOKEN.fullmatch(word))
    return next((word for word in tokens if _ALPHANUMERIC_RUN.search(word)), None)


@lru_cache(maxsize=4096)
def _classify_name(name: str) -> str | None:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[- .]", "_", name).lower()
    categories = (("credential", _CREDENTIAL_NAME), ("token", _TOKEN_NAME), ("key", _KEY_NAME))
    return next((category for category, pattern in categories if pattern.search(name)), None)


def _iter_named_strings(name: str, root: object) -> Iterator[tuple[str, str]]:
    """Yield `(name, text)` for the strings in `root`, breadth first up to a fixed count."""
    queue: deque[tuple[str, Any]] = deque([(name, root)])
    remaining_count = _MAX_VISITED_COUNT
    while queue:
        name, item = queue.popleft()
        kind = type(item)
        children: list[tuple[str, Any]] = []
        if kind is str or kind is bytes:
            if 0 < len(item) <= _MAX_STRING_LENGTH:
                yield name, (item if kind is str else item.decode("latin-1")).strip()
        elif kind is list or kind is tuple:
            is_login_pair = len(item) == 2 and _LOGIN_NAME.search(name)
            labels = ("", "password") if is_login_pair else repeat("")
            children = list(zip(labels, item[: max(min(remaining_count, 10), 0)]))
        elif is_template(kind):
            children = [
                (name, _render_template(item)),
                *islice(_iter_template_fields(item), max(remaining_count, 0)),
            ]
        elif remaining_count > 0 and kind.__name__ != "module":
            # An exception from a user-defined type must not fail the capture.
            with suppress(Exception):
                children = [
                    pair
                    for pair in islice(_iter_named_values(item), remaining_count)
                    if type(pair[0]) is str
                ]
        remaining_count -= len(children)
        # In a mapping such as `api_keys`, the keys name services, not credentials.
        is_plural = bool(children) and _classify_name(name.rstrip("sS")) == "credential"
        for key, value in children:
            label = "token" if is_plural and not _classify_name(key[-100:]) else key[-100:]
            (queue.appendleft if key in _PRIORITY_KEYS else queue.append)((label, value))


def _render_template(template: Any) -> str:
    """Return the text of a template string, with `{}` for each value that is not a string."""
    values = (
        value[:_MAX_STRING_LENGTH] if type(value) is str else "{}" for value in template.values
    )
    return "".join(chain.from_iterable(zip(template.strings, chain(values, [""]))))


def _iter_template_fields(template: Any) -> Iterator[tuple[str, object]]:
    """Yield each value of a template string under the name that ends its expression."""
    for field in template.interpolations:
        yield field.expression.rstrip("'\"]) "), field.value


def _iter_named_values(item: Any) -> Iterable[tuple[Any, object]]:
    """Return the `(name, value)` pairs of the keys, fields or attributes of `item`."""
    kind = type(item)
    if dict_type := find_base(kind, DICT_TYPES):
        items: Iterable[tuple[Any, object]] = dict_type.items(item)
        return items
    if issubclass(kind, tuple):
        return zip(getattr(kind, "_fields", ()), tuple.__iter__(item))
    if issubclass(kind, type):
        members = vars(item).items() if item.__module__ == "__main__" else ()
        return (pair for pair in members if not pair[0].startswith("__"))
    if kind is FunctionType:
        cells = item.__closure__ if item.__module__ == "__main__" else None
        return zip(item.__code__.co_freevars, (cell.cell_contents for cell in cells or ()))
    if kind is partial or kind.__name__ in _HEADER_TYPE_NAMES:
        return list((item.keywords if kind is partial else item).items())
    if kind.__name__ == "Series" and kind.__module__.startswith("pandas"):
        # A row, or settings read from a file.
        return list(item.items()) if len(item) <= _MAX_VISITED_COUNT else ()
    slots = vars(kind).get("__slots__", ()) if kind.__module__ == "__main__" else ()
    return chain(
        get_instance_dict(item).items(), ((name, getattr(item, name, None)) for name in slots)
    )
