"""Queries that only read the history."""

import heapq
from datetime import datetime

from jupyter_rewind.api import requests
from jupyter_rewind.api.results import CheckpointInfo, Status
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.history import HistoryCode
from jupyter_rewind.engine.checkpoint_selector import CheckpointSelector
from jupyter_rewind.engine.cycle_collector import pause_cycle_collector
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.skipped_paths import list_skipped_paths
from jupyter_rewind.engine.threads import find_default_thread, find_thread
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.conversation import Message
lazy from jupyter_rewind.agents.terminal.failures import list_hook_failures
lazy from jupyter_rewind.agents.terminal.settings import list_hook_statuses
lazy from jupyter_rewind.engine.run_queries import list_run_checkpoints
lazy from jupyter_rewind.engine.storage_usage import measure_storage_usage


def list_checkpoints(
    history: HistoryReader, request: requests.CheckpointsRequest
) -> list[CheckpointInfo]:
    """Return the checkpoints that match `request`, oldest first."""
    if request.limit is not None and request.limit < 1:
        raise UsageError(HistoryCode.LIMIT_INVALID(limit=request.limit))
    selector = CheckpointSelector(history, request)
    with pause_cycle_collector():
        infos = selector.describe_checkpoints(selector.select_checkpoints())
    if request.runs:
        text = request.text.casefold()
        runs = (
            run
            for run in list_run_checkpoints(history, selector.path)
            if text in run.prompt.casefold()
            and selector.is_recent(datetime.fromisoformat(run.time).timestamp())
        )
        infos = list(heapq.merge(infos, runs, key=lambda info: info.time))
    if request.limit is None:
        return infos
    rows = [info for info in infos if not selector.is_folded(info)]
    seqs = {info.seq for info in rows[-request.limit :]}
    return [i for i in infos if i.seq in seqs or (selector.is_folded(i) and i.parent in seqs)]


def list_messages(history: HistoryReader, request: requests.MessagesRequest) -> list[Message]:
    """Return a thread's current conversation."""
    return list(history.read_conversation(find_thread(history, request.thread)).messages)


def get_default_thread(history: HistoryReader, request: requests.DefaultThreadRequest) -> str:
    """Return the name of the thread that a command without `--thread` refers to."""
    return find_default_thread(history, request.notebook)


def get_status(
    workspace: Workspace, request: requests.StatusRequest, *, rescan: bool = True
) -> Status:
    """Return the status. `rescan` first stores the files that changed since the last scan."""
    # A server's first scan holds the lock, and `status` reports its progress.
    is_first_scan = workspace.is_served and workspace.get_scan_status().tree_ref is None
    failures = list_hook_failures(workspace.root)
    checkpoint_count = workspace.records.checkpoints.count_records()
    # A directory without history is not scanned, since that would store its files unasked.
    if rescan and not is_first_scan and (workspace.is_served or checkpoint_count):
        try:
            with workspace.lock() as locked:
                locked.recorder.scan_files()
        except (RewindError, OSError) as error:
            failures.append(str(EngineCode.SCAN_FAILED(error=error)))
    root, scan = workspace.root, workspace.get_scan_status()
    return Status(
        str(root),
        str(workspace.store.directory),
        workspace.store.get_total_size(),
        workspace.quota.quota_bytes,
        checkpoint_count,
        tuple(workspace.records.threads.get_all()),
        scan.entry_count,
        watching=scan.notebook_write_count is not None,
        reading=is_first_scan,
        server=workspace.is_served,
        skipped=tuple(list_skipped_paths(scan)),
        failures=(*workspace.annotations.list_failures(), *failures),
        usage=measure_storage_usage(workspace) if request.usage and not is_first_scan else None,
        hooks=tuple(
            list_hook_statuses([root, *(root / d for d in sorted(scan.agent_directories))])
        ),
    )
