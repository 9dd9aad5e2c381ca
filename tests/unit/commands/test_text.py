import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_rewind.commands.messages import format_diagnostic, format_for_python, split_hint
from jupyter_rewind.commands.runner import decode_for_display
from jupyter_rewind.commands.text import Style, format_byte_count, render_line
from jupyter_rewind.diagnostics.client import ClientCode, CommandCode
from jupyter_rewind.diagnostics.engine import EngineCode, RestoreCode


@given(st.text(st.characters(max_codepoint=0x2100)))
def test_rendered_line_has_no_control_character_but_tab(text):
    line = render_line((text, Style.BOLD(text))).replace("\t", "")
    assert not {"Cc", "Zl", "Zp"} & set(map(unicodedata.category, line))


def test_color_adds_only_the_escape_sequences_of_styles():
    line = ("\x1b[2J", Style.ADDED("a"))
    assert render_line(line, color=True) == "\\x1b[2J\x1b[32ma\x1b[0m"


@pytest.mark.parametrize(
    ("count", "expected"), [(999, "999 B"), (1500, "1.5 kB"), (2 * 10**12, "2000.0 GB")]
)
def test_byte_count_uses_decimal_units(count, expected):
    assert format_byte_count(count) == expected


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"\xef\xbb\xbfa\r\n\x1b\xe9\n", "a\n\\x1b\\xe9"),
        (b"a\0", str(CommandCode.BINARY_OUTPUT(size="2"))),
        (b"0123456789ab", f"0123456789\n{CommandCode.OUTPUT_TRUNCATED(size='2')}"),
    ],
)
def test_bytes_are_displayed_as_escaped_text(data, expected):
    assert decode_for_display(data, limit=10) == expected


def test_python_hints_name_keyword_arguments():
    assert format_for_python(EngineCode.TURN_RUNNING(seq=1, thread="t")).endswith("confirm=True")
    text = format_for_python(RestoreCode.CONFLICTS(count="1 conflict", conflicts="--overwrite.txt"))
    assert 'conflicts="keep-mine"' in text
    assert "--overwrite.txt" in text


def test_program_and_hint_come_from_the_template_and_not_from_arguments():
    error = "a; `rewind b`"
    diagnostic = CommandCode.INVALID_COMMAND(error=error, help="--help")
    expected = (f"{error} (nothing was changed)", "see `/rewind --help`")
    assert split_hint(diagnostic, "/rewind") == expected
    assert format_diagnostic(diagnostic, "/rewind") == "; ".join(expected)


def test_error_takes_the_hint_of_its_cause():
    diagnostic = ClientCode.TURN_NOT_RECORDED(error=CommandCode.UNKNOWN_COMMAND(command="x"))
    assert split_hint(diagnostic, "%rewind") == (
        "this turn has no checkpoint: unknown command x",
        "see `%rewind --help`",
    )
