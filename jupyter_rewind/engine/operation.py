"""How a request runs: its handler, its lock, and what follows it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from importlib import import_module
from typing import Any, cast

type Handler = Callable[[Any, Any], Any]


class Lock(Enum):
    """How an operation uses the workspace lock."""

    NONE = auto()
    """The handler gets a `HistoryReader`."""
    EXCLUSIVE = auto()
    """The handler gets a `LockedWorkspace`."""
    PHASED = auto()
    """The handler gets the `Workspace`, and releases the lock to wait for an agent or kernel."""


@dataclass(frozen=True)
class Operation:
    """How a request runs. Its permission is `Request.is_read_only`, which REST checks."""

    handler: Handler | str
    """A function, or `MODULE:FUNCTION` in this package, which `load_handler` imports."""
    lock: Lock
    notifies: bool = True
    """Whether front ends are told of a change afterwards, unless it is a dry run."""
    retries_stale_plan: bool = False
    starts_gc: bool = False
    read_only_handler: Handler | str | None = None
    """Replaces a `handler` that also updates the store, for a caller that may not write."""

    def load_handler(self, *, may_write: bool) -> Handler:
        """Return the handler for a caller that has or lacks `may_write`, importing it if needed."""
        handler = self.handler if may_write else self.read_only_handler or self.handler
        if not isinstance(handler, str):
            return handler
        module_name, function_name = handler.split(":")
        return cast(Handler, getattr(import_module(f".{module_name}", __package__), function_name))


Query = partial(Operation, notifies=False)
"""An operation that changes nothing that front ends show."""
