"""Tokens for immutable objects that compare by identity: sentinels, aliases and type parameters.

Such an object may appear in many separate pickles. Each names it by its token, so that all of
them load the same object: the live one, or the first that was rebuilt.
"""

from __future__ import annotations

import uuid
from typing import Any, Callable

# Sentinels and aliases do not support weak references. They are few and small.
_OBJECTS: dict[str, object] = {}
_TOKENS: dict[int, str] = {}


def get_token(singleton: object) -> str:
    """Return the token of `singleton`, assigning one on first use."""
    if id(singleton) not in _TOKENS:
        resolve_token(uuid.uuid4().hex, lambda: singleton)
    return _TOKENS[id(singleton)]


def resolve_token(token: str, create: Callable[[], object]) -> Any:
    """Return the object that `token` names, calling `create` if this process has none."""
    if token not in _OBJECTS:
        _OBJECTS[token] = create()
        _TOKENS.setdefault(id(_OBJECTS[token]), token)
    return _OBJECTS[token]
