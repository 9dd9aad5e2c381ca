"""The three-way merge of one kernel's variables."""

from collections.abc import Mapping
from dataclasses import replace

from jupyter_rewind.diagnostics.activity import ActivityCode
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.diagnostics.merge import MergeCode
from jupyter_rewind.history.attribution import Edit
from jupyter_rewind.history.edit_log import CellPart
from jupyter_rewind.history.namespace import Namespace, compute_code_digest, is_process_state
from jupyter_rewind.history.state import State
from jupyter_rewind.kernel.database_names import EMPTY_SUMMARY, get_holder_name, is_database
from jupyter_rewind.kernel.setting_names import is_setting
from jupyter_rewind.merge.base import MergeBase
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.merge.policy import Decision, Policy
from jupyter_rewind.merge.unit import UnitMerge, merge_unit
from jupyter_rewind.merge.variable_diff import (
    NamespaceComparison,
    describe_missing_namespace,
    describe_outcome,
    get_library_name,
)
from jupyter_rewind.storage.tree import is_within

_KEPT_LIVE_CODE = MergeCode.VARIABLE_KEPT_LIVE.id


def merge_variables(
    plan: Plan, path: str, base: MergeBase, our_state: State, their_state: State, policy: Policy
) -> None:
    """Add the changes and writes of the variables of `path` to `plan`, which has its cells."""
    theirs, current = their_state.namespaces.get(path, Namespace()), our_state.namespaces.get(path)
    in_project, is_busy = is_within(path, policy.project), path in policy.busy_kernels
    if reason := theirs.missing or (current.missing if current and not is_busy else None):
        if in_project and not policy.options.only:
            plan.skipped.append(describe_missing_namespace(path, reason))
        return
    changes = [change for change in plan.changes if change.path == path]
    thread_code = {
        compute_code_digest(change.old)
        for change in (changes if policy.picking is None else ())
        if change.old
        and CellPart.SOURCE in change.parts
        and not (change.conflict or change.is_merged)
    }
    ours, units, is_involved = base.get_namespace(path, theirs, thread_code)
    if not (is_involved or changes or (in_project and current and policy.is_restore)):
        return
    namespaces = NamespaceComparison(path, ours, theirs)
    merges = {
        name: merge_unit(units[name], ours.get_value(name), theirs.get_value(name))
        for name in namespaces.names
    }
    # A restore also brings back the variables that a restart removed.
    is_restarted = theirs.process != ours.process and policy.is_restore
    changed_names = {
        name
        for name, merge in merges.items()
        if (merge.takes_theirs or (is_restarted and name not in ours.variables))
        and namespaces.is_changed(name)
        # A revert does not load a variable that a restart removed.
        and (name in ours.variables or policy.reverting is None or theirs.process == ours.process)
    }
    writes: dict[int | None, tuple[str, Namespace, list[str]]] = {}
    unwritten = dict.fromkeys(merges)

    def can_merge(name: str) -> bool:
        """Return False for a setting that conflicts, or that `only` may select on its own."""
        library = get_library_name(name) or name
        is_selected = policy.selects_variables([namespaces.get_unit_id(library).key], [library])
        return is_selected and not merges[name].foreign_edit

    for names in namespaces.iter_merged_groups(changed_names, can_merge):
        decision, foreign_edit = _merge_group(plan, namespaces, names, merges, policy)
        if decision.applies:
            writes.setdefault(None, (path, theirs, []))[2].extend(names)
        elif decision == Decision.KEEP and foreign_edit:
            kept = base.get_state(foreign_edit).namespaces.get(path, Namespace())
            differs = any(kept.get_value(name) != ours.get_value(name) for name in names)
            if differs and all(kept.variables[n].group for n in names if n in kept.variables):
                writes.setdefault(foreign_edit.snapshot_id, (path, kept, []))[2].extend(names)
        for name in names:
            del unwritten[name]
    plan.variable_writes += writes.values()
    has_changes = len(unwritten) < len(merges)
    for name in unwritten if is_involved or changes or has_changes else ():
        skipped = namespaces.add_unwritten(plan, name, is_busy=is_busy)
        if skipped and policy.selects_variables([namespaces.get_unit_id(name).key], [name]):
            plan.skipped.append(skipped)
            # A handle is kept on purpose.
            if merges[name].takes_theirs and skipped.diagnostic.code != _KEPT_LIVE_CODE:
                plan.unrestorable.append(skipped)
    if theirs.late and has_changes:
        plan.notes.append(EngineCode.TEXT(text=theirs.late))
    if current and current.has_background_code and has_changes:
        plan.notes.append(ActivityCode.BACKGROUND_CODE(path=path))


def _merge_group(
    plan: Plan,
    namespaces: NamespaceComparison,
    names: list[str],
    merges: Mapping[str, UnitMerge],
    policy: Policy,
) -> tuple[Decision, Edit | None]:
    """Add the changes of one group to `plan`. Return the decision, and the foreign edit."""
    ours = namespaces.before
    discarded = [name for name in names if _can_conflict(namespaces, name)]
    foreign_edit = next(filter(None, (merges[name].foreign_edit for name in discarded)), None)
    conflict = foreign_edit.author.get_conflict_reason() if foreign_edit else None
    changes = [namespaces.describe_variable(plan, name) for name in names]
    shown_changes = namespaces.list_shown_changes(plan, changes)
    keys = list(dict.fromkeys(change.key for change in (*changes, *shown_changes)))
    other_names = [*map(get_holder_name, names), *(change.name for change in shown_changes)]
    is_selected = policy.selects_variables(keys, [*names, *other_names])
    decision = policy.get_decision(keys, conflict, selected=is_selected)
    if (
        decision.applies
        and len(names) > 1
        and policy.options.only
        and not get_library_name(names[0])
    ):
        plan.notes.append(MergeCode.VARIABLES_GROUPED(names=format_list(sorted(names))))
    for change in changes:
        plan.variable_outcomes.append(describe_outcome(change, is_applied=decision.applies))
    for change in shown_changes:
        change = replace(change, conflict_diagnostic=conflict) if conflict else change
        plan.add_change(change, decision, ours.get_value(change.name), foreign_edit)
    return decision, foreign_edit


def _can_conflict(namespaces: NamespaceComparison, name: str) -> bool:
    """Return whether overwriting our value of `name` could discard someone's work."""
    variable = namespaces.before.variables.get(name)
    is_same_process = namespaces.after.process == namespaces.before.process
    if is_setting(name):
        return namespaces.is_listed(name) and (is_same_process or variable is not None)
    if variable and variable.incidental:
        return False
    if is_database(name) and not is_same_process:
        return variable is not None and variable.summary != EMPTY_SUMMARY
    return is_same_process or (variable is not None and not is_process_state(name))
