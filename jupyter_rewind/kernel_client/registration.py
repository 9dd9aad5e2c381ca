"""The runtime files through which kernels that no server manages are found.

Kernels import this module as they start, and the hook on every prompt, so its eager imports are
only those of `json`.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
lazy import socket

lazy from jupyter_core.paths import jupyter_runtime_dir

from jupyter_rewind.platform import IS_LINUX
from jupyter_rewind.platform.processes import is_process_running as is_process_running

type Json = dict[str, Any]

UNNAMED_PREFIX = "<kernel"
"""Starts the file name that stands for the notebook of a kernel which knows none."""


class Registration:
    """The content of a kernel's runtime file. A dataclass is too slow to import."""

    def __init__(self, fields: Json) -> None:
        self.pid = int(fields["pid"])
        self.parent_pid: str | None = fields["parent_pid"]
        """`JPY_PARENT_PID`, which names the process that launched the kernel."""
        self.host: str = fields["host"]
        self.start_time = float(fields["start_time"])
        self.path = str(fields["path"])
        """The absolute path of its notebook, or a name in its initial working directory."""
        self.address: str | int = fields["address"]
        """The path of a Unix socket or, on Windows, a loopback port."""
        self.token: str = fields["token"]

    def write_file(self) -> None:
        """Create or replace the runtime file, which only its owner can read."""
        path = self._get_file_path()
        for directory in (get_runtime_directory(), os.path.dirname(path)):
            os.makedirs(directory, 0o700, exist_ok=True)
        with open(
            os.open(f"{path}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w"
        ) as file:
            file.write(json.dumps(vars(self)))
        os.replace(f"{path}.new", path)

    def delete_files(self) -> None:
        """Delete the runtime file and the socket."""
        with suppress(OSError):
            os.unlink(self._get_file_path())
        if isinstance(self.address, str):
            with suppress(OSError):
                os.unlink(self.address)
                os.rmdir(os.path.dirname(self.address))

    def _get_file_path(self) -> str:
        return os.path.join(_get_registry_directory(), f"{self.host}-{self.pid}.json")


def choose_unnamed_path(directory: str) -> str:
    """Return the first of `<kernel>`, `<kernel 2>` and so on that is free in `directory`."""
    used_paths = {other.path for other in iter_registrations() if is_process_running(other.pid)}
    suffixes = ("", *(f" {number}" for number in range(2, len(used_paths) + 2)))
    paths = (os.path.join(directory, f"{UNNAMED_PREFIX}{suffix}>") for suffix in suffixes)
    return next(path for path in paths if path not in used_paths)


def get_runtime_directory() -> str:
    """Return Jupyter's runtime directory. The common cases avoid importing jupyter_core."""
    if directory := os.environ.get("JUPYTER_RUNTIME_DIR"):
        return directory
    if IS_LINUX and not {"JUPYTER_DATA_DIR", "XDG_DATA_HOME"} & os.environ.keys():
        return os.path.expanduser("~/.local/share/jupyter/runtime")
    return jupyter_runtime_dir()


def _get_registry_directory() -> str:
    return os.path.join(get_runtime_directory(), "rewind-kernels")


def iter_registrations() -> Iterator[Registration]:
    """Yield this host's registrations, stale ones included."""
    directory = _get_registry_directory()
    for name in os.listdir(directory) if os.path.isdir(directory) else ():
        if not name.endswith(".json"):
            continue
        try:
            with open(os.path.join(directory, name), "rb") as file:
                registration = Registration(json.load(file))
        except OSError, ValueError, KeyError, TypeError:
            continue
        # Several hosts may share one home directory.
        if registration.host == socket.gethostname():
            yield registration
