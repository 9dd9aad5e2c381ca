"""The names under which library settings and module globals are stored like variables.

Only a value that differs from its default is stored, so a name that is absent has its default.
"""

from __future__ import annotations

import enum
from typing import NamedTuple

MARKER = "<settings>"
"""Present in each capture that covers settings. Those of release 0.1.0 do not."""
FILTER_ORDER = "<warning filter order>"

SETTING, GLOBAL = "setting", "global"
ALL_KEYS = "*"
"""The key of the entry for a library whose settings could not be read."""
DEFAULT_SUMMARY = "default"
"""The summary of an unchanged global, which is stored because a variable shares it."""

_PREFIXES = (f"<{SETTING} ", f"<{GLOBAL} ")


class Special(enum.Enum):
    """Values that no setting has. Stored pickles refer to this class."""

    UNSET = "unset"
    """The key does not exist."""
    DEFAULT = "default"


class SettingName(NamedTuple):
    """The parts of a name such as `<setting pandas display.max_rows>`."""

    kind: str
    source: str
    """The name of an adapter, or of a module."""
    key: str

    def __str__(self) -> str:
        return f"<{self.kind} {self.source} {self.key}>"


def is_setting(name: str) -> bool:
    """Return whether `name` is that of a library setting or a module global."""
    return name.startswith(_PREFIXES)


def is_global(name: str) -> bool:
    """Return whether `name` is that of a module global, which can share objects with variables."""
    return name.startswith(_PREFIXES[1])


def parse_setting_name(name: str) -> SettingName:
    """Return the parts of `name`, for which `is_setting` is true."""
    return SettingName(*name[1:-1].split(" ", 2))
