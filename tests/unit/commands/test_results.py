import difflib
from dataclasses import replace

import pytest

from jupyter_rewind.api.errors import ConflictError
from jupyter_rewind.api.results import Result, StaleCell
from jupyter_rewind.commands.changes import format_conflict, format_source_diff
from jupyter_rewind.commands.refusals import format_error
from jupyter_rewind.commands.results import get_exit_code
from jupyter_rewind.commands.text import render_line
from jupyter_rewind.diagnostics.engine import EngineCode, RestoreCode
from jupyter_rewind.merge.changes import Change, ChangeAction, ChangeKind, Hunk, HunkChoice

HEADLINE, REASON = EngineCode.TEXT(text="Headline"), EngineCode.TEXT(text="reason")
HUNK = Hunk("a.txt#1", 7, 7, "mine\n", "mine\n", "", REASON)


def create_change(old, new, **fields):
    action = ChangeAction.from_values(old, new)
    return Change(ChangeKind.FILE, "a.txt", "a.txt", action, old=old, new=new, **fields)


def render_all(lines):
    return list(map(render_line, lines))


def test_only_a_preview_shows_source_diffs(format_output):
    preview = Result(HEADLINE, "t", changes=(create_change("a", "b"),))
    completed = format_output("1", replace(preview, done=True))
    assert completed == ["Headline", "  ~ a.txt"]
    assert format_output("1", preview) == [*completed, "      @@ -1 +1 @@", "      -a", "      +b"]


@pytest.mark.parametrize(
    ("old", "new"),
    [("abcdefghijklmn", "aBcdefghiklmnO"), ("", "ab"), ("ab", ""), ("abcdefg", "Xabcdfg")],
)
def test_line_numbers_are_those_of_a_unified_diff(old, new):
    expected = list(difflib.unified_diff([*old], [*new], lineterm="", n=2))[2:]
    change = create_change("\n".join(old), "\n".join(new))
    assert render_all(format_source_diff(change)) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("a\r\nb\r\n", "a\r\nc\r\n", [" a", "-b", "+c"]),
        ("a\n", "a\r\n", ["-a", "+a\\r"]),
        (None, "", []),
        ("a", "a\nb", [" a", "+b"]),
        ("a", "a\n", ["Only line ends differ."]),
    ],
)
def test_line_ends_are_shown_only_where_they_changed(old, new, expected):
    lines = render_all(format_source_diff(create_change(old, new)))
    assert [line for line in lines if not line.startswith("@@")] == expected


def test_text_that_became_binary_is_not_shown_as_removed():
    change = replace(create_change("a", "b"), new=None)
    assert format_source_diff(change) == []


def test_previews_are_truncated_and_the_shell_diff_is_complete(format_output):
    change = create_change(None, f"{'x' * 1000}\n" * 61)
    *_, last_line, remainder = render_all(format_source_diff(change))
    assert (len(last_line), remainder) == (301, "… 2 more lines")
    result = Result(HEADLINE, "t", changes=(change,) * 203)
    assert format_output("1", replace(result, done=True))[200:] == ["  + a.txt", "  and 3 more"]
    assert len(format_output("diff 1", result, in_shell=True)) == 1 + 203 * 63


def test_conflict_error_shows_each_open_hunk_between_error_and_hint():
    hunks = (HUNK, replace(HUNK, line=9, choice=HunkChoice.OVERWRITE))
    change = create_change("a", "b", conflict_diagnostic=REASON, hunks=hunks)
    error = ConflictError(RestoreCode.CONFLICTS(count="1 conflict", conflicts="a.txt"), [change])
    first, *details, last = render_all(format_error(error, "%rewind"))
    assert (first[:7], last[:6]) == ("error: ", "hint: ")
    assert details == [
        "  Conflict in a.txt, line 7: reason",
        "    --keep-mine gives:",
        "      mine",
        "    --overwrite gives no lines",
    ]


def test_conflict_without_hunks_shows_both_versions_of_the_unit():
    lines = render_all(format_conflict(create_change("mine", None, conflict_diagnostic=REASON)))
    assert [line.strip() for line in lines[2::2]] == ["mine", "(absent)"]


def test_stale_cells_are_listed_with_the_command_that_runs_them(format_output):
    cells = (StaleCell("n.ipynb", "id", 2, 1, REASON),)
    result = Result(HEADLINE, "t", done=True, stale_cells=cells)
    *_, row, hint = format_output("revert 1", result)
    assert (row, hint.split("`")[1]) == ("  n.ipynb cell 3: reason", "%rewind run-stale")
    assert "run-stale" not in "".join(format_output("revert 1", replace(result, done=False)))


@pytest.mark.parametrize(
    ("line", "thread", "expected"),
    [
        ("1", None, "%rewind undo"),
        ("undo", None, "%rewind redo"),
        ("redo", "my thread", "/rewind undo"),
        ("1", "other.chat", "/rewind undo --thread 'my thread'"),
    ],
)
def test_result_names_the_inverse_command(format_output, line, thread, expected):
    result = Result(HEADLINE, "my thread", done=True, tip=2)
    assert format_output(line, result, thread=thread)[-1].split("`")[1] == expected


@pytest.mark.parametrize(
    ("done", "complete", "expected"), [(True, True, 0), (True, False, 3), (False, False, 0)]
)
def test_exit_code_is_3_for_an_incomplete_operation(done, complete, expected):
    assert get_exit_code(Result(HEADLINE, "t", done=done, complete=complete)) == expected
