"""The records of one workspace."""

import time
from collections.abc import Iterator, Mapping
from copy import replace
from typing import Any

from jupyter_rewind.diagnostics.history import HistoryCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.branch_records import BranchRecord
from jupyter_rewind.history.journal import JournalEntry
from jupyter_rewind.history.records import Checkpoint, RunningTurn, Snapshot, Thread
from jupyter_rewind.history.run_records import KernelPosition, Run
from jupyter_rewind.history.stale_marks import StaleMark
from jupyter_rewind.storage.chunk_store import ChunkStore
from jupyter_rewind.storage.table import Table, TableReader

MAX_KEY = (1 << 63) - 1


class RecordReader:
    """Read access to the record tables of one workspace."""

    snapshots: TableReader[int, Snapshot]
    namespaces: TableReader[int, list[str | None]]
    checkpoints: TableReader[int, Checkpoint]
    threads: TableReader[str, Thread]
    running_turns: TableReader[str, RunningTurn]
    journal: TableReader[int, JournalEntry]
    branches: TableReader[str, BranchRecord]
    counters: TableReader[str, int]
    stale_marks: TableReader[str, tuple[StaleMark, ...]]
    runs: TableReader[int, Run]
    kernel_positions: TableReader[str, KernelPosition]

    def get_next_seq(self) -> int:
        """Return the lowest seq that no checkpoint has ever had."""
        return max(self.checkpoints.get_last_key() or 0, self.counters.get("seq") or 0) + 1

    def get_next_snapshot_id(self) -> int:
        """Return the time in microseconds, or the last id plus 1 if that is higher."""
        return max(time.time_ns() // 1000, (self.snapshots.get_last_key() or 0) + 1)

    def get_checkpoint(self, seq: int) -> Checkpoint:
        """Return the checkpoint `seq`, or raise `RewindError`."""
        if 0 < seq < MAX_KEY and (checkpoint := self.checkpoints.get(seq)):
            return checkpoint
        if 0 < seq < self.get_next_seq():
            raise RewindError(HistoryCode.CHECKPOINT_REMOVED(seq=seq))
        raise RewindError(HistoryCode.CHECKPOINT_NOT_FOUND(seq=seq))

    def get_snapshot(self, checkpoint: Checkpoint) -> Snapshot:
        """Return the snapshot of `checkpoint`, or raise `RewindError` if its capture failed."""
        if not checkpoint.failed and (snapshot := self.snapshots.get(checkpoint.snapshot)):
            return snapshot
        raise RewindError(HistoryCode.CHECKPOINT_FAILED(seq=checkpoint.seq))

    def get_snapshots_since(self, target_id: int) -> list[Snapshot]:
        """Return the snapshots from `target_id` on, extended back to each restore's target."""
        snapshots: list[Snapshot] = []
        first, last = target_id, MAX_KEY
        while first <= last:
            earlier = self.snapshots.get_range(first, last)
            snapshots = earlier + snapshots
            restores = (snapshot.attribution.restore for snapshot in earlier)
            first, last = min((r.target for r in restores if r), default=first), first - 1
        return snapshots

    def iter_ancestors(
        self, head: int | None, loaded: Mapping[int, Checkpoint] | None = None
    ) -> Iterator[Checkpoint]:
        """Yield the checkpoint `head` and its ancestors, from `loaded` if that is given."""
        get_checkpoint = self.checkpoints.get if loaded is None else loaded.get
        while head is not None and (checkpoint := get_checkpoint(head)):
            yield checkpoint
            head = checkpoint.parent

    def find_active_seqs(self, loaded: Mapping[int, Checkpoint], first_seq: int = 0) -> set[int]:
        """Return the seqs from `first_seq` on that lie on the active branch of a thread.

        `loaded` has checkpoints that need not be read again.
        """
        seqs: set[int] = set()
        for thread in self.threads.get_all().values():
            seq = thread.head
            while seq is not None and seq >= first_seq and seq not in seqs:
                if not (checkpoint := loaded.get(seq) or self.checkpoints.get(seq)):
                    break
                seqs.add(seq)
                seq = checkpoint.parent
        return seqs

    def iter_branch_difference(self, head: int | None, other: int | None) -> Iterator[Checkpoint]:
        """Yield `head` and its ancestors, until one is `other` or an ancestor of it."""
        others = self.iter_ancestors(other)
        nearest = next(others, None)
        for checkpoint in self.iter_ancestors(head):
            # A parent has a lower seq than its child.
            while nearest and nearest.seq > checkpoint.seq:
                nearest = next(others, None)
            if nearest and nearest.seq == checkpoint.seq:
                return
            yield checkpoint

    def iter_thread_checkpoints(self, thread: str) -> Iterator[Checkpoint]:
        """Yield the checkpoints of `thread` on every branch, newest first."""
        candidates = self.checkpoints.iter_descending(containing=thread)
        return (checkpoint for checkpoint in candidates if checkpoint.thread == thread)


class RecordStore(RecordReader):
    """Read and write access to the record tables of one workspace."""

    def __init__(self, store: ChunkStore) -> None:
        database = self._database = store.database
        self.snapshots: Table[int, Snapshot] = Table(database, "snapshots", int, Snapshot)
        self.namespaces: Table[int, list[str | None]] = Table(
            database, "namespaces", int, list[str | None]
        )
        """For a snapshot, the refs of its kernels' namespaces, in order, as they arrive."""
        self.checkpoints: Table[int, Checkpoint] = Table(database, "checkpoints", int, Checkpoint)
        self.threads: Table[str, Thread] = Table(database, "threads", str, Thread)
        self.running_turns: Table[str, RunningTurn] = Table(database, "running", str, RunningTurn)
        self.journal: Table[int, JournalEntry] = Table(database, "intents", int, JournalEntry)
        self.branches: Table[str, BranchRecord] = Table(database, "branches", str, BranchRecord)
        self.counters: Table[str, int] = Table(database, "counters", str, int)
        self.stale_marks: Table[str, tuple[StaleMark, ...]] = Table(
            database, "stale", str, tuple[StaleMark, ...]
        )
        """By notebook, oldest first."""
        self.runs: Table[int, Run] = Table(database, "runs", int, Run)
        self.kernel_positions: Table[str, KernelPosition] = Table(
            database, "kernel_positions", str, KernelPosition
        )
        """By `Namespace.process`."""

    def update_checkpoint(self, seq: int, **fields: Any) -> None:
        """Replace `fields` of the checkpoint `seq`, if it exists."""
        with self._database.transaction():
            if checkpoint := self.checkpoints.get(seq):
                self.checkpoints.put(seq, replace(checkpoint, **fields))

    def delete_checkpoint(self, seq: int) -> None:
        """Delete the checkpoint `seq`, which is never assigned again."""
        with self._database.transaction():
            self.counters.put("seq", self.get_next_seq() - 1)
            self.checkpoints.delete(seq)
