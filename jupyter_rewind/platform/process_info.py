"""Inspecting processes: with psutil or, on Linux, where a hook can avoid importing it, `/proc`."""

import os
from contextlib import AbstractContextManager, suppress
from pathlib import Path

lazy import psutil

from jupyter_rewind.platform import IS_LINUX

type Process = LinuxProcess | psutil.Process


class LinuxProcess:
    """The methods of `psutil.Process` that a checkpoint needs."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._directory = Path(f"/proc/{pid:d}")
        # The name is in parentheses, and can contain any character.
        head, _, tail = (self._directory / "stat").read_bytes().rpartition(b")")
        self._name, self._fields = os.fsdecode(head.partition(b"(")[2]), tail.split()
        if not self._fields:
            raise ProcessLookupError(pid)

    def name(self) -> str:
        """Return the first 15 bytes of the program's name."""
        return self._name

    def status(self) -> str:
        """Return `zombie`, or `running` for every other state."""
        return "zombie" if self._fields[0] == b"Z" else "running"

    def ppid(self) -> int:
        """Return the parent's id, or 0 if it is not visible."""
        return int(self._fields[1])

    def parent(self) -> LinuxProcess | None:
        """Return the parent, or None if it is not visible or has exited."""
        with suppress(FileNotFoundError, ProcessLookupError):
            return LinuxProcess(self.ppid())
        return None

    def terminal(self) -> int | None:
        """Return the device number of the controlling terminal."""
        return int(self._fields[4]) or None

    def create_time(self) -> float:
        """Return the same float as psutil, since a running turn stores it."""
        boot_line = Path("/proc/stat").read_bytes().partition(b"\nbtime ")[2].partition(b"\n")[0]
        return float(self._fields[19]) / os.sysconf("SC_CLK_TCK") + float(boot_line)

    def cmdline(self) -> list[str]:
        """Return the arguments. A process that sets its title can separate them with spaces."""
        text = os.fsdecode((self._directory / "cmdline").read_bytes()).removesuffix("\0")
        return text.split("\0") if "\0" in text else text.split()

    def exe(self) -> str:
        """Return the program's path, which an update may have replaced."""
        try:
            return os.readlink(self._directory / "exe").removesuffix(" (deleted)")
        except PermissionError:  # The process has disabled core dumps.
            if os.path.isabs(path := "".join(self.cmdline()[:1])) and os.access(path, os.X_OK):
                return path
            raise


def open_process(pid: int) -> Process:
    """Return the process `pid`. Use it inside `suppress_process_errors`."""
    return LinuxProcess(pid) if IS_LINUX else psutil.Process(pid)


def suppress_process_errors() -> AbstractContextManager[None, bool]:
    """Suppress the errors for a process that does not exist, or may not be inspected."""
    return suppress(OSError, ValueError, OverflowError, *(() if IS_LINUX else (psutil.Error,)))
