"""Reads an IPython shell's variables and cached results."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

_IPYTHON_NAME = re.compile(r"_{1,3}|_i{1,3}|_i?\d+|_[iod]h|__\w+__|_exit_code")


def get_variables(shell: Any) -> dict[str, Any]:
    """Return the user's variables, without IPython's own names."""
    hidden = shell.user_ns_hidden
    return {
        name: value
        for name, value in list(shell.user_ns.items())
        if type(name) is str
        and name.isidentifier()
        and not _IPYTHON_NAME.fullmatch(name)
        and hidden.get(name, hidden) is not value
        # A cell that calls the Python API keeps using its client and its turn.
        and not str(type(value).__module__).startswith("jupyter_rewind.")
    }


def remove_cached_results(shell: Any, addresses: Collection[int]) -> None:
    """Remove the objects whose ids are in `addresses` from `Out` and `_`, to free them."""
    results = shell.user_ns.get("_oh", {})
    for number in [number for number, value in results.items() if id(value) in addresses]:
        del results[number]
        for scope in (shell.user_ns, shell.user_ns_hidden):
            scope.pop(f"_{number}", None)
    for name in ("_", "__", "___"):
        if id(value := getattr(shell.displayhook, name, "")) in addresses:
            setattr(shell.displayhook, name, "")
            for scope in (shell.user_ns, shell.user_ns_hidden):
                if scope.get(name) is value:
                    scope[name] = ""
