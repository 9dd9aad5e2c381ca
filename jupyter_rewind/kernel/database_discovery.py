"""Finds the SQLite and DuckDB connections that variables are or hold, without running code."""

from __future__ import annotations

import gc
import sys
import types
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from .database_names import DEFAULT_CONNECTION
from .introspection import MAIN_MODULE, get_instance_dict, get_lineage, parse_names
from .preemption import check_preemption

SQLITE, DUCKDB, ENGINE = "sqlite", "duckdb", "engine"

_KINDS = {
    "sqlite3.Connection": SQLITE,
    "duckdb.DuckDBPyConnection": DUCKDB,
    "_duckdb.DuckDBPyConnection": DUCKDB,
    "sqlalchemy.Engine": ENGINE,
}
# These lead to the whole process, IPython's own history database included.
_OPAQUE_TYPES = parse_names(
    """IPython ipykernel jupyter_rewind logging threading.Thread asyncio _asyncio ipywidgets
    duckdb _duckdb builtins.frame builtins.traceback builtins.code builtins.generator
    builtins.coroutine builtins.async_generator builtins.builtin_function_or_method
    sqlalchemy.Dialect sqlalchemy._Dispatch sqlalchemy.ClauseElement sqlalchemy.Mapper
    sqlalchemy.IdentityMap sqlalchemy.InstanceState sqlalchemy.LRUCache
    pandas numpy polars pyarrow matplotlib torch"""
)
_INTERNAL_TYPES = parse_names("sqlalchemy sqlite3 builtins.function")
_ATOMIC_TYPES = {str, bytes, int, float, bool, type(None)}
_MAX_VISITED_COUNT = 5000
"""For each variable."""
_MAX_CHILD_COUNT = 1000
_MAX_KEY_LENGTH = 24


@dataclass
class FoundConnection:
    """A connection, or an in-memory SQLAlchemy engine that has not opened one yet."""

    kind: str
    value: Any
    paths: list[str]
    """The expressions that lead to it, such as `store.con`, shortest first."""


def find_connections(roots: Mapping[str, object]) -> list[FoundConnection]:
    """Return the connections in `roots`, and DuckDB's default connection."""
    found: dict[int, FoundConnection] = {}
    get_default = get_instance_dict(sys.modules.get("duckdb")).get("default_connection")
    if callable(get_default):
        default = get_default()
        found[id(default)] = FoundConnection(DUCKDB, default, [DEFAULT_CONNECTION])
    for name, root in roots.items():
        for kind, value, path in _iter_connections(name, root):
            found.setdefault(id(value), FoundConnection(kind, value, [])).paths.append(path)
    for connection in found.values():
        connection.paths.sort(key=lambda path: (path != DEFAULT_CONNECTION, len(path), path))
    return list(found.values())


def _iter_connections(name: str, root: object) -> Iterator[tuple[str, object, str]]:
    queue: deque[tuple[Any, str, bool]] = deque([(root, name, False)])
    seen = {id(root)}
    while queue:
        check_preemption()
        value, path, is_internal = queue.popleft()
        lineage = get_lineage(type(value))
        kind = next((kind for key, kind in _KINDS.items() if key in lineage), None)
        if kind == ENGINE:
            yield from _iter_pooled_connections(value, path)
        elif kind:
            yield kind, value, path
        elif lineage.isdisjoint(_OPAQUE_TYPES):
            # The path to a session, cursor or function stands for whatever connection it has.
            is_internal |= not lineage.isdisjoint(_INTERNAL_TYPES)
            limit = min(_MAX_CHILD_COUNT, _MAX_VISITED_COUNT - len(seen))
            for suffix, child in islice(_iter_children(value, root), limit):
                if id(child) not in seen and type(child) not in _ATOMIC_TYPES:
                    seen.add(id(child))
                    queue.append((child, path if is_internal else path + suffix, is_internal))


def _iter_pooled_connections(engine: object, path: str) -> Iterator[tuple[str, object, str]]:
    attributes = get_instance_dict(engine)
    url = attributes.get("url")
    if str(getattr(url, "drivername", "")).partition("+")[0] not in (SQLITE, DUCKDB):
        return
    pool = get_instance_dict(attributes.get("pool"))
    # An event listener may refer to the engine again.
    holders = [pool.get(key) for key in ("_pool", "_all_conns", "connection")]
    pooled = [(kind, value, path) for kind, value, _ in _iter_connections(path, holders)]
    is_checked_out = getattr(attributes.get("pool"), "checkedout", int)()
    if not (pooled or is_checked_out) and getattr(url, "database", None) in (None, "", ":memory:"):
        yield ENGINE, engine, path
    yield from pooled


def _iter_children(value: Any, root: object) -> Iterator[tuple[str, object]]:
    """Yield each object that `value` holds, with the suffix of the expression that gives it."""
    kind = type(value)
    if issubclass(kind, type):
        if value.__module__ == MAIN_MODULE:
            yield from ((f".{key}", child) for key, child in list(vars(value).items()))
    elif issubclass(kind, types.ModuleType):
        if value is root:
            yield from _iter_attributes(value)
    elif kind is types.FunctionType:
        yield from (("", part) for part in (value.__closure__, value.__defaults__))
        yield "", value.__kwdefaults__
    elif issubclass(kind, dict):
        for index, (key, child) in enumerate(list(islice(dict.items(value), _MAX_CHILD_COUNT))):
            is_name = type(key) is str and key.isidentifier() and len(key) <= _MAX_KEY_LENGTH
            yield f"[{key if is_name else index!r}]", child
    elif kind in (list, tuple):
        yield from ((f"[{index}]", child) for index, child in enumerate(value))
    else:
        yield from _iter_attributes(value)
        # These are its slots, its items and its class.
        yield from (("", child) for child in gc.get_referents(value))


def _iter_attributes(value: object) -> Iterator[tuple[str, object]]:
    for key, child in list(get_instance_dict(value).items()):
        if type(key) is str and key.isidentifier() and not key.endswith("__"):
            yield f".{key}", child
