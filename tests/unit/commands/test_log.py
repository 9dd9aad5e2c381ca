from datetime import UTC, datetime, timedelta

import pytest

from jupyter_rewind.api.results import CheckpointInfo
from jupyter_rewind.commands.grammar import CommandContext, parse_line
from jupyter_rewind.commands.log import compute_tree_depths
from jupyter_rewind.history.records import CheckpointKind

STEP = CheckpointKind.STEP


def create_checkpoint(seq, parent, active=True, kind=CheckpointKind.TURN, days_ago=0):
    time = (datetime.now(UTC) - timedelta(days_ago)).isoformat()
    return CheckpointInfo(seq, time, kind, "t", parent, "Prompt", active)


def create_history():
    return [
        create_checkpoint(1, None, days_ago=400),
        create_checkpoint(2, 1, days_ago=5),
        create_checkpoint(3, 2, kind=STEP, days_ago=5),
        create_checkpoint(4, 2, kind=STEP, days_ago=5),
        create_checkpoint(5, 2),
    ]


HISTORY = create_history()


def test_depth_grows_at_each_fork_and_for_steps():
    checkpoints = [
        create_checkpoint(1, None),
        create_checkpoint(2, 1, False),
        create_checkpoint(3, 2, False, STEP),
        create_checkpoint(4, 2, False),
        create_checkpoint(5, 2, False),
        create_checkpoint(6, 1),
        create_checkpoint(7, 5, False, CheckpointKind.TIP),
    ]
    assert compute_tree_depths(checkpoints) == {1: 0, 2: 1, 3: 2, 4: 1, 5: 2, 6: 0, 7: 2}


@pytest.mark.parametrize(("options", "expected"), [("", [5, 2, 1]), ("--steps", [5, 2, 3, 4, 1])])
def test_log_is_newest_first(format_output, options, expected):
    thread, *rows = format_output(f"list {options}", HISTORY)
    assert (thread, [int(row.split()[0]) for row in rows]) == ("t", expected)


@pytest.mark.parametrize(
    ("since", "expected"),
    [
        ("2d", [5]),
        ("30m", [5]),
        ("'1 week ago'", [2, 3, 4, 5]),
        ("yesterday", [5]),
        ("2000-01-31", [1, 2, 3, 4, 5]),
    ],
)
def test_request_has_the_limit_and_the_start_time(since, expected):
    request = parse_line(f"list -n 2 --since {since}", CommandContext()).request
    times = {c.seq: datetime.fromisoformat(c.time).timestamp() for c in create_history()}
    assert (request.limit, [seq for seq in times if times[seq] >= request.since]) == (2, expected)


def test_folded_steps_are_counted_and_columns_align(format_output):
    rows = format_output("list", HISTORY)[1:]
    assert rows[1].endswith("Prompt  (2 steps)")
    assert len({row.index("Prompt") for row in rows}) == 1


def test_matching_step_is_listed_if_its_turn_does_not_match(format_output):
    assert format_output("list text", HISTORY[2:3])[1].split()[0] == "3"


@pytest.mark.parametrize("filters", ["zzz", "--path a.csv", "zzz --thread t"])
def test_empty_result_names_the_filters(format_output, filters):
    assert format_output(f"list {filters}", []) == [f"No match for {filters}"]
