from xml.etree import ElementTree

import pytest

from jupyter_rewind.api.inspection import BlameLine, Origin, Trace, TracePoint, TraceRequest
from jupyter_rewind.commands.inspection_formatting import format_blame, format_trace
from jupyter_rewind.commands.paging import collect_trace
from jupyter_rewind.commands.text import render_lines
from jupyter_rewind.commands.trace_html import render_trace


def create_trace(*points, remaining_count=0):
    return Trace("x<1", "n.ipynb", "agent", points, remaining_count)


def test_blame_aligns_turns_prompts_and_line_numbers():
    lines = [
        BlameLine("import os", Origin.INITIAL, line_number=1, cell_number=1),
        BlameLine("x\x1b", Origin.TURN, 12, "Fix it", line_number=1, cell_number=2, ambiguous=True),
        BlameLine("y", Origin.USER, line_number=2, cell_number=2),
    ]
    assert render_lines(format_blame(lines)).splitlines() == [
        "cell 1",
        "    (before history) 1| import os",
        "cell 2",
        "12? Fix it           1| x\\x1b",
        "    (you)            2| y",
    ]


def test_a_trace_has_one_row_for_each_turn_and_indents_long_values():
    trace = create_trace(
        TracePoint(1, "Start", error="NameError: x"),
        TracePoint(2, "Mean", "np.float64(1.5)"),
        TracePoint(9, "Table", "a\nb"),
        TracePoint(10, "Idle", "a\nb"),
    )
    assert render_lines(format_trace(trace)).splitlines()[1:] == [
        *(" 1  Start  NameError: x", " 2  Mean   1.5", " 9  Table", "      a", "      b"),
        "10  Idle   (the same)",
    ]


def test_prompts_and_values_stay_text_in_html():
    markup = "</td><script>alert('x')</script>&"
    points = [TracePoint(seq, markup, markup, number=seq) for seq in (1, 2)]
    document = ElementTree.fromstring(render_trace(create_trace(*points)))
    assert not list(document.iter("script"))
    assert [element.text for element in document.iter("pre")] == [markup, markup]


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ([5, None], []),
        ([5, 5], [[60, 60]]),
        ([0, 1, None, 0.5], [[110, 10], [60]]),
        ([-1.7e308, 1.7e308], [[110, 10]]),
    ],
)
def test_the_plot_scales_numbers_and_has_a_gap_at_other_values(numbers, expected):
    points = [TracePoint(seq, "", "value", number=n) for seq, n in enumerate(numbers)]
    lines = ElementTree.fromstring(render_trace(create_trace(*points))).iter("polyline")
    pairs = (line.get("points").split() for line in lines)
    assert [[float(pair.split(",")[1]) for pair in line] for line in pairs] == expected


def test_the_plot_links_with_xlink_because_jupyterlab_cannot_rewrite_an_svg_href():
    points = [TracePoint(seq, "", "value", number=seq) for seq in (1, 2)]
    links = ElementTree.fromstring(render_trace(create_trace(*points))).findall("svg//a")
    expected = [{"{http://www.w3.org/1999/xlink}href": f"#rewind-turn-{seq}"} for seq in (1, 2)]
    assert [link.attrib for link in links] == expected


def test_pages_of_a_trace_are_joined_in_order_with_progress():
    class Runner:
        def run(self, request):
            seqs = {(): (1, 3), (1, 3): (2,)}[request.exclude]
            points = (TracePoint(seq, "") for seq in seqs)
            return create_trace(*points, remaining_count=int(not request.exclude))

    progress = []
    trace = collect_trace(Runner(), TraceRequest("x"), lambda *counts: progress.append(counts))
    assert [point.seq for point in trace.points] == [1, 2, 3]
    assert progress == [(2, 3), (3, 3)]
