"""The settings adapter for how matplotlib's inline backend renders figures.

Until the first plot, `%config InlineBackend` only changes the shell's configuration. From then on
the backend has the options, and the shell's formatters have the formats that are in effect.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

from .introspection import get_instance_dict

_SECTION = "InlineBackend"
_FORMATS, _PRINT_OPTIONS = "figure_formats", "print_figure_kwargs"
# The older option for a single format. Setting it replaces `figure_formats`.
_SINGLE_FORMAT = "figure_format"
_DEFAULTS = {_FORMATS: ["png"], _PRINT_OPTIONS: {"bbox_inches": "tight"}, "close_figures": True}
_FORMAT_ALIASES = {"png2x": "retina", "jpeg": "jpg"}


class InlineBackendAdapter:
    """The options of `%config InlineBackend` and `set_matplotlib_formats`."""

    def read_settings(self, module: Any) -> dict[str, Any]:
        """Return the options that the next figure is rendered with."""
        if (shell := module.InteractiveShell._instance) is None:
            return {}
        if (backend := _get_backend()) is not None:
            settings = {key: getattr(backend, key) for key in _DEFAULTS}
        else:
            settings = dict(_DEFAULTS)
            for key, value in shell.config.get(_SECTION, {}).items():
                if key == _SINGLE_FORMAT and value:
                    settings[_FORMATS] = [value]
                elif key in _DEFAULTS:
                    settings[key] = value
        settings |= _read_formatters(shell)
        return settings | {_FORMATS: _normalize_formats(settings[_FORMATS])}

    def write_setting(self, module: Any, key: str, value: Any) -> None:
        """Set the option `key`, whether or not the backend is loaded."""
        settings = self.read_settings(module) | {key: value}
        settings[_FORMATS] = set(settings[_FORMATS])
        section = module.InteractiveShell._instance.config[_SECTION]
        section.pop(_SINGLE_FORMAT, None)
        section.update(settings)
        if (backend := _get_backend()) is not None:
            for name, option in {_SINGLE_FORMAT: "", **settings}.items():
                setattr(backend, name, option)
            backend._update_figure_formatters()  # `set_matplotlib_formats` changes no option.


def _get_backend() -> Any:
    members = get_instance_dict(sys.modules.get("matplotlib_inline.config"))
    return getattr(members.get(_SECTION), "_instance", None)


def _read_formatters(shell: Any) -> dict[str, Any]:
    """Return the formats and print options of the figure formatters, if there are any."""
    figure_type = get_instance_dict(sys.modules.get("matplotlib.figure")).get("Figure")
    formatters = shell.display_formatter.formatters.values() if figure_type else ()
    printers = (formatter.type_printers.get(figure_type) for formatter in formatters)
    keywords = [printer.keywords for printer in printers if type(printer) is partial]
    if not keywords:
        return {}
    options = {key: value for key, value in keywords[0].items() if key not in ("fmt", "base64")}
    return {_FORMATS: [part.get("fmt", "retina") for part in keywords], _PRINT_OPTIONS: options}


def _normalize_formats(formats: str | Iterable[str]) -> list[str]:
    names = [formats] if isinstance(formats, str) else formats
    unique = {_FORMAT_ALIASES.get(name, name) for name in names}
    return sorted(unique - {"png"} if "retina" in unique else unique)
