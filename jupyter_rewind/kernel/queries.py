"""Runs a function on copies of stored variables, and then resets the process state."""

from __future__ import annotations

import importlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from . import process_state
from .chunks import ChunkSource
from .copies import StoredVariables, VariableLoadError
from .errors import CoverageError
from .loader import format_exception
from .settings_state import preserve_settings

Json = dict[str, Any]

# Another Python installation's packages must not be imported into this one.
_INSTALLATION_ENTRY = re.compile(r"python3\.?\d+|(site|dist)-packages|[\\/](DLLs|Lib)$")


@dataclass
class QueryContext:
    """The state that persists between the queries of one process."""

    namespace: dict[str, Any]
    """The live variables."""
    process_id: str = ""
    cache: dict[str, Any] = field(default_factory=dict)
    """What one query leaves for the next. A kernel empties it at each cell."""
    bound_names: set[str] = field(default_factory=set)
    """The live variables that queries bound since the last capture."""

    def take_bound_names(self) -> set[str]:
        """Return `bound_names`, and empty it."""
        names, self.bound_names = self.bound_names, set()
        return names


PROCESS_CONTEXT = QueryContext({})
"""The context of queries that a client runs in its own process, which has no live variables."""
CURRENT_CONTEXT: ContextVar[QueryContext] = ContextVar("query_context")


def run_query(
    context: QueryContext, source: ChunkSource, function: str, inputs: Sequence[Json], args: Json
) -> Json:
    """Call `function`, named `MODULE.FUNCTION`, and return its `result` or an `error` clause."""
    module, _, name = function.partition(".")
    call = getattr(importlib.import_module(f".{module}", __package__), name)
    stored = [StoredVariables(source, description["groups"]) for description in inputs]
    reset = CURRENT_CONTEXT.set(context)
    try:
        with preserve_process_state():
            for variables, description in zip(stored, inputs):
                _extend_import_path(variables, description["directory"])
            return {"result": call(*stored, **args)}
    except CoverageError as error:
        return {"error": str(error)}
    except (Exception, SystemExit) as error:
        return {"error": format_exception(error)}
    finally:
        CURRENT_CONTEXT.reset(reset)


class _MutedStream:
    """Discards what a query writes. Other threads may show progress."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> Any:
        # An object that was created during the query, such as a log handler, may keep this stream.
        return len(text) if CURRENT_CONTEXT.get(None) else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def preserve_process_state() -> Iterator[None]:
    """Discard the block's output and figures, and undo its changes of state and settings."""
    state = process_state.read_state()
    figure_numbers = _get_figure_numbers()
    stdout: Any = _MutedStream(sys.stdout)
    stderr: Any = _MutedStream(sys.stderr)
    try:
        with preserve_settings(), redirect_stdout(stdout), redirect_stderr(stderr):
            yield
    finally:
        # An unpickled figure registers with pyplot, which would show it below the next cell.
        for number in _get_figure_numbers() - figure_numbers:
            sys.modules["matplotlib.pyplot"].close(number)
        for name, value in state.items():
            process_state.write_state(name, value)


def _get_figure_numbers() -> set[int]:
    return set(getattr(sys.modules.get("matplotlib.pyplot"), "get_fignums", list)())


def _extend_import_path(variables: StoredVariables, directory: str | None) -> None:
    """Append the stored `sys.path`, so that the workspace's own modules can be imported."""
    if directory is None:
        return
    with suppress(KeyError, VariableLoadError):
        for entry in ("", *map(str, variables[process_state.PATH])):
            path = os.path.join(directory, entry)
            if path not in sys.path and not _INSTALLATION_ENTRY.search(entry):
                sys.path.append(path)
