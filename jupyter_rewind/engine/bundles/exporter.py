"""Exporting a thread to a bundle."""

import posixpath
from collections.abc import Sequence
from contextlib import closing
from itertools import pairwise

from jupyter_rewind.api.bundles import BundleResult, ExportRequest
from jupyter_rewind.diagnostics.bundles import ExportCode
from jupyter_rewind.diagnostics.formatting import format_count, format_list
from jupyter_rewind.engine.bundles.archive import ArchiveWriter
from jupyter_rewind.engine.bundles.content_export import ContentExporter
from jupyter_rewind.engine.bundles.manifest import MAX_RECORD_COUNT
from jupyter_rewind.engine.bundles.output_file import check_export_target, create_file
from jupyter_rewind.engine.bundles.paths import resolve_bundle_path
from jupyter_rewind.engine.bundles.snapshot_export import ExportScope
from jupyter_rewind.engine.bundles.thread_export import ThreadExporter
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.threads import find_thread, normalize_path
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.records import Checkpoint, Snapshot, Thread
from jupyter_rewind.history.undo_stack import find_hidden_seqs
from jupyter_rewind.storage.tree import EntryKind
from jupyter_rewind.worktree.credential_search import CredentialSearch

_MAX_LOCATION_COUNT = 5


def export_thread(workspace: Workspace, request: ExportRequest) -> BundleResult:
    """Write the thread's checkpoints and the current state to a file, or raise and write none."""
    path = resolve_bundle_path(workspace, request.path)
    check_export_target(path, overwrite=request.overwrite)
    name = find_thread(workspace, request.thread, request.notebook).name
    with workspace.lock() as locked:
        checkpoints = _select_checkpoints(locked, name)
        if not checkpoints:
            raise RewindError(ExportCode.NO_CHECKPOINTS(thread=name))
        thread = locked.refresh_thread(find_thread(locked, name))
        current = locked.recorder.capture_snapshot()
        secrets = locked.recorder.secrets.values
    snapshots = _select_snapshots(workspace, name, checkpoints, current)
    if max(len(checkpoints), len(snapshots)) > MAX_RECORD_COUNT:
        raise RewindError(ExportCode.OVER_EXPORT_LIMIT(limit=f"{MAX_RECORD_COUNT:,} snapshots"))
    scope = ExportScope(
        _find_export_directory(workspace, thread, checkpoints),
        _list_excluded_paths(workspace, request.exclude, snapshots),
        request.variables,
    )
    search = None if request.allow_credentials else CredentialSearch(secrets)
    with (
        create_file(path, overwrite=request.overwrite) as file,
        closing(ArchiveWriter(file)) as archive,
    ):
        contents = ContentExporter(workspace.objects, archive, search)
        exporter = ThreadExporter(workspace, contents, scope, thread, checkpoints, snapshots)
        manifest = exporter.build_manifest(archive)
        if locations := contents.credential_locations.values():
            listed = format_list(locations, _MAX_LOCATION_COUNT)
            raise RewindError(ExportCode.CREDENTIALS_FOUND(locations=listed))
        archive.write_manifest(manifest)
    count, links = format_count(len(checkpoints), "checkpoint"), exporter.snapshots.omitted_links
    return BundleResult(
        ExportCode.EXPORTED(count=count, thread=name, path=request.path),
        name,
        str(path),
        tuple(checkpoint.seq for checkpoint in checkpoints),
        path.stat().st_size,
        (ExportCode.LINKS_OMITTED(paths=format_list(links)),) if links else (),
    )


def _select_checkpoints(history: HistoryReader, thread: str) -> list[Checkpoint]:
    """Return the thread's checkpoints that `list` shows."""
    checkpoints = history.records.checkpoints.get_all()
    hidden_seqs = find_hidden_seqs(checkpoints, history.records.threads.get_all().values())
    return [c for seq, c in checkpoints.items() if c.thread == thread and seq not in hidden_seqs]


def _select_snapshots(
    history: HistoryReader, thread: str, checkpoints: Sequence[Checkpoint], current: Snapshot
) -> list[Snapshot]:
    """Return the snapshots of `checkpoints`, those around the thread's writes, and `current`."""
    ids = {i for checkpoint in checkpoints for i in (checkpoint.snapshot, checkpoint.end) if i}
    snapshots = history.records.snapshots.get_range(min(*ids, current.id), current.id)
    for before, after in pairwise(snapshots):
        turns, restore = after.attribution.turns, after.attribution.restore
        if any(turn.thread == thread for turn in turns) or (restore and restore.thread == thread):
            ids |= {before.id, after.id}
    return [snapshot for snapshot in snapshots if snapshot.id in ids or snapshot.id == current.id]


def _find_export_directory(
    history: HistoryReader, thread: Thread, checkpoints: Sequence[Checkpoint]
) -> str:
    """Return the deepest directory that contains the project, and all that its turns changed."""
    directories, snapshots = {thread.project}, history.records.snapshots
    for turn in (c for c in checkpoints if c.kind.is_turn and thread.project):
        directories.update(map(posixpath.dirname, turn.paths))
        if (old := snapshots.get(turn.snapshot)) and (new := snapshots.get(turn.end or 0)):
            changes = history.objects.trees.diff(old.files, new.files)
            directories.update(
                posixpath.dirname(path)
                for path, *entries in changes
                if any(entry and entry.kind == EntryKind.FILE for entry in entries)
            )
    return posixpath.commonpath(directories)


def _list_excluded_paths(
    history: HistoryReader, paths: Sequence[str], snapshots: Sequence[Snapshot]
) -> tuple[str, ...]:
    """Return `paths` normalized. A misspelled one raises, since its file would be exported."""
    excluded = tuple(normalize_path(path, history.root) for path in paths)
    for typed, path in zip(paths, excluded, strict=True):
        if not (path and any(history.objects.trees.find_entry(s.files, path) for s in snapshots)):
            raise RewindError(ExportCode.UNKNOWN_EXCLUSION(path=typed))
    return excluded
