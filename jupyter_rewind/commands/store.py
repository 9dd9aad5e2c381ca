"""The commands that add to the store, and check it."""

from collections.abc import Iterator, Sequence
from typing import Any

from jupyter_rewind.api import requests
from jupyter_rewind.api.results import CheckpointInfo, Status, VerifyResult
from jupyter_rewind.api.storage_usage import StorageUsage
from jupyter_rewind.commands.arguments import (
    REVISION,
    create_text_argument,
)
from jupyter_rewind.commands.declaration import (
    EXIT_DONE,
    EXIT_FAILED,
    Command,
    Invocation,
)
from jupyter_rewind.commands.messages import format_diagnostic
from jupyter_rewind.commands.text import Line, Style, format_byte_count, truncate_lines
from jupyter_rewind.diagnostics.formatting import format_count, format_list

_MAX_SKIPPED_COUNT = 100


def _build_save_request(invocation: Invocation) -> requests.SaveRequest:
    context, label = invocation.context, invocation.options.label
    return requests.SaveRequest(label, invocation.thread, context.notebook, context.directory)


def _build_pin_request(invocation: Invocation) -> requests.PinRequest:
    is_pinned = invocation.command.name == "pin"
    return requests.PinRequest(invocation.options.revision, is_pinned, **invocation.revision_scope)


def _format_checkpoint(checkpoint: CheckpointInfo, invocation: Invocation) -> Iterator[Line]:
    state = "is pinned" if checkpoint.pinned else "is saved, and not pinned"
    command = f"{invocation.context.program} {checkpoint.seq}"
    yield f"Checkpoint {checkpoint.seq} {state}; `{command}` goes back to it."


def _format_status(status: Status, invocation: Invocation) -> Iterator[Line]:
    used, quota = format_byte_count(status.bytes), format_byte_count(status.quota)
    program = invocation.context.program
    rows: dict[str, Sequence[Line]] = {
        "Workspace": [status.workspace],
        "Server": ["running" if status.server else "none, so unsaved text is not covered"],
        "Checkpoints": [f"{status.checkpoints:,} in {format_list(status.threads) or 'no thread'}"],
        "Files": [f"{status.files:,}{' so far, still reading' * status.reading}"],
        "Store": [status.store],
        "Size": [f"{used} of {quota}", *_format_sizes(_list_kind_sizes(status.usage))],
        "Largest": _format_sizes(_list_item_sizes(status.usage)),
        "Hooks": [format_diagnostic(hooks.diagnostic, program) for hooks in status.hooks],
        "Not covered": truncate_lines(list(map(str, status.skipped)), _MAX_SKIPPED_COUNT),
        "Failures": status.failures,
    }
    for label, lines in rows.items():
        for index, line in enumerate(lines):
            yield Style.BOLD(f"{'' if index else label:<13}"), line


def _list_kind_sizes(usage: StorageUsage | None) -> list[tuple[int, str]]:
    sizes = usage.bytes_by_kind.items() if usage else ()
    return sorted(((size, kind) for kind, size in sizes if size), reverse=True)


def _list_item_sizes(usage: StorageUsage | None) -> list[tuple[int, str]]:
    return [
        (item.bytes, f"{item.variable} in {item.path}" if item.variable else item.path)
        for item in (usage.largest if usage else ())
    ]


def _format_sizes(sizes: Sequence[tuple[int, str]]) -> list[Line]:
    return [f"{format_byte_count(size):>8}  {name}" for size, name in sizes]


def _format_verification(result: VerifyResult, _: Invocation) -> Iterator[Line]:
    yield from result.problems
    if not result.problems:
        yield f"All {format_count(result.checked, 'chunk')} of the store are intact."


def _declare_checkpoint_command(**fields: Any) -> Command[CheckpointInfo]:
    return Command(format_response=_format_checkpoint, has_written=lambda _: True, **fields)


COMMANDS: tuple[Command[Any], ...] = (
    _declare_checkpoint_command(
        name="save",
        summary="Record a checkpoint now",
        arguments=(create_text_argument("label", metavar="LABEL", default="", help="its title"),),
        examples={"save before the cleanup": "Record a checkpoint with that title"},
        build_request=_build_save_request,
    ),
    _declare_checkpoint_command(
        name="pin",
        summary="Exempt a checkpoint from expiry",
        arguments=(REVISION,),
        examples={"pin last": "Keep the state before the newest turn"},
        build_request=_build_pin_request,
    ),
    _declare_checkpoint_command(
        name="unpin",
        summary="Let a pinned checkpoint expire again",
        arguments=(REVISION,),
        examples={"unpin 7": "Let checkpoint 7 expire"},
        build_request=_build_pin_request,
    ),
    Command(
        name="status",
        summary="Show the store's size by item, what is not covered, and failures",
        examples={"status": "Check that Rewind covers this directory"},
        build_request=lambda _: requests.StatusRequest(usage=True),
        format_response=_format_status,
        is_shell_only=True,
    ),
    Command(
        name="verify",
        summary="Check every stored byte",
        description="Names the checkpoints that any damage affects, and then exits with 1.",
        examples={"verify": "Check the store after a disk failure"},
        build_request=lambda _: requests.VerifyRequest(),
        format_response=_format_verification,
        get_exit_code=lambda result: EXIT_FAILED if result.problems else EXIT_DONE,
        is_shell_only=True,
    ),
)
