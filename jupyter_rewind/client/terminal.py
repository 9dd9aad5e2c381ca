"""The terminal of `jupyter rewind`: color, the pager, progress and confirmation."""

import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from typing import TextIO
lazy import getpass
lazy import shlex
lazy import shutil
lazy import subprocess

from jupyter_rewind.commands.declaration import Frontend
from jupyter_rewind.commands.text import Line, render_lines

_PROGRESS_DELAY_SECONDS = 0.5
_PROGRESS_INTERVAL_SECONDS = 0.1
_MAX_INPUT_BYTES = 1 << 20
_ERASE_LINE = "\r\x1b[K"


def is_capable_terminal(stream: TextIO) -> bool:
    """Return whether `stream` is a terminal that interprets escape sequences."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def supports_color(stream: TextIO) -> bool:
    """Return whether to write ANSI styles to `stream`."""
    return is_capable_terminal(stream) and not os.environ.get("NO_COLOR")


def write_text(text: str, stream: TextIO) -> None:
    """Write `text` and a newline, escaping what the encoding of `stream` lacks."""
    encoding = stream.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def write_lines(lines: Iterable[Line], stream: TextIO, *, is_paged: bool = False) -> None:
    """Write `lines`. With `is_paged`, a pager shows them if they exceed the terminal's height."""
    text = render_lines(lines, color=supports_color(stream))
    if text and not (is_paged and is_capable_terminal(stream) and _run_pager(text, stream)):
        write_text(text, stream)


def _run_pager(text: str, stream: TextIO) -> bool:
    """Show `text` in the pager, and return false if it needs none or none starts."""
    if text.count("\n") + 1 < shutil.get_terminal_size().lines:
        return False
    try:
        command = shlex.split(os.environ.get("PAGER", "less"))
        # These are git's defaults: keep color, and leave the text on the screen.
        environment = {"LESS": "FRX", **os.environ}
        pager = subprocess.Popen(command or ["cat"], stdin=subprocess.PIPE, env=environment)
    except OSError, ValueError:
        return False
    with suppress(KeyboardInterrupt):
        pager.communicate(f"{text}\n".encode(stream.encoding, "backslashreplace"))
    # The pager handles Ctrl+C itself, and owns the terminal until it exits.
    while pager.returncode is None:
        with suppress(KeyboardInterrupt):
            pager.communicate()
    return True


@dataclass
class TerminalFrontend(Frontend):
    """Shows progress and questions on standard error."""

    _counts: str = ""

    def __post_init__(self) -> None:
        self._output_lock, self._is_finished = threading.Lock(), threading.Event()
        self._is_progress_shown = False

    def report_progress(self, done_count: int, total_count: int) -> None:
        self._counts = f" {done_count:,}/{total_count:,}"

    def confirm(self, lines: Iterable[Line], question: str) -> bool:
        if not self.is_interactive:
            return False
        with self._output_lock:
            self._erase_progress()
            write_lines(lines, sys.stderr)
            print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
            return sys.stdin.readline().strip().lower() in ("y", "yes")

    def read_secret(self) -> str:
        with self._output_lock, suppress(EOFError):
            self._erase_progress()
            if sys.stdin.isatty():
                return getpass.getpass("Text to forget (not shown): ")
            return sys.stdin.buffer.read(_MAX_INPUT_BYTES).decode(errors="surrogateescape")
        return ""

    @contextmanager
    def show_progress(self, label: str) -> Iterator[None]:
        """Show a spinner with `label` on a terminal, once the block has run for half a second."""
        if not is_capable_terminal(sys.stderr):
            yield
            return
        threading.Thread(target=self._draw_progress, args=(label,), daemon=True).start()
        try:
            yield
        finally:
            self.end_progress()

    def end_progress(self) -> None:
        """Erase the spinner, and draw it no more."""
        with self._output_lock:
            self._is_finished.set()
            self._erase_progress()

    def _draw_progress(self, label: str) -> None:
        start_time = time.monotonic()
        self._is_finished.wait(_PROGRESS_DELAY_SECONDS)
        for frame in cycle("|/-\\"):
            with self._output_lock:
                if self._is_finished.is_set():
                    return
                status = f"{label}{self._counts} ({time.monotonic() - start_time:.0f} s)"
                print(f"{_ERASE_LINE}{frame} {status}", end="", file=sys.stderr, flush=True)
                self._is_progress_shown = True
            self._is_finished.wait(_PROGRESS_INTERVAL_SECONDS)

    def _erase_progress(self) -> None:
        if self._is_progress_shown:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
            self._is_progress_shown = False
