"""Manual checkpoints, pins and labels."""

from dataclasses import replace

from jupyter_rewind.api.requests import PinRequest, SaveRequest
from jupyter_rewind.api.results import CheckpointInfo
from jupyter_rewind.diagnostics.formatting import get_first_line
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.revisions import resolve_revision
from jupyter_rewind.engine.threads import (
    add_checkpoint,
    find_scope_project,
    find_thread,
    normalize_path,
    put_thread,
)
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.history.records import CheckpointKind


def save_checkpoint(workspace: Workspace, request: SaveRequest) -> CheckpointInfo:
    """Record a manual checkpoint, and wait for its variables."""
    scope = normalize_path(request.notebook or request.folder)
    with workspace.lock() as locked:
        thread = locked.refresh_thread(find_thread(locked, request.thread, request.notebook))
        if not thread.updated:
            thread = replace(thread, project=find_scope_project(locked, scope))
        with locked.recorder.capture() as snapshot:
            checkpoint = add_checkpoint(
                locked, thread, CheckpointKind.MANUAL, request.label, snapshot.id, scope=scope
            )
            put_thread(locked, replace(thread, head=checkpoint.seq))
    workspace.wait_for_variables(snapshot)
    return CheckpointInfo.from_checkpoint(checkpoint, active=True)


def pin_checkpoint(locked: LockedWorkspace, request: PinRequest) -> CheckpointInfo:
    """Set a checkpoint's pin or label."""
    records = locked.records
    old = resolve_revision(locked, request.seq, request.thread, request.notebook)
    records.update_checkpoint(
        old.seq,
        pinned=old.pinned if request.pinned is None else request.pinned,
        label=old.label if request.label is None else get_first_line(request.label),
    )
    branch = records.iter_ancestors(find_thread(locked, old.thread).head)
    is_active = any(checkpoint.seq == old.seq for checkpoint in branch)
    return CheckpointInfo.from_checkpoint(records.get_checkpoint(old.seq), active=is_active)
