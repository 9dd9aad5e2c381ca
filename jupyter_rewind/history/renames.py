"""Following renames through snapshots, and renaming the paths in their records."""

from collections.abc import Callable, Iterable, Sequence
from copy import replace
from itertools import pairwise

from jupyter_rewind.history.attribution import USER, get_edit_author
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.records import Attribution, Snapshot
from jupyter_rewind.history.rename_detection import find_renames, is_implied
from jupyter_rewind.history.state import read_outline
from jupyter_rewind.history.tree_editor import ScratchObjects, TreeEditor
from jupyter_rewind.storage.tree import EntryKind, is_within, join_path

type Rename = Callable[[str], str]


def create_rename(old: str, new: str) -> Rename:
    """Return a function that maps `old` and the paths below it to `new`."""
    return lambda p: join_path(new, p[len(old) :].lstrip("/")) if is_within(p, old) else p


def rename_threads(attribution: Attribution, rename: Rename) -> Attribution:
    """Return `attribution` with `rename` applied to its thread names."""
    turns = tuple(replace(turn, thread=rename(turn.thread)) for turn in attribution.turns)
    if restore := attribution.restore:
        restore = replace(restore, thread=rename(restore.thread))
    return replace(attribution, turns=turns, restore=restore)


def rename_paths(snapshot: Snapshot, rename: Rename) -> Snapshot:
    """Return `snapshot` with `rename` applied to all paths outside its tree."""
    attribution = snapshot.attribution
    turns = tuple(
        replace(t, project=rename(t.project), named_paths=frozenset(map(rename, t.named_paths)))
        for t in attribution.turns
    )
    if restore := attribution.restore:
        moves = {rename(old): rename(new) for old, new in restore.moves.items()}
        restore = replace(restore, written=frozenset(map(rename, restore.written)), moves=moves)
    return replace(
        snapshot,
        tabs={rename(path): ref for path, ref in snapshot.tabs.items()},
        kernels=tuple(map(rename, snapshot.kernels)),
        heads={rename(path): head for path, head in snapshot.heads.items()},
        base=rename(snapshot.base),
        attribution=replace(
            attribution,
            turns=turns,
            restore=restore,
            edit_events=tuple(replace(e, path=rename(e.path)) for e in attribution.edit_events),
            user_files=frozenset(map(rename, attribution.user_files)),
            ambiguities={rename(path): why for path, why in attribution.ambiguities.items()},
        ),
    )


def follow_notebook_rename(
    objects: ScratchObjects, snapshots: Sequence[Snapshot], path: str
) -> tuple[Snapshot, str]:
    """Return the first snapshot with the notebook `path` under its last name, and that name.

    The whole notebook is about to be replaced, so an uncertain match keeps the old name.
    """
    first, name, find_entry = snapshots[0], path, objects.trees.find_entry
    for before, after in pairwise(snapshots):
        if find_entry(after.files, name):
            continue
        old_sources = _read_sources(objects, before, name)
        name = _find_user_renames(objects, before, after).get(name, name)
        new_sources = _read_sources(objects, after, name)
        if 2 * len(old_sources & new_sources) <= len(new_sources):
            return first, path
    if find_entry(first.files, name):
        return first, path
    editor = TreeEditor(objects, first.files)
    editor.set_entry(path, None)
    editor.set_entry(name, find_entry(first.files, path))
    return replace(rename_paths(first, create_rename(path, name)), files=editor.save()), name


def find_user_renames(objects: ObjectStore, snapshots: Iterable[Snapshot]) -> list[tuple[str, str]]:
    """Return the old and new path of each rename by the user, in order.

    The entries of a renamed directory are not listed.
    """
    steps = (_find_user_renames(objects, *pair) for pair in pairwise(snapshots))
    return [(old, step[old]) for step in steps for old in step if not is_implied(step, old)]


def _find_snapshot_renames(
    objects: ObjectStore, before: Snapshot, after: Snapshot
) -> dict[str, str]:
    changes = objects.trees.diff(before.files, after.files) if before.base == after.base else ()
    return find_renames(objects, changes)


def _find_user_renames(objects: ObjectStore, before: Snapshot, after: Snapshot) -> dict[str, str]:
    attribution = after.attribution
    if attribution.turns and not attribution.user_files:
        return {}
    return {
        old: new
        for old, new in _find_snapshot_renames(objects, before, after).items()
        if all(get_edit_author(attribution, path) is USER for path in (old, new))
    }


def _read_sources(objects: ObjectStore, snapshot: Snapshot, path: str) -> set[str]:
    entry = objects.trees.find_entry(snapshot.files, path)
    ref = entry.ref if entry and entry.kind == EntryKind.FILE else None
    outline = read_outline(objects, path, ref)
    return {cell.source for cell in outline.cells if cell.text} if outline else set()
