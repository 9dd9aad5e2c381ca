"""The plan of `undo-run`: a three-way merge in which the runs are the only change.

The base is the current state with what the runs left, and their side has what the runs found.
"""

from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass, field

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.runs import RunCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.database_timeline import unify_database_versions
from jupyter_rewind.engine.operations.open_databases import KernelDatabases
from jupyter_rewind.engine.packages import report_run_packages
from jupyter_rewind.engine.runs.operation_support import (
    add_uncovered_variables,
    get_current_namespace,
)
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.database_files import CONTENT_SUFFIXES, DATABASE_SUFFIX, JOURNAL_SUFFIX
from jupyter_rewind.history.namespace import Namespace, Variable, is_process_state
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.run_cells import store_earlier_outputs
from jupyter_rewind.history.run_records import Run
from jupyter_rewind.history.run_variables import (
    find_namespace,
    list_changed_names,
    overlay_namespace,
)
from jupyter_rewind.history.state import State
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.history.tree_editor import ScratchObjects, TreeEditor
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.merge.states import merge_states
from jupyter_rewind.storage.tree import EntryKind, TreeEntry

# As a base, it equals no current value, which makes the variable a conflict.
_CHANGED_BETWEEN_RUNS = Variable("changed between the runs", "")


@dataclass
class _Transitions[T]:
    """For each unit that the runs changed, its value before the first and after the last."""

    before: dict[str, T] = field(default_factory=dict)
    after: dict[str, T] = field(default_factory=dict)
    failures: dict[str, Diagnostic] = field(default_factory=dict)
    """Why a unit cannot be restored."""
    conflicts: dict[str, Diagnostic] = field(default_factory=dict)


def build_undo_plan(
    locked: LockedWorkspace, current: Snapshot, runs: Sequence[Run], options: RestoreOptions
) -> Plan:
    """Return the plan that takes back `runs`, which are of one notebook and oldest first."""
    start, end = (
        _get_snapshot(locked, runs[0], runs[0].before),
        _get_snapshot(locked, runs[-1], runs[-1].end),
    )
    notebook, snapshots = runs[0].notebook, locked.records.snapshots.get_range(start.id, current.id)
    timeline = Timeline(locked.objects, snapshots, snapshots[0], locked.namespaces.get_namespaces)
    timeline = unify_database_versions(locked.root, timeline, Policy(reverting=end.id))
    objects = ScratchObjects(timeline.objects)
    live = get_current_namespace(locked, current, notebook)
    files, variables = _collect_files(timeline, runs), _collect_variables(locked, runs, live)

    def build_state(entries: dict[str, TreeEntry | None], sources: dict[str, Namespace]) -> State:
        editor = TreeEditor(objects, current.files)
        for path in sorted(entries.keys() - files.failures.keys()):
            editor.set_entry(path, entries[path])
        sources = {name: ns for name, ns in sources.items() if name not in variables.failures}
        namespaces = {notebook: overlay_namespace(live, sources)} if live else {}
        return State(editor.save(), current.tabs, namespaces)

    ours, base = build_state({}, {}), build_state(files.after, variables.after)
    theirs = build_state(files.before, variables.before)
    cells = [(cell, _get_snapshot(locked, run, run.before)) for run in runs for cell in run.cells]
    if notebook_ref := store_earlier_outputs(objects, current, notebook, cells[::-1]):
        theirs = replace(theirs, tabs={**current.tabs, notebook: notebook_ref})
    databases = KernelDatabases(locked, current)
    # A run may have changed only the journal of a database.
    paths = {*files.before, *(JOURNAL_SUFFIX.sub("", path) for path in files.before)}
    open_files = {path: reason for path in paths if (reason := databases.find_writer(path))}
    policy = Policy("", options, ambiguities=files.conflicts, open_files=open_files)
    plan = merge_states(objects, base, ours, theirs, policy)
    databases.redirect_writes(plan)
    databases.report_unwritten(plan, start, Policy(scope=notebook, reverting=end.id))
    plan.packages = report_run_packages(locked, runs, live, plan.file_writes)
    for path, reason in files.failures.items():
        plan.add_unrestorable(path, reason)
    for name, reason in variables.failures.items():
        plan.add_unrestorable(notebook, reason, name)
    if live:
        names = variables.before.keys() - variables.failures.keys()
        add_uncovered_variables(plan, notebook, theirs.namespaces[notebook], sorted(names))
    return plan


def _get_snapshot(history: HistoryReader, run: Run, snapshot_id: int) -> Snapshot:
    if not (snapshot := history.records.snapshots.get(snapshot_id)):
        raise RewindError(RunCode.RUN_NOT_FOUND(number=run.number))
    return snapshot


def _collect_files(timeline: Timeline, runs: Sequence[Run]) -> _Transitions[TreeEntry | None]:
    files, find_entry = _Transitions[TreeEntry | None](), timeline.objects.trees.find_entry
    tree_refs = {snapshot.id: snapshot.files for snapshot in timeline.snapshots}
    for run in runs:
        if not tree_refs.keys() >= {run.before, run.end}:
            raise RewindError(RunCode.RUN_NOT_FOUND(number=run.number))
        before, end = tree_refs[run.before], tree_refs[run.end]
        # `timeline` may have in a database's file what the run wrote to its log, or the reverse.
        related_paths = [
            path
            for database in (
                JOURNAL_SUFFIX.sub("", p) for p in run.paths if DATABASE_SUFFIX.search(p)
            )
            for path in (database + suffix for suffix in CONTENT_SUFFIXES)
            if find_entry(before, path) != find_entry(end, path)
        ]
        for path in run.uncovered_paths:
            if path not in files.before:
                files.failures[path] = RunCode.FILE_NOT_READ()
        files.conflicts |= dict.fromkeys(run.ambiguous_paths, RunCode.FILE_AMBIGUOUS())
        for path in dict.fromkeys((*run.paths, *run.uncovered_paths, *related_paths)):
            old = find_entry(before, path)
            is_continuous = path in run.uncovered_paths or files.after.get(path, old) == old
            if not (is_continuous or (old and old.kind == EntryKind.DIRECTORY)):
                files.conflicts[path] = RunCode.FILE_CHANGED_BETWEEN()
            files.before.setdefault(path, old)
            files.after[path] = find_entry(end, path)
    return files


def _collect_variables(
    history: HistoryReader, runs: Sequence[Run], live: Namespace | None
) -> _Transitions[Namespace]:
    variables = _Transitions[Namespace]()
    for run in runs:
        before, after = (
            find_namespace(history.objects, history.records, snapshot_id, run.process)
            for snapshot_id in (run.variables_before, run.end)
        )
        if not (before and after):
            variables.failures["variables"] = RunCode.VARIABLES_EXPIRED()
            continue
        for name in list_changed_names(before, after):
            variable = after.variables.get(name)
            by_user = variable.by_user if variable else after.removed.get(name)
            if run.has_agent_cells and not by_user:
                if by_user is None and not is_process_state(name):
                    variables.failures[name] = RunCode.VARIABLE_SHARED()
                continue
            if not live:
                if not is_process_state(name):
                    variables.failures[name] = RestoreCode.NO_KERNEL()
                continue
            is_restarted = live.process != run.process
            if is_restarted and is_process_state(name):
                continue
            previous = variables.after.get(name, before)
            variables.before.setdefault(name, before)
            if is_restarted and name not in live.variables:
                variables.after[name] = live  # A restart is nobody's edit.
            elif previous.get_value(name) != before.get_value(name):
                variables.after[name] = Namespace(variables={name: _CHANGED_BETWEEN_RUNS})
            else:
                variables.after[name] = after
    return variables
