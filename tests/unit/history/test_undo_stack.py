from dataclasses import replace

import pytest

from jupyter_rewind.history.records import (
    Checkpoint,
    CheckpointKind,
    OperationKind,
    OperationRecord,
    Thread,
    UndoStacks,
)
from jupyter_rewind.history.undo_stack import (
    MAX_UNDO_DEPTH,
    find_hidden_seqs,
    get_stacks,
    push_operation,
    renumber_thread,
)


def create_tip(seq, title="", thread="agent", parent=None, **fields):
    return Checkpoint(seq, 0, CheckpointKind.TIP, thread, parent, title, 0, None, **fields)


def create_record(tip):
    return OperationRecord(OperationKind.RESTORE, 1, tip, (tip,), (tip,))


@pytest.mark.parametrize(
    ("tip", "expected"),
    [
        (create_tip(9, "Before restoring to 3"), ([("restore", 3)], [])),
        (create_tip(9, "Before summarizing up-to 4"), ([("summarize", 4)], [])),
        (create_tip(9, "Before clearing the conversation"), ([("clear", None)], [])),
        (create_tip(9, "Before undo"), ([], [("restore", None)])),
        (create_tip(9, "Before restoring to 3", thread="other"), ([], [])),
        (None, ([], [])),
    ],
)
def test_the_last_operation_of_release_0_1_becomes_an_entry_of_its_owner(tip, expected):
    stacks = get_stacks(Thread("agent", "", undo=(9,)), {9: tip}.get)
    assert tuple([(r.kind, r.seq) for r in s] for s in (stacks.undo, stacks.redo)) == expected


def test_the_undo_stack_drops_its_oldest_entry_at_the_limit():
    stacks = UndoStacks()
    for tip in range(MAX_UNDO_DEPTH + 1):
        stacks = push_operation(stacks, OperationKind.RESTORE, create_record(tip))
    assert [record.origin for record in stacks.undo] == list(range(1, MAX_UNDO_DEPTH + 1))


def test_renumbering_drops_an_entry_without_its_tip_and_those_below():
    stacks = UndoStacks(tuple(map(create_record, (2, 3, 4))))
    thread = Thread("agent", "", undo=(4,), stacks=stacks, reverted_turns=(1,))
    renumbered = renumber_thread(thread, {1: 11, 2: 12, 4: 14}.get)
    assert renumbered.stacks.undo == (replace(create_record(14), seq=11),)
    assert (renumbered.undo, renumbered.reverted_turns) == ((14,), (11,))


def test_a_hidden_tip_is_listed_if_it_is_pinned_or_on_a_listed_branch():
    tips = [
        create_tip(1, hidden=True),
        create_tip(2, hidden=True, parent=1),
        create_tip(3, hidden=True, pinned=True),
        create_tip(4, hidden=True),
        create_tip(5, hidden=True, parent=4),
        create_tip(6, parent=5),
        create_tip(7, hidden=True),
    ]
    threads = [Thread("agent", "", head=7)]
    assert find_hidden_seqs({tip.seq: tip for tip in tips}, threads) == {1, 2}
