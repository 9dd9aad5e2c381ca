"""`diff`."""

from collections.abc import Iterator
from functools import partial

from jupyter_rewind.api.requests import DiffRequest
from jupyter_rewind.api.results import Result
from jupyter_rewind.commands.arguments import REVISION, REVISION_PATTERN, parse_revision
from jupyter_rewind.commands.changes import (
    format_change_content,
    format_source_diff,
)
from jupyter_rewind.commands.data_formatting import format_data_diff
from jupyter_rewind.commands.declaration import Argument, Invocation
from jupyter_rewind.commands.messages import format_diagnostic
from jupyter_rewind.commands.results import (
    declare_result_command,
    format_changes,
    format_result_details,
)
from jupyter_rewind.commands.text import Line, Style
from jupyter_rewind.merge.changes import Change

_MAX_NAMED_LINE_COUNT = 1000


def _build_request(invocation: Invocation) -> DiffRequest:
    names = invocation.options.names
    has_other = bool(names and REVISION_PATTERN.fullmatch(names[0]))
    return DiffRequest(
        invocation.options.revision,
        parse_revision(names[0]) if has_other else None,
        detail=True,
        paths=tuple(names[has_other:]),
        folder=invocation.context.directory,
        **invocation.revision_scope,
    )


def _format_diff(result: Result, invocation: Invocation) -> Iterator[Line]:
    context = invocation.context
    yield Style.BOLD(format_diagnostic(result.headline, context.program))
    if context.in_shell:
        yield from format_changes(result.changes, partial(_format_content, limit=None), None)
    elif _build_request(invocation).paths:
        format_content = partial(_format_content, limit=_MAX_NAMED_LINE_COUNT)
        yield from format_changes(result.changes, format_content)
    else:
        yield from format_changes(result.changes, format_change_content)
    yield from format_result_details(result, context.program)


def _format_content(change: Change, limit: int | None) -> list[Line]:
    data_lines = format_data_diff(change.data) if change.data else []
    return [*data_lines, *format_source_diff(change, limit)]


COMMANDS = (
    declare_result_command(
        name="diff",
        summary="Show what changed since a checkpoint, or between two",
        description="A turn's checkpoint is the state before its prompt. For a file that is named "
        "like a revision, write ./7.",
        arguments=(
            REVISION,
            Argument(
                "names",
                metavar="REV | PATH",
                nargs="*",
                is_path=True,
                help="the checkpoint to compare with instead of the current state, then the "
                "paths, globs, PATH:CELL or variables to show",
            ),
        ),
        examples={
            "diff last": "Show what changed since the newest prompt",
            "diff last data.csv": "Show that file alone",
            "diff 7 9 src": "Compare a directory before turn 7 and before turn 9",
        },
        build_request=_build_request,
        format_response=_format_diff,
        is_paged=True,
    ),
)
