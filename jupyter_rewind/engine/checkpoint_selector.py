"""Selecting checkpoints. The newest are read first, so that a page costs only its own rows."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from jupyter_rewind.api.requests import CheckpointsRequest
from jupyter_rewind.api.results import CheckpointInfo, SearchMatch
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.threads import normalize_path
from jupyter_rewind.history.records import Checkpoint, CheckpointKind
from jupyter_rewind.history.undo_stack import iter_listed_checkpoints
from jupyter_rewind.storage.tree import is_within
lazy from jupyter_rewind.engine.capture.change_summary import MAX_PATH_COUNT
lazy from jupyter_rewind.engine.diffs import diff_snapshots
lazy from jupyter_rewind.engine.inspection.search import CheckpointSearch


class CheckpointSelector:
    """Applies the filters of `request`."""

    def __init__(self, history: HistoryReader, request: CheckpointsRequest) -> None:
        self._history, self._records, self._request = history, history.records, request
        self._threads = history.records.threads.get_all().values()
        self._search = CheckpointSearch(history, request.text) if request.text else None
        self._loaded: dict[int, Checkpoint] = {}
        self._matches: dict[int, SearchMatch | None] = {}
        self._selections: dict[int, bool] = {}
        self.path = request.path and normalize_path(request.path, history.root)

    def select_checkpoints(self) -> list[Checkpoint]:
        """Return those that pass the filters, oldest first, from the oldest that `limit` allows."""
        selected, row_count, limit = [], 0, self._request.limit
        newest_first = self._records.checkpoints.iter_descending()
        for checkpoint in iter_listed_checkpoints(newest_first, self._threads):
            self._loaded[checkpoint.seq] = checkpoint
            if self._is_selected(checkpoint):
                selected.append(checkpoint)
                if limit and (row_count := row_count + (not self.is_folded(checkpoint))) == limit:
                    break
        return selected[::-1]

    def is_folded(self, checkpoint: Checkpoint | CheckpointInfo) -> bool:
        """Return whether `checkpoint` is a selected turn's step, which `limit` does not count."""
        is_step = checkpoint.kind == CheckpointKind.STEP
        turn = self._get_checkpoint(checkpoint.parent) if is_step and checkpoint.parent else None
        return turn is not None and self._is_selected(turn)

    def is_recent(self, time: float) -> bool:
        """Return whether `since` allows a Unix time."""
        return self._request.since is None or time >= self._request.since

    def describe_checkpoints(self, checkpoints: list[Checkpoint]) -> list[CheckpointInfo]:
        """Return the public fields of each of `checkpoints`."""
        records = self._records
        # A step is active if its turn is.
        branch_seqs = [
            (c.parent or 0) if c.kind == CheckpointKind.STEP else c.seq for c in checkpoints
        ]
        first_seq = min(filter(None, branch_seqs), default=None)
        active_seqs = records.find_active_seqs(self._loaded, first_seq) if first_seq else set()
        reverted_seqs = {seq for thread in self._threads for seq in thread.reverted_turns}
        running_seqs = {turn.seq for turn in records.running_turns.get_all().values()}

        def describe_checkpoint(checkpoint: Checkpoint, branch_seq: int) -> CheckpointInfo:
            seq = checkpoint.seq
            # Readers take no lock, so a turn may have ended since it was read.
            if not (checkpoint.end or seq in running_seqs) and checkpoint.kind.is_turn:
                checkpoint = records.checkpoints.get(seq) or checkpoint
            info = CheckpointInfo.from_checkpoint(
                checkpoint,
                active=branch_seq in active_seqs,
                running=seq in running_seqs,
                reverted=seq in reverted_seqs,
                get_checkpoint=self._get_checkpoint,
            )
            return replace(info, match=self._matches[seq]) if self._search else info

        return list(map(describe_checkpoint, checkpoints, branch_seqs, strict=True))

    def _get_checkpoint(self, seq: int) -> Checkpoint | None:
        if seq not in self._loaded and (checkpoint := self._records.checkpoints.get(seq)):
            self._loaded[seq] = checkpoint
        return self._loaded.get(seq)

    def _is_selected(self, checkpoint: Checkpoint) -> bool:
        if (is_selected := self._selections.get(checkpoint.seq)) is None:
            is_selected = self._selections[checkpoint.seq] = (
                self._request.thread in (None, checkpoint.thread)
                and self.is_recent(checkpoint.time)
                and (self.path is None or _changes_path(self._history, checkpoint, self.path))
                and self._has_match(checkpoint)
            )
        return is_selected

    def _has_match(self, checkpoint: Checkpoint) -> bool:
        if not self._search:
            return True
        match = self._matches[checkpoint.seq] = self._search.find_match(checkpoint)
        return match is not None


def _changes_path(history: HistoryReader, checkpoint: Checkpoint, pattern: str) -> bool:
    """Return whether the turn or step changed a path that is under `pattern`, or matches it."""

    def has_match(paths: Iterable[str]) -> bool:
        return any(is_within(path, pattern) or fnmatchcase(path, pattern) for path in paths)

    if has_match(checkpoint.paths):
        return True
    # The stored list is truncated, so a full one says nothing about other paths.
    if len(checkpoint.paths) < MAX_PATH_COUNT or not checkpoint.kind.is_turn:
        return False
    old, new = map(history.records.snapshots.get, (checkpoint.snapshot, checkpoint.end or 0))
    changes = diff_snapshots(history, old, new).changes if old and new else []
    return has_match(change.path for change in changes)
