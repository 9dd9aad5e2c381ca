"""Running a command line of `jupyter rewind`."""

import json
import os
import sys
from contextlib import closing, nullcontext
from dataclasses import replace
from importlib import import_module
from typing import Any, cast

import msgspec

from jupyter_rewind.api.errors import ErrorResponse
from jupyter_rewind.client.terminal import (
    TerminalFrontend,
    supports_color,
    write_lines,
    write_text,
)
from jupyter_rewind.commands.declaration import (
    EXIT_DONE,
    EXIT_FAILED,
    EXIT_USAGE,
    CommandContext,
    Invocation,
    RequestRunner,
)
from jupyter_rewind.commands.grammar import HelpRequest, parse_command
from jupyter_rewind.commands.refusals import format_error
from jupyter_rewind.errors import RewindError, UsageError
lazy from jupyter_rewind.client.connection import Connection
lazy from jupyter_rewind.commands.help import format_help
lazy from jupyter_rewind.commands.runner import decode_for_display

_CONTEXT = CommandContext(in_shell=True)


def run_command_line(argv: list[str]) -> int:
    """Run `argv`, print its response or its error, and return the exit code."""
    try:
        if argv[:1] == ["demo"] and not {"-h", "--help"} & {*argv}:
            # The demo is a layer above this package.
            return int(import_module("jupyter_rewind.demo.launch").main(argv[1:]))
        return _run_invocation(parse_command(argv, _CONTEXT))
    except HelpRequest as request:
        write_text(format_help(request, _CONTEXT, color=supports_color(sys.stdout)), sys.stdout)
        return EXIT_DONE
    except BrokenPipeError:
        raise
    except (RewindError, OSError) as error:
        write_lines(format_error(error, _CONTEXT.program), sys.stderr)
        if "--json" in argv:
            _write_json(ErrorResponse.from_exception(error))
        return EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILED


def _run_invocation(invocation: Invocation) -> int:
    command = invocation.command
    is_interactive = os.isatty(0) and sys.stderr.isatty() and not invocation.options.json
    frontend = TerminalFrontend(cast(RequestRunner, None), is_interactive=is_interactive)

    def stream_bytes(data: bytes) -> None:
        # The pipe may lead to a pager, which the spinner would overwrite.
        frontend.end_progress()
        _write_bytes(data)

    if not (sys.stdout.isatty() or invocation.options.json):
        frontend.write_bytes = stream_bytes
    with (
        frontend.show_progress(command.name),
        closing(Connection(".", watch=False))
        if command.needs_workspace
        else nullcontext() as connection,
    ):
        if connection:
            frontend.runner = connection
            context = replace(_CONTEXT, directory=connection.relative_directory)
            invocation = replace(invocation, context=context)
        response = command.execute(invocation, frontend)
    _write_response(response, invocation)
    return command.get_exit_code(response)


def _write_response(response: Any, invocation: Invocation) -> None:
    if invocation.options.json:
        _write_json(response)
        return
    output = invocation.command.format_response(response, invocation)
    if not isinstance(output, bytes):
        write_lines(output, sys.stdout, is_paged=invocation.command.is_paged)
    elif sys.stdout.isatty():
        lines = decode_for_display(output, len(output)).split("\n")
        write_lines(lines, sys.stdout, is_paged=invocation.command.is_paged)
    else:
        _write_bytes(output)


def _write_bytes(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _write_json(response: object) -> None:
    write_text(json.dumps(msgspec.to_builtins(response), indent=1), sys.stdout)
