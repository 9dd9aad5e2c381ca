"""Recording who was active between two snapshots."""

import os
import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import replace
from pathlib import Path

from jupyter_rewind.engine.snapshots.rewriter import rewrite_snapshots
from jupyter_rewind.history.conversation import ToolCall
from jupyter_rewind.history.edit_log import EditLog
from jupyter_rewind.history.record_store import MAX_KEY, RecordStore
from jupyter_rewind.history.records import (
    ActiveTurn,
    Ambiguity,
    Attribution,
    RestoreRecord,
    RunningTurn,
    Snapshot,
)
from jupyter_rewind.history.tool_calls import is_read_call
from jupyter_rewind.platform.files import read_status
from jupyter_rewind.storage.tree import TreeStore, is_within

# File times come from a coarser clock than `time.time()`.
_CLOCK_TOLERANCE_SECONDS = 0.02
_MAX_SAVE_REPORT_DELAY_SECONDS = 10


def build_attribution(
    root: Path,
    turns: Sequence[RunningTurn],
    changed_paths: Collection[str],
    edit_log: EditLog,
    call: tuple[str, ToolCall] | None,
    restore: RestoreRecord | None,
) -> Attribution:
    """Return a snapshot's attribution. `call` is the thread and tool call that preceded it."""
    if not turns and not restore:
        return Attribution()
    agent_paths = {event.path for event in edit_log.events if not event.by_user}
    active_turns = []
    for turn in turns:
        named_paths = set(agent_paths) if len(turns) == 1 else set()
        if call and call[0] == turn.thread:
            tool_call = call[1]
            # A shell command may only read what it names, which cannot decide between two turns.
            if not (is_read_call(tool_call) or (tool_call.outside and len(turns) > 1)):
                arguments = tool_call.arguments.replace(f"{root}/", " ")
                named_paths |= find_named_paths(
                    {*changed_paths, *agent_paths}, arguments, turn.project
                )
        active_turns.append(
            ActiveTurn(turn.thread, turn.seq, turn.project, frozenset(named_paths), turn.ambiguity)
        )
    user_paths, ambiguities, tolerance = set(), {}, _CLOCK_TOLERANCE_SECONDS
    busy_paths = {path for turn in turns for path in turn.busy_files}
    for path in changed_paths:
        save_times = [t for saved, t in edit_log.user_files.items() if is_within(path, saved)]
        ctime = _get_ctime(root / path) if save_times or edit_log.user_runs else None
        if save_times and (ctime is None or ctime <= max(save_times) + tolerance):
            user_paths.add(path)
        elif path in edit_log.user_files:
            ambiguities[path] = Ambiguity.SAVED_BY_USER
        elif path in busy_paths:
            ambiguities[path] = Ambiguity.ALREADY_OPEN
        elif any(
            ctime is None or start - tolerance <= ctime <= end + tolerance
            for start, end in edit_log.user_runs
        ):
            ambiguities[path] = Ambiguity.USER_CELL_RUNNING
    return Attribution(
        tuple(active_turns), restore, edit_log.events, frozenset(user_paths), ambiguities
    )


def mark_late_saves(
    root: Path, records: RecordStore, trees: TreeStore, save_times: Mapping[str, float]
) -> None:
    """Mark as ambiguous the saves that a turn's snapshot took in before their tab reported them."""

    def add_ambiguities(snapshot: Snapshot) -> Snapshot:
        attribution, snapshot_time = snapshot.attribution, snapshot.id / 1e6
        if not (attribution.turns and (previous := records.snapshots.get_previous(snapshot.id))):
            return snapshot
        saved_paths = [
            path
            for path, save_time in save_times.items()
            if save_time - _MAX_SAVE_REPORT_DELAY_SECONDS < snapshot_time
            and (_get_ctime(root / path) or 0) <= snapshot_time
        ]
        ambiguities = {
            path: Ambiguity.SAVED_BY_USER
            for path, _, new in (trees.diff(previous.files, snapshot.files) if saved_paths else ())
            if any(is_within(path, saved) for saved in saved_paths)
            # A path that the snapshot holds and that is gone now was moved or deleted after it.
            and (not new or os.path.lexists(root / path))
        }
        ambiguities |= attribution.ambiguities
        return replace(snapshot, attribution=replace(attribution, ambiguities=ambiguities))

    if save_times:
        first_id = int((min(save_times.values()) - _MAX_SAVE_REPORT_DELAY_SECONDS) * 1e6)
        rewrite_snapshots(records, records.snapshots.get_range(first_id, MAX_KEY), add_ambiguities)


def find_named_paths(paths: Collection[str], arguments: str, project: str) -> set[str]:
    """Return those of `paths` that a tool call's `arguments` name, or name a parent of."""
    named_paths: set[str] = set()
    for path in sorted(paths):
        forms = (path, posixpath.relpath(f"/{path}", f"/{project}"))
        if posixpath.dirname(path) in named_paths or any(
            _contains_path(arguments, f) for f in forms
        ):
            named_paths.add(path)
    return named_paths


def _contains_path(text: str, path: str) -> bool:
    pattern = rf"(?<![\w./-])(\./)?{re.escape(path)}/?(?![\w./-])"
    return path in text and bool(re.search(pattern, text.replace("\\n", " ")))


def _get_ctime(path: Path) -> float | None:
    with suppress(OSError):
        return read_status(path).st_ctime
    return None
