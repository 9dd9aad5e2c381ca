"""Algebraic properties of `diff_states` and `merge_states`."""

from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_rewind.merge.changes import ChangeAction, ChangeKind
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.merge.states import diff_states, merge_states
from tests.support.states import create_state, create_timeline, read_state

VALUES = st.sampled_from(["one", "two", "three"])
CELLS = st.dictionaries(st.sampled_from("abcd"), VALUES).map(
    # With one constant cell, ids count as stable. Distinct sources keep matches unambiguous.
    lambda cells: {id: f"{id} = {value}" for id, value in cells.items()} | {"z": "last"}
)
CONTENTS = st.tuples(
    st.dictionaries(st.sampled_from(["a", "b", "d/a", "d/e/a"]), VALUES),
    CELLS,
    st.dictionaries(st.sampled_from(["a", "x", "metadata"]), VALUES),
)
with_few_examples = settings(max_examples=40)


def merge_and_read(objects, base, ours, theirs, conflicts="stop"):
    plan = merge_states(
        objects, base, ours, theirs, Policy("A", RestoreOptions(conflicts=conflicts))
    )
    assert not plan.conflicts
    return read_state(objects, ours, plan)


@with_few_examples
@given(CONTENTS, CONTENTS)
def test_merge_with_one_unchanged_side_gives_the_other_side(objects, first, second):
    base, changed = create_state(objects, *first), create_state(objects, *second)
    expected = read_state(objects, changed)
    assert merge_and_read(objects, base, base, changed) == expected
    assert merge_and_read(objects, base, changed, base) == expected
    assert merge_and_read(objects, base, changed, changed) == expected


@with_few_examples
@given(CONTENTS, CONTENTS, CONTENTS)
def test_merge_resolves_each_file_and_variable_by_the_three_way_rule(objects, base, ours, theirs):
    states = [create_state(objects, files, (), names) for files, _, names in (base, ours, theirs)]
    for choice, winner in (("keep-mine", ours), ("overwrite", theirs)):
        merged = merge_and_read(objects, *states, choice)
        for part in (0, 2):
            for name in {*base[part], *ours[part], *theirs[part]}:
                old, our, their = (side[part].get(name) for side in (base, ours, theirs))
                expected = their if our == old else our if their == old else winner[part].get(name)
                assert merged[part].get(name) == expected


@with_few_examples
@given(CONTENTS, CONTENTS)
def test_applying_a_diff_gives_the_second_state(objects, first, second):
    before, after = create_state(objects, *first), create_state(objects, *second)
    files, cells, variables = map(dict, first)
    units = {ChangeKind.FILE: files, ChangeKind.CELL: cells, ChangeKind.VARIABLE: variables}
    changes = diff_states(objects, before, after, detail=True).changes
    for change in (change for change in changes if change.kind in units):
        values, name = units[change.kind], change.key.rpartition(":")[2]
        assert values.get(name) == change.old
        if change.action == ChangeAction.REMOVED:
            del values[name]
        else:
            values[name] = change.new
    assert (files, cells, variables) == second
    assert len({change.key for change in changes}) == len(changes)
    assert diff_states(objects, after, after).changes == []


@with_few_examples
@given(CONTENTS, CONTENTS)
def test_diff_lists_the_changes_of_an_exact_restore(objects, first, second):
    before, after = create_state(objects, *first), create_state(objects, *second)
    diff = diff_states(objects, before, after, detail=True)
    plan = merge_states(objects, before, before, after, Policy(options=RestoreOptions(detail=True)))
    assert (diff.changes, diff.variable_outcomes) == (plan.changes, plan.variable_outcomes)


@with_few_examples
@given(CONTENTS, CONTENTS)
def test_attributed_base_takes_back_only_the_threads_edits(objects, first, second):
    target, current = create_state(objects, *first), create_state(objects, *second)
    for author, expected in (("A", target), ("B", current), (None, current)):
        timeline = create_timeline(objects, target, (author, current))
        assert merge_and_read(objects, timeline, current, target) == read_state(objects, expected)
