"""Settings adapters for the standard library."""

from __future__ import annotations

import logging
import os
import re
import sys
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import takewhile
from typing import Any

from .errors import CoverageError
from .library_adapters import POLARS_VARIABLE_PREFIXES, Settings

Filter = tuple[Any, ...]

# Its pattern matches any message, and makes it unequal to any other filter.
_IGNORE_ALL = ("ignore", re.compile("(?#jupyter-rewind)"), Warning, None, 0)
_DECIMAL_ATTRIBUTES = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")
_LOGGER_DEFAULTS = {"level": logging.NOTSET, "propagate": True, "disabled": False}
_KERNEL_LOGGERS = ("IPKernelApp", "traitlets")
_DISABLE_KEY = "disable"


class WarningsAdapter:
    """The warning filters. Each is a setting of its own, and their order is kept separately."""

    def __init__(self) -> None:
        # Inside `catch_warnings`, `warnings.filters` is a temporary copy.
        self._filters: Any = warnings.filters

    @contextmanager
    def suppress_warnings(self) -> Iterator[None]:
        """Ignore all warnings. Unlike `catch_warnings`, keep the block's changes of the filters."""
        filters = self._filters = warnings.filters
        self._filters.insert(0, _IGNORE_ALL)
        try:
            yield
        finally:
            with suppress(ValueError):  # `resetwarnings` has removed it.
                filters.remove(_IGNORE_ALL)  # type: ignore[attr-defined]
            with warnings.catch_warnings():
                pass  # This invalidates each module's record of the warnings that it has shown.

    def read_settings(self, _: Any) -> Settings:
        entries = (entry for entry in list(self._filters) if entry is not _IGNORE_ALL)
        return {_get_filter_key(entry): entry for entry in entries}

    def write_setting(self, module: Any, key: str, value: Filter) -> None:
        self.delete_setting(module, key)
        self._filters.insert(int(_IGNORE_ALL in self._filters[:1]), value)

    def delete_setting(self, _: Any, key: str) -> None:
        self._filters[:] = [entry for entry in self._filters if _get_filter_key(entry) != key]

    def list_filter_keys(self) -> list[str]:
        """Return the key of each filter, in the order in which they apply."""
        return list(self.read_settings(warnings))

    def sort_filters(self, keys: Sequence[str]) -> None:
        """Order the filters like `keys`. Any other one goes first, unless it was appended."""
        indexes = {key: index for index, key in enumerate(keys)}
        filters = self._filters
        appended = takewhile(lambda entry: _get_filter_key(entry) not in indexes, filters[::-1])
        end = len(filters) - len(list(appended))
        filters[:end] = sorted(filters[:end], key=lambda f: indexes.get(_get_filter_key(f), -1))


@lru_cache(maxsize=1024)
def _get_filter_key(entry: Filter) -> str:
    """Return a key such as `1c9a0f3e ignore FutureWarning`. A message could hold a credential."""
    action, message, category, module, line = entry
    patterns = [getattr(pattern, "pattern", pattern) for pattern in (message, module)]
    # `simplefilter` also accepts a tuple of categories.
    classes = category if type(category) is tuple else (category,)
    digest = zlib.crc32(ascii((patterns, line, classes)).encode())
    return f"{digest:08x} {action} {','.join(getattr(cls, '__name__', '') for cls in classes)}"


class LoggingAdapter:
    """Each logger's level, flags and handlers. `basicConfig` does nothing if a handler is left."""

    def __init__(self) -> None:
        self._detached: set[logging.Handler] = set()
        """Keeps alive the handlers that a later restore may attach again."""

    def read_settings(self, _: Any) -> Settings:
        manager = logging.root.manager
        settings: Settings = {_DISABLE_KEY: manager.disable}
        for name, logger in [("root", logging.root), *list(manager.loggerDict.items())]:
            if type(logger) is logging.PlaceHolder or name in _KERNEL_LOGGERS:
                continue
            members = vars(logger)
            for attribute, default in _LOGGER_DEFAULTS.items():
                if members.get(attribute, default) != default:
                    settings[f"{attribute} {name}"] = members[attribute]
            if handlers := members.get("handlers"):
                settings[f"handlers {name}"] = tuple(map(self._describe_handler, handlers))
        return settings

    def write_setting(self, _: Any, key: str, value: Any) -> None:
        if key == _DISABLE_KEY:
            logging.disable(value)
            return
        attribute, name = key.split(" ", 1)
        logger = logging.getLogger(name)
        if attribute == "level":
            logger.setLevel(value)
        elif attribute == "handlers":
            self._write_handlers(logger, value)
        else:
            setattr(logger, attribute, value)

    def delete_setting(self, module: Any, key: str) -> None:
        self.write_setting(module, key, _LOGGER_DEFAULTS.get(key.partition(" ")[0], ()))

    def _describe_handler(self, handler: logging.Handler) -> tuple[Any, ...]:
        """Return the type's name, destination, level and, if it is a plain one, the format."""
        members = vars(handler)
        destination, formatter = members.get("baseFilename"), members.get("formatter")
        if type(handler) is logging.StreamHandler:
            destination = str(getattr(handler.stream, "name", "")).strip("<>")
        layout: object = formatter and type(formatter).__name__
        if type(formatter) is logging.Formatter:
            styles = vars(logging)["_STYLES"].items()
            style = next((key for key, (cls, _) in styles if type(formatter._style) is cls), "%")
            layout = (formatter._fmt, formatter.datefmt, style)
        return type(handler).__name__, destination, members.get("level"), layout

    def _write_handlers(self, logger: logging.Logger, descriptions: Sequence[Any]) -> None:
        unused = list(logger.handlers)
        candidates = [*unused, *self._detached]
        handlers, missing = [], []
        for description in descriptions:
            handler = self._find_handler(description, candidates)
            if handler is None:
                missing.append(description[0])
            else:
                handlers.append(handler)
                candidates = [other for other in candidates if other is not handler]
        self._detached = {*self._detached, *unused} - {*handlers}
        logger.handlers = handlers
        if missing:
            raise CoverageError(f"it held a live {missing[0]}, which is gone")

    def _find_handler(
        self, description: Any, candidates: list[logging.Handler]
    ) -> logging.Handler | None:
        """Return one of `candidates` or a new console handler, set up as in `description`."""
        kind, destination, level, layout = description
        described = [(self._describe_handler(handler), handler) for handler in candidates]
        handler = next((h for other, h in described if other == description), None)
        if handler is not None:
            return handler
        if type(layout) is str:  # A formatter of another class cannot be rebuilt.
            return None
        handler = next((h for other, h in described if other[:2] == (kind, destination)), None)
        if handler is None and kind == "StreamHandler" and destination in ("stdout", "stderr"):
            handler = logging.StreamHandler(getattr(sys, destination))
        elif handler is None and kind == "NullHandler":
            handler = logging.NullHandler()
        if handler is not None:
            handler.setLevel(level)
            handler.setFormatter(layout and logging.Formatter(*layout))
        return handler


class DecimalAdapter:
    """The context of the thread that runs cells, without its flags."""

    def read_settings(self, decimal: Any) -> Settings:
        context = decimal.getcontext()
        traps = {f"trap {signal.__name__}": bool(on) for signal, on in context.traps.items()}
        return {key: getattr(context, key) for key in _DECIMAL_ATTRIBUTES} | traps

    def write_setting(self, decimal: Any, key: str, value: Any) -> None:
        if key.startswith("trap "):
            decimal.getcontext().traps[getattr(decimal, key.partition(" ")[2])] = value
        else:
            setattr(decimal.getcontext(), key, value)


class EnvironmentAdapter:
    """`os.environ`, without the options of polars. Its values must never be stored."""

    def read_settings(self, _: Any) -> Settings:
        items = os.environ.items()
        return {key: text for key, text in items if not key.startswith(POLARS_VARIABLE_PREFIXES)}

    def write_setting(self, _: Any, key: str, value: str) -> None:
        os.environ[key] = value

    def delete_setting(self, _: Any, key: str) -> None:
        del os.environ[key]


WARNINGS_ADAPTER = WarningsAdapter()
STDLIB_ADAPTERS: dict[str, tuple[str, Any]] = {
    "warnings": ("warnings", WARNINGS_ADAPTER),
    "logging": ("logging", LoggingAdapter()),
    "decimal": ("decimal", DecimalAdapter()),
}
"""By name, the module that each adapter gets, and the adapter."""
