from copy import replace

import pytest

from jupyter_rewind.history.records import (
    ActiveTurn,
    Ambiguity,
    Attribution,
    Checkpoint,
    CheckpointKind,
    RestoreRecord,
)
from jupyter_rewind.history.retention import (
    iter_expired_seqs,
    merge_attributions,
    sort_for_eviction,
)


def create_checkpoint(seq, thread="a", kind=CheckpointKind.TURN, **fields):
    """Its time equals `seq`."""
    return Checkpoint(seq, seq, kind, thread, None, "", seq, None, **fields)


def list_expired(checkpoints, protected=(), max_count=100, cutoff_time=0):
    return sorted(
        iter_expired_seqs(checkpoints, protected, max_count=max_count, cutoff_time=cutoff_time)
    )


def test_eviction_order_is_steps_then_oldest():
    step = create_checkpoint(3, kind=CheckpointKind.STEP)
    assert sort_for_eviction([create_checkpoint(2), step, create_checkpoint(1)], ()) == [3, 1, 2]


def test_count_limit_applies_to_each_thread():
    checkpoints = [create_checkpoint(seq, thread) for seq, thread in enumerate("abaab", 1)]
    assert list_expired(checkpoints, max_count=2) == [1]


@pytest.mark.parametrize(("cutoff_time", "expected"), [(3, []), (4, [1, 3])])
def test_thread_expires_by_time_of_last_checkpoint(cutoff_time, expected):
    checkpoints = [create_checkpoint(seq, thread) for seq, thread in enumerate("abab", 1)]
    assert list_expired(checkpoints, cutoff_time=cutoff_time) == expected


@pytest.mark.parametrize("limit", [{"max_count": 1}, {"cutoff_time": 9}])
def test_pinned_and_protected_checkpoints_never_expire(limit):
    checkpoints = [create_checkpoint(1, pinned=True), create_checkpoint(2), create_checkpoint(3)]
    assert list_expired(checkpoints, {2}, **limit) == [3]


def test_attributions_of_same_turn_merge_without_ambiguity():
    first, second, expected = (
        Attribution((ActiveTurn("a", 1, "", frozenset(paths)),), user_files=frozenset(paths))
        for paths in ("x", "y", "xy")
    )
    assert merge_attributions(first, second) == expected


def test_turn_merged_with_user_edits_becomes_ambiguous():
    turn = ActiveTurn("a", 1, "", frozenset("x"))
    expected = replace(turn, named_paths=frozenset(), ambiguity=Ambiguity.HISTORY_EXPIRED)
    assert merge_attributions(Attribution((turn,)), Attribution()) == Attribution((expected,))


def test_merged_restore_becomes_ambiguous_turn_of_its_thread():
    restore = Attribution(restore=RestoreRecord("a", 1, frozenset("x")))
    expected = ActiveTurn("a", 0, "", ambiguity=Ambiguity.HISTORY_EXPIRED)
    assert merge_attributions(restore, Attribution()) == Attribution((expected,))
