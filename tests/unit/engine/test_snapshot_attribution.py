import time

import pytest

from jupyter_rewind.engine.snapshots.attribution import build_attribution, find_named_paths
from jupyter_rewind.history.conversation import ToolCall
from jupyter_rewind.history.edit_log import EditLog
from jupyter_rewind.history.records import Attribution, RunningTurn


def create_turn(thread="agent", **fields):
    return RunningTurn(thread, 1, "", (1, 0.0), 1, **fields)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("cat ./a.csv", {"project/a.csv"}),
        ("rm -r project/data/", {"project/data", "project/data/b.csv"}),
        (r"echo\na.csv", {"project/a.csv"}),
        ("cat data.csv a.csv.bak other/a.csv", set()),
    ],
)
def test_find_named_paths_matches_whole_paths(arguments, expected):
    paths = ["project/a.csv", "project/data", "project/data/b.csv"]
    assert find_named_paths(paths, arguments, "project") == expected


def test_changes_outside_any_turn_need_no_attribution(root):
    assert build_attribution(root, [], ["a"], EditLog(), None, None) == Attribution()


@pytest.mark.parametrize(
    ("call", "threads", "expected"),
    [
        (ToolCall("write", "a"), ["agent", "other"], [{"a"}, set()]),
        (ToolCall("read", "a"), ["agent"], [set()]),
        (ToolCall("bash", "cat a", outside=True), ["agent"], [{"a"}]),
        (ToolCall("bash", "cat a", outside=True), ["agent", "other"], [set(), set()]),
    ],
)
def test_only_a_call_that_can_have_written_a_path_names_it(root, call, threads, expected):
    turns = list(map(create_turn, threads))
    attribution = build_attribution(root, turns, ["a"], EditLog(), ("agent", call), None)
    assert [turn.named_paths for turn in attribution.turns] == expected


def test_a_file_is_the_users_only_if_no_write_follows_the_save(root):
    paths = ["saved", "rewritten", "busy", "written"]
    for path in paths:
        (root / path).touch()
    edit_log = EditLog(user_files={"saved": time.time() + 1, "rewritten": time.time() - 60})
    turns = [create_turn(busy_files=("busy",))]
    attribution = build_attribution(root, turns, paths, edit_log, None, None)
    assert attribution.user_files == {"saved"}
    assert attribution.ambiguities.keys() == {"rewritten", "busy"}
