"""The diff and the three-way merge of states.

Both use only the content-addressed `ObjectStore`, so equal arguments give equal results.
"""

from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.state import State, get_path_version
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.merge.base import AttributedBase, MergeBase, StateBase
from jupyter_rewind.merge.changes import StateDiff
from jupyter_rewind.merge.file_diff import TreeComparison, diff_files
from jupyter_rewind.merge.files import FileMerger
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.merge.selector_check import check_selectors
from jupyter_rewind.merge.variable_diff import diff_variables
from jupyter_rewind.merge.variables import merge_variables
from jupyter_rewind.storage.tree import is_within


def diff_states(
    objects: ObjectStore, before: State, after: State, *, root: str = "", detail: bool = False
) -> StateDiff:
    """Return the changes that lead from `before` to `after`, inside the directory `root`.

    With `detail`, changes carry whole cells and the text of files.
    """
    diff = StateDiff()
    diff_files(diff, TreeComparison(objects, before, after, [root], detail=detail))
    for path in sorted({*before.namespaces, *after.namespaces}):
        if is_within(path, root):
            diff_variables(diff, path, before, after)
    return diff


def merge_states(
    objects: ObjectStore, base: State | Timeline, ours: State, theirs: State, policy: Policy
) -> Plan:
    """Return the plan that applies to `ours` the changes from `base` to `theirs`.

    With `ours` as `base`, the plan leads to exactly `theirs`. A timeline that leads from `theirs`
    to `ours` stands for a base with only the edits of `policy.thread`, so that the plan takes back
    those edits and no others. `policy` may narrow that to one turn or operation. For a cherry-pick,
    the plan leads towards the end of the turn, and `theirs` is its start.
    """
    if policy.picking is not None and isinstance(base, Timeline):
        theirs = base.get_state(next(s for s in reversed(base.snapshots) if s.id <= policy.picking))
    plan, roots = Plan(), [policy.root, policy.scope or ""]
    diff = base.diff_trees(ours.files, theirs.files) if isinstance(base, Timeline) else None
    trees = TreeComparison(objects, ours, theirs, roots, detail=policy.options.detail, changes=diff)
    trees.add_versions(
        {
            path: (get_path_version(objects, ours, path), get_path_version(objects, theirs, path))
            for path in policy.scope_files
        }
    )
    merge_base: MergeBase
    if isinstance(base, State):
        merge_base = StateBase(objects, base, ours, theirs)
    else:
        merge_base = AttributedBase(base, trees.versions, policy)
        if policy.is_restore:
            trees.add_versions(dict(merge_base.find_overwritten_files(trees.versions)))
    FileMerger(plan, merge_base, trees, policy).merge_files()
    for path in sorted({*ours.namespaces, *theirs.namespaces}):
        if policy.covers_path(path):
            merge_variables(plan, path, merge_base, ours, theirs, policy)
    plan.kernels_to_start = {path for path, _, _ in plan.variable_writes} - ours.namespaces.keys()
    plan.selector_error = check_selectors(objects, policy.selectors, plan, [ours, theirs])
    return plan
