"""Detecting turns that no prompt announced.

Such a turn has made its first change by the time it is detected. So the last state in which only
the user was active is kept as a baseline, and becomes the turn's checkpoint.
"""

import posixpath
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.engine.capture.ai_magic import CellRun, attribute_reply_to_model
from jupyter_rewind.engine.capture.shared_edits import has_foreign_edit, list_sources
from jupyter_rewind.engine.capture.turn_recorder import TurnRecorder
from jupyter_rewind.engine.cell_writes import get_change_time
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.processes import is_turn_alive
from jupyter_rewind.engine.snapshots.rewriter import delete_snapshot
from jupyter_rewind.engine.threads import find_project, find_thread
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.git.checkouts import FileChange, find_git_writes
from jupyter_rewind.history.edit_log import CellPart, EditLog
from jupyter_rewind.history.records import RunningTurn, Snapshot
from jupyter_rewind.history.state import State, get_path_version
from jupyter_rewind.history.thread_kind import AUTO_THREAD, ThreadKind
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.tree import EntryKind, is_within

# Files that were written this shortly before a notebook are attributed to the same turn.
_LEAD_SECONDS = 1.0
_RUN_TIME_TOLERANCE_SECONDS = 0.1


@dataclass(frozen=True)
class _Baseline:
    tree_ref: Ref
    tab_refs: dict[str, Ref]
    epoch: int


@dataclass
class DetectedTurn:
    """A turn in progress that no prompt announced."""

    running: RunningTurn
    magic_run: CellRun | None
    run_ids: set[str] = field(default_factory=set)
    """The cell runs that it started. It lasts until they end."""
    last_activity_time: float = field(default_factory=time.monotonic)
    is_claimed: bool = False
    """Whether its kernel has reported the prompt."""


class TurnDetector:
    """Begins and ends turns for changes to notebooks that neither a tab nor a turn explains."""

    def __init__(
        self,
        workspace: Workspace,
        is_user_request: Callable[[str], bool],
        collect_cell_runs: Callable[[], object],
    ) -> None:
        """`collect_cell_runs` has the server append to `cell_runs` all that have started."""
        self._workspace, self._turn_recorder = workspace, TurnRecorder(workspace)
        self._is_user_request, self._collect_cell_runs = is_user_request, collect_cell_runs
        self.cell_runs: deque[CellRun] = deque()
        """The server appends to it, from any thread."""
        self.save_deadline = 0.0
        """Until this time, a tab may still report a write as its own save."""
        self.turn: DetectedTurn | None = None
        self._ended_turns: list[DetectedTurn] = []
        self._announced_until = 0.0
        self._detected_paths: set[str] = set()
        """Kept until the snapshot, even if the user saves them before it."""
        self._externally_written: set[str] = set()
        """Open notebooks whose file something other than a tab wrote since the baseline."""
        self._git_refs: dict[str, Ref | None] = {}
        """The content that git last gave each notebook."""
        self._baseline: _Baseline | None = None
        self._variables_snapshot_id: int | None = None

    @property
    def needs_inspection(self) -> bool:
        """Whether `inspect_workspace` is due although nothing has changed."""
        return bool(self._ended_turns) or not self._get_baseline()

    def install_hooks(self, locked: LockedWorkspace) -> None:
        """Observe every snapshot that the workspace records from now on."""
        locked.recorder.on_snapshot = self._observe_snapshot
        locked.recorder.on_disk_write = self._observe_disk_write
        locked.backends.histories.claim_detected_turn = self.claim_magic_turn

    def inspect_workspace(
        self,
        locked: LockedWorkspace,
        *,
        variables: bool = False,
        close: bool = False,
        preemptible: bool = False,
    ) -> None:
        """Merge disk writes into tabs, and record a snapshot if the changes belong to a turn.

        `variables` refreshes the baseline's variables, and `close` ends the detected turn. With
        `preemptible`, a cell that arrives aborts the capture of a turn's step.
        """
        tree_ref, tab_refs = locked.recorder.inspect_workspace()
        running_turns, runs = (
            locked.records.running_turns.get_all().values(),
            self._list_runs(locked),
        )
        self._detected_paths = (
            set() if running_turns else self._detect_paths(locked, tree_ref, tab_refs, runs)
        )
        if any(map(is_turn_alive, running_turns)):
            self._set_baseline(tree_ref, tab_refs)
        elif self.turn or running_turns or self._detected_paths:
            with locked.recorder.capture(cheap=not close, preemptible=preemptible and not close):
                pass
        elif variables or self.needs_inspection:
            self._capture_variables(locked)
        else:
            self._advance_baseline(locked, tree_ref, tab_refs)
            locked.recorder.tabs.edit_log = EditLog()
        if close:
            self._end_turn()
        ended_turns, self._ended_turns = self._ended_turns, []
        for turn in ended_turns:
            self._turn_recorder.update_detected_turn(turn.running, has_ended=True)
        if self.turn:
            self._turn_recorder.update_detected_turn(self.turn.running, has_ended=False)

    def claim_magic_turn(self, run_id: str) -> int | None:
        """Begin the turn of the running `%%ai` cell `run_id` if needed, and return its seq.

        Returns None if the cell has no detected turn, as during another turn, or has claimed it.
        """
        with self._workspace.lock() as locked:
            self.inspect_workspace(locked)
        turn = self.turn
        if not (turn and turn.magic_run and turn.magic_run.id == run_id) or turn.is_claimed:
            return None
        turn.is_claimed = True
        return turn.running.seq

    def _observe_snapshot(
        self, tree_ref: Ref, tab_refs: dict[str, Ref], edit_log: EditLog, is_announced: bool
    ) -> tuple[list[RunningTurn], EditLog]:
        with self._workspace.lock() as locked:
            runs = self._list_runs(locked)
            paths, self._detected_paths = self._detected_paths, set()
            if is_announced:
                self._announced_until = locked.recorder.tabs.read_time
                paths, runs = set(), []
            else:
                paths |= self._detect_paths(locked, tree_ref, tab_refs, runs)
            magic_run = next((run for run in runs if run.prompt), None)
            if self.turn:
                running = self.turn.running
                leaves_project = any(not is_within(path, running.project) for path in paths)
                # Any other checkpoint ends it, so that no later turn overlaps it.
                is_superseded = locked.records.get_next_seq() != running.seq + 1
                if is_announced or leaves_project or magic_run or is_superseded:
                    self._end_turn()
            if paths and not self.turn:
                self.turn = self._begin_turn(locked, tree_ref, runs, paths, magic_run)
            self._advance_baseline(locked, tree_ref, tab_refs)
        if not (turn := self.turn):
            return [], edit_log
        if paths:
            turn.last_activity_time = time.monotonic()
            turn.run_ids |= {run.id for run in runs if self._is_agent_run(run, edit_log)}
        return [turn.running], self._attribute_reply(turn, edit_log, tab_refs)

    def _observe_disk_write(self, path: str, edit_log: EditLog) -> None:
        # Decided before the merge, after which the user can save and appear to be the writer.
        if not self._is_user_write(path, edit_log):
            self._externally_written.add(path)

    def _list_runs(self, locked: LockedWorkspace) -> list[CellRun]:
        """Return the runs outside any announced turn that began before the tabs were last read."""
        self._collect_cell_runs()
        read_time = locked.recorder.tabs.read_time
        return [
            r for r in self.cell_runs.copy() if self._announced_until < r.start_time <= read_time
        ]

    def _get_baseline(self) -> _Baseline | None:
        """Return None if garbage collection may have removed the baseline's chunks."""
        baseline = self._baseline
        return baseline if baseline and baseline.epoch == self._workspace.store.epoch else None

    def _set_baseline(self, tree_ref: Ref, tab_refs: dict[str, Ref]) -> None:
        self._baseline = _Baseline(tree_ref, tab_refs, self._workspace.store.epoch)
        self._externally_written = set()

    def _advance_baseline(
        self, locked: LockedWorkspace, tree_ref: Ref, tab_refs: dict[str, Ref]
    ) -> None:
        self._set_baseline(tree_ref, tab_refs)
        while self.cell_runs and self.cell_runs[0].start_time <= locked.recorder.tabs.read_time:
            self.cell_runs.popleft()

    def _is_agent_run(self, run: CellRun, edit_log: EditLog) -> bool:
        # With server-side execution, only the time shows that a run is the user's.
        is_user_run = self._is_user_request(run.id) or _is_during_user_run(run.start_time, edit_log)
        return bool(run.prompt) or not is_user_run

    def _detect_paths(
        self,
        locked: LockedWorkspace,
        tree_ref: Ref,
        tab_refs: dict[str, Ref],
        runs: Sequence[CellRun],
    ) -> set[str]:
        """Return the notebooks that something other than the user has edited, run or written."""
        baseline, trees, tabs = self._get_baseline(), locked.objects.trees, locked.recorder.tabs
        if not baseline:
            return set()
        paths = set()
        edits = [
            event
            for event in tabs.edit_log.events
            if event.part in (CellPart.SOURCE, CellPart.POSITION)
        ]
        shared_paths = {path for path in tab_refs if tabs.notebooks[path].file_bytes is None}
        for path, tab_ref in tab_refs.items():
            if tab_ref == baseline.tab_refs.get(path):
                continue
            events = [event for event in edits if event.path == path]
            if path in shared_paths:
                before = State(baseline.tree_ref, baseline.tab_refs)
                is_edited = has_foreign_edit(locked.objects, before, path, tab_ref, events)
            else:
                is_edited = not all(event.by_user for event in events)
            if is_edited:
                paths.add(path)
        for path, old, new in trees.diff(baseline.tree_ref, tree_ref):
            is_file = any(entry and entry.kind == EntryKind.FILE for entry in (old, new))
            has_new_content = not (old and new and old.ref == new.ref)
            # A shared document saves itself.
            is_candidate = (
                is_notebook(path) and is_file and has_new_content and path not in shared_paths
            )
            if is_candidate and (
                path in self._externally_written or not self._is_user_write(path, tabs.edit_log)
            ):
                paths.add(path)
        run_paths = {run.path for run in runs if self._is_agent_run(run, tabs.edit_log)}
        return run_paths | (
            paths - self._list_git_paths(baseline, State(tree_ref, tab_refs), paths)
        )

    def _list_git_paths(
        self, baseline: _Baseline, current: State, changed_paths: set[str]
    ) -> set[str]:
        """Return the notebooks whose change came from a git command, which is the user's."""
        objects, old = self._workspace.objects, State(baseline.tree_ref)
        changes = {
            path: FileChange(
                get_path_version(objects, old, path).disk_ref,
                get_path_version(objects, current, path).disk_ref,
                get_change_time(self._workspace.root, path),
            )
            for path in changed_paths
        }
        paths = find_git_writes(self._workspace.root, objects.contents.get, changes)
        self._git_refs |= {path: changes[path].new for path in paths}
        # A shared document reloads its file some time after git wrote it.
        return paths | {
            path
            for path in changed_paths & current.tabs.keys()
            if (ref := changes[path].new)
            and ref == self._git_refs.get(path)
            and list_sources(objects, ref, ()) == list_sources(objects, current.tabs[path], ())
        }

    def _is_user_write(self, path: str, edit_log: EditLog) -> bool:
        save_times = (t for saved, t in edit_log.user_files.items() if is_within(path, saved))
        write_time = get_change_time(self._workspace.root, path)
        return (
            time.time() < self.save_deadline
            or write_time <= max(save_times, default=0)
            or _is_during_user_run(write_time, edit_log)
        )

    def _begin_turn(
        self,
        locked: LockedWorkspace,
        tree_ref: Ref,
        runs: Sequence[CellRun],
        paths: Collection[str],
        magic_run: CellRun | None,
    ) -> DetectedTurn | None:
        baseline, last, trees = (
            self._baseline,
            locked.records.snapshots.get_last(),
            locked.objects.trees,
        )
        if not baseline or not last:
            return None
        # Earlier changes, such as those from another editor, stay part of the state before.
        changes = list(trees.diff(baseline.tree_ref, tree_ref))
        write_times = (
            get_change_time(self._workspace.root, path) for path, _, _ in changes if path in paths
        )
        start_time = min([time.time(), *write_times, *(run.start_time for run in runs)])
        for path, old, new in changes:
            is_recent = (
                path in paths
                or get_change_time(self._workspace.root, path) >= start_time - _LEAD_SECONDS
            )
            is_directory = old and new and old.kind == new.kind == EntryKind.DIRECTORY
            if is_recent and not is_directory and (old or trees.find_entry(tree_ref, path)):
                tree_ref = trees.replace_entry(tree_ref, path, old)
        snapshot_id = locked.records.get_next_snapshot_id()
        snapshot = Snapshot(snapshot_id, tree_ref, baseline.tab_refs, last.kernels, last.heads)
        project = find_project(locked, posixpath.commonpath(list(map(posixpath.dirname, paths))))
        name = f"{ThreadKind.AI_MAGIC}:{magic_run.path}" if magic_run else AUTO_THREAD
        prompt = magic_run and magic_run.prompt
        running = self._turn_recorder.begin_detected_turn(
            replace(find_thread(locked, name), project=project),
            snapshot,
            prompt or f"Before an agent changed {format_list(sorted(paths), 3)}",
            is_prompt=bool(prompt),
        )
        locked.namespaces.copy_namespaces(last.id, snapshot_id)
        return DetectedTurn(running, magic_run)

    def _attribute_reply(
        self, turn: DetectedTurn, edit_log: EditLog, tab_refs: dict[str, Ref]
    ) -> EditLog:
        run, workspace = turn.magic_run, self._workspace
        start = workspace.records.snapshots.get(turn.running.last_snapshot_id) if run else None
        if not (run and start and run.path in start.tabs and run.path in tab_refs):
            return edit_log
        before, after = map(
            workspace.objects.get_outline, (start.tabs[run.path], tab_refs[run.path])
        )
        return (
            attribute_reply_to_model(edit_log, run, before, after) if before and after else edit_log
        )

    def _capture_variables(self, locked: LockedWorkspace) -> None:
        """Record a snapshot for its variables, replacing a previous one with the same purpose."""
        previous_id = locked.records.snapshots.get_last_key()
        with locked.recorder.capture(cheap=True) as snapshot:
            has_turns = bool(snapshot.attribution.turns)
            # A cell run may start from any snapshot, which garbage collection then decides on.
            is_replaceable = not (has_turns or locked.settings.record_runs)
            if previous_id and previous_id == self._variables_snapshot_id and is_replaceable:
                delete_snapshot(locked.records, previous_id)
        self._variables_snapshot_id = None if has_turns else snapshot.id

    def _end_turn(self) -> None:
        if self.turn:
            self._ended_turns.append(self.turn)
        self.turn = None


def _is_during_user_run(timestamp: float, edit_log: EditLog) -> bool:
    tolerance = _RUN_TIME_TOLERANCE_SECONDS
    return any(
        start - tolerance <= timestamp <= end + tolerance for start, end in edit_log.user_runs
    )
