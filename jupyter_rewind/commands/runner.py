"""Running a command line, for the front ends that show plain text."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from jupyter_rewind.api.runs import RecordMagicLineRequest
from jupyter_rewind.commands.declaration import CommandContext, Frontend, Invocation, RequestRunner
from jupyter_rewind.commands.grammar import HelpRequest, parse_line
from jupyter_rewind.commands.help import format_help
from jupyter_rewind.commands.text import escape_control_characters, render_lines
from jupyter_rewind.diagnostics.client import CommandCode
from jupyter_rewind.errors import RewindError

_MAX_SHOWN_BYTE_COUNT = 100_000


@dataclass(frozen=True)
class CommandReply:
    """The formatted response to a command."""

    text: str
    changed: bool = False
    """Whether the command wrote something, so that repeating it would write again."""
    opens_picker: bool = False
    """Whether to show a picker instead of the text."""
    html: str | None = None


def run_line(
    runner: RequestRunner,
    line: str,
    *,
    thread: str | None = None,
    notebook: str | None = None,
    cell: str | None = None,
) -> CommandReply:
    """Parse and run a line that was typed in the chat `thread`, or in `cell` of `notebook`."""
    context = CommandContext(thread, notebook, cell, posixpath.dirname(notebook or thread or ""))
    try:
        invocation = parse_line(line, context)
    except HelpRequest as request:
        return CommandReply(format_help(request, context))
    reply = run_invocation(Frontend(runner), invocation)
    if reply.changed and thread is None:
        record_used_line(runner, line)
    return reply


def record_used_line(runner: RequestRunner, line: str) -> None:
    """Record that a cell ran `%rewind line`. A failure must not hide the result of that line."""
    with suppress(RewindError):
        runner.run(RecordMagicLineRequest(line))


def run_invocation(frontend: Frontend, invocation: Invocation) -> CommandReply:
    """Run a parsed command, and format its response."""
    command = invocation.command
    response = command.execute(invocation, frontend)
    return CommandReply(
        format_plain_text(response, invocation),
        command.has_written(response),
        invocation.opens_picker,
        command.render_html(response, invocation) if command.render_html else None,
    )


def format_plain_text(response: Any, invocation: Invocation) -> str:
    """Return `response` as text with no styles and no control characters."""
    output = invocation.command.format_response(response, invocation)
    return decode_for_display(output) if isinstance(output, bytes) else render_lines(output)


def decode_for_display(data: bytes, limit: int = _MAX_SHOWN_BYTE_COUNT) -> str:
    """Return the first `limit` bytes of `data` as escaped text, or a note if `data` is binary."""
    if b"\0" in data[:limit]:
        return str(CommandCode.BINARY_OUTPUT(size=f"{len(data):,}"))
    text = data[:limit].decode("utf-8-sig", "backslashreplace").replace("\r\n", "\n")
    text = escape_control_characters(text.removesuffix("\n"))
    if len(data) > limit:
        text += f"\n{CommandCode.OUTPUT_TRUNCATED(size=f'{len(data) - limit:,}')}"
    return text
