"""Merging library settings, which a namespace holds only while they differ from their defaults."""

from jupyter_rewind.history.namespace import Variable
from jupyter_rewind.history.run_variables import list_changed_names
from jupyter_rewind.kernel.setting_names import DEFAULT_SUMMARY, MARKER
from jupyter_rewind.merge.changes import ChangeAction
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.merge.states import diff_states, merge_states
from tests.support.states import NOTEBOOK, create_state, create_timeline

ROWS = "<setting pandas display.max_rows>"
THEME = {f"<setting matplotlib option{index}>": "dark" for index in range(5)}


def create_settings_state(objects, settings=()):
    return create_state(objects, variables={MARKER: "enabled", "x": "1", **dict(settings)})


def plan_restore(objects, target, *edits, **options):
    timeline, policy = (
        create_timeline(objects, target, *edits),
        Policy("A", RestoreOptions(**options)),
    )
    return merge_states(objects, timeline, edits[-1][1], target, policy)


def list_written_names(plan):
    return [name for _, _, names in plan.variable_writes for name in names]


def test_a_setting_that_the_checkpoint_omits_goes_back_to_its_default(objects):
    current = create_settings_state(objects, {ROWS: "3"})
    plan = plan_restore(objects, create_settings_state(objects), ("A", current))
    [change] = plan.changes
    assert (change.action, change.old, change.new) == (ChangeAction.CHANGED, "3", DEFAULT_SUMMARY)
    assert list_written_names(plan) == [ROWS]


def test_a_checkpoint_of_release_0_1_0_resets_no_setting(objects):
    released = create_state(objects, variables={"x": "1"})
    current = create_settings_state(objects, {ROWS: "3", "<global config LIMIT>": "5"})
    assert list_written_names(plan_restore(objects, released, ("A", current))) == []
    assert diff_states(objects, released, current).changes == []
    assert list_changed_names(released.namespaces[NOTEBOOK], current.namespaces[NOTEBOOK]) == []


def test_many_settings_of_a_library_are_one_change_except_one_that_conflicts(objects):
    first = next(iter(THEME))
    target, themed = create_settings_state(objects), create_settings_state(objects, THEME)
    edited = create_settings_state(
        objects, THEME | {first: Variable("mine", "", "g", by_user=True)}
    )
    plan = plan_restore(objects, target, ("A", themed), (None, edited))
    assert {change.name for change in plan.changes} == {first, "<matplotlib settings>"}
    assert [change.name for change in plan.conflicts] == [first]


def test_only_and_exclude_take_the_library_or_one_of_its_settings(objects):
    target, edit = create_settings_state(objects), ("A", create_settings_state(objects, THEME))
    first, library = next(iter(THEME)), "<matplotlib settings>"
    assert list_written_names(plan_restore(objects, target, edit, only=(library,))) == [*THEME]
    assert list_written_names(plan_restore(objects, target, edit, only=(first,))) == [first]
    excluded = plan_restore(objects, target, edit, exclude=(f"{NOTEBOOK}:{library}",))
    assert list_written_names(excluded) == []
