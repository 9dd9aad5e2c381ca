"""The commands that move a thread between machines."""

from collections.abc import Iterator
from typing import Any

from jupyter_rewind.api.bundles import BundleResult, ExportRequest, ImportRequest
from jupyter_rewind.commands.arguments import create_flag
from jupyter_rewind.commands.declaration import Argument, Command, Invocation
from jupyter_rewind.commands.messages import format_diagnostic
from jupyter_rewind.commands.text import Line


def _build_export_request(invocation: Invocation) -> ExportRequest:
    options, context = invocation.options, invocation.context
    return ExportRequest(
        context.resolve_path(options.file),
        invocation.thread,
        context.notebook,
        overwrite=options.force,
        variables=not options.no_variables,
        exclude=tuple(map(context.resolve_path, options.exclude)),
        allow_credentials=options.allow_credentials,
    )


def _build_import_request(invocation: Invocation) -> ImportRequest:
    options, context = invocation.options, invocation.context
    return ImportRequest(context.resolve_path(options.file), options.trust, context.directory)


def _format_result(result: BundleResult, invocation: Invocation) -> Iterator[Line]:
    for diagnostic in (result.headline, *result.diagnostics):
        yield format_diagnostic(diagnostic, invocation.context.program)


COMMANDS: tuple[Command[Any], ...] = (
    Command(
        name="export",
        summary="Write a thread's history to one file, for another machine",
        description=(
            "The bundle has the prompts and replies, and every stored version of the project's "
            "files and variables. It is refused if they hold a credential."
        ),
        arguments=(
            Argument("file", metavar="FILE", is_path=True, help="the bundle to write"),
            create_flag("--force", help="replace FILE if it exists"),
            Argument(
                "--exclude",
                action="append",
                default=[],
                metavar="PATH",
                is_path=True,
                help="leave out this file or directory; can be repeated",
            ),
            create_flag("--no-variables", help="leave out the variables"),
            create_flag("--allow-credentials", help="export text that looks like a credential"),
        ),
        examples={
            "export analysis.rewind": "Export the current thread",
            "export analysis.rewind --exclude data/raw": "Leave out a directory",
        },
        build_request=_build_export_request,
        format_response=_format_result,
        has_written=lambda _: True,
    ),
    Command(
        name="import",
        summary="Add an exported thread to the history, and change no file",
        arguments=(
            Argument("file", metavar="FILE", is_path=True, help="the bundle to read"),
            create_flag(
                "--trust",
                help="keep its variables and the trust of its outputs, both of which can run code",
            ),
        ),
        examples={
            "import analysis.rewind": "Add a colleague's thread, without its variables",
            "import analysis.rewind --trust": "Add your own thread, with its variables",
        },
        build_request=_build_import_request,
        format_response=_format_result,
        has_written=lambda _: True,
    ),
)
