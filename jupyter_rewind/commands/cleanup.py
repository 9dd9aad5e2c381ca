"""`gc` and `forget`, which remove history."""

from collections.abc import Iterator
from dataclasses import replace

from jupyter_rewind.api.requests import (
    CheckpointsRequest,
    CollectRequest,
    ForgetRequest,
    ForgetTextRequest,
)
from jupyter_rewind.api.results import CollectionResult
from jupyter_rewind.commands.arguments import (
    CONFIRM,
    create_flag,
    create_revision_argument,
    parse_duration,
)
from jupyter_rewind.commands.declaration import Argument, Command, Frontend, Invocation
from jupyter_rewind.commands.log import format_log
from jupyter_rewind.commands.messages import format_diagnostic
from jupyter_rewind.commands.text import Line, format_byte_count, truncate_lines
from jupyter_rewind.diagnostics.client import CommandCode
from jupyter_rewind.diagnostics.forgetting import ForgetTextCode
from jupyter_rewind.diagnostics.formatting import format_count, format_list
from jupyter_rewind.errors import RewindError, UsageError

_MAX_ROW_COUNT = 20
_QUESTION = "This cannot be undone. Forget it?"
_DRY_RUN = create_flag("--dry-run", help="show what would be removed, and remove nothing")


def _build_collect_request(invocation: Invocation) -> CollectRequest:
    return CollectRequest(invocation.options.older_than, invocation.options.dry_run)


def _build_forget_request(invocation: Invocation) -> ForgetRequest:
    options = invocation.options
    path = options.path and invocation.context.resolve_path(options.path)
    return ForgetRequest(
        options.revision, invocation.thread, path, options.confirm, dry_run=options.dry_run
    )


def _forget_text(invocation: Invocation, frontend: Frontend) -> CollectionResult:
    options, runner = invocation.options, frontend.runner
    if (options.revision, options.thread, options.path) != (None, None, None):
        raise UsageError(ForgetTextCode.OTHER_TARGET_GIVEN())
    request = ForgetTextRequest(frontend.read_secret(), options.confirm, options.dry_run)
    if frontend.is_interactive and not (request.dry_run or options.yes):
        preview = runner.run(replace(request, dry_run=True))
        if not frontend.confirm(_format_removal(preview, invocation), _QUESTION):
            raise RewindError(CommandCode.FORGET_DECLINED())
    return runner.run(request)


def _forget_history(invocation: Invocation, frontend: Frontend) -> CollectionResult:
    if invocation.options.text:
        return _forget_text(invocation, frontend)
    request, runner = _build_forget_request(invocation), frontend.runner
    if frontend.is_interactive and not (request.dry_run or invocation.options.yes):
        preview = runner.run(replace(request, dry_run=True))
        seqs = set(preview.seqs)
        checkpoints = [c for c in runner.run(CheckpointsRequest()) if c.seq in seqs]
        rows = truncate_lines(list(format_log(checkpoints)), _MAX_ROW_COUNT)
        lines = [*rows, *_format_removal(preview, invocation)]
        if not frontend.confirm(lines, _QUESTION):
            raise RewindError(CommandCode.FORGET_DECLINED())
        # A turn that began during the question changes what `last` or a thread refers to.
        if runner.run(replace(request, dry_run=True)).seqs != preview.seqs:
            raise RewindError(CommandCode.FORGET_OUTDATED())
    return runner.run(request)


def _format_removal(result: CollectionResult, invocation: Invocation) -> Iterator[Line]:
    removed = ""
    if path := getattr(invocation.options, "path", None):
        removed = f"every stored version of {path}"
    elif result.checkpoints:
        seqs = f" ({format_list(result.seqs, _MAX_ROW_COUNT)})" if result.seqs else ""
        removed = format_count(result.checkpoints, "checkpoint") + seqs
    size = format_byte_count(result.bytes)
    # For a text, the diagnostics say what is removed.
    if not getattr(invocation.options, "text", False):
        verbs = ("Would remove", "free about") if result.dry_run else ("Removed", "freed")
        yield f"{verbs[0]} {removed or 'no checkpoint'}, and {verbs[1]} {size}."
    yield from (format_diagnostic(item, invocation.context.program) for item in result.diagnostics)


COMMANDS = (
    Command(
        name="gc",
        summary="Remove expired checkpoints, and free their space",
        arguments=(
            Argument(
                "--older-than",
                metavar="DURATION",
                type=parse_duration,
                help="also remove the unpinned checkpoints older than this, such as 12h, 30d or 2w",
            ),
            _DRY_RUN,
        ),
        examples={
            "gc": "Apply the retention settings now",
            "gc --older-than 30d --dry-run": "See how much a shorter history would free",
        },
        build_request=_build_collect_request,
        format_response=_format_removal,
        is_shell_only=True,
    ),
    Command(
        name="forget",
        summary="Remove a checkpoint, a thread, a path or a text from history for good",
        description="Name one of REV, --thread, --path and --text. It cannot be undone, so on a "
        "terminal it shows what would be removed, and asks.",
        arguments=(
            create_revision_argument(nargs="?"),
            Argument("--path", is_path=True, help="remove every version of this file or directory"),
            create_flag("--text", help="remove a string that is read from a prompt or a pipe"),
            _DRY_RUN,
            create_flag("-y", "--yes", help="do not ask"),
            CONFIRM,
        ),
        examples={
            "forget last": "Remove the newest turn, whose prompt held a password",
            "forget --text": "Remove a leaked token from everything that has it",
            "forget --path data/raw --dry-run": "See what removing a directory would free",
            "forget --thread scratch.chat --yes": "Remove a thread without the question",
        },
        build_request=_build_forget_request,
        execute=_forget_history,
        format_response=_format_removal,
        is_shell_only=True,
    ),
)
