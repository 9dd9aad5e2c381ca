"""Applying a plan to files, chats, tabs and kernels."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import replace
from dataclasses import dataclass
from functools import cache

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.server import ChatTurnCode
from jupyter_rewind.engine import notices
from jupyter_rewind.engine.journal_writer import JOURNAL_KEY, complete_entry, write_entry
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.open_databases import write_database
from jupyter_rewind.engine.operations.prepared import Effect, PreparedOperation, ThreadUpdate
from jupyter_rewind.engine.threads import add_checkpoint, put_thread
from jupyter_rewind.history.database_files import RELATED_SUFFIXES
from jupyter_rewind.history.journal import FileWrite, JournalEntry, JournalPhase
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.records import (
    CheckpointKind,
    OperationRecord,
    RestoreRecord,
    Snapshot,
    Thread,
)
from jupyter_rewind.history.undo_stack import get_stacks, push_operation
from jupyter_rewind.merge.changes import ChangeKind, Skipped
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.notebook.composition import (
    NotebookPatch,
    compose_notebook,
    serialize_notebook_file,
)
from jupyter_rewind.notebook.outline import Notebook
from jupyter_rewind.storage.chunk_store import Ref


@dataclass
class ApplyOutcome:
    """What applying a plan did."""

    tip: int
    notes: list[Diagnostic]
    skipped: list[Skipped]
    """The planned writes that were not made."""
    has_failed_step: bool = False
    """Whether a tab or an agent's memory did not follow, which a note reports."""

    def get_effect(self, plan: Plan) -> Effect:
        """Return the changes of `plan` that were made. A skipped file includes its cells."""
        skipped = {(item.path, item.name) for item in self.skipped}
        changes = [
            change
            for change in plan.changes
            if (change.path, change.name if change.kind == ChangeKind.VARIABLE else "")
            not in skipped
        ]
        return Effect(changes, [*self.skipped, *plan.unrestorable])


def apply_operation(locked: LockedWorkspace, operation: PreparedOperation) -> ApplyOutcome:
    """Record a tip for each updated thread, and then write the plan and the threads."""
    plan, updates = operation.plan, operation.thread_updates
    with locked.store.transaction():
        writes, notebooks = _compose_notebooks(locked, operation.current, plan)
        tips = tuple(_add_tip(locked, operation, update) for update in updates)
        paths = {path for write in writes for path in (write.path, write.origin) if path}
        restoring = RestoreRecord(
            operation.thread.name if operation.author is None else operation.author,
            operation.target,
            frozenset({*paths, *notebooks}),
            {write.origin: write.path for write in writes if write.origin},
            operation.kind,
            operation.keeps_later_turns,
        )
        # Recovery from a crash has only these notices, which are built from the plan.
        threads = _build_threads(locked, operation, tips, Effect(plan.changes, plan.unrestorable))
        entry = JournalEntry(
            uuid.uuid4().hex[:12],
            JournalPhase.STAGING,
            tuple(writes),
            threads,
            tuple(update.old for update in updates),
            restoring,
            tips,
            updates[0].prompt,
        )
        locked.records.journal.put(JOURNAL_KEY, entry)
    with locked.backends.tabs.lock_files(entry.restoring.written):
        entry, notes, skipped = write_entry(locked, entry)
        outcome = ApplyOutcome(tips[0], notes, skipped)
        skipped_paths = {item.path for item in skipped}
        writes = [write for write in writes if write.path not in skipped_paths]
        notebooks = {path: nb for path, nb in notebooks.items() if path not in skipped_paths}
        note_count = len(notes)
        with note_failure(outcome, RestoreCode.TABS_NOT_UPDATED):
            _update_tabs(locked, writes, notebooks, outcome)
    outcome.has_failed_step = len(notes) > note_count or any(
        note.code == ChatTurnCode.MEMORY_NOT_REWOUND.id for note in notes
    )
    with note_failure(outcome, RestoreCode.MODULES_NOT_UPDATED):
        written_files = sorted(paths - skipped_paths)
        notes += locked.backends.kernels.reload_modules(written_files) if written_files else []
    written = entry.restoring.written.union(path for path, _, _ in plan.variable_writes)
    for path, database_write in plan.database_writes.items():
        if reason := write_database(locked, database_write):
            outcome.skipped.append(Skipped(path, reason))
        else:
            written |= {path + suffix for suffix in ("", *RELATED_SUFFIXES)}
    for variable_write in plan.variable_writes:
        outcome.skipped += _write_variables(locked, plan, *variable_write)
    with note_failure(outcome, RestoreCode.RECORD_NOT_UPDATED):
        if outcome.skipped:
            threads = _build_threads(locked, operation, tips, outcome.get_effect(plan))
            with locked.store.transaction():
                for thread in reversed(threads):
                    put_thread(locked, thread)
        complete_entry(locked, replace(entry, restoring=replace(entry.restoring, written=written)))
    return outcome


@contextmanager
def note_failure(outcome: ApplyOutcome, code: RestoreCode) -> Iterator[None]:
    """Convert an exception to a note of `outcome`, as files and chats are already written."""
    try:
        yield
    except Exception as error:
        outcome.notes.append(code(error=error))


def _add_tip(locked: LockedWorkspace, operation: PreparedOperation, update: ThreadUpdate) -> int:
    is_owner = update.old.name == operation.thread.name
    return add_checkpoint(
        locked,
        update.old,
        CheckpointKind.TIP,
        operation.tip_title,
        operation.current.id,
        everything=operation.everything,
        hidden=operation.hides_tip or not (is_owner or update.leaves_branch),
    ).seq


def _build_threads(
    locked: LockedWorkspace, operation: PreparedOperation, tips: tuple[int, ...], effect: Effect
) -> tuple[Thread, ...]:
    """Return each thread with its notice, and the owner with the operation on its stack."""
    updates, reversed_record = operation.thread_updates, operation.reverses
    owner, *others = [update.build_thread(effect) for update in updates]
    # An undo returns the agent to a conversation in which it knew of its packages.
    if not reversed_record:
        owner = notices.append_notice(owner, notices.format_package_notice(operation.plan.packages))
    threads = [owner, *others]
    record = OperationRecord(
        reversed_record.kind if reversed_record else operation.kind,
        reversed_record.seq if reversed_record else operation.seq,
        reversed_record.origin if reversed_record else tips[0],
        tips,
        tuple(tip for tip, update in zip(tips, updates, strict=True) if update.leaves_branch),
        has_code=bool(effect.changes),
        notices=tuple(
            digest
            for update, thread in zip(updates, threads, strict=True)
            for digest in notices.list_added_digests(update.old.notice, thread.notice)
        ),
        message_count=len(locked.objects.get_conversation(owner.conversation).messages),
    )
    stacks = get_stacks(updates[0].old, locked.records.checkpoints.get)
    owner = replace(owner, undo=tips, stacks=push_operation(stacks, operation.kind, record))
    return owner, *others


def _compose_notebooks(
    locked: LockedWorkspace, current: Snapshot, plan: Plan
) -> tuple[list[FileWrite], dict[str, Notebook]]:
    """Return all file writes, and the new content of each open notebook."""
    open_notebooks = locked.recorder.tabs.notebooks
    # With the tab's own cell objects, unchanged cells compare by identity.
    displayed = {ref: open_notebooks[path].notebook for path, ref in current.tabs.items()}
    writes, notebooks = list(plan.file_writes.values()), {}
    for path, write in plan.notebook_writes.items():
        notebook = _compose_notebook(locked.objects, write.patch, displayed)
        if path in open_notebooks:
            notebooks[path] = notebook
        entry = write.new
        if not entry.ref:
            data = serialize_notebook_file(notebook)
            entry = entry._replace(
                size=len(data), ref=locked.objects.contents.put(data, notebook=True)
            )
        if entry != write.old:
            writes.append(FileWrite(path, write.old, entry))
    return writes, notebooks


def _compose_notebook(
    objects: ObjectStore, patch: NotebookPatch, displayed: Mapping[Ref, Notebook]
) -> Notebook:
    @cache
    def load_notebook(ref: Ref) -> Notebook:
        # Versions other than the template contribute only the cells that change.
        load = objects.read_notebook if ref == patch.template else objects.open_notebook
        return displayed.get(ref) or load(ref)

    return compose_notebook(patch, load_notebook)


def _update_tabs(
    locked: LockedWorkspace,
    writes: Sequence[FileWrite],
    notebooks: dict[str, Notebook],
    outcome: ApplyOutcome,
) -> None:
    tabs, open_notebooks = locked.backends.tabs, locked.recorder.tabs.notebooks
    for path, notebook in notebooks.items():
        file_bytes = (locked.root / path).read_bytes()
        outcome.notes += tabs.write_notebook(path, open_notebooks[path], notebook, file_bytes)
    other_writes = [write for write in writes if write.path not in notebooks]
    for write in other_writes:
        is_mode_change = write.new and write.old and write.new.ref == write.old.ref
        if write.path in open_notebooks and not is_mode_change:
            tabs.close_notebook(write.path)
    tabs.reload_files([write.path for write in other_writes if write.path not in open_notebooks])


def _write_variables(
    locked: LockedWorkspace, plan: Plan, path: str, namespace: Namespace, names: Sequence[str]
) -> list[Skipped]:
    """Set the variables `names` of one kernel, and return those that are not known to be set."""
    kernels = locked.backends.kernels
    failures: Mapping[str, Diagnostic] = dict.fromkeys(names, RestoreCode.KERNEL_NOT_STARTED())
    try:
        if path not in plan.kernels_to_start or kernels.start_kernel(path):
            failures = kernels.restore_variables(path, namespace, names)
    except Exception as error:
        failures = dict.fromkeys(names, RestoreCode.VARIABLE_WRITE_FAILED(error=error))
    return [Skipped(path, reason, name) for name, reason in failures.items()]
