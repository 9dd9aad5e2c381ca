"""The text of one change: its title, its diff and its conflicts."""

from collections.abc import Iterator, Sequence
from itertools import islice

from jupyter_rewind.commands.data_formatting import format_data_diff
from jupyter_rewind.commands.text import Line, Span, Style, indent_lines, truncate_lines
from jupyter_rewind.diagnostics.formatting import format_count, format_transition
from jupyter_rewind.merge.changes import Change, ChangeAction, ChangeKind, Hunk, HunkChoice
from jupyter_rewind.text.diff import Difference, find_differences, group_differences
from jupyter_rewind.text.lines import split_lines

_PREVIEW_LINE_COUNT = 60
_CONTEXT_LINE_COUNT = 2
_MAX_PREVIEW_LINE_LENGTH = 300
_MAX_VERSION_LINE_COUNT = 20
_MAX_HUNK_COUNT = 10
_SIGNS = {
    ChangeAction.ADDED: Style.ADDED("+"),
    ChangeAction.REMOVED: Style.REMOVED("-"),
    ChangeAction.CHANGED: Style.WARNING("~"),
    ChangeAction.MOVED: Style.WARNING(">"),
}


def format_change(change: Change) -> str:
    """Return the change's name and its details."""
    detail = ", ".join(change.parts) if change.action == ChangeAction.CHANGED else ""
    if change.kind == ChangeKind.VARIABLE:
        detail = format_transition(change.old, change.new)
    elif change.kind == ChangeKind.FILE and change.action == ChangeAction.MOVED:
        detail = f"from {change.old}"
    slash = "/" if change.kind == ChangeKind.DIRECTORY else ""
    merged = "  (merged with other edits)" if change.is_merged else ""
    return f"{change}{slash}  {detail}".strip() + merged


def format_signed_change(change: Change) -> Line:
    """Return `format_change` after a sign for the action, such as `+`."""
    return _SIGNS[change.action], " ", format_change(change)


def format_change_content(change: Change, limit: int | None = _PREVIEW_LINE_COUNT) -> list[Line]:
    """Return the data diff of a table, or else up to `limit` lines of `format_source_diff`."""
    data_lines: list[Line] = [*format_data_diff(change.data)] if change.data else []
    if change.data and not change.data.omitted:
        return data_lines
    return [*data_lines, *format_source_diff(change, limit)]


def format_source_diff(change: Change, limit: int | None = _PREVIEW_LINE_COUNT) -> list[Line]:
    """Return the unified diff of a cell or a text file. A `limit` also shortens long lines."""
    has_text = change.kind in (ChangeKind.CELL, ChangeKind.FILE)
    old, new = change.old or "", change.new or ""
    if not has_text or change.action == ChangeAction.MOVED or old == new:
        return []
    if change.action == ChangeAction.CHANGED and None in (change.old, change.new):
        # One version is binary or too large, so the other is not wholly added or removed.
        return []
    lines = _iter_unified_diff(old, new)
    if limit is None:
        return list(lines)
    shown = [_shorten_line(line) for line in islice(lines, limit)]
    if omitted_count := sum(1 for _ in lines):
        shown.append(Style.DIM(f"… {format_count(omitted_count, 'more line')}"))
    return shown


def format_conflict(change: Change) -> Iterator[Line]:
    """Yield each undecided conflict of `change`, with the version that each flag gives."""
    hunks = list_open_hunks(change)
    if not hunks:
        yield Style.WARNING(f"Conflict in {change}"), f": {change.conflict}"
        if change.old is not None or change.new is not None:
            yield from _format_versions(*get_unit_versions(change))
    for hunk in hunks[:_MAX_HUNK_COUNT]:
        yield Style.WARNING(f"Conflict in {format_location(change, hunk)}"), f": {hunk.diagnostic}"
        yield from _format_versions(hunk.mine, hunk.theirs)
    if (omitted_count := len(hunks) - _MAX_HUNK_COUNT) > 0:
        yield Style.DIM(f"and {format_count(omitted_count, 'more conflict')} in {change}")


def list_open_hunks(change: Change) -> list[Hunk]:
    """Return the hunks of `change` that need a choice."""
    return [hunk for hunk in change.hunks if hunk.choice == HunkChoice.STOP]


def format_location(change: Change, hunk: Hunk) -> str:
    """Return text such as `a.ipynb cell 3, line 7`."""
    return str(change) if hunk.is_whole else f"{change}, line {hunk.line:,}"


def get_unit_versions(change: Change) -> tuple[str, str]:
    """Return what keep-mine and overwrite give for a conflict that has no hunks."""
    if change.action == ChangeAction.MOVED:
        return "(not moved)", "(moved)"
    old = "(absent)" if change.action == ChangeAction.ADDED else change.old
    new = "(absent)" if change.action == ChangeAction.REMOVED else change.new
    if old == new:
        # The difference is not in the text or summary, but in outputs, bytes or values.
        old = new = None
    return (
        "(the current version)" if old is None else old,
        "(the stored version)" if new is None else new,
    )


def _format_versions(mine: str, theirs: str) -> Iterator[Line]:
    for flag, text, style in (
        ("--keep-mine", mine, Style.REMOVED),
        ("--overwrite", theirs, Style.ADDED),
    ):
        lines = [_shorten_line(style(line.rstrip("\r\n"))) for line in split_lines(text)]
        yield "  ", Style.BOLD(flag), " gives" + (":" if lines else " no lines")
        yield from indent_lines(truncate_lines(lines, _MAX_VERSION_LINE_COUNT), 4)


def _iter_unified_diff(old_text: str, new_text: str) -> Iterator[Line]:
    old, new = split_lines(old_text), split_lines(new_text)
    # Line ends are shown, as escapes, only where the versions differ in them.
    shows_returns = bool(old and new) and ("\r" in old_text) != ("\r" in new_text)
    old, new = (
        [line.rstrip("\n" if shows_returns else "\r\n") for line in lines] for lines in (old, new)
    )
    differences = find_differences(old, new)
    if not differences:
        yield Style.DIM("Only line ends differ.")
    for group in group_differences(differences, _CONTEXT_LINE_COUNT):
        yield from _format_diff_hunk(old, new, group)


def _format_diff_hunk(
    old: Sequence[str], new: Sequence[str], group: Sequence[Difference]
) -> Iterator[Line]:
    first, last = group[0], group[-1]
    before = min(_CONTEXT_LINE_COUNT, first.old_start)
    after = min(_CONTEXT_LINE_COUNT, len(old) - last.old_end)
    old_range = _format_range(first.old_start - before, last.old_end + after)
    new_range = _format_range(first.new_start - before, last.new_end + after)
    yield Style.COMMAND(f"@@ -{old_range} +{new_range} @@")
    index = first.old_start - before
    for old_start, old_end, new_start, new_end in group:
        yield from (f" {line}" for line in old[index:old_start])
        yield from (Style.REMOVED(f"-{line}") for line in old[old_start:old_end])
        yield from (Style.ADDED(f"+{line}") for line in new[new_start:new_end])
        index = old_end
    yield from (f" {line}" for line in old[index : index + after])


def _format_range(start: int, end: int) -> str:
    """Return the lines `[start:end]` as a hunk header has them."""
    count = end - start
    return str(start + 1) if count == 1 else f"{start + bool(count)},{count}"


def _shorten_line(line: Line) -> Line:
    text = line.text if isinstance(line, Span) else line
    if len(text) <= _MAX_PREVIEW_LINE_LENGTH:
        return line
    shortened = f"{text[:_MAX_PREVIEW_LINE_LENGTH]}…"
    return line.style(shortened) if isinstance(line, Span) else shortened
