"""Importing the history of nested workspaces."""

from collections.abc import Iterable
from copy import replace

from jupyter_rewind.api.requests import JoinRequest
from jupyter_rewind.diagnostics.operations import StoreCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.related_stores import open_related_workspace
from jupyter_rewind.engine.store_locator import CURRENT_MARKER, iter_stores
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.record_store import MAX_KEY
from jupyter_rewind.history.records import Checkpoint, CheckpointKind
from jupyter_rewind.history.renames import Rename, create_rename, rename_paths, rename_threads
from jupyter_rewind.history.thread_kind import ThreadKind, get_thread_kind
from jupyter_rewind.history.undo_stack import renumber_thread
from jupyter_rewind.storage.sweep import copy_missing_chunks
from jupyter_rewind.storage.tree import EntryKind, TreeEntry


def adopt_nested_stores(workspace: Workspace, _: JoinRequest) -> None:
    """Copy new history from nested stores, which keep it for a server started in their root."""
    stores = iter_stores(workspace.settings.stores_directory) if workspace.is_served else ()
    for directory, root in stores:
        if workspace.root not in root.parents or not root.is_dir():
            continue
        marker = directory / CURRENT_MARKER
        # A store that only another workspace has adopted lacks the marker, but is new to this one.
        if not marker.exists() and workspace.records.counters.get(directory.name) is not None:
            continue
        try:
            with (
                open_related_workspace(workspace, root) as nested,
                workspace.lock() as locked,
                nested.lock(),
            ):
                with locked.store.transaction():
                    _copy_history(nested, locked, directory.name)
                locked.recorder.mark_store_current()
                marker.unlink(missing_ok=True)
        except (RewindError, OSError) as error:
            workspace.report_failure(StoreCode.ADOPTION_FAILED(root=root, error=error))


def _copy_history(source: HistoryReader, locked: LockedWorkspace, counter: str) -> None:
    """Copy what follows the snapshot whose id is in `counter`, and advance that counter."""
    records = locked.records
    last_adopted_id = records.counters.get(counter) or 0
    checkpoints, threads = source.records.checkpoints.get_all(), source.records.threads.get_all()
    by_identity = {(c.snapshot, c.time): c for c in records.checkpoints.get_all().values()}
    adopted = {seq: by_identity.get((c.snapshot, c.time)) for seq, c in checkpoints.items()}
    new_checkpoints = (c for seq, c in checkpoints.items() if not adopted[seq])
    last_imported_id = _find_last_imported_id(new_checkpoints, last_adopted_id)
    snapshots = [
        *source.records.snapshots.get_range(1, last_imported_id),
        *source.records.snapshots.get_range(last_adopted_id + 1, MAX_KEY),
    ]
    records.counters.put(counter, source.records.snapshots.get_last_key() or 0)
    if not (snapshots and source.records.checkpoints.count_records()):
        return
    copy_missing_chunks(source.store, locked.store)
    prefix = locked.get_relative_path(source.root) or ""
    add_prefix = create_rename("", prefix)
    # A thread gets the prefix if its name is a path or is taken, unless it was adopted before.
    names = {}
    for name in {*threads, *(checkpoint.thread for checkpoint in checkpoints.values())}:
        needs_prefix = get_thread_kind(name) == ThreadKind.CHAT or records.threads.get(name)
        names[name] = add_prefix(name) if needs_prefix else name
    names |= {checkpoints[seq].thread: copy.thread for seq, copy in adopted.items() if copy}

    seqs: dict[int | None, int] = {}
    for seq, checkpoint in checkpoints.items():
        reverted_turns = tuple(filter(None, map(seqs.get, checkpoint.reverted_turns)))
        checkpoint = replace(_prefix_paths(checkpoint, add_prefix), reverted_turns=reverted_turns)
        if copy := adopted[seq]:
            seqs[seq] = copy.seq
            if checkpoint.end and not copy.end:
                ended = replace(checkpoint, seq=copy.seq, parent=copy.parent, thread=copy.thread)
                records.checkpoints.put(copy.seq, ended)
        elif not last_imported_id < checkpoint.snapshot <= last_adopted_id:
            seqs[seq] = max(seq, records.get_next_seq())
            parent, name = seqs.get(checkpoint.parent), names[checkpoint.thread]
            copy = replace(checkpoint, seq=seqs[seq], parent=parent, thread=name)
            records.checkpoints.put(copy.seq, copy)

    root_mode = source.root.stat().st_mode & 0o7777
    for snapshot in snapshots:
        if records.snapshots.get(snapshot.id):
            continue
        entry = TreeEntry(EntryKind.DIRECTORY, root_mode, 0, snapshot.files)
        files = locked.objects.trees.replace_entry(None, prefix, entry)
        snapshot = rename_paths(snapshot, add_prefix)
        attribution = rename_threads(snapshot.attribution, lambda name: names.get(name, name))
        turns = tuple(replace(turn, seq=seqs.get(turn.seq, 0)) for turn in attribution.turns)
        attribution = replace(attribution, turns=turns)
        records.snapshots.put(snapshot.id, replace(snapshot, files=files, attribution=attribution))
        if namespace_refs := source.records.namespaces.get(snapshot.id):
            records.namespaces.put(snapshot.id, namespace_refs)

    for thread in threads.values():
        name, project = names[thread.name], add_prefix(thread.project)
        if thread.updated > getattr(records.threads.get(name), "updated", 0):
            thread = replace(renumber_thread(thread, seqs.get), head=seqs.get(thread.head))
            directory = thread.copy_directory and add_prefix(thread.copy_directory)
            thread = replace(thread, name=name, project=project, copy_directory=directory)
            records.threads.put(name, thread)


def _find_last_imported_id(checkpoints: Iterable[Checkpoint], last_adopted_id: int) -> int:
    """Return the last snapshot id of the bundles imported since `last_adopted_id`, or 0.

    An import puts its snapshots before all others, and adds a tip that ends at the last of them.
    """
    tips = (c for c in checkpoints if c.kind == CheckpointKind.TIP)
    ends = (t.end for t in tips if t.end and t.end <= last_adopted_id < t.time * 1e6)
    return max(ends, default=0)


def _prefix_paths(checkpoint: Checkpoint, add_prefix: Rename) -> Checkpoint:
    scope = None if checkpoint.scope is None else add_prefix(checkpoint.scope)
    return replace(checkpoint, scope=scope, paths=tuple(map(add_prefix, checkpoint.paths)))
