"""Authors of edits, and the ownership of a unit."""

import pytest

from jupyter_rewind.diagnostics.history import AmbiguityCode, ConflictCode
from jupyter_rewind.history.attribution import (
    USER,
    Edit,
    EditAuthor,
    EditSelection,
    get_edit_author,
    resolve_ownership,
)
from jupyter_rewind.history.records import ActiveTurn, Ambiguity, Attribution, RestoreRecord
from jupyter_rewind.storage.record_codec import decode_record

THREAD, OTHER = EditAuthor(("A",)), EditAuthor(("B",))
TURN = ActiveTurn("A", 1, "project")


@pytest.mark.parametrize(
    ("attribution", "expected"),
    [
        (Attribution(), USER),
        (Attribution((TURN,)), THREAD),
        (Attribution((TURN,), user_files=frozenset({"project/a"})), USER),
        (Attribution((TURN, ActiveTurn("B", 2, "", frozenset({"project/a"})))), OTHER),
        (
            Attribution((TURN, ActiveTurn("B", 2, ""))),
            EditAuthor(("A", "B"), AmbiguityCode.TURNS_OVERLAPPED),
        ),
        (
            Attribution((ActiveTurn("A", 1, "other"),)),
            EditAuthor(("A",), AmbiguityCode.OUTSIDE_PROJECT),
        ),
        (
            Attribution((TURN,), RestoreRecord("B", 7, frozenset({"project/a"}))),
            EditAuthor(("B",), restored_from=7),
        ),
    ],
)
def test_edit_author(attribution, expected):
    assert get_edit_author(attribution, "project/a") == expected


def test_stored_ambiguity_sentence_becomes_a_code_and_does_not_apply_to_a_tab():
    stored = """{"turns": [{"thread": "A", "seq": 1, "project": ""}],
        "doubts": {"a": "you also saved it during the turn"}}"""
    attribution = decode_record(stored, Attribution)
    expected = ConflictCode.AMBIGUOUS_AUTHOR(reason=AmbiguityCode.SAVED_BY_USER())
    assert get_edit_author(attribution, "a").get_conflict_reason() == expected
    assert get_edit_author(attribution, "a", in_tab=True) == THREAD


def test_each_stored_ambiguity_has_a_code():
    assert Ambiguity.__members__.keys() <= AmbiguityCode.__members__.keys()


@pytest.mark.parametrize(
    ("changes", "is_changed", "foreign_value"),
    [
        ([], False, None),
        ([(THREAD, "a")], True, None),
        ([(USER, "a")], False, "a"),
        ([(THREAD, "a"), (OTHER, "b")], True, "b"),
        ([(USER, "a"), (THREAD, "b")], True, "a"),
        ([(THREAD, "a"), (USER, "b"), (USER, "a")], True, None),
        ([(THREAD, "a"), (EditAuthor(rerun=True), "b")], True, None),
        ([(EditAuthor(("A",), AmbiguityCode.TURN_NOT_ENDED), "a")], True, "a"),
        # `git stash` and `git stash pop` leave the edit the thread's.
        ([(THREAD, "a"), (USER, "initial"), (USER, "a")], True, None),
        ([(THREAD, "a"), (THREAD, "initial"), (USER, "a")], True, "a"),
        # A restore brings back the user's edit with its author.
        ([(USER, "a"), (THREAD, "b"), (EditAuthor(("A",), restored_from=1), "a")], False, "a"),
    ],
)
def test_ownership_follows_the_edits_still_in_effect(changes, is_changed, foreign_value):
    edits = [Edit(id, value, author) for id, (author, value) in enumerate(changes, 1)]
    ownership = resolve_ownership("initial", edits, EditSelection("A", 0))
    assert ownership.changed_by_thread == is_changed
    assert (ownership.foreign_edit and ownership.foreign_edit.value) == foreign_value


def test_edit_before_the_target_is_not_foreign():
    ownership = resolve_ownership(
        "initial", [Edit(1, "a", USER), Edit(2, "b", THREAD)], EditSelection("A", 1)
    )
    assert (ownership.changed_by_thread, ownership.foreign_edit) == (True, None)
