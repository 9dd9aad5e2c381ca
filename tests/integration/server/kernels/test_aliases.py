"""Variables that share objects, in a real kernel."""

from jupyter_rewind.diagnostics.merge import MergeCode


def test_users_alias_of_a_changed_variable_is_no_conflict_and_keeps_its_value(harness):
    harness.kernel.run_as_user("df = [1]")
    with harness.rewind.turn("Change df") as turn:
        harness.run("df.append(2)")
    harness.kernel.run_as_user("df_old = df")
    for _ in range(2):
        harness.restore(turn.seq)
        assert harness.evaluate("[df, df_old]") == [[1], [1, 2]]
        harness.rewind.undo()
        assert harness.evaluate("[df, df is df_old]") == [[1, 2], True]

    harness.restore(turn.seq)
    harness.kernel.run_as_user("df_older = df")
    harness.rewind.undo()
    assert harness.evaluate("[df, df_older]") == [[1, 2], [1]]


def test_restoring_one_variable_restores_those_that_share_its_objects(harness):
    harness.kernel.run_as_user("a = [1]; b = {'k': a}")
    with harness.rewind.turn("Append") as turn:
        harness.run("a.append(2)")
    preview = harness.rewind.restore(turn.seq, only="a", dry_run=True)
    assert {change.name for change in preview.changes} == {"a", "b"}
    assert MergeCode.VARIABLES_GROUPED(names="a, b") in preview.diagnostics
    assert harness.rewind.restore(turn.seq, only="a").changes == preview.changes
    assert harness.evaluate("[b, b['k'] is a]") == [{"k": [1]}, True]
