"""The text of `show`, `blame` and `trace`."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from jupyter_rewind.api.inspection import BlameLine, Origin, Trace, TracePoint, TurnDetails
from jupyter_rewind.commands.changes import format_change_content
from jupyter_rewind.commands.messages import format_diagnostic
from jupyter_rewind.commands.results import format_changes, format_packages
from jupyter_rewind.commands.text import Line, Style, format_section, indent_lines, truncate_lines
from jupyter_rewind.history.turn_outcome import TurnOutcome
from jupyter_rewind.merge.changes import Change
from jupyter_rewind.notebook.output_text import extract_output_text

_MAX_TEXT_LINE_COUNT = 40
_MAX_OUTPUT_LINE_COUNT = 10
_MAX_LINE_LENGTH = 300
_BLAME_PROMPT_WIDTH = 28
_TRACE_PROMPT_WIDTH = 40
_MAX_VALUE_LINE_COUNT = 12
_ORIGIN_LABELS = {
    Origin.USER: "(you)",
    Origin.INITIAL: "(before history)",
    Origin.UNKNOWN: "(unknown turn)",
}
_NUMPY_SCALAR = re.compile(r"np\.(?:u?int|float)\d+\((.+)\)")


def format_turn(details: TurnDetails, program: str) -> Iterator[Line]:
    """Yield the header, prompt, reply, commands and changes of one turn."""
    time = datetime.fromisoformat(details.time).astimezone()
    has_failed = details.outcome not in (None, TurnOutcome.FINISHED)
    state = "  running" if details.running else f"  ended: {details.outcome}" if has_failed else ""
    title = Style.SEQ(f"{details.kind} {details.seq}")
    yield title, f"  {time:%Y-%m-%d %H:%M:%S}  {details.thread}", Style.WARNING(state)
    sections = {
        "Prompt:" if details.kind.is_turn else "Title:": details.prompt.splitlines(),
        "Reply:": details.reply.splitlines(),
        "Commands:": details.commands,
    }
    for heading, lines in sections.items():
        yield from format_section(heading, truncate_lines(lines, _MAX_TEXT_LINE_COUNT))
    if details.changes:
        yield f"Changed {details.changed}:"
    elif not (details.diagnostics or details.skipped or details.packages):
        yield "No changes."
    yield from format_changes(details.changes, _format_content_and_output)
    yield from format_packages(details.packages, details.package_commands)
    skipped = truncate_lines(list(map(str, details.skipped)), _MAX_TEXT_LINE_COUNT)
    yield from format_section("Not compared:", skipped)
    yield from (format_diagnostic(note, program) for note in details.diagnostics)


def format_blame(lines: Sequence[BlameLine]) -> Iterator[Line]:
    """Yield each line after its turn and prompt, with a heading for each cell."""
    labels = [_format_author(line) for line in lines]
    if lines and lines[0].line_number is None:
        author = Style.SEQ(_format_seq(lines[0])), " " if lines[0].seq else "", labels[0]
        yield author, "  ", lines[0].text
        return
    label_width = min(max(map(len, labels), default=0), _BLAME_PROMPT_WIDTH)
    seq_width = max((len(_format_seq(line)) for line in lines), default=0)
    number_width = len(str(max((line.line_number or 0 for line in lines), default=0)))
    cell_number = None
    for line, label in zip(lines, labels, strict=True):
        if line.cell_number != cell_number:
            yield Style.BOLD(f"cell {(cell_number := line.cell_number)}")
        padded = _shorten_text(label, label_width).ljust(label_width)
        yield (
            Style.SEQ(f"{_format_seq(line):>{seq_width}} " if seq_width else ""),
            padded if line.seq else Style.DIM(padded),
            Style.DIM(f" {line.line_number:>{number_width}}| "),
            line.text,
        )


def format_trace(trace: Trace) -> Iterator[Line]:
    """Yield a row for each turn. A value that equals the previous one is dimmed."""
    yield Style.BOLD(trace.expression), f" after each turn of {trace.thread}, in {trace.notebook}"
    seq_width = max(len(str(point.seq)) for point in trace.points)
    width = min(max(len(point.prompt) for point in trace.points), _TRACE_PROMPT_WIDTH)
    previous = None
    for point in trace.points:
        text = format_point_value(point)
        lines = [_shorten_text(line, _MAX_LINE_LENGTH) for line in text.splitlines() or [""]]
        prefix = Style.SEQ(f"{point.seq:>{seq_width}}"), "  "
        prompt = _shorten_text(point.prompt, width).ljust(width)
        if text == previous:
            yield prefix, prompt, "  ", Style.DIM(lines[0] if len(lines) == 1 else "(the same)")
        elif len(lines) == 1:
            yield prefix, prompt, "  ", Style.WARNING(lines[0]) if point.error else lines[0]
        else:
            yield prefix, prompt.rstrip()
            yield from indent_lines(truncate_lines(lines, _MAX_VALUE_LINE_COUNT), seq_width + 4)
        previous = text


def format_point_value(point: TracePoint) -> str:
    """Return the point's error or value, with a numpy number as a plain one."""
    text = point.error or point.value or ""
    match = _NUMPY_SCALAR.fullmatch(text)
    return match[1] if match else text


def _format_content_and_output(change: Change) -> list[Line]:
    old_output, new_output = (
        extract_output_text(c or {}) for c in (change.old_cell, change.new_cell)
    )
    lines = new_output.splitlines() if new_output != old_output else []
    shown = [Style.DIM(f"> {_shorten_text(line, _MAX_LINE_LENGTH)}") for line in lines]
    return [*format_change_content(change), *truncate_lines(shown, _MAX_OUTPUT_LINE_COUNT)]


def _format_seq(line: BlameLine) -> str:
    return f"{line.seq}{'?' if line.ambiguous else ''}" if line.seq else ""


def _format_author(line: BlameLine) -> str:
    return _ORIGIN_LABELS.get(line.origin) or line.prompt or ""


def _shorten_text(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"
