"""Planning an operation, and interrupting the kernels that it affects."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.diagnostics.merge import MergeCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.masked_writes import iter_mask_notes
from jupyter_rewind.engine.operations.snapshot_merge import merge_snapshots
from jupyter_rewind.engine.packages import report_selected_packages
from jupyter_rewind.engine.used_magic_lines import read_used_digests
from jupyter_rewind.errors import BusyError
from jupyter_rewind.history.record_store import MAX_KEY
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.merge.policy import Policy


def build_plan(locked: LockedWorkspace, target: Snapshot, policy: Policy) -> tuple[Snapshot, Plan]:
    """Record a snapshot, and return it with the plan that restores `target`.

    If a cell runs in an affected kernel, interrupt it with `confirm`, and else raise `BusyError`.
    """
    policy = replace(policy, used_magic_lines=read_used_digests(locked))
    options, kernels = policy.options, locked.backends.kernels
    will_write = options.code and not options.dry_run
    current = locked.recorder.capture_snapshot(full=will_write)
    plan = merge_snapshots(locked, current, target, policy)
    affected_paths = {change.path for change in plan.changes}
    affected_paths.update(write.notebook for write in plan.database_writes.values())
    if current.kernels and not options.only:
        affected_paths.update(_iter_uncaptured_kernels(locked, target, policy))
    busy_paths = sorted(
        affected_paths.intersection(kernels.get_busy_paths() if options.code else ())
    )
    if busy_paths and not will_write:
        plan.notes.append(MergeCode.CELL_TO_INTERRUPT(paths=format_list(busy_paths)))
    elif busy_paths and not plan.conflicts:
        if not options.confirm:
            raise BusyError(MergeCode.CELL_RUNNING(paths=format_list(busy_paths)))
        token = plan.token
        for path in busy_paths:
            kernels.interrupt_kernel(path)
        current = locked.recorder.capture_snapshot(full=True)
        plan = merge_snapshots(locked, current, target, policy)
        plan.token_before_interrupt = token
    # `undo` could not restore a kernel whose current namespace is unknown.
    namespaces = locked.namespaces.get_namespaces(current)
    unknown_paths = {path for path, namespace in namespaces.items() if namespace.missing}
    for path in sorted(unknown_paths.difference(() if will_write else busy_paths)):
        plan.drop_variable_writes(path, None, RestoreCode.NAMESPACE_UNKNOWN())
    plan.packages = report_selected_packages(locked, target, current, policy, plan.file_writes)
    plan.notes += iter_mask_notes(locked, plan)
    return current, plan


def _iter_uncaptured_kernels(
    history: HistoryReader, target: Snapshot, policy: Policy
) -> Iterator[str]:
    """Yield the notebooks whose kernel has been busy ever since the thread ran cells in it.

    A plan has only their earlier namespace, so it would miss what those cells changed.
    """
    for path, start_times in history.backends.kernels.get_uncaptured_runs().items():
        snapshots = history.records.snapshots.get_range(target.id, MAX_KEY) if start_times else []
        for before, after in pairwise(snapshots if policy.covers_path(path) else ()):
            threads = [turn.thread for turn in after.attribution.turns]
            has_run = any(before.id < time * 1e6 <= after.id for time in start_times)
            if has_run and (policy.thread in threads or policy.scope is not None):
                yield path
