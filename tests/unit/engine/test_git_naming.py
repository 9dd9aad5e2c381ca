import re

import pytest
from hypothesis import given, strategies

from jupyter_rewind.engine.git_branches import generate_branch_name
from jupyter_rewind.engine.git_commits import format_commit_message
from jupyter_rewind.history.records import Checkpoint, CheckpointKind


@pytest.mark.parametrize(
    ("title", "used_names", "expected"),
    [
        ("work/my plot.chat", [], "rewind/work-my-plot"),
        ("claude:1a2b", [], "rewind/claude-1a2b"),
        ("%%", [], "rewind/thread"),
        ("x" * 100, [], "rewind/" + "x" * 60),
        ("agent", ["rewind/agent", "rewind/agent-2"], "rewind/agent-3"),
    ],
)
def test_branch_name_is_unused_slug_of_title(title, used_names, expected):
    assert generate_branch_name("rewind", title, used_names) == expected


@given(strategies.text())
def test_branch_name_has_only_word_characters_and_hyphens(title):
    assert re.fullmatch(r"fork/\w[\w-]*", generate_branch_name("fork", title, ()))


@pytest.mark.parametrize(
    ("title", "full_prompt", "expected"),
    [("Plot", "Plot\n\nin blue", "Plot\n\nin blue"), ("Plot", None, "Plot"), ("", "", "Turn 7")],
)
def test_commit_message_falls_back_to_title_then_seq(title, full_prompt, expected):
    turn = Checkpoint(7, 0, CheckpointKind.TURN, "agent", None, title, 1, None)
    assert format_commit_message(turn, full_prompt) == expected
