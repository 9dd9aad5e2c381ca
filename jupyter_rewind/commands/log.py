"""`list`, and the rows that it shares with the widget."""

import argparse
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from jupyter_rewind.api.requests import CheckpointsRequest
from jupyter_rewind.api.results import CheckpointInfo
from jupyter_rewind.commands.arguments import (
    create_flag,
    create_text_argument,
    parse_count,
    parse_duration,
)
from jupyter_rewind.commands.declaration import Argument, Command, Invocation
from jupyter_rewind.commands.text import Line, Style
from jupyter_rewind.diagnostics.client import CommandCode
from jupyter_rewind.diagnostics.formatting import format_count
from jupyter_rewind.history.records import CheckpointKind
from jupyter_rewind.history.titles import format_thread_title
from jupyter_rewind.history.turn_outcome import TurnOutcome

_MAX_INDENT_DEPTH = 8
_DAYS_AGO = {"today": 0, "yesterday": 1}


def compute_tree_depths(checkpoints: Sequence[CheckpointInfo]) -> dict[int, int]:
    """Return the indent of each seq: 0 on the active branch, and one more at each fork off it."""
    depths: dict[int, int] = {}
    active_seqs = {checkpoint.seq for checkpoint in checkpoints if checkpoint.active}
    child_counts: Counter[int | None] = Counter()
    for checkpoint in checkpoints:
        parent = checkpoint.parent
        depth = depths.get(parent or 0, 0)
        if checkpoint.kind == CheckpointKind.STEP:
            depth += 1
        elif checkpoint.active:
            depth = 0
        elif checkpoint.kind != CheckpointKind.TIP:
            depth += parent in active_seqs or not depth or child_counts[parent] > 0
            child_counts[parent] += 1
        depths[checkpoint.seq] = depth
    return depths


def fold_steps(checkpoints: Sequence[CheckpointInfo]) -> list[CheckpointInfo]:
    """Return `checkpoints` without the steps whose turn is among them."""
    seqs = {checkpoint.seq for checkpoint in checkpoints}
    return [c for c in checkpoints if not (c.kind == CheckpointKind.STEP and c.parent in seqs)]


def format_checkpoint_row(
    checkpoint: CheckpointInfo, depth: int, prefix: str = "", step_count: int = 0
) -> Line:
    """Return a row of the log, with `prefix` before the prompt and `step_count` folded steps."""
    outcome = None if checkpoint.outcome == TurnOutcome.FINISHED else checkpoint.outcome
    can_be_abandoned = checkpoint.kind.is_turn or checkpoint.kind == CheckpointKind.MANUAL
    annotations = (
        checkpoint.notebook if checkpoint.kind == CheckpointKind.MANUAL else None,
        checkpoint.changed,
        format_count(step_count, "step") if step_count else None,
        checkpoint.label,
        "pinned" if checkpoint.pinned else None,
        "running" if checkpoint.running else outcome and f"ended: {outcome}",
        checkpoint.failed and f"capture failed: {checkpoint.failed}",
        "reverted" if checkpoint.reverted else None,
        "undone" if checkpoint.kind == CheckpointKind.RUN and not checkpoint.active else None,
        "abandoned" if can_be_abandoned and not checkpoint.active else None,
    )
    title = prefix + checkpoint.title
    suffix = "; ".join(filter(None, annotations))
    # A cell run is not addressed by number.
    seq = "" if checkpoint.kind == CheckpointKind.RUN else checkpoint.seq
    indent = "| " * min(depth, _MAX_INDENT_DEPTH)
    return (
        Style.SEQ(f"{seq:>4}"),
        Style.DIM(f"  {_format_time(checkpoint)}  {checkpoint.kind_title:<6}  {indent}"),
        Style.DIM(title) if checkpoint.kind == CheckpointKind.TIP else title,
        Style.DIM(f"{'  ' if title else ''}({suffix})" if suffix else ""),
    )


def format_log(
    checkpoints: Sequence[CheckpointInfo], *, shows_steps: bool = False, counts_steps: bool = True
) -> Iterator[Line]:
    """Yield the rows of each thread, newest first, starting with the most recent thread."""
    listed = checkpoints if shows_steps else fold_steps(checkpoints)
    depths = compute_tree_depths(listed)
    steps = (c for c in checkpoints if c.kind == CheckpointKind.STEP)
    step_counts = Counter(step.parent for step in steps if counts_steps and not shows_steps)
    rows_by_thread: dict[str, list[Line]] = {}
    for checkpoint in sort_newest_first(listed):
        seq = checkpoint.seq
        row = format_checkpoint_row(checkpoint, depths[seq], step_count=step_counts[seq])
        rows = rows_by_thread.setdefault(checkpoint.thread, [])
        rows.append(row)
        if (match := checkpoint.match) and match.excerpt not in (
            checkpoint.prompt,
            checkpoint.label,
        ):
            rows.append(Style.DIM(f"      {match.field}: {match.excerpt}"))
    for thread, rows in rows_by_thread.items():
        yield from (_format_thread_heading(thread), *rows)


def sort_newest_first(checkpoints: Sequence[CheckpointInfo]) -> list[CheckpointInfo]:
    """Return `checkpoints` reversed, except that each turn stays above its steps."""
    indexes = {checkpoint.seq: index for index, checkpoint in enumerate(checkpoints)}

    def get_sort_key(checkpoint: CheckpointInfo) -> tuple[int, int]:
        index = indexes[checkpoint.seq]
        is_step = checkpoint.kind == CheckpointKind.STEP
        return -(indexes.get(checkpoint.parent or 0, index) if is_step else index), index

    return sorted(checkpoints, key=get_sort_key)


def _format_thread_heading(thread: str) -> Line:
    title = format_thread_title(thread)
    # Only a session of an agent has to be named in commands.
    if title != thread and ":" in thread:
        return Style.BOLD(title), Style.DIM(f"  --thread {shlex.quote(thread)}")
    return Style.BOLD(title)


def _format_time(checkpoint: CheckpointInfo) -> str:
    local_time, today = datetime.fromisoformat(checkpoint.time).astimezone(), date.today()
    if local_time.date() == today:
        return f"{local_time:today  %H:%M}"
    return (
        f"{local_time:%b %d %H:%M}" if local_time.year == today.year else f"{local_time:%b %d  %Y}"
    )


def _parse_start_time(value: str) -> datetime:
    """Return the local time that a duration before now, a day's name or ISO 8601 gives."""
    with suppress(ValueError, OverflowError):
        if value in _DAYS_AGO:
            return datetime.combine(date.today() - timedelta(_DAYS_AGO[value]), time()).astimezone()
        with suppress(argparse.ArgumentTypeError):
            # Misreading `m` as minutes is harmless in a query.
            duration_text = re.sub(r"(?<=[0-9])m$", "min", value.removesuffix(" ago"))
            duration = timedelta(seconds=parse_duration(duration_text))
            return datetime.now().astimezone() - duration
        return datetime.fromisoformat(value).astimezone()
    raise argparse.ArgumentTypeError(CommandCode.INVALID_TIME(value=repr(value)))


def _build_request(invocation: Invocation) -> CheckpointsRequest:
    options = invocation.options
    path = None if options.path is None else invocation.context.resolve_path(options.path)
    since = options.since and options.since.timestamp()
    return CheckpointsRequest(
        options.text, invocation.thread, path, options.runs, since=since, limit=options.limit
    )


def _format_checkpoints(
    checkpoints: list[CheckpointInfo], invocation: Invocation
) -> Iterator[Line]:
    options = invocation.options
    is_searched = bool(options.text or options.path)
    if checkpoints:
        yield from format_log(checkpoints, shows_steps=options.steps, counts_steps=not is_searched)
        return
    filters = (
        options.text,
        options.path and f"--path {options.path}",
        options.since and f"--since {options.since:%Y-%m-%dT%H:%M}",
        options.thread and f"--thread {options.thread}",
    )
    if any(filters):
        yield str(CommandCode.NO_MATCH(filters=" ".join(filter(None, filters))))
    else:
        yield str(CommandCode.NO_CHECKPOINTS(program=invocation.context.program))


COMMANDS = (
    Command(
        name="list",
        summary="List the turns and other checkpoints, newest first",
        description="Steps are folded into their turn. --json is oldest first, and always has the "
        "steps. Outside a chat every thread is listed.",
        arguments=(
            create_text_argument(
                "text", metavar="TEXT", default="", help="list only the turns that contain this"
            ),
            Argument(
                "-n", "--limit", metavar="COUNT", type=parse_count, help="list only the newest"
            ),
            Argument(
                "--since",
                metavar="TIME",
                type=_parse_start_time,
                help="list only those since 2h, 3d, today, yesterday or an ISO 8601 date or time",
            ),
            Argument(
                "--path", is_path=True, help="list only those that changed this file or directory"
            ),
            create_flag("--steps", help="unfold the checkpoints of tool calls"),
            create_flag("--runs", help="add the checkpoints of your own cell runs"),
        ),
        examples={
            "list -n 10": "List the ten newest",
            "list dropna --since yesterday": "Search the recent turns",
            "list --path data/rides.csv --steps": "Find the tool calls that changed a file",
        },
        build_request=_build_request,
        format_response=_format_checkpoints,
        is_paged=True,
    ),
)
