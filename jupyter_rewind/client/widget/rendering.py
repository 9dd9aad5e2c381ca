"""HTML rendering of results for the widget. It escapes all text, and ignores HTML outputs."""

import html
import re
from typing import Any

from jupyter_rewind.api.results import Result
from jupyter_rewind.commands.changes import format_change_content, format_signed_change
from jupyter_rewind.commands.declaration import CommandContext
from jupyter_rewind.commands.messages import format_diagnostic
from jupyter_rewind.commands.results import format_result_details
from jupyter_rewind.commands.text import (
    Line,
    Span,
    Style,
    escape_control_characters,
    render_line,
    truncate_lines,
)
from jupyter_rewind.diagnostics.client import WidgetCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.history.edit_log import CellPart
from jupyter_rewind.merge.changes import Change
from jupyter_rewind.notebook.outline import join_lines

_MAX_CHANGE_COUNT = 50
_MAX_OUTPUT_LENGTH = 1500
_ANSI_COLOR_PATTERN = re.compile(r"\x1b\[[0-9;]*m")
_MAX_VERSION_LENGTH = 20_000
_PROGRAM = CommandContext().program
_DIFF_CLASSES: dict[Style | None, str] = {
    Style.ADDED: "rewind-added",
    Style.REMOVED: "rewind-removed",
}


def escape_html(value: object) -> str:
    """Return `str(value)` as HTML that neither the browser nor MathJax interprets."""
    # Lone dollar signs in separate elements keep MathJax from reading them as a formula.
    return html.escape(escape_control_characters(str(value))).replace("$", "<span>$</span>")


def render_headline(headline: Diagnostic) -> str:
    """Return the HTML of the first line of a preview or a result."""
    return escape_html(format_diagnostic(headline, _PROGRAM))


def render_text(title: str, text: str) -> str:
    """Return the HTML of a prompt or a draft, whole and below `title`."""
    content = f'<div class="rewind-text" tabindex="0">{escape_html(text)}</div>'
    return f'<div class="rewind-muted">{escape_html(title)}</div>{content}'


def render_details(result: Result) -> str:
    """Return the HTML of every field of `result` except its headline, changes, text and prompt."""
    return "".join(map(_render_line, format_result_details(result, _PROGRAM)))


def render_result(result: Result) -> str:
    """Return the HTML of a completed operation, without its headline."""
    changes = [format_signed_change(change) for change in result.changes]
    parts = [*map(_render_line, truncate_lines(changes, _MAX_CHANGE_COUNT)), render_details(result)]
    if result.text:
        parts.append(render_text("The summary", result.text))
    if result.prompt:
        parts.append(render_text("The prompt, to edit and send again", result.prompt))
    return "".join(parts)


def render_change_content(change: Change) -> str:
    """Return the HTML of a change's diff, and of its outputs now and afterwards."""
    diff = "".join(map(_render_diff_line, format_change_content(change)))
    parts = [f'<div class="rewind-frame">{diff}</div>' if diff else ""]
    if CellPart.OUTPUTS in change.parts:
        versions = {"Now": change.old_cell, "Afterwards": change.new_cell}
        outputs = {name: _render_outputs(cell) for name, cell in versions.items()}
        if len(set(outputs.values())) > 1:
            parts.append(_render_columns(outputs))
        elif not diff:
            parts.append(f'<div class="rewind-muted">{WidgetCode.OUTPUTS_LOOK_EQUAL()}</div>')
    return "".join(parts)


def render_conflict(title: str, reason: object, mine: str, theirs: str) -> str:
    """Return the HTML of a conflict, with its two versions side by side."""
    columns = {
        label: _render_version(text, style)
        for label, text, style in (
            ("Keep mine", mine, Style.REMOVED),
            ("Overwrite", theirs, Style.ADDED),
        )
    }
    heading = f"<div><b>Conflict in {escape_html(title)}:</b> {escape_html(reason)}</div>"
    return heading + _render_columns(columns)


def _render_version(text: str, style: Style) -> str:
    if not text:
        return "<div>No lines</div>"
    shown = text[:_MAX_VERSION_LENGTH].replace("\r\n", "\n")
    return _render_pre(shown + "…" * (len(text) > _MAX_VERSION_LENGTH), style)


def _render_line(line: Line) -> str:
    return f'<div class="rewind-line">{escape_html(render_line(line))}</div>'


def _render_diff_line(line: Line) -> str:
    return _render_pre(render_line(line), line.style if isinstance(line, Span) else None)


def _render_columns(html_by_label: dict[str, str]) -> str:
    columns = (
        f'<div tabindex="0"><div class="rewind-muted">{label}</div>{content}</div>'
        for label, content in html_by_label.items()
    )
    return f'<div class="rewind-frame rewind-columns">{"".join(columns)}</div>'


def _render_outputs(cell: dict[str, Any] | None) -> str:
    return "".join(map(_render_output, (cell or {}).get("outputs") or ())) or "<div>No output</div>"


def _render_output(output: dict[str, Any]) -> str:
    data = output.get("data") or {}
    for mime_type in ("image/png", "image/jpeg"):
        if mime_type in data:
            source = html.escape(f"data:{mime_type};base64,{join_lines(data[mime_type])}")
            return f'<div><img alt="Output" src="{source}"></div>'
    fallback = (
        f"{output.get('ename')}: {output.get('evalue')}" if "ename" in output else ", ".join(data)
    )
    text = join_lines(output.get("text") or data.get("text/plain") or fallback)
    return _render_pre(_ANSI_COLOR_PATTERN.sub("", str(text))[:_MAX_OUTPUT_LENGTH])


def _render_pre(content: str, style: Style | None = None) -> str:
    return f'<pre class="{_DIFF_CLASSES.get(style, "")}">{escape_html(content)}</pre>'
