"""The kernel's handle on the process that records its cell runs."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress

from jupyter_rewind.platform.processes import get_detach_options

CELL_STARTED, CELL_ENDED = b"start\n", b"end\n"
"""The lines that the run recorder reads from its standard input."""
KERNEL_PID_VARIABLE = "JUPYTER_REWIND_KERNEL_PID"


class RecorderProcess:
    """A child process that runs `client.run_recorder`. Its failures never reach a cell."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "jupyter_rewind.client.run_recorder"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={**environment, KERNEL_PID_VARIABLE: str(os.getpid())},
                **get_detach_options(),  # An interrupt goes to the kernel's process group.
            )
            assert self._process.stdin
            # The pipe fills up if the process is suspended.
            os.set_blocking(self._process.stdin.fileno(), False)

    def send_event(self, line: bytes) -> None:
        """Write `line` to the process, unless it has exited, as it does without `record_runs`."""
        if self._process and self._process.stdin and self._process.poll() is None:
            with suppress(OSError):
                self._process.stdin.write(line)

    def close(self) -> None:
        """Have the process finish its work and exit."""
        if self._process and self._process.stdin:
            self._process.stdin.close()
