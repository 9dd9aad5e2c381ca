"""The `limit` and `since` of a list of checkpoints."""

import time

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.api.requests import CheckpointsRequest
from jupyter_rewind.commands.log import fold_steps
from jupyter_rewind.diagnostics.history import HistoryCode
from jupyter_rewind.errors import UsageError


def test_a_page_is_the_end_of_the_whole_list(root, rewind):
    with Rewind(root, "other") as other, other.turn("Long") as long_turn:
        for name in ("a", "b", "c"):
            with rewind.turn(f"Prompt {name}") as turn:
                (root / f"{name}.txt").write_text(name)
                turn.step("write", name)
            (root / "other.txt").write_text(name)
            long_turn.step("append", name)
    rewind.restore(turn.seq, conflicts="overwrite")
    rewind.undo()
    rewind.restore("last~1", conflicts="overwrite")
    rewind.save("saved")
    run = rewind._connection.run
    for filters in ({}, {"thread": "agent"}, {"text": "append"}, {"path": "b.txt"}):
        whole = run(CheckpointsRequest(**filters))
        rows = fold_steps(whole)
        assert rows
        for limit in range(1, len(rows) + 2):
            seqs = {row.seq for row in rows[-limit:]}
            expected = [c for c in whole if c.seq in seqs or (c not in rows and c.parent in seqs)]
            assert run(CheckpointsRequest(**filters, limit=limit)) == expected, (filters, limit)


def test_since_applies_before_limit_to_times_in_any_order(rewind):
    seqs = [rewind.save(label).seq for label in "abc"]
    engine, now = rewind._connection.get_local_engine(), time.time()
    with engine.lock() as locked:
        locked.records.update_checkpoint(seqs[-1], time=now - 7200)
    assert [c.seq for c in engine.run(CheckpointsRequest(since=now - 3600))] == seqs[:2]
    assert [c.seq for c in engine.run(CheckpointsRequest(since=now - 3600, limit=1))] == seqs[1:2]


@pytest.mark.parametrize("limit", [0, -1])
def test_limit_must_be_positive(rewind, limit):
    with pytest.raises(UsageError) as raised:
        rewind._connection.run(CheckpointsRequest(limit=limit))
    assert raised.value.diagnostic == HistoryCode.LIMIT_INVALID(limit=limit)
