"""A trace as HTML, for a notebook: a plot of its numbers, and a table."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby

from jupyter_rewind.api.inspection import Trace, TracePoint
from jupyter_rewind.commands.inspection_formatting import format_point_value
from jupyter_rewind.commands.text import escape_control_characters

_WIDTH, _HEIGHT, _MARGIN, _LABEL_WIDTH = 560, 120, 10, 90
_MAX_VALUE_LENGTH = 2000
_COLOR = "var(--jp-brand-color1, #1976d2)"


def render_trace(trace: Trace) -> str:
    """Return the HTML of `trace`. Each turn links to `#rewind-turn-SEQ`, which JupyterLab opens."""
    heading = f"<code>{_escape_text(trace.expression)}</code>"
    header = "".join(
        f"<th style='text-align:left'>{name}</th>" for name in ("Turn", "Prompt", heading)
    )
    rows = "".join(_iter_rows(trace))
    table = f"<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>"
    # These classes keep JupyterLab from reading dollar signs in a prompt as mathematics.
    return (
        f"<div class='tex2jax_ignore mathjax_ignore'>{_render_plot(trace.points)}"
        f"<div style='max-height:24em;overflow:auto'>{table}</div></div>"
    )


def _iter_rows(trace: Trace) -> Iterator[str]:
    previous = None
    for point in trace.points:
        text = format_point_value(point)
        shown = _escape_text(text[:_MAX_VALUE_LENGTH]) + "…" * (len(text) > _MAX_VALUE_LENGTH)
        style = "opacity:0.55" if text == previous else "" if point.error else "font-weight:bold"
        cells = (
            f"<a href='#rewind-turn-{point.seq}'>{point.seq}</a>",
            _escape_text(point.prompt),
            f"<pre style='margin:0;background:none;{style}'>{shown}</pre>",
        )
        yield f"<tr>{''.join(f"<td style='text-align:left'>{cell}</td>" for cell in cells)}</tr>"
        previous = text


def _render_plot(points: Sequence[TracePoint]) -> str:
    """Return an SVG line plot, with a gap at each turn that has no number."""
    numbers = [point.number for point in points if point.number is not None]
    if len(numbers) < 2:
        return ""
    low, high = min(numbers), max(numbers)
    step = (_WIDTH - _LABEL_WIDTH - 2 * _MARGIN) / (len(points) - 1)

    def get_y(number: float) -> float:
        # Halving first keeps the difference of two large floats finite.
        span = high / 2 - low / 2
        fraction = (number / 2 - low / 2) / span if span else 0.5
        return round(_HEIGHT - _MARGIN - fraction * (_HEIGHT - 2 * _MARGIN), 1)

    lines, markers = [], []
    for has_number, run in groupby(enumerate(points), lambda item: item[1].number is not None):
        coordinates = []
        for index, point in run if has_number else ():
            x, y = round(_LABEL_WIDTH + _MARGIN + index * step, 1), get_y(point.number or 0)
            coordinates.append(f"{x},{y}")
            title = _escape_text(f"{point.seq} {point.prompt}: {format_point_value(point)}")
            # JupyterLab assigns to the `href` of each link that has one, which throws in SVG.
            markers.append(
                f"<a xlink:href='#rewind-turn-{point.seq}'><title>{title}</title>"
                f"<circle cx='{x}' cy='{y}' r='{min(max(step / 2, 2), 4):.1f}'/></a>"
            )
        if coordinates:
            lines.append(f"<polyline points='{' '.join(coordinates)}' fill='none'/>")
    labels = (
        f"<text x='{_LABEL_WIDTH}' y='{get_y(number) + 4}'>{number:,.6g}</text>"
        for number in dict.fromkeys((high, low))
    )
    return (
        f"<svg width='{_WIDTH}' height='{_HEIGHT}' viewBox='0 0 {_WIDTH} {_HEIGHT}' role='group' "
        "xmlns:xlink='http://www.w3.org/1999/xlink' "
        "aria-label='The value after each turn' style='max-width:100%'>"
        f"<g fill='currentColor' font-size='11' text-anchor='end'>{''.join(labels)}</g>"
        f"<g style='stroke:{_COLOR};fill:{_COLOR}'>{''.join(lines + markers)}</g></svg>"
    )


def _escape_text(text: str) -> str:
    return escape(escape_control_characters(text))
