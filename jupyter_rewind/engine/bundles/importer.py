"""Importing a bundle as a new thread."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from jupyter_rewind.api.bundles import BundleResult, ImportRequest
from jupyter_rewind.diagnostics.bundles import DefectCode, ImportCode
from jupyter_rewind.diagnostics.formatting import format_count, get_first_line, iter_numbered_names
from jupyter_rewind.engine.bundles.archive import (
    ArchiveReader,
    InvalidBundleError,
    open_archive,
    quote_text,
)
from jupyter_rewind.engine.bundles.content_import import ContentImporter
from jupyter_rewind.engine.bundles.manifest import COPIED_CHECKPOINT_FIELDS, Manifest
from jupyter_rewind.engine.bundles.paths import is_safe_path, resolve_bundle_path
from jupyter_rewind.engine.bundles.snapshot_import import SnapshotImporter
from jupyter_rewind.engine.capture.change_summary import record_change_summary
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.threads import add_checkpoint, normalize_path, put_thread
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.records import Checkpoint, CheckpointKind, Snapshot, Thread
from jupyter_rewind.history.thread_kind import CHAT_SUFFIX, ThreadKind, get_thread_kind
from jupyter_rewind.storage.tree import join_path

_MAX_NAME_LENGTH = 100
_MAX_KEPT_SEQ = 1_000_000
_NAME_PUNCTUATION = " ._-"
_TIP_TITLE = "The state at the export"


def import_thread(workspace: Workspace, request: ImportRequest) -> BundleResult:
    """Add the bundle's thread in one transaction, or raise `RewindError` and add nothing."""
    path, directory = resolve_bundle_path(workspace, request.path), normalize_path(request.folder)
    try:
        # Opening a named pipe would block.
        if path.exists() and not path.is_file():
            raise InvalidBundleError(DefectCode.NOT_A_REGULAR_FILE())
        with open_archive(path) as archive, workspace.lock() as locked:
            oldest = locked.records.snapshots.get_first() or locked.recorder.capture_snapshot()
            directory = _select_directory(workspace.root, archive.manifest, directory)
            with locked.store.transaction():
                thread, seqs = _store_thread(
                    locked, archive, oldest, directory, trust=request.trust
                )
                archive.verify_unread_chunks()
    except InvalidBundleError as error:
        raise RewindError(ImportCode.INVALID_BUNDLE(path=path.name, reason=error)) from None
    except (FileNotFoundError, PermissionError) as error:
        raise RewindError(ImportCode.CANNOT_READ(path=request.path, error=error.strerror)) from None
    notes = [ImportCode.IMPORTED_INTO(directory=directory)] if directory else []
    notes.append(ImportCode.LATEST_STATE(seq=seqs[-1]))
    if archive.manifest.variable_chunks and not request.trust:
        notes.append(ImportCode.VARIABLES_DROPPED())
    headline = ImportCode.IMPORTED(count=format_count(len(seqs), "checkpoint"), thread=thread)
    return BundleResult(headline, thread, str(path), seqs, path.stat().st_size, tuple(notes))


def _store_thread(
    locked: LockedWorkspace,
    archive: ArchiveReader,
    oldest: Snapshot,
    directory: str,
    *,
    trust: bool,
) -> tuple[str, tuple[int, ...]]:
    """Store all records, and return the thread's name and seqs. The last seq is that of its tip."""
    manifest, records, now = archive.manifest, locked.records, time.time()
    name, seqs = _select_thread_name(locked, manifest.thread), _assign_seqs(locked, manifest)
    contents = ContentImporter(locked, archive, trust=trust)
    snapshots = SnapshotImporter(locked, archive, contents, oldest, directory)
    snapshots.store_snapshots(name, seqs)
    for exported in manifest.checkpoints:
        fields = {field: getattr(exported, field) for field in COPIED_CHECKPOINT_FIELDS}
        end = exported.end
        is_ordered = (exported.parent or 0) < exported.seq and (
            not exported.kind.is_turn if end is None else end >= exported.snapshot
        )
        if not is_ordered or exported.kind == CheckpointKind.RUN:
            raise InvalidBundleError(DefectCode.RECORD_MALFORMED(kind="checkpoint"))
        fields["prompt"] = get_first_line(exported.prompt)
        checkpoint = Checkpoint(
            **fields,
            seq=seqs[exported.seq],
            time=min(exported.time, now),
            thread=name,
            parent=_translate_seq(seqs, exported.parent),
            snapshot=snapshots.get_snapshot_id(exported.snapshot),
            end=None if end is None else snapshots.get_snapshot_id(end),
            conversation=contents.store_conversation(exported.conversation),
            reverted_turns=tuple(filter(None, map(seqs.get, exported.reverted_turns))),
            text=None if exported.text is None else contents.store_text(exported.text),
        )
        records.checkpoints.put(checkpoint.seq, checkpoint)
        contents.check_quota()
    _record_change_summaries(locked, seqs.values())
    conversation = contents.store_conversation(manifest.conversation)
    head = _translate_seq(seqs, manifest.head)
    reverted_turns = tuple(filter(None, map(seqs.get, manifest.reverted_turns)))
    thread = Thread(name, directory, head, conversation, reverted_turns=reverted_turns)
    put_thread(locked, thread)
    # The tip also keeps the bridge from garbage collection.
    last_id = snapshots.get_snapshot_id(len(manifest.snapshots) - 1)
    tip = add_checkpoint(
        locked, thread, CheckpointKind.TIP, _TIP_TITLE, last_id, end=snapshots.bridge_id
    )
    return name, (*seqs.values(), tip.seq)


def _record_change_summaries(history: HistoryReader, seqs: Iterable[int]) -> None:
    """Record what each turn and step changed. No two overlap, which bounds the work."""
    last_turn_id = last_step_id = 0
    for checkpoint in map(history.records.get_checkpoint, seqs):
        if checkpoint.kind.is_turn and checkpoint.snapshot >= last_turn_id:
            record_change_summary(history, checkpoint.seq)
            last_turn_id = checkpoint.end or checkpoint.snapshot
        elif checkpoint.kind == CheckpointKind.STEP and checkpoint.snapshot > last_step_id:
            last_step_id = checkpoint.snapshot
            previous = history.records.snapshots.get_previous(last_step_id)
            record_change_summary(history, checkpoint.seq, previous)


def _select_directory(root: Path, manifest: Manifest, requested: str) -> str:
    """Return `requested`, unless more of the bundle's names exist in its original directory."""
    paths = (path for snapshot in manifest.snapshots for path in snapshot.changes)
    names = {path for path in paths if "/" not in path and is_safe_path(path)}

    def count_existing(directory: str) -> int:
        return sum(
            (root / join_path(directory, name)).exists(follow_symlinks=False) for name in names
        )

    original = manifest.directory
    if original and not is_safe_path(original):
        raise InvalidBundleError(DefectCode.UNSAFE_PATH(path=quote_text(original)))
    is_usable = (root / original).resolve() == root / original
    return (
        original
        if is_usable and count_existing(original) > count_existing(requested)
        else requested
    )


def _select_thread_name(history: HistoryReader, original: str) -> str:
    """Return an unused name that is not that of a chat file or of an agent's session."""
    characters = (c if c.isalnum() or c in _NAME_PUNCTUATION else "-" for c in original)
    stem = "".join(characters).removesuffix(CHAT_SUFFIX)[:_MAX_NAME_LENGTH].strip(_NAME_PUNCTUATION)
    records = history.records
    used = {*records.threads.get_all(), *(c.thread for c in records.checkpoints.get_all().values())}
    names = iter_numbered_names(stem or "imported")
    return next(n for n in names if n not in used and get_thread_kind(n) == ThreadKind.OTHER)


def _assign_seqs(history: HistoryReader, manifest: Manifest) -> dict[int, int]:
    """Return the new seq by old seq. They are equal if the workspace has not used any of them."""
    seqs, first = [c.seq for c in manifest.checkpoints], history.records.get_next_seq()
    if seqs != sorted(set(seqs)):
        raise InvalidBundleError(DefectCode.RECORD_MALFORMED(kind="checkpoint"))
    is_kept = first <= seqs[0] and seqs[-1] <= _MAX_KEPT_SEQ
    return {seq: seq if is_kept else first + index for index, seq in enumerate(seqs)}


def _translate_seq(seqs: Mapping[int, int], seq: int | None) -> int | None:
    if seq is not None and seq not in seqs:
        raise InvalidBundleError(DefectCode.BROKEN_REFERENCE(kind="checkpoint"))
    return None if seq is None else seqs[seq]
