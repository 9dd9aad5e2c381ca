"""The text of an error: its message, any conflicts, and its hint."""

from jupyter_rewind.commands.changes import format_conflict
from jupyter_rewind.commands.declaration import CommandContext
from jupyter_rewind.commands.messages import split_hint
from jupyter_rewind.commands.text import Line, Style, indent_lines, render_lines
from jupyter_rewind.diagnostics.formatting import format_count

_MAX_CONFLICT_COUNT = 20


def format_error(error: Exception, program: str) -> list[Line]:
    """Return an `error:` line, the conflicts of a `ConflictError`, and any `hint:` line."""
    message, *details = _format_lines(error, program)
    return [(Style.ERROR("error:"), " ", message), *details]


def format_magic_error(error: Exception) -> str:
    """Return the message of IPython's `UsageError`, which adds its own label."""
    return render_lines(_format_lines(error, CommandContext().program))


def _format_lines(error: Exception, program: str) -> list[Line]:
    diagnostic = getattr(error, "diagnostic", None)
    message, hint = split_hint(diagnostic, program) if diagnostic else (str(error), "")
    lines: list[Line] = [message]
    conflicts = getattr(error, "conflicts", ())
    for change in conflicts[:_MAX_CONFLICT_COUNT]:
        lines += indent_lines(format_conflict(change))
    if (omitted_count := len(conflicts) - _MAX_CONFLICT_COUNT) > 0:
        lines.append(Style.DIM(f"  and {format_count(omitted_count, 'more conflict')}"))
    if hint:
        lines.append((Style.COMMAND("hint:"), " ", hint))
    return lines
