"""The tools with which an agent saves and rolls back inside its running turn."""

from collections.abc import Iterator

from jupyter_rewind.api.results import Result
from jupyter_rewind.api.savepoints import RollbackRequest, SavepointRequest
from jupyter_rewind.commands.results import format_changes, format_result_details
from jupyter_rewind.commands.text import Line, render_lines
from jupyter_rewind.commands.tools.answers import truncate_answer
from jupyter_rewind.commands.tools.declaration import PROGRAM, Tool, ToolContext
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.diagnostics.mcp import SavepointCode
from jupyter_rewind.errors import RewindError


def rewind_save(context: ToolContext, label: str = "") -> str:
    """Save a checkpoint of files, cells and kernel variables before you try something.

    It returns the number to give to rewind_rollback, which is valid until your turn ends.
    """
    result = context.runner.run(SavepointRequest(_get_thread(context), label))
    return truncate_answer(render_lines(_format_result(result)))


def rewind_rollback(context: ToolContext, checkpoint: int, dry_run: bool = False) -> str:
    """Take back your changes to files, cells and kernel variables since a checkpoint of this turn.

    The user's edits, other agents' changes and the conversation stay, as do effects outside the
    project, such as a push or an install. The answer names what was kept: read those files again.
    """
    result = context.runner.run(RollbackRequest(_get_thread(context), checkpoint, dry_run))
    return truncate_answer(render_lines(_format_result(result)))


TOOLS: tuple[Tool, ...] = rewind_save, rewind_rollback


def _get_thread(context: ToolContext) -> str:
    threads = context.list_threads()
    if not threads:
        raise RewindError(SavepointCode.NO_CALLER())
    if len(threads) > 1:
        raise RewindError(SavepointCode.SEVERAL_CALLERS(threads=format_list(threads)))
    return threads[0]


def _format_result(result: Result) -> Iterator[Line]:
    # A rollback cannot be repeated for a second page, so what it left comes before the changes.
    yield result.summary
    yield from format_result_details(result, PROGRAM)
    yield from ["Changes:"] if result.changes else []
    yield from format_changes(result.changes, None)
