import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_rewind.api import requests
from jupyter_rewind.commands.grammar import (
    CommandContext,
    HelpRequest,
    parse_command,
    parse_line,
    split_line,
)
from jupyter_rewind.commands.help import format_help
from jupyter_rewind.commands.registry import COMMANDS
from jupyter_rewind.diagnostics.client import CommandCode
from jupyter_rewind.errors import UsageError

CELL_FIELDS = {"folder": "sub", "notebook": "sub/n.ipynb", "spare": "sub/n.ipynb:c"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", requests.CheckpointsRequest()),
        ("list drop rows --thread a", requests.CheckpointsRequest("drop rows", "a")),
        ("7", requests.RestoreRequest(7)),
        (
            "--code 7 --keep-mine",
            requests.RestoreRequest(7, conversation=False, conflicts="keep-mine"),
        ),
        ("7 --conversation --lesson", requests.RestoreRequest(7, code=False, lesson="")),
        (
            "7 --global --overwrite",
            requests.RestoreRequest(7, everything=True, conflicts="overwrite"),
        ),
        (
            "7 --only 'a b.ipynb:2' --only df",
            requests.RestoreRequest(7, only=("a b.ipynb:2", "df")),
        ),
        ("7 --lesson don't use 90", requests.RestoreRequest(7, lesson="don't use 90")),
        ("last~2 --code", requests.RestoreRequest("last~2", conversation=False)),
        ("revert last --only df", requests.RevertRequest("last", ("df",))),
        ("cherry-pick 7 --overwrite", requests.CherryPickRequest(7, conflicts="overwrite")),
        ("undo", requests.UndoRequest()),
        ("redo --dry-run", requests.RedoRequest(dry_run=True, detail=True)),
        ("diff last a.csv b", requests.DiffRequest("last", detail=True, paths=("a.csv", "b"))),
        ("diff 7 last ./9", requests.DiffRequest(7, "last", detail=True, paths=("./9",))),
        ("list --path a --runs", requests.CheckpointsRequest(path="a", runs=True)),
        ("list -- --help", requests.CheckpointsRequest("--help")),
        ("diff 7 9", requests.DiffRequest(7, 9, detail=True)),
        ("summarize 7 --up-to --focus bugs", requests.SummarizeRequest(7, "up-to", "bugs")),
        ("fork 7 copy", requests.ForkRequest(7, folder="copy")),
        ("save it's fine", requests.SaveRequest("it's fine")),
        ("unpin 7", requests.PinRequest(7, False)),
    ],
)
def test_line_parses_to_request(line, expected):
    assert parse_command(split_line(line), CommandContext()).request == expected


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("7 --cod", CommandCode.MISSPELLED_FLAG),
        ("7 8", CommandCode.INVALID_COMMAND),
        ("pin x", CommandCode.INVALID_COMMAND),
        ("last~x", CommandCode.INVALID_COMMAND),
        ("list -n 0", CommandCode.INVALID_COMMAND),
        ("list --since 999999999w", CommandCode.INVALID_COMMAND),
        ("log", CommandCode.MISSPELLED_COMMAND),
        ("summarize 7", CommandCode.INVALID_COMMAND),
        ("lsit", CommandCode.MISSPELLED_COMMAND),
        ("seven", CommandCode.MISSPELLED_COMMAND),
        ("-1", CommandCode.UNKNOWN_COMMAND),
        ("٣", CommandCode.UNKNOWN_COMMAND),
        ("7 --code --conversation", CommandCode.CODE_AND_CONVERSATION),
        ("gc", CommandCode.SHELL_ONLY),
        ("diff '", CommandCode.UNCLOSED_QUOTE),
    ],
)
def test_invalid_line_raises_a_one_line_usage_error(line, code):
    with pytest.raises(UsageError) as error:
        parse_command(split_line(line), CommandContext())
    assert error.value.diagnostic.code == code.id
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("7", requests.RestoreRequest(7, **CELL_FIELDS)),
        ("last", requests.RestoreRequest("last", thread="t", **CELL_FIELDS)),
        ("revert 7", requests.RevertRequest(7, **CELL_FIELDS)),
        ("cherry-pick 7", requests.CherryPickRequest(7, thread="t", **CELL_FIELDS)),
        ("pin last", requests.PinRequest("last", True, thread="t", notebook="sub/n.ipynb")),
        ("gc --older-than 2d", requests.CollectRequest(older_than=2 * 86400)),
        (
            "fork 7 copy",
            requests.ForkRequest(7, folder="sub/copy", thread="t", notebook="sub/n.ipynb"),
        ),
        ("forget --path a", requests.ForgetRequest(thread="t", path="sub/a")),
        ("save --thread u", requests.SaveRequest("", "u", "sub/n.ipynb", "sub")),
    ],
)
def test_context_supplies_thread_directory_and_cell(line, expected):
    context = CommandContext("t", "sub/n.ipynb", "c", "sub", in_shell=True)
    assert parse_command(split_line(line), context).request == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('trace df["a  b"].mean()', 'df["a  b"].mean()'),
        ("trace 'len(df)' --notebook 'a b.ipynb'", "len(df)"),
        ("trace 'a' in df", "'a' in df"),
        ("trace a - b", "a - b"),
    ],
)
def test_expression_keeps_its_quotes_in_a_cell(line, expected):
    assert parse_line(line, CommandContext()).request.expression == expected


def test_gc_refuses_a_duration_that_could_be_minutes_or_months():
    with pytest.raises(UsageError):
        parse_line("gc --older-than 1m", CommandContext(in_shell=True))


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_with_examples_that_parse(name):
    context, command = CommandContext(in_shell=True), COMMANDS[name]
    assert command.examples
    for arguments in ([name, "--help"], ["help", name]):
        with pytest.raises(HelpRequest) as request:
            parse_command(arguments, context)
        assert request.value.command is command
    text = format_help(request.value, context)
    for line in command.examples:
        assert f"jupyter rewind {line}" in text
        assert parse_command(split_line(line), context).command is command


def test_overview_lists_only_the_commands_of_its_front_end():
    text = format_help(HelpRequest(), CommandContext("a.chat"))
    listed = {line.split()[0] for line in text.splitlines() if line.startswith("  ")}
    assert listed == {"/rewind", *(c.name for c in COMMANDS.values() if not c.is_shell_only)}


@given(
    st.lists(
        st.sampled_from([*COMMANDS, "--", "7", "last", "--only", "-h"]) | st.text(), max_size=5
    ),
    st.booleans(),
)
def test_any_line_parses_or_is_refused(arguments, in_shell):
    with contextlib.suppress(UsageError, HelpRequest):
        command = parse_command(split_line(" ".join(arguments)), CommandContext(in_shell=in_shell))
        assert command.command.name in COMMANDS
