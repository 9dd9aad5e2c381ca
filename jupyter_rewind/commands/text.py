"""Lines of styled text, and their rendering with control characters escaped."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum

# Prompts and names must not be able to move the cursor, or reorder the surrounding text.
_CONTROL_CHARACTER_PATTERN = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


class Style(Enum):
    """A text style. Its value is the SGR parameter string, and calling it styles a text."""

    BOLD = "1"
    DIM = "2"
    ADDED = "32"
    REMOVED = "31"
    WARNING = "33"
    ERROR = "1;31"
    SEQ = "35"
    COMMAND = "36"

    def __call__(self, text: object) -> Span:
        return Span(str(text), self)


@dataclass(frozen=True)
class Span:
    """Text in one style."""

    text: str
    style: Style


type Line = str | Span | tuple[Line, ...]
"""One line of output. The parts of a tuple are concatenated, and a newline is escaped."""


def escape_control_characters(text: str) -> str:
    """Return `text` with backslash escapes for control characters, except tabs and newlines."""
    return _CONTROL_CHARACTER_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text)


def to_single_line(text: str) -> str:
    """Escape control characters and newlines."""
    return escape_control_characters(text).replace("\n", "\\n")


def render_line(line: Line, *, color: bool = False) -> str:
    """Return `line` as text that is safe to print, with ANSI styles if `color` is true."""
    if isinstance(line, tuple):
        return "".join(render_line(part, color=color) for part in line)
    if isinstance(line, str):
        return to_single_line(line)
    text = to_single_line(line.text)
    return f"\x1b[{line.style.value}m{text}\x1b[0m" if color and text else text


def render_lines(lines: Iterable[Line], *, color: bool = False) -> str:
    """Join the results of `render_line` with newlines."""
    return "\n".join(render_line(line, color=color) for line in lines)


def indent_lines(lines: Iterable[Line], width: int = 2) -> list[Line]:
    """Return `lines`, each indented by `width` spaces."""
    return [(" " * width, line) for line in lines]


def truncate_lines(lines: Sequence[Line], limit: int) -> list[Line]:
    """Return the first `limit` lines, and a line that counts the others."""
    overflow = [Style.DIM(f"and {len(lines) - limit:,} more")] if len(lines) > limit else []
    return [*lines[:limit], *overflow]


def format_section(heading: str, lines: Sequence[Line]) -> list[Line]:
    """Return `heading` above the indented `lines`, or nothing if `lines` is empty."""
    return [heading, *indent_lines(lines)] if lines else []


def format_byte_count(count: float) -> str:
    """Return a size in decimal units, such as `1.5 MB`."""
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000 or unit == "GB":
            break
        count /= 1000
    return f"{count:.{0 if unit == 'B' else 1}f} {unit}"
