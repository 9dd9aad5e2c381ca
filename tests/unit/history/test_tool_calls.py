import pytest

from jupyter_rewind.history.conversation import ToolCall
from jupyter_rewind.history.tool_calls import (
    classify_acp_call,
    classify_persona_call,
    classify_terminal_call,
    format_call_title,
    is_read_call,
    list_lasting_commands,
)


@pytest.mark.parametrize("name", ["Read", "Grep", "read_many_files", "WebSearch", "ls"])
def test_terminal_read_is_not_a_step(name):
    assert classify_terminal_call(name, "a.txt") is None


@pytest.mark.parametrize(
    ("name", "outside"),
    [("MultiEdit", False), ("apply_patch", False), ("mcp__j__add_cell", False), ("Bash", True)],
)
def test_terminal_call_is_external_unless_it_is_a_known_edit(name, outside):
    assert classify_terminal_call(name, "a.txt") == ToolCall(name, "a.txt", outside)


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("bash", {"command": "rm a"}, ("rm a", True)),
        ("edit_cell", {"path": "é.ipynb"}, ('{"path": "é.ipynb"}', False)),
        ("send_mail", {}, ("{}", True)),
    ],
)
def test_persona_call_is_external_unless_it_is_a_notebook_tool(name, arguments, expected):
    assert classify_persona_call(name, arguments) == ToolCall(name, *expected)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("Run", "execute", {"command": "make"}, []), ToolCall("shell", "make", True)),
        (("Write", "edit", {"a": 1}, ["b.py"]), ToolCall("Write", '{"a": 1} b.py', False)),
        (("run_cell", "other", None, []), ToolCall("run_cell", "", False)),
        (("Fetch", "fetch", None, []), ToolCall("Fetch", "", True)),
    ],
)
def test_acp_call_is_classified_by_kind_and_then_by_title(arguments, expected):
    assert classify_acp_call(*arguments) == expected


def test_read_verb_must_be_a_whole_word():
    names = ["get_cell", "List files", "target", "spreadsheet"]
    assert [is_read_call(ToolCall(name, "")) for name in names] == [True, True, False, False]


@pytest.mark.parametrize(
    ("call", "title"),
    [
        (ToolCall("edit", "a.txt"), "edit"),
        (ToolCall("shell", '{"command": "ls"}', True), "shell: ls"),
        (ToolCall("shell", "[1]", True), "shell: [1]"),
        (ToolCall("shell", "x" * 999, True), f"shell: {'x' * 300}"),
    ],
)
def test_title_has_the_command_of_an_external_call(call, title):
    assert format_call_title(call) == title


@pytest.mark.parametrize(
    ("command", "is_lasting"),
    [
        ("git mv a b", False),
        ("git mv 'a b' c && git status", False),
        ("git rm -r data; git diff", False),
        ("git mv a b && git commit -m x", True),
        ("git mv a ../b", True),
        ("git -C other mv a b", True),
        ("git diff --output=/tmp/patch", True),
        ("git diff | mail someone", True),
        ("git rm $(cat list)", True),
        ("git mv 'a", True),
        ("pip install x", True),
    ],
)
def test_only_commands_with_lasting_effects_are_listed(command, is_lasting):
    assert list_lasting_commands([f"Bash: {command}"]) == (f"Bash: {command}",) * is_lasting
