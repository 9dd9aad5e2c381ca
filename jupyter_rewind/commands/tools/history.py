"""The tools that read the history. Each runs the command of `jupyter rewind` that does the same."""

from collections.abc import Iterable, Sequence
from copy import replace
from typing import Any, cast

from jupyter_rewind.api.inspection import BlameLine, CatRequest, Origin
from jupyter_rewind.commands.arguments import REVISION_PATTERN
from jupyter_rewind.commands.declaration import CommandContext, Frontend, Invocation
from jupyter_rewind.commands.grammar import parse_command
from jupyter_rewind.commands.inspection_formatting import format_blame
from jupyter_rewind.commands.paging import iter_content_pages
from jupyter_rewind.commands.text import Line
from jupyter_rewind.commands.tools.answers import format_lines_page, format_text_page
from jupyter_rewind.commands.tools.declaration import Tool, ToolContext
from jupyter_rewind.commands.tools.file_text import iter_file_text
from jupyter_rewind.diagnostics.mcp import McpCode
from jupyter_rewind.diagnostics.revisions import RevisionCode
from jupyter_rewind.errors import UsageError
lazy from jupyter_rewind.engine.inspection.paths import split_unit_name


def rewind_list(
    context: ToolContext,
    text: str = "",
    path: str = "",
    thread: str = "",
    steps: bool = False,
    page: int = 1,
) -> str:
    """List this project's checkpoints by thread, newest first, each with its number.

    A turn is one prompt to an agent, and its checkpoint is the state before that prompt.
    `text` searches prompts, replies, outputs and changed text. `path` keeps the turns that changed
    a file or directory. `steps` adds the checkpoints after tool calls.
    """
    options = [f"--{name}={value}" for name, value in (("path", path), ("thread", thread)) if value]
    invocation = _parse_arguments(context, ["list", *options, *["--steps"] * steps], [text])
    return _run_command(context, invocation, page)


def rewind_show(context: ToolContext, rev: int | str = "last", page: int = 1) -> str:
    """Show one turn or step: its prompt, reply, commands, and changed cells, files and variables.

    `rev` is a checkpoint's number, `last` for your current turn, or `last~1` for the one before.
    """
    return _run_command(context, _parse_revision_command(context, "show", [rev]), page)


def rewind_diff(
    context: ToolContext,
    rev: int | str,
    other: int | str = "",
    paths: tuple[str, ...] = (),
    page: int = 1,
) -> str:
    """Show the changes of cells, files and variables from checkpoint `rev` to now, or to `other`.

    Each is a checkpoint's number, `last` for the start of your current turn, or `last~1`.
    `paths` limits the diff to paths, globs, cells as `NOTEBOOK:CELL`, and variables.
    """
    revisions = [rev, other] if other != "" else [rev]
    names = [f"./{path}" if REVISION_PATTERN.fullmatch(path) else path for path in paths]
    return _run_command(context, _parse_revision_command(context, "diff", revisions, names), page)


def rewind_blame(context: ToolContext, target: str, page: int = 1) -> str:
    """Show the turn that last changed each line of a file or cell, or a variable.

    `target` is a path, `NOTEBOOK:CELL` with a cell's id or its number from 1, or a variable's name.
    """
    lines: list[BlameLine] = context.runner.run(
        _parse_arguments(context, ["blame"], [target]).request
    )
    # The command calls the user "you".
    user = str(McpCode.USER_AUTHOR())
    lines = [
        replace(line, origin=Origin.TURN, prompt=user) if line.origin == Origin.USER else line
        for line in lines
    ]
    return format_lines_page(format_blame(lines), page)


def rewind_read(context: ToolContext, rev: int | str, path: str, page: int = 1) -> str:
    """Read a file as it was at a checkpoint, even if it was deleted since.

    `rev` is a checkpoint's number, `last` for the start of your current turn, or `last~1`.
    A notebook is shown as cells with their text outputs; `NOTEBOOK:CELL` is one cell's source.
    """
    request = cast(CatRequest, _parse_revision_command(context, "cat", [rev], [path]).request)
    is_cell = split_unit_name(path)[1] is not None
    text = iter_file_text(iter_content_pages(context.runner, request), is_cell=is_cell)
    return format_text_page(text, page)


TOOLS: tuple[Tool, ...] = rewind_list, rewind_show, rewind_diff, rewind_blame, rewind_read


def _parse_arguments(context: ToolContext, words: list[str], values: Sequence[str]) -> Invocation:
    """Parse a command and its options, followed by `values` that may look like options."""
    shell = CommandContext(directory=context.directory, in_shell=True)
    return parse_command([*words, "--", *values], shell)


def _parse_revision_command(
    context: ToolContext, name: str, revisions: Sequence[int | str], values: Sequence[str] = ()
) -> Invocation:
    """Parse a command in which `last` refers to the caller's thread, if that is known."""
    words = [str(revision).strip() for revision in revisions]
    for word in words:
        if not REVISION_PATTERN.fullmatch(word):
            raise UsageError(RevisionCode.MALFORMED(revision=word))
    threads = [] if all(map(str.isdigit, words)) else context.list_threads()
    options = [f"--thread={threads[0]}"] if len(threads) == 1 else []
    return _parse_arguments(context, [name, *options], [*words, *values])


def _run_command(context: ToolContext, invocation: Invocation, page: int) -> str:
    command = invocation.command
    response: Any = command.execute(invocation, Frontend(context.runner))
    lines = cast(Iterable[Line], command.format_response(response, invocation))
    return format_lines_page(lines, page)
