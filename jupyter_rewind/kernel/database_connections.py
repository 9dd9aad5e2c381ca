"""Gives each open connection its adapter, and a name that lasts from one capture to the next."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from . import duckdb_instance
from .database_base import Adapter, ConnectionState
from .database_discovery import DUCKDB, ENGINE, SQLITE, FoundConnection
from .database_names import DEFAULT_CONNECTION
from .duckdb_databases import DuckdbAdapter
from .duckdb_instance import DuckdbState, Instance, InstanceState


@dataclass
class Connections:
    """The open connections of a kernel by name, for the duration of one request."""

    adapters: dict[str, Adapter] = field(default_factory=dict)
    engines: dict[str, Any] = field(default_factory=dict)
    """The in-memory SQLAlchemy engines that have not connected yet."""
    instances: list[Instance] = field(default_factory=list)
    failures: dict[str, Exception] = field(default_factory=dict)


class ConnectionRegistry:
    """Keeps the state of each connection, and no reference that would keep it open."""

    def __init__(self) -> None:
        self._states: dict[int, ConnectionState] = {}
        self._default_connections: list[object] = []
        """DuckDB keeps its default connection open, but not the Python object for it."""
        self.trusts_counters = True
        """As for `SqliteAdapter`."""

    def open_adapters(self, found: Sequence[FoundConnection]) -> Connections:
        """Return the adapters of those of `found` that are open."""
        known = {key: s for key, s in self._states.items() if s.get_referent() is not None}
        # The connection that had an instance's shared databases keeps them.
        ranks = {key: rank for rank, key in enumerate(known)}
        found = sorted(filter(_is_open, found), key=lambda c: ranks.get(id(c.value), len(ranks)))
        states = {id(c.value): known.get(id(c.value)) or _create_state(c) for c in found}
        _assign_names(found, states, {state.name for state in self._states.values()})
        self._default_connections = [c.value for c in found if DEFAULT_CONNECTION in c.paths]
        self._states, result = states, Connections()
        for connection in found:
            state, value = states[id(connection.value)], connection.value
            if connection.kind == ENGINE:
                result.engines[state.name] = value
            elif isinstance(state, DuckdbState):
                try:
                    instance = _join_instance(value, state, result.instances)
                    result.adapters[state.name] = DuckdbAdapter(value, state, instance)
                except Exception as error:
                    result.failures[state.name] = error
            else:
                result.adapters[state.name] = _import_sqlite().SqliteAdapter(
                    value, state, trusts_counters=self.trusts_counters
                )
        return result


def _import_sqlite() -> Any:
    from . import sqlite_databases  # Python can be built without `sqlite3`.

    return sqlite_databases


def _is_open(connection: FoundConnection) -> bool:
    if connection.kind == DUCKDB:
        return duckdb_instance.is_open(connection.value)
    return connection.kind == ENGINE or _import_sqlite().is_open(connection.value)


def _create_state(connection: FoundConnection) -> ConnectionState:
    if connection.kind == DUCKDB:
        return duckdb_instance.create_state(connection.value)
    if connection.kind == SQLITE:
        state: ConnectionState = _import_sqlite().create_state(connection.value)
        return state
    return ConnectionState(lambda: None)


def _assign_names(
    found: Sequence[FoundConnection], states: dict[int, ConnectionState], old_names: set[str]
) -> None:
    """Name each connection. A name stays with its connection until it leads to another one."""
    all_paths = {path for connection in found for path in connection.paths}
    for connection in found:
        state = states[id(connection.value)]
        is_replaced = state.name in all_paths or state.name == DEFAULT_CONNECTION
        if is_replaced and state.name not in connection.paths:
            state.name = ""
    taken = {state.name for state in states.values()}
    for connection in found:
        if not (state := states[id(connection.value)]).name:
            paths = sorted(connection.paths, key=lambda path: path not in old_names)
            numbered = (f"{paths[0]} {number}" for number in itertools.count(2))
            state.name = next(n for n in itertools.chain(paths, numbered) if n not in taken)
            taken.add(state.name)


def _join_instance(connection: Any, state: DuckdbState, instances: list[Instance]) -> Instance:
    """Add `connection` to the one of `instances` that it belongs to, or to a new one."""
    for instance in instances:
        if state.instance is instance.state or (
            not state.instance
            and duckdb_instance.is_same_instance(instance.members[0][0], connection)
        ):
            break
    else:
        if not state.instance:
            duckdb_instance.read_counters(connection)  # It raises if DuckDB is too old.
        instances.append(instance := Instance(state.instance or InstanceState()))
    state.instance = instance.state
    instance.members.append((connection, state))
    return instance
