"""The undo and redo stacks."""

import pytest

from jupyter_rewind import ConflictError
from jupyter_rewind.api.requests import (
    ClearRequest,
    CollectRequest,
    ForgetRequest,
    RedoRequest,
    RestoreRequest,
    RevertRequest,
    UndoRequest,
    UndoStatusRequest,
)
from jupyter_rewind.api.results import UndoStatus
from jupyter_rewind.diagnostics.engine import RestoreCode
from tests.support.diagnostics import raises_code
from tests.support.interleaving import crash_during_restore
from tests.support.settings import write_settings


def get_state(session):
    return session.read_slots(), session.list_prompts()


def test_undo_and_redo_walk_through_the_operations_across_restarts_and_gc(session):
    write_settings(max_checkpoints=1)
    _, second, third = (session.run_turn(**{slot: 1}) for slot in "ace")
    states = [get_state(session)]
    for seq in (third, second):
        session.run(RestoreRequest(seq))
        states.append(get_state(session))
    steps = [(UndoRequest, 1), (UndoRequest, 0), (RedoRequest, 1), (RedoRequest, 2)]
    for request_type, index in [*steps, (UndoRequest, 1), (UndoRequest, 0)]:
        session.reopen()
        session.run(CollectRequest())
        assert session.run(request_type()).complete
        assert get_state(session) == states[index]
    with raises_code(RestoreCode.NOTHING_TO_UNDO):
        session.run(UndoRequest())
    assert session.take_notice() is None


def test_a_new_operation_empties_the_redo_stack(session):
    first, second = session.run_turn(a=1), session.run_turn(c=1)
    session.run(RestoreRequest(second))
    session.run(UndoRequest())
    session.run(RevertRequest(first))
    with raises_code(RestoreCode.NOTHING_TO_REDO):
        session.run(RedoRequest())


def test_a_thread_undoes_only_its_own_operation(session):
    other_seq = session.run_turn("other", a=1)
    session.run_turn(a=2)
    session.run(RestoreRequest(session.run_turn(e=1)))
    session.run(RestoreRequest(other_seq, conflicts="overwrite"))
    assert session.run(UndoRequest("agent")).thread == "agent"
    assert (get_state(session), session.list_prompts("other")) == (("e=1", ["a=2", "e=1"]), [])
    # The agent has yet to learn of the other thread's restore.
    assert "lines.txt" in session.take_notice()


def test_with_no_thread_named_undo_acts_on_the_thread_of_the_last_operation(session):
    session.run(RevertRequest(session.run_turn(a=1)))
    session.run(RevertRequest(session.run_turn("other", c=1)))
    session.run_turn(e=1)
    assert (session.run(UndoRequest()).thread, session.read_slots()) == ("other", "c=1 e=1")
    assert session.run(UndoStatusRequest(notebook="n.ipynb")).thread == "other"
    session.run_turn("third", f=1)
    assert session.run(UndoStatusRequest()) == UndoStatus("third")


def test_an_undone_operation_leaves_no_row_and_a_redone_one_leaves_its_tip(session):
    seq = session.run_turn(a=1)
    checkpoints = session.list_checkpoints()
    for _ in range(5):
        session.run(RestoreRequest(seq))
        session.run(UndoRequest())
    assert session.list_checkpoints() == checkpoints
    tip = session.run(RedoRequest()).tip
    assert [checkpoint.seq for checkpoint in session.list_checkpoints()] == [seq, tip]
    session.run(RestoreRequest(tip))
    assert get_state(session) == ("a=1", ["a=1"])


def test_later_edits_are_merged_and_a_dry_run_writes_nothing(session):
    session.run(RestoreRequest(session.run_turn(a=1)))
    session.set_slots(c="mine")
    preview = session.run(UndoRequest(dry_run=True))
    assert (preview.done, get_state(session)) == (False, ("c=mine", []))
    session.run(UndoRequest(token=preview.token))
    assert get_state(session) == ("a=1 c=mine", ["a=1"])
    session.set_slots(e="mine")
    session.run(RedoRequest())
    assert get_state(session) == ("c=mine e=mine", [])


def test_an_edit_that_undo_overwrites_stays_in_a_listed_tip_and_returns_with_redo(session):
    session.run(RestoreRequest(session.run_turn(a=1)))
    session.set_slots(a="mine")
    with pytest.raises(ConflictError):
        session.run(UndoRequest())
    tip = session.run(UndoRequest(conflicts="overwrite")).tip
    assert (session.read_slots(), session.list_checkpoints()[-1].seq) == ("a=1", tip)
    session.run(RedoRequest())
    assert session.read_slots() == "a=mine"


def test_undo_after_a_later_turn_merges_the_code_and_keeps_the_conversation(session):
    tip = session.run(RestoreRequest(session.run_turn(a=1))).tip
    session.run_turn(c=1)
    result = session.run(UndoRequest())
    assert get_state(session) == ("a=1 c=1", ["c=1"])
    assert RestoreCode.CONVERSATION_KEPT(thread="agent", tip=tip) in result.diagnostics
    assert tip in [checkpoint.seq for checkpoint in session.list_checkpoints()]
    assert "lines.txt" in session.take_notice()


def test_a_later_turn_keeps_its_conversation_after_its_checkpoint_is_gone(session):
    session.run(RestoreRequest(session.run_turn(a=1)))
    session.run_turn(c=1)
    session.run_turn("other", e=1)
    session.run(CollectRequest(older_than=0))
    assert [checkpoint.kind for checkpoint in session.list_checkpoints()] == ["tip"]
    session.run(UndoRequest("agent", conflicts="keep-mine"))
    assert session.list_prompts() == ["c=1"]


def test_a_change_of_only_the_conversation_is_not_undone_over_later_prompts(session):
    session.run_turn(a=1)
    session.run(ClearRequest())
    session.run_turn(c=1)
    assert session.run(UndoStatusRequest()) == UndoStatus("agent")
    with raises_code(RestoreCode.LATER_PROMPTS):
        session.run(UndoRequest())
    assert get_state(session) == ("a=1 c=1", ["c=1"])


def test_a_superseded_conversation_change_does_not_block_older_operations(session):
    session.run(RevertRequest(session.run_turn(a=1)))
    tip = session.run(ClearRequest()).tip
    session.run_turn(c=1)
    assert session.run(UndoStatusRequest()).undo.tip == tip
    result = session.run(UndoRequest())
    assert (result.changes, get_state(session)) == ((), ("c=1", ["c=1"]))
    assert RestoreCode.CONVERSATION_KEPT(thread="agent", tip=tip) in result.diagnostics
    assert tip in [checkpoint.seq for checkpoint in session.list_checkpoints()]
    session.run(UndoRequest())
    assert get_state(session) == ("a=1 c=1", ["c=1"])
    for _ in range(2):
        session.run(RedoRequest())
        assert get_state(session) == ("c=1", ["c=1"])


def test_an_unread_notice_goes_with_undo_and_returns_with_redo(session):
    session.run(RevertRequest(session.run_turn(a=1)))
    notice = session.engine.records.threads.get("agent").notice
    session.run(UndoRequest())
    assert session.engine.records.threads.get("agent").notice == ""
    session.run(RedoRequest())
    assert session.take_notice() == notice != ""


def test_the_status_names_the_next_operations_and_their_tips_refuse_a_stale_click(session):
    first, second = session.run_turn(a=1), session.run_turn(c=1)
    assert session.run(UndoStatusRequest()) == UndoStatus("agent")
    session.run(RevertRequest(first))
    session.run(RestoreRequest(second))
    tip = session.run(UndoStatusRequest()).undo.tip
    session.run(UndoRequest(tip=tip))
    with raises_code(RestoreCode.UNDO_SUPERSEDED):
        session.run(UndoRequest(tip=tip))
    status = session.run(UndoStatusRequest())
    assert [(info.kind, info.seq) for info in (status.undo, status.redo)] == [
        ("revert", first),
        ("restore", second),
    ]
    assert "a=1" in status.undo.summary
    assert session.run(RedoRequest(tip=status.redo.tip)).done


def test_forgetting_a_tip_removes_its_entry_and_those_below(session):
    seqs = [session.run_turn(**{slot: 1}) for slot in "ace"]
    tips = [session.run(RestoreRequest(seq)).tip for seq in reversed(seqs)]
    session.run(ForgetRequest(tips[1]))
    session.run(UndoRequest())
    assert session.read_slots() == "a=1"
    with raises_code(RestoreCode.NOTHING_TO_UNDO):
        session.run(UndoRequest())


def test_a_restore_that_crashed_in_mid_write_is_undone_and_redone_whole(root, rewind):
    def read_texts():
        return [(root / name).read_text() for name in "abcd"]

    for name in "abcd":
        (root / name).write_text("old")
    with rewind.turn("Overwrite"):
        for name in "abcd":
            (root / name).write_text("agent")
    crash_during_restore(root)
    (root / "c").write_text("edited since")
    rewind.undo()
    assert read_texts() == ["agent", "agent", "edited since", "agent"]
    assert len(rewind.messages()) == 1
    rewind.redo()
    assert (read_texts(), rewind.messages()) == (["old", "old", "edited since", "old"], [])
