"""Process state that is restored like variables, under names in angle brackets."""

from __future__ import annotations

import importlib
import os
import random
import re
import sys
import sysconfig
from contextlib import suppress
from typing import Any

from .setting_names import FILTER_ORDER, MARKER, Special, is_setting
from .settings import REGISTRY
from .summaries import summarize_value

ENVIRONMENT = "<environment>"
DIRECTORY = "<working directory>"
PATH = "<sys.path>"
RANDOM = "<random state>"
NUMPY_RANDOM = "<numpy random state>"
TORCH_RANDOM = "<torch random state>"
INLINE_BACKEND = "<inline backend>"

INCIDENTAL = {RANDOM, NUMPY_RANDOM, TORCH_RANDOM, INLINE_BACKEND, MARKER, FILTER_ORDER}
# Loading other variables imports modules, and these determine where those are found.
RESTORED_FIRST = {ENVIRONMENT, DIRECTORY, PATH}

_INLINE_BACKEND_MODULE = "matplotlib_inline.backend_inline"
_INSTALLATION_ENTRY = re.compile(r"[\\/](python3\.?\d+t?(\.zip)?|(site|dist)-packages)([\\/]|$)")


def read_state() -> dict[str, Any]:
    """Return the process state by name, except the environment, which is never stored."""
    state: dict[str, Any] = {PATH: list(sys.path), RANDOM: random.getstate()}
    with suppress(OSError):  # It may have been deleted.
        state[DIRECTORY] = os.getcwd()
    if hasattr(numpy_random := sys.modules.get("numpy.random"), "get_state"):
        state[NUMPY_RANDOM] = numpy_random.get_state(legacy=False)  # type: ignore[union-attr]
    torch: Any = sys.modules.get("torch")
    if hasattr(torch, "get_rng_state"):
        gpus = torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []
        state[TORCH_RANDOM] = (torch.get_rng_state(), gpus)
    if _INLINE_BACKEND_MODULE in sys.modules:
        state[INLINE_BACKEND] = True
    return state


def read_environment() -> dict[str, Any]:
    """Return the value of `ENVIRONMENT`: the variables that were changed, except by imports."""
    return REGISTRY.environment.read_changes()


def write_state(name: str, value: Any) -> None:
    """Set the process state `name` to `value`."""
    if name == ENVIRONMENT:
        REGISTRY.environment.write_changes(value)
    elif name == DIRECTORY:
        os.chdir(value)
    elif name == PATH:
        sys.path[:] = _adapt_import_path(value)
    elif name == RANDOM:
        random.setstate(value)
    elif name == NUMPY_RANDOM:
        importlib.import_module("numpy.random").set_state(value)
    elif name == TORCH_RANDOM:
        torch = importlib.import_module("torch")
        torch.set_rng_state(value[0])
        if value[1]:
            torch.cuda.set_rng_state_all(value[1])
    elif name == INLINE_BACKEND:
        # The first plot does this. Without it, a restored figure is displayed as text.
        for module in ("matplotlib.pyplot", _INLINE_BACKEND_MODULE):
            importlib.import_module(module)


def _adapt_import_path(stored: list[Any]) -> list[Any]:
    """If another Python installation stored this `sys.path`, substitute this one's entries."""
    if stored == sys.path:
        return stored
    required = {sysconfig.get_path("stdlib"), sysconfig.get_path("purelib")}
    if all(entry in stored for entry in required if entry in sys.path):
        return stored
    foreign = [entry for entry in stored if _INSTALLATION_ENTRY.search(str(entry))]
    if not foreign:
        return stored
    index = stored.index(foreign[0])
    own = [entry for entry in sys.path if entry not in stored or entry in foreign]
    return [*stored[:index], *own, *(entry for entry in stored[index:] if entry not in foreign)]


def summarize_state(name: str, value: Any) -> str:
    """Return a short description of the process state `name`."""
    if name == DIRECTORY:
        return str(value).encode(errors="replace").decode()
    if name in (MARKER, INLINE_BACKEND):
        return "enabled"
    if is_setting(name):
        return _summarize_setting(value)
    return f"{len(value)} entries" if name in (*RESTORED_FIRST, FILTER_ORDER) else "random state"


def _summarize_setting(value: object) -> str:
    if value is None or value is Special.UNSET:
        return "None" if value is None else "unset"
    return summarize_value(value, show_content=True)
