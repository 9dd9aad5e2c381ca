"""Revert and cherry-pick."""

import pytest

from jupyter_rewind import ConflictError
from jupyter_rewind.api.requests import (
    CherryPickRequest,
    ForgetRequest,
    RedoRequest,
    RestoreRequest,
    RevertRequest,
    SaveRequest,
    UndoRequest,
)
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.errors import BusyError
from tests.support.diagnostics import raises_code


def list_reverted_seqs(session):
    return [checkpoint.seq for checkpoint in session.list_checkpoints() if checkpoint.reverted]


def test_later_turns_and_the_conversation_stay_and_the_agent_is_told_once(session):
    seqs = [session.run_turn(**{slot: 1}) for slot in "abcde"]
    prompts = session.list_prompts()
    preview = session.run(RevertRequest(seqs[1], dry_run=True))
    assert session.read_slots() == "a=1 b=1 c=1 d=1 e=1"
    result = session.run(RevertRequest(seqs[1], token=preview.token))
    assert result.headline == RestoreCode.REVERTED(prompt="b=1", seq=seqs[1], changes="1 file")
    assert (session.read_slots(), session.list_prompts()) == ("a=1 c=1 d=1 e=1", prompts)
    assert (result.complete, result.prompt, list_reverted_seqs(session)) == (True, None, [seqs[1]])
    notice = session.take_notice()
    assert (notice.count("[Rewind]"), '"b=1"' in notice, "lines.txt" in notice) == (1, True, True)
    assert session.take_notice() is None


def test_a_second_revert_writes_nothing_and_a_cherry_pick_applies_the_turn_again(session):
    seq = session.run_turn(a=1)
    session.run_turn(b=1)
    session.run(RevertRequest(seq))
    checkpoints = session.list_checkpoints()
    result = session.run(RevertRequest(seq))
    assert result.headline == RestoreCode.NOTHING_TO_REVERT(prompt="a=1", seq=seq)
    assert (result.done, result.tip, session.list_checkpoints()) == (False, None, checkpoints)
    session.run(CherryPickRequest(seq))
    assert (session.read_slots(), list_reverted_seqs(session)) == ("a=1 b=1", [])
    assert not session.run(CherryPickRequest(seq)).done


def test_the_reverted_flag_follows_undo_redo_and_restore(session):
    seq, later = session.run_turn(a=1), session.run_turn(b=1)
    session.run(RevertRequest(seq))
    session.run(UndoRequest())
    assert (session.read_slots(), list_reverted_seqs(session)) == ("a=1 b=1", [])
    session.run(RedoRequest())
    assert (session.read_slots(), list_reverted_seqs(session)) == ("b=1", [seq])
    session.run(RestoreRequest(later))
    assert (session.read_slots(), list_reverted_seqs(session)) == ("a=1", [])


@pytest.mark.parametrize(("choice", "expected"), [("keep-mine", "a=2"), ("overwrite", "")])
def test_a_line_that_a_later_turn_changed_is_a_conflict(session, choice, expected):
    seq = session.run_turn(a=1, c=1)
    session.run_turn(a=2)
    with pytest.raises(ConflictError) as error:
        session.run(RevertRequest(seq))
    assert session.read_slots() == "a=2 c=1"
    ((hunk,),) = (change.hunks for change in error.value.conflicts)
    result = session.run(RevertRequest(seq, choices={hunk.key: choice}))
    kept_note = RestoreCode.CONFLICTS_KEPT(names="lines.txt line 1")
    assert (kept_note in result.diagnostics) == (choice == "keep-mine")
    assert session.read_slots() == expected
    assert list_reverted_seqs(session) == ([seq] if choice == "overwrite" else [])


def test_a_revert_whose_only_change_is_declined_records_no_operation(session):
    seq = session.run_turn(a=1)
    session.run_turn(a=2)
    result = session.run(RevertRequest(seq, conflicts="keep-mine"))
    assert (result.done, result.headline.code) == (False, RestoreCode.ALL_DECLINED.id)
    with raises_code(RestoreCode.NOTHING_TO_UNDO):
        session.run(UndoRequest())


def test_a_variable_that_a_later_turn_changed_again_is_a_conflict(session):
    variables = session.kernel.variables
    with session.record_turn("Define") as turn:
        variables.update(x="1", y="1")
    with session.record_turn("Change"):
        variables.update(y="2", z="2")
    with pytest.raises(ConflictError) as error:
        session.run(RevertRequest(turn.seq))
    assert [change.name for change in error.value.conflicts] == ["y"]
    session.run(RevertRequest(turn.seq, conflicts="keep-mine"))
    assert variables == {"y": "2", "z": "2"}


def test_only_limits_a_revert(session):
    with session.record_turn("Both") as turn:
        session.set_slots(a=1)
        (session.root / "new.txt").write_text("new")
    session.run(RevertRequest(turn.seq, only=("new.txt",)))
    assert (session.read_slots(), (session.root / "new.txt").exists()) == ("a=1", False)
    assert list_reverted_seqs(session) == []


def test_a_cherry_pick_brings_one_turn_of_an_abandoned_branch(session):
    first = session.run_turn(a=1)
    with session.record_turn("Define") as turn:
        session.set_slots(c=1)
        session.kernel.variables["x"] = "1"
    session.run(RestoreRequest(first))
    latest = session.run_turn(e=1)
    result = session.run(CherryPickRequest(turn.seq))
    assert (session.read_slots(), session.kernel.variables) == ("c=1 e=1", {"x": "1"})
    assert (result.thread, session.list_prompts()) == ("agent", ["e=1"])
    # The picked changes are the thread's own, so a restore takes them back without a conflict.
    session.run(RestoreRequest(latest))
    assert (session.read_slots(), session.kernel.variables) == ("", {})


def test_another_threads_turn_is_reverted_on_the_callers_stack_and_both_are_told(session):
    seq = session.run_turn("other", a=1)
    session.run_turn(c=1)
    assert session.run(RevertRequest(seq, thread="agent")).thread == "agent"
    assert session.read_slots() == "c=1"
    with raises_code(RestoreCode.NOTHING_TO_UNDO):
        session.run(UndoRequest("other"))
    assert "a=1" not in session.take_notice()
    assert '"a=1"' in session.take_notice("other")
    session.run(UndoRequest("agent"))
    assert (session.read_slots(), list_reverted_seqs(session)) == ("a=1 c=1", [])


def test_a_running_turn_is_reverted_only_by_its_own_thread_after_it_is_stopped(session):
    seq = session.engine.begin_turn("agent", "Slow").seq
    session.set_slots(a=1)
    for request in (CherryPickRequest(seq), RevertRequest(seq, thread="other")):
        with raises_code(RestoreCode.TURN_NOT_ENDED):
            session.run(request)
    assert len(session.run(RevertRequest(seq, dry_run=True)).changes) == 1
    with pytest.raises(BusyError):
        session.run(RevertRequest(seq))
    session.run(RevertRequest(seq, confirm=True, conflicts="overwrite"))
    assert session.read_slots() == ""


def test_a_checkpoint_that_is_no_turn_is_refused(session):
    seq = session.run(SaveRequest()).seq
    with raises_code(RestoreCode.NOT_A_TURN):
        session.run(RevertRequest(seq))


def test_forget_removes_the_prompt_from_a_pending_notice(session):
    seq = session.run_turn(a="secret")
    session.run(RevertRequest(seq))
    session.run(ForgetRequest(seq))
    notice = session.take_notice()
    assert ("lines.txt" in notice, "secret" in notice) == (True, False)
