from hypothesis import given, strategies

from jupyter_rewind.engine.operations.gc import (
    select_checkpoints_to_evict,
    select_namespaces_to_evict,
)
from jupyter_rewind.history.records import Checkpoint, CheckpointKind

KINDS = {"t": CheckpointKind.TURN, "p": CheckpointKind.TURN, "s": CheckpointKind.STEP}


def create_checkpoints(pattern):
    """One checkpoint for each letter: turn, pinned turn or step. Snapshot ids equal seqs."""
    return {
        seq: Checkpoint(
            seq, 0, KINDS[letter], "agent", None, "", seq, None, end=seq + 1, pinned=letter == "p"
        )
        for seq, letter in enumerate(pattern, 1)
    }


def test_older_half_of_steps_is_evicted_before_turns():
    assert select_checkpoints_to_evict(create_checkpoints("tsstssst"), ()) == {2, 3, 5}


def test_oldest_quarter_is_evicted_without_steps():
    assert select_checkpoints_to_evict(create_checkpoints("t" * 8), ()) == {1, 2}


@given(strategies.text("tps", max_size=20), strategies.sets(strategies.integers(1, 20)))
def test_repeated_eviction_keeps_exactly_pinned_protected_and_newest(pattern, protected):
    checkpoints = create_checkpoints(pattern)
    expected = {s for s, c in checkpoints.items() if c.pinned or s in {*protected, len(pattern)}}
    while seqs := select_checkpoints_to_evict(checkpoints, protected):
        checkpoints = {seq: c for seq, c in checkpoints.items() if seq not in seqs}
    assert checkpoints.keys() == expected


def test_four_newest_namespaces_are_kept():
    assert select_namespaces_to_evict(range(4), [], ()) == []
    assert select_namespaces_to_evict(range(5), [], ()) == [0]


def test_namespaces_at_both_ends_of_pinned_and_protected_turns_are_kept():
    checkpoints = create_checkpoints("pttt").values()
    assert select_namespaces_to_evict(range(1, 13), checkpoints, {4}) == [3, 6, 7]
