"""Taking snapshots."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from copy import replace
from pathlib import Path
from typing import NamedTuple

from jupyter_core.paths import jupyter_data_dir, jupyter_runtime_dir

from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.processes import is_turn_alive
from jupyter_rewind.engine.snapshots.attribution import build_attribution, mark_late_saves
from jupyter_rewind.engine.snapshots.rewriter import rewrite_attributions
from jupyter_rewind.engine.snapshots.tab_capture import TabCapture
from jupyter_rewind.engine.store_locator import CURRENT_MARKER
from jupyter_rewind.errors import DamagedError
from jupyter_rewind.git.heads import HeadTracker
from jupyter_rewind.history.conversation import ToolCall
from jupyter_rewind.history.database_files import DATABASE_SUFFIX
from jupyter_rewind.history.edit_log import EditLog
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.record_store import MAX_KEY, RecordStore
from jupyter_rewind.history.records import (
    Ambiguity,
    Attribution,
    RestoreRecord,
    RunningTurn,
    Snapshot,
)
from jupyter_rewind.history.turn_outcome import TurnOutcome
from jupyter_rewind.kernel.fingerprints import FingerprintSearch
from jupyter_rewind.kernel_client.captures import (
    CaptureMode,
    release_captures,
    wait_for_capture_starts,
)
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.forgotten_texts import ForgottenTexts
from jupyter_rewind.storage.table import Table
from jupyter_rewind.storage.tree import EntryKind
from jupyter_rewind.worktree.exclusions import Exclusions
from jupyter_rewind.worktree.known_secrets import CredentialIndex
from jupyter_rewind.worktree.reader import FileReader
from jupyter_rewind.worktree.scanner import Scanner

# Saving the stat cache costs about as much as reading this many bytes, plus some for each entry.
_STAT_CACHE_SAVE_BYTES, _STAT_CACHE_ENTRY_BYTES = 1 << 20, 100
_MAX_SAVE_COUNT = 1000


class ScanStatus(NamedTuple):
    """What the last scan found. The collections are live, so copy one before iterating."""

    tree_ref: Ref | None
    """None until the first scan ends."""
    entry_count: int
    skip_reasons: dict[str, str]
    agent_directories: Collection[str]
    open_paths: Collection[str]
    notebook_write_count: int | None
    """None without a file watcher, like the next field."""
    change_count: int | None


type SnapshotHook = Callable[
    [Ref, dict[str, Ref], EditLog, bool], tuple[list[RunningTurn], EditLog]
]
"""Gets a snapshot's tree, tabs and edits, and whether a turn or restore explains its changes.

Returns further turns to attribute the changes to, and the edits as they are to be recorded.
"""


class SnapshotRecorder:
    """Records snapshots. Reached only through `LockedWorkspace`."""

    def __init__(self, history: HistoryReader, records: RecordStore, *, watch: bool) -> None:
        self._history, self._records = history, records
        settings, database = history.settings, history.store.database
        internal = map(Path, (settings.store_dir, jupyter_data_dir(), jupyter_runtime_dir()))
        exclusions = Exclusions(
            set(filter(None, map(history.get_relative_path, internal))),
            history.get_relative_path(Path.home()),
        )
        self.reader = FileReader(
            history.objects.contents, settings.max_file_bytes, history.quota.get_remaining_bytes
        )
        self.scanner = Scanner(
            history.root,
            history.store,
            self.reader,
            exclusions,
            max_entries=settings.max_files,
            watch=watch,
        )
        self.secrets = self.scanner.credentials.secrets
        """Current as of the last scan."""
        self.forgotten_texts = ForgottenTexts(database)
        self.heads = HeadTracker(history.root)
        self.tabs = TabCapture(history, self.secrets)
        history.objects.mask_calls = self.secrets.mask_calls
        self.caches = Table(database, "caches", str, str)
        self.on_snapshot: SnapshotHook = lambda _tree, _tabs, edit_log, _: ([], edit_log)
        self.on_disk_write: Callable[[str, EditLog], None] = lambda _path, _edit_log: None
        """Called with an open notebook's path before a write to its file is merged into its tab."""
        self.tree_ref: Ref | None = None
        self._credentials = Table(database, "credentials", str, str)
        self._credential_index = Table(database, "credential_index", int, CredentialIndex)
        self._saved_credential_count = 0
        self._periodically_written: set[str] = set()
        self._save_times: Mapping[str, float] = {}
        """The most recent saves from tabs. It is replaced, never mutated."""
        self._last_snapshot_id: int | None = None
        self._current_marker = history.store.directory / CURRENT_MARKER

    @contextmanager
    def capture(
        self,
        *,
        full: bool = False,
        cheap: bool = False,
        preemptible: bool = False,
        at_send: bool = False,
        call: tuple[str, ToolCall] | None = None,
        restore: RestoreRecord | None = None,
    ) -> Iterator[Snapshot]:
        """Record a snapshot. The block runs in its transaction, and is committed with it.

        `full` rescans every file, and `cheap` skips kernels that are busy or slow. With
        `preemptible`, a cell that arrives aborts its kernel's capture. `call` is the thread and
        tool call that just ended, and `restore` the restore that just wrote.
        """
        history, records = self._history, self._records
        mode, start_time = CaptureMode.CHEAP if cheap else CaptureMode.FULL, time.time()
        mode = CaptureMode.AFTER_RESTORE if restore else mode
        futures = history.backends.kernels.capture_namespaces(
            CaptureMode.PREEMPTIBLE if preemptible else mode
        )
        with (
            _await_kernels(futures.values(), overlaps=at_send),
            self._scan_workspace(full=full, at_send=at_send) as (tree_ref, tab_refs),
        ):
            turns = [
                turn if is_turn_alive(turn) else self.abandon_turn(turn)
                for turn in records.running_turns.get_all().values()
            ]
            detected_turns, edit_log = self.on_snapshot(
                tree_ref, tab_refs, self.tabs.edit_log, bool(turns or restore)
            )
            turns += detected_turns
            changed_paths = self._list_changed_paths(tree_ref) if turns else []
            snapshot = Snapshot(
                records.get_next_snapshot_id(),
                tree_ref,
                tab_refs,
                tuple(futures),
                self.heads.read_heads(self.scanner.repositories),
                build_attribution(history.root, turns, changed_paths, edit_log, call, restore),
            )
            records.snapshots.put(snapshot.id, snapshot)
            for turn in turns:
                if turn.is_abandoned:
                    records.running_turns.delete(turn.thread)
                    outcome = getattr(records.checkpoints.get(turn.seq), "outcome", None)
                    records.update_checkpoint(
                        turn.seq, end=snapshot.id, outcome=outcome or TurnOutcome.UNKNOWN
                    )
            self._update_periodic_writes(turns, snapshot.id)
            yield snapshot
        self.tabs.edit_log = EditLog()
        self.mark_store_current()
        history.namespaces.track_captures(snapshot.id, futures, start_time, self._save_times)

    def capture_snapshot(self, *, full: bool = False) -> Snapshot:
        """Record a snapshot, and wait for the variables of every kernel that is not busy."""
        with self.capture(full=full) as snapshot:
            pass
        self._history.wait_for_variables(snapshot)
        return snapshot

    def inspect_workspace(self) -> tuple[Ref, dict[str, Ref]]:
        """Return the refs of the file tree and of the open notebooks, and record no snapshot."""
        with self._scan_workspace() as refs:
            return refs

    def scan_files(self, *, full: bool = False) -> Ref:
        """Store the files that changed, and return the ref of the tree."""
        with self._history.store.transaction():
            if self.tree_ref is None:
                self._load_caches()
                if self.scanner.watcher:  # This process will commit many times.
                    self._history.store.database.preallocate_log()
            with self._share_secrets():
                self.tree_ref = self.scanner.refresh_tree(full=full)
            credentials = self.scanner.credentials.paths_by_identity
            if len(credentials) != self._saved_credential_count:
                self._saved_credential_count = len(credentials)
                for identity, path in credentials.items():
                    self._credentials.put(identity, path)
            return self.tree_ref

    def save_stat_cache(self, *, anyway: bool = False) -> None:
        """Store the stat cache for the next process, if that saves enough reading, or `anyway`."""
        reader = self.reader
        cost = _STAT_CACHE_SAVE_BYTES + _STAT_CACHE_ENTRY_BYTES * len(reader.stat_cache)
        if reader.unsaved_read_bytes > cost or (anyway and reader.stat_cache):
            with self._history.store.transaction():
                self.caches.put("stamps", self._history.objects.contents.put(reader.dump_cache()))

    def mark_store_current(self) -> None:
        """Mark that the store has checkpoints which no enclosing workspace has adopted."""
        marker = self._current_marker
        if not os.access(marker, os.F_OK) and self._records.checkpoints.get_last_key():
            marker.touch()

    def get_status(self) -> ScanStatus:
        """Return what the last scan found."""
        scanner = self.scanner
        return ScanStatus(
            self.tree_ref,
            scanner.entry_count,
            scanner.skipped,
            scanner.agent_directories,
            self.tabs.notebooks.keys(),
            scanner.watcher.notebook_write_count if scanner.watcher else None,
            scanner.watcher.change_count if scanner.watcher else None,
        )

    def get_paths_being_written(self) -> tuple[str, ...]:
        """Return the files that a process is writing. An open database does not count."""
        paths = self.reader.open_for_writing | self._periodically_written
        return tuple(path for path in paths if not DATABASE_SUFFIX.search(path))

    def abandon_turn(self, turn: RunningTurn, *, close: bool = True) -> RunningTurn:
        """Mark changes since the turn's last step as ambiguous. `close` ends it at next capture."""

        def add_ambiguity(attribution: Attribution) -> Attribution:
            turns = (
                replace(active, ambiguity=Ambiguity.TURN_NOT_ENDED)
                if active.seq == turn.seq
                else active
                for active in attribution.turns
            )
            return replace(attribution, turns=tuple(turns))

        records = self._records
        abandoned = replace(turn, ambiguity=Ambiguity.TURN_NOT_ENDED, is_abandoned=close)
        with self._history.store.transaction():
            snapshots = records.snapshots.get_range(turn.last_snapshot_id + 1, MAX_KEY)
            rewrite_attributions(records, snapshots, add_ambiguity)
            records.running_turns.put(turn.thread, abandoned)
        return abandoned

    @contextmanager
    def _scan_workspace(
        self, *, full: bool = False, at_send: bool = False
    ) -> Iterator[tuple[Ref, dict[str, Ref]]]:
        """Yield the refs of the tree and the open notebooks, inside a transaction.

        Each transaction costs a sync, so the scan shares the caller's unless a tab needs a merge.
        """
        self._read_tabs(at_send=at_send)
        with self._history.store.transaction():
            tree_ref = self.tabs.exclude_forgotten(self.scan_files(full=full))
            tab_refs = self.tabs.store_notebooks(tree_ref)
            disk_writes = {
                path: refs
                for path in tab_refs
                if (refs := self.tabs.find_disk_write(path, tree_ref))
            }
            if not disk_writes:
                yield tree_ref, tab_refs
                return
        for path, (base_ref, disk_ref) in disk_writes.items():
            self.on_disk_write(path, self.tabs.edit_log)
            self.tabs.apply_disk_write(path, tree_ref, base_ref, disk_ref, tab_refs[path])
        self._read_tabs()
        with self._history.store.transaction():
            tree_ref = self.tabs.exclude_forgotten(tree_ref)
            yield tree_ref, self.tabs.store_notebooks(tree_ref)

    @contextmanager
    def _share_secrets(self) -> Iterator[None]:
        """Load what other processes know of secrets, and store what the block's scan adds."""
        secrets, stored = self.secrets, None
        secrets.forgotten = FingerprintSearch(self.forgotten_texts.list_fingerprints())
        with suppress(DamagedError):
            stored = self._credential_index.get(0)
        secrets.index = index = stored or CredentialIndex()
        yield
        if secrets.index != index:
            self._credential_index.put(0, secrets.index)
            # The stored stat cache would give a new process the content of a copy.
            if secrets.index.copies != index.copies and self.caches.get("stamps"):
                self.save_stat_cache(anyway=True)

    def _read_tabs(self, *, at_send: bool = False) -> None:
        save_times = self.tabs.read_tabs(at_send=at_send).user_files
        if save_times:
            by_time = sorted({**self._save_times, **save_times}.items(), key=lambda item: item[1])
            self._save_times = dict(by_time[-_MAX_SAVE_COUNT:])
        mark_late_saves(self._history.root, self._records, self._history.objects.trees, save_times)

    def _list_changed_paths(self, tree_ref: Ref) -> list[str]:
        previous = self._records.snapshots.get_last()
        changes = self._history.objects.trees.diff(previous.files, tree_ref) if previous else ()
        return [
            path
            for path, old, new in changes
            if not (old and new and old.kind == new.kind == EntryKind.DIRECTORY)
        ]

    def _update_periodic_writes(self, turns: Sequence[RunningTurn], snapshot_id: int) -> None:
        # What a turn writes periodically is its own work, unless that began before the turn.
        candidates = {path for turn in turns for path in turn.busy_files} if turns else None
        watcher = self.scanner.watcher
        previous = self._records.snapshots.get_previous(snapshot_id) if watcher else None
        if watcher and previous and previous.id != self._last_snapshot_id:
            # Another recorder has attributed the writes up to its snapshot, perhaps to its turns.
            watcher.discard_write_times((snapshot_id - previous.id) / 1e6)
        self._last_snapshot_id = snapshot_id
        self._periodically_written = watcher.take_periodic_writes(candidates) if watcher else set()

    def _load_caches(self) -> None:
        with suppress(DamagedError):
            self.scanner.credentials.load_identities(self._credentials.get_all())
            self._saved_credential_count = len(self.scanner.credentials.paths_by_identity)
            if ref := self.caches.get("stamps"):
                self.reader.load_cache(self._history.objects.contents.get(ref))


@contextmanager
def _await_kernels(futures: Iterable[Future[Namespace]], *, overlaps: bool) -> Iterator[None]:
    """Wait until the captures begin: before the block or, with `overlaps`, after it."""
    try:
        if not overlaps:
            wait_for_capture_starts(futures)
        yield
        if overlaps:
            wait_for_capture_starts(futures)
    except BaseException:
        release_captures(futures)
        raise
