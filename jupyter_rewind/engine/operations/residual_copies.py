"""Finding the copies of forgotten data that `forget` does not erase without a request."""

from collections.abc import Iterator, Sequence

from jupyter_rewind.api.requests import ForgetRequest
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.diagnostics.operations import ForgetCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.notices import remove_lessons
from jupyter_rewind.engine.related_stores import collect_message_ids, collect_related_message_ids
from jupyter_rewind.history.branch_records import BranchRecord
from jupyter_rewind.history.record_store import MAX_KEY
from jupyter_rewind.history.records import Checkpoint, CheckpointKind
from jupyter_rewind.storage.tree import is_within


class ResidualCopyFinder:
    """Create it before `checkpoints` or a path are erased, and call `iter_notes` afterwards."""

    def __init__(
        self, history: HistoryReader, request: ForgetRequest, checkpoints: Sequence[Checkpoint]
    ) -> None:
        self._history, self._path, self._checkpoints = history, request.path, checkpoints
        records = history.records
        erases_messages = checkpoints and not request.dry_run
        self._initial_ids = collect_message_ids(records, history.objects) if erases_messages else {}
        later = (
            records.checkpoints.get_range(checkpoints[0].seq + 1, MAX_KEY) if request.seq else ()
        )
        self._has_sent_lesson = any(
            turn.notice != remove_lessons(turn.notice)
            for turn in later
            if turn.kind == CheckpointKind.TURN and turn.thread == checkpoints[0].thread
        )

    def iter_notes(self) -> Iterator[Diagnostic]:
        """Yield a note for each kind of location that may still hold the data."""
        if self._initial_ids:
            yield from self._iter_thread_notes()
        if self._has_sent_lesson:
            yield ForgetCode.COPY_IN_LESSON()
        for thread, record in self._history.records.branches.get_all().items():
            if self._is_on_branch(thread, record):
                yield ForgetCode.COPY_ON_BRANCH(branch=record.branch)

    def _iter_thread_notes(self) -> Iterator[Diagnostic]:
        """Name the threads that have a message which a forgotten fork had from its source."""
        history = self._history
        current_ids = collect_message_ids(history.records, history.objects)
        erased_ids = {c.prompt_id for c in self._checkpoints if c.prompt_id}
        for thread, ids in self._initial_ids.items():
            erased_ids |= ids - current_ids.get(thread, set())
        related_ids = collect_related_message_ids(history) if erased_ids else {}
        for root, ids_by_thread in sorted({**related_ids, history.root: current_ids}.items()):
            threads = sorted(thread for thread, ids in ids_by_thread.items() if ids & erased_ids)
            if threads and root == history.root:
                yield ForgetCode.COPY_IN_THREADS(threads=format_list(threads))
            elif threads:
                yield ForgetCode.COPY_IN_WORKSPACE(root=root, threads=format_list(threads))

    def _is_on_branch(self, thread: str, record: BranchRecord) -> bool:
        if self._path:
            return any(is_within(path, self._path) for p in record.positions for path in p.paths)
        starts = {c.snapshot for c in self._checkpoints if c.thread == thread}
        return any(position.start in starts and position.paths for position in record.positions)
