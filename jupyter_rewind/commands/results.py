"""The text of a `Result`, and the declaration of a command that returns one."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jupyter_rewind.api.results import Result, StaleCell
from jupyter_rewind.commands.changes import (
    format_change_content,
    format_conflict,
    format_signed_change,
)
from jupyter_rewind.commands.declaration import EXIT_DONE, EXIT_INCOMPLETE, Command, Invocation
from jupyter_rewind.commands.messages import format_diagnostic
from jupyter_rewind.commands.text import Line, Style, format_section, indent_lines, truncate_lines
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.merge.changes import Change, VariableFate
from jupyter_rewind.merge.package_changes import PackageChange

_MAX_CHANGE_COUNT = 200
_MAX_LIST_LENGTH = 20


def declare_result_command(**fields: Any) -> Command[Result]:
    """Return a `Command` with `fields`, and the defaults for a response of type `Result`."""
    defaults: dict[str, Any] = {
        "format_response": format_result,
        "has_written": lambda result: result.done,
        "get_exit_code": get_exit_code,
    }
    return Command(**(defaults | fields))


def get_exit_code(result: Result) -> int:
    """Return `EXIT_INCOMPLETE` if an operation ran and left something unrestored."""
    return EXIT_INCOMPLETE if result.done and not result.complete else EXIT_DONE


def format_result(result: Result, invocation: Invocation) -> Iterator[Line]:
    """Yield the lines of a completed operation or of a preview."""
    program = invocation.context.program
    yield Style.BOLD(format_diagnostic(result.headline, program))
    yield from format_changes(result.changes, None if result.done else format_change_content)
    for change in result.conflicts[:_MAX_LIST_LENGTH]:
        yield from format_conflict(change)
    yield from format_result_details(result, program)
    heading = "The lesson:" if result.freed is None else "The summary:"
    yield from format_section(heading, (result.text or "").splitlines())
    if result.prompt and result.done:
        prompt_lines = result.prompt.splitlines()
        yield from format_section("The prompt, to edit and send again:", prompt_lines)
    if result.done and result.stale_cells:
        yield f"`{program} run-stale` runs the stale cells in order."
    if result.done and result.tip:
        yield Style.DIM(f"`{_format_inverse_command(result, invocation)}` takes this back.")


def format_changes(
    changes: Sequence[Change],
    format_content: Callable[[Change], list[Line]] | None,
    limit: int | None = _MAX_CHANGE_COUNT,
) -> Iterator[Line]:
    """Yield the titles of the first `limit` changes, each above its `format_content`."""
    shown = changes[:limit]
    for change in shown:
        yield "  ", format_signed_change(change)
        yield from indent_lines(format_content(change) if format_content else (), 6)
    if omitted_count := len(changes) - len(shown):
        yield Style.DIM(f"  and {omitted_count:,} more")


def format_result_details(result: Result, program: str) -> Iterator[Line]:
    """Yield the lines for every field except the headline, changes, text and prompt."""
    kept_names: dict[str, list[str]] = {}
    for variable in result.variables:
        if variable.fate == VariableFate.KEPT:
            kept_names.setdefault(variable.path, []).append(variable.name)
    for path, names in kept_names.items():
        yield f"Variables kept in {path}: {format_list(names)}"
    sections = {
        "Not covered:": list(map(str, result.skipped)),
        "Effects of these commands outside the workspace stay:": result.commands,
        "Stale cells:" if result.done else "Cells that would be stale:": [
            format_stale_cell(cell) for cell in result.stale_cells
        ],
    }
    for heading, lines in sections.items():
        yield from format_section(heading, truncate_lines(lines, _MAX_LIST_LENGTH))
    yield from format_packages(result.packages, result.package_commands)
    yield from (format_diagnostic(diagnostic, program) for diagnostic in result.diagnostics)
    yield from (f"Queued, and not sent: {prompt}" for prompt in result.queued)


def format_packages(packages: Sequence[PackageChange], commands: Sequence[str]) -> Iterator[Line]:
    """Yield the changed packages, and the whole commands that put them back."""
    summaries = [package.summary for package in packages]
    yield from format_section("Packages:", truncate_lines(summaries, _MAX_CHANGE_COUNT))
    heading = "To put them back, run this in a shell and restart the kernel:"
    yield from format_section(heading, [Style.COMMAND(command) for command in commands])


def format_stale_cell(cell: StaleCell) -> str:
    """Return the cell's notebook, its number and the reason."""
    return f"{cell.path} cell {cell.index + 1}: {cell.reason}"


def _format_inverse_command(result: Result, invocation: Invocation) -> str:
    context = invocation.context
    command = f"{context.program} {'redo' if invocation.command.name == 'undo' else 'undo'}"
    if invocation.options.thread or context.thread not in (None, result.thread):
        return f"{command} --thread {shlex.quote(result.thread)}"
    return command
