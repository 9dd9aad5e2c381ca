"""Conflicts, selection and unit keys in `merge_states`."""

from copy import replace

import msgspec
import pytest

from jupyter_rewind.diagnostics.history import ConflictCode, SkipCode
from jupyter_rewind.diagnostics.merge import MergeCode
from jupyter_rewind.history.namespace import Namespace, Variable
from jupyter_rewind.history.records import Attribution, RestoreRecord
from jupyter_rewind.history.skipped_entries import create_skipped_entry
from jupyter_rewind.merge.changes import ChangeAction, ChangeKind, Skipped, VariableFate
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.merge.states import diff_states, merge_states
from tests.support.states import NOTEBOOK, create_state, create_timeline, read_state


def plan_exact_restore(objects, ours, theirs, **options):
    return merge_states(objects, ours, ours, theirs, Policy(options=RestoreOptions(**options)))


def create_uniform_state(objects, value):
    """Return a state with one file, one cell and one variable, all with `value`."""
    return create_state(objects, {"f": value}, {"c": value}, {"x": value})


@pytest.mark.parametrize(
    ("author", "reason"),
    [(None, ConflictCode.CHANGED_BY_USER()), ("B", ConflictCode.CHANGED_BY_THREAD(thread="B"))],
)
def test_foreign_edit_between_two_turns_conflicts_and_can_be_kept(objects, author, reason):
    target, first, foreign, current = (create_uniform_state(objects, v) for v in "abcd")
    timeline = create_timeline(objects, target, ("A", first), (author, foreign), ("A", current))
    plan = merge_states(objects, timeline, current, target, Policy("A"))
    assert [change.conflict_diagnostic for change in plan.conflicts] == [reason] * 3
    assert {change.conflict for change in plan.conflicts} == {str(reason)}
    assert list(plan.foreign_changes) == ([author] if author else [])

    policy = Policy("A", RestoreOptions(conflicts="keep-mine", choices={"f": "overwrite"}))
    resolved = merge_states(objects, timeline, current, target, policy)
    assert read_state(objects, current, resolved) == ({"f": "a"}, [("c", "c")], {"x": "c"})
    assert resolved.token == plan.token


def test_undo_conflicts_only_with_edits_after_the_restore(objects):
    before, restored = create_uniform_state(objects, "a"), create_uniform_state(objects, "b")
    current = create_state(objects, {"f": "later", "new": "x"}, {"c": "b"}, {"x": "b"})
    timeline = create_timeline(objects, before, (None, restored), (None, current))
    attribution = Attribution(restore=RestoreRecord("A", 1, frozenset({"f", NOTEBOOK})))
    timeline.snapshots[1] = replace(timeline.snapshots[1], attribution=attribution)
    plan = merge_states(objects, timeline, current, before, Policy("A", undoing=2))
    assert {change.key for change in plan.changes} == {"f", "n.ipynb:c", "n.ipynb:x"}
    assert [change.key for change in plan.conflicts] == ["f"]


def test_deleting_a_cell_conflicts_with_our_move_of_it(objects):
    base, ours, theirs = (
        create_state(objects, cells={id: id for id in order}) for order in ("abcd", "bcda", "bcd")
    )
    (conflict,) = merge_states(objects, base, ours, theirs, Policy()).conflicts
    assert (conflict.key, conflict.action) == ("n.ipynb:a", ChangeAction.REMOVED)


@pytest.mark.parametrize(
    ("selector", "kind"),
    [
        ("n.ipynb:metadata", ChangeKind.NOTEBOOK),
        ("n.ipynb:cell:metadata", ChangeKind.CELL),
        ("n.ipynb:variable:metadata", ChangeKind.VARIABLE),
        ("metadata", ChangeKind.VARIABLE),
    ],
)
def test_units_named_metadata_are_selected_and_excluded_separately(objects, selector, kind):
    ours, theirs = (
        create_state(objects, (), {"metadata": value}, {"metadata": value}, title=value)
        for value in "ab"
    )
    (change,) = plan_exact_restore(objects, ours, theirs, only=(selector,)).changes
    assert change.kind == kind
    assert plan_exact_restore(objects, ours, theirs, exclude=(change.key,)).declined == [change]


def test_variable_with_the_id_of_a_changed_cell_gets_a_qualified_key(objects):
    ours, theirs = (create_state(objects, (), {"df": v}, {"df": v, "x": v}) for v in "ab")
    keys = [change.key for change in plan_exact_restore(objects, ours, theirs).changes]
    assert keys == ["n.ipynb:df", "n.ipynb:variable:df", "n.ipynb:x"]


@pytest.mark.parametrize(
    ("only", "directory", "expected"),
    [
        ("a", "", ["a"]),
        ("a", "d", ["d/a"]),
        ("d/a", "d", ["d/a"]),
        ("../a", "d", ["a"]),
        ("d/", "", ["d/a"]),
        (".", "", ["a", "d/a"]),
    ],
)
def test_only_is_relative_to_the_directory_or_the_root(objects, only, directory, expected):
    ours, theirs = (create_state(objects, {"a": value, "d/a": value}) for value in "ab")
    plan = plan_exact_restore(objects, ours, theirs, only=(only,), directory=directory)
    assert list(plan.file_writes) == expected


def test_open_database_blocks_its_journal_and_no_other_file(objects):
    ours, theirs = (create_state(objects, {"a.db": "", "a.db-wal": v, "b": v}) for v in "ab")
    assert "a.db" in plan_exact_restore(objects, ours, theirs).write_candidates
    reason = MergeCode.FILE_IN_USE(process="sqlite3")
    plan = merge_states(objects, ours, ours, theirs, Policy(open_files={"a.db": reason}))
    assert (list(plan.file_writes), plan.unrestorable) == (["b"], [Skipped("a.db", reason)])


def test_skipped_entry_is_moved_back_by_identity_and_otherwise_reported(objects):
    entry = create_skipped_entry("large", "inode")
    theirs, moved = create_state(objects, {"old": entry}), create_state(objects, {"new": entry})
    assert plan_exact_restore(objects, moved, theirs).file_writes["old"].origin == "new"
    plan = plan_exact_restore(objects, create_state(objects), theirs)
    assert (plan.file_writes, plan.unrestorable) == ({}, [Skipped("old", SkipCode.LARGE())])


def test_directory_with_a_skipped_entry_differs_but_is_not_removed(objects):
    ours = create_state(objects, {"d/a": "a", "d/cache": create_skipped_entry("cache", "inode")})
    theirs = create_state(objects)
    assert [change.path for change in diff_states(objects, ours, theirs).changes] == ["d", "d/a"]
    plan = plan_exact_restore(objects, ours, theirs)
    assert (list(plan.file_writes), plan.notes) == (["d/a"], [MergeCode.DIRECTORY_KEPT(path="d")])


def test_variables_of_one_group_are_restored_together(objects):
    ours, theirs = (
        create_state(objects, variables=dict.fromkeys("xy", Variable(value, "list", "group")))
        for value in "ab"
    )
    plan = plan_exact_restore(objects, ours, theirs, only=("x",))
    assert read_state(objects, ours, plan)[2] == {"x": "b", "y": "b"}


def test_unstored_variables_are_reported_and_not_written(objects):
    variables = {"x": Variable("a", "list"), "file": Variable("a", "file", live=True)}
    ours = create_state(objects, variables=variables)
    plan = plan_exact_restore(objects, ours, create_state(objects, variables={"x": "b"}))
    fates = {outcome.name: outcome.fate for outcome in plan.variable_outcomes}
    assert fates == {"x": VariableFate.NOT_COVERED, "file": VariableFate.KEPT_LIVE}
    reason = MergeCode.VARIABLE_IN_CHECKPOINT(reason=MergeCode.VARIABLE_NOT_STORED(), name="x")
    assert plan.skipped[0].diagnostic == MergeCode.VARIABLE_NOT_COVERED(reason=reason)
    assert not plan.variable_writes


def test_restore_brings_back_variables_that_a_restart_removed(objects):
    target = create_state(objects, variables={"x": "a"})
    current = replace(target, namespaces={NOTEBOOK: Namespace("restarted")})
    timeline = create_timeline(objects, target, (None, current))
    plan = merge_states(objects, timeline, current, target, Policy("A"))
    assert (read_state(objects, current, plan)[2], plan.conflicts) == ({"x": "a"}, [])


def test_json_of_a_change_has_a_null_conflict(objects):
    ours, theirs = (create_state(objects, {"f": value}) for value in "ab")
    (change,) = diff_states(objects, ours, theirs).changes
    assert msgspec.to_builtins(change)["conflict"] is None
