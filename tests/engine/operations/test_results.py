"""Results and notices say only what happened, and previews expire."""

import pytest

from jupyter_rewind.api.requests import RestoreRequest, RevertRequest, SaveRequest, UndoRequest
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.errors import StalePlanError
from tests.support.diagnostics import list_codes, raises_code


def change_two_variables(session):
    session.kernel.variables.update(x="1", y="1")
    with session.record_turn("Change both") as turn:
        session.kernel.variables.update(x="2", y="2")
    return turn.seq


def test_the_headline_leads_with_the_prompt_and_the_number_of_turns(session):
    seq, _ = session.run_turn(a=1), session.run_turn(c=1)
    result = session.run(RestoreRequest(seq))
    assert result.summary == (
        'Back 2 turns, to before "a=1" (checkpoint 1): restored 1 file and the conversation.'
    )
    assert (result.turn_count, result.complete) == (2, True)


def test_a_conversation_that_did_not_change_is_not_reported(session):
    seq = session.run(SaveRequest()).seq
    session.set_slots(a=1)
    assert session.run(RestoreRequest(seq)).headline.arguments["changes"] == "1 file"


@pytest.mark.parametrize("request_type", [RestoreRequest, RevertRequest])
@pytest.mark.parametrize("error", [None, TimeoutError("no reply")])
def test_variables_that_cannot_be_loaded_are_not_counted(session, request_type, error):
    seq = change_two_variables(session)
    session.kernel.unloadable_names, session.kernel.restore_error = {"x", "y"}, error
    result = session.run(request_type(seq))
    assert "restored 0 variables" in result.summary
    assert (result.done, result.complete, result.changes) == (True, False, ())
    assert {variable.fate for variable in result.variables} == {"not covered"}
    assert sorted(item.name for item in result.skipped) == ["x", "y"]
    assert not any(checkpoint.reverted for checkpoint in session.list_checkpoints())
    notice = session.take_notice()
    assert (notice.count("variable x"), notice.count("variable y")) == (1, 1)


def test_the_notice_separates_what_was_restored_from_what_failed(session):
    seq = change_two_variables(session)
    session.kernel.unloadable_names = {"y"}
    result = session.run(RestoreRequest(seq, conversation=False))
    assert result.headline.arguments["changes"] == RestoreCode.PARTIAL(
        changes="1 variable", count="1 item"
    )
    restored, failed = session.take_notice().split("should have changed")
    assert ("variable x" in restored, "variable y" in restored) == (True, False)
    assert "variable y" in failed


def test_an_undo_that_fails_in_part_is_incomplete_and_keeps_the_tip_listed(session):
    tip = session.run(RestoreRequest(change_two_variables(session))).tip
    session.kernel.unloadable_names = {"y"}
    result = session.run(UndoRequest())
    assert (result.complete, session.list_checkpoints()[-1].seq) == (False, tip)
    assert RestoreCode.PARTIAL.id in list_codes(result.headline)
    assert "variable y" in session.take_notice()


@pytest.mark.parametrize("fields", [{}, {"code": False}])
@pytest.mark.parametrize("has_ended", [True, False])
def test_a_turn_that_begins_while_a_preview_is_open_outdates_it(session, fields, has_ended):
    seq = session.run_turn(a=1)
    token = session.run(RestoreRequest(seq, dry_run=True, **fields)).token
    session.engine.begin_turn("agent", "Only talk")
    if has_ended:
        session.engine.end_turn("agent")
    with raises_code(RestoreCode.STALE_PREVIEW, StalePlanError):
        session.run(RestoreRequest(seq, token=token, confirm=True, **fields))
    assert (session.read_slots(), session.list_prompts()) == ("a=1", ["a=1", "Only talk"])


def test_a_preview_of_a_running_turn_covers_its_later_edits_unless_it_overwrites(session):
    seq = session.engine.begin_turn("agent", "Slow").seq
    token = session.run(RestoreRequest(seq, dry_run=True)).token
    session.set_slots(a=1)
    session.engine.end_turn("agent", settled=False)
    session.run(RestoreRequest(seq, token=token))
    assert session.read_slots() == ""

    seq = session.engine.begin_turn("agent", "Slow").seq
    token = session.run(RestoreRequest(seq, dry_run=True)).token
    session.set_slots(a=1)
    with raises_code(RestoreCode.STALE_PREVIEW):
        session.run(RestoreRequest(seq, token=token, conflicts="overwrite", confirm=True))
