"""Gathering the inputs of `merge_states` from the history and the disk."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from stat import S_ISREG

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.merge import MergeCode
from jupyter_rewind.engine.cycle_collector import pause_cycle_collector
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.database_timeline import unify_database_versions
from jupyter_rewind.engine.operations.git_attribution import GitAttribution
from jupyter_rewind.engine.operations.moved_file_detection import (
    find_possibly_moved_files,
    read_added_identities,
)
from jupyter_rewind.engine.operations.notebook_scope import NotebookScope
from jupyter_rewind.engine.operations.open_databases import KernelDatabases
from jupyter_rewind.engine.operations.step_attribution import find_unaccounted_writes
from jupyter_rewind.engine.skipped_paths import list_skipped_paths
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.renames import follow_notebook_rename
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.history.tree_editor import ScratchObjects
from jupyter_rewind.merge.pairs import PairMerger
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.merge.renames import RenameMerger
from jupyter_rewind.merge.states import merge_states
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.storage.tree import is_within


@pause_cycle_collector()
def merge_snapshots(
    locked: LockedWorkspace, current: Snapshot, target: Snapshot, policy: Policy
) -> Plan:
    """Return the plan that leads from `current` towards `target` under `policy`."""
    saved_scope = policy.scope or ""
    timeline, scope = _load_timeline(locked, current, target, policy.scope)
    if policy.rolling_back:
        authors = find_unaccounted_writes(locked, timeline, policy.rolling_back)
        timeline = replace(timeline, authors=authors)
    if scope is None:
        timeline = unify_database_versions(locked.root, timeline, policy)
    target = timeline.target
    entries = timeline.diff_trees(target.files, current.files)
    ambiguities = {}
    if scope is None and policy.undoing is None:
        ambiguities = find_possibly_moved_files(locked, entries, target.id)
    restores = (snapshot.attribution.restore for snapshot in timeline.snapshots)
    policy = replace(
        policy,
        scope=scope,
        root=target.base,
        ambiguities=ambiguities,
        busy_kernels=locked.backends.kernels.get_busy_paths() if current.kernels else (),
        identities=read_added_identities(locked.root, entries),
        recorded_moves=[restore.moves for restore in restores if restore],
    )
    databases = KernelDatabases(locked, current)
    if is_notebook(saved_scope):
        files = NotebookScope(locked, timeline, policy, saved_scope)
        policy = replace(policy, scope_files=files.covered_paths)
        plan = _merge_files_by_identity(locked, timeline, policy, databases.find_writer)
        plan.skipped += files.iter_uncovered_files(plan)
    else:
        plan = _merge_files_by_identity(locked, timeline, policy, databases.find_writer)
    databases.redirect_writes(plan)
    databases.report_unwritten(plan, target, policy)
    plan.notes += _iter_hard_link_notes(locked.root, plan)
    listed = {item.path for item in plan.skipped} | {w.origin for w in plan.file_writes.values()}
    plan.skipped += [
        item
        for item in list_skipped_paths(locked.recorder.get_status())
        if item.path not in listed
        and is_within(item.path, policy.project if scope is None else scope)
        and policy.is_selected(item.path)
    ]
    return plan


def _load_timeline(
    history: HistoryReader, current: Snapshot, target: Snapshot, scope: str | None
) -> tuple[Timeline, str | None]:
    """Return the timeline, and `scope` under the name that the user last gave it."""
    objects, records = history.objects, history.records
    if scope is None:
        snapshots = records.get_snapshots_since(target.id)
        target = next(snapshot for snapshot in snapshots if snapshot.id == target.id)
    else:
        if is_notebook(scope) and not objects.trees.find_entry(current.files, scope):
            objects = ScratchObjects(objects)
            snapshots = records.snapshots.get_range(target.id, current.id)
            target, scope = follow_notebook_rename(objects, snapshots, scope)
        snapshots = [target, current]
    return Timeline(objects, snapshots, target, history.namespaces.get_namespaces), scope


def _merge_files_by_identity(
    history: HistoryReader,
    timeline: Timeline,
    policy: Policy,
    find_writer: Callable[[str], Diagnostic | None],
) -> Plan:
    """Merge on a rewritten timeline, which accounts for git, renames and jupytext pairs."""

    def merge_pairs(timeline: Timeline, policy: Policy) -> Plan:
        merger = PairMerger(timeline, policy, partial(_merge_timeline, find_writer=find_writer))
        return merger.merge_pairs(history.root, history.records.snapshots.get_previous)

    if policy.scope is not None:
        return merge_pairs(timeline, policy)
    git = GitAttribution(history.root, timeline, policy)
    policy = replace(policy, ambiguities={**policy.ambiguities, **git.ambiguities})
    renames = RenameMerger(git.get_timeline(), policy, find_writer)
    plan = merge_pairs(renames.timeline, renames.get_policy())
    renames.apply_moves(plan)
    plan.notes += git.iter_notes(plan)
    return plan


def _merge_timeline(
    timeline: Timeline, policy: Policy, find_writer: Callable[[str], Diagnostic | None]
) -> Plan:
    ours, theirs = map(timeline.get_state, (timeline.snapshots[-1], timeline.target))
    merge = partial(merge_states, timeline.objects, timeline if policy.scope is None else ours)
    plan = merge(ours, theirs, policy)
    # Checking a file costs system calls, so only those that the first plan needs are checked.
    if open_files := {path: why for path in plan.write_candidates if (why := find_writer(path))}:
        plan = merge(ours, theirs, replace(policy, open_files=open_files))
    return plan


def _iter_hard_link_notes(root: Path, plan: Plan) -> Iterator[Diagnostic]:
    for path, write in (plan.file_writes | plan.notebook_writes).items():
        with suppress(OSError):
            status = os.lstat(f"{root}/{path}") if write.old else None
            if status and status.st_nlink > 1 and S_ISREG(status.st_mode):
                yield MergeCode.HARD_LINKS(path=path)
