"""Rewriting a timeline in memory, so that each file has one path in all snapshots."""

from collections import ChainMap, defaultdict
from collections.abc import Collection, Mapping, Sequence
from copy import replace

from jupyter_rewind.history.attribution import USER
from jupyter_rewind.history.lineages import Lineage
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.rename_detection import EntryChange
from jupyter_rewind.history.renames import rename_paths
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.history.tree_editor import ScratchObjects, TreeEditor
from jupyter_rewind.storage.tree import EntryKind, is_within


def rename_timeline(
    timeline: Timeline, steps: Sequence[Sequence[EntryChange]], lineages: Collection[Lineage]
) -> Timeline:
    """Return `timeline` with each of `lineages` under its final path.

    `steps` are the changes between consecutive snapshots. The time is linear in their size.
    """
    objects, snapshots = ScratchObjects(timeline.objects), timeline.snapshots
    find_entry = objects.trees.find_entry

    def get_mode(path: str) -> int:
        entries = (find_entry(s.files, path) for s in (snapshots[-1], timeline.target))
        return next((e.mode for e in entries if e and e.kind == EntryKind.DIRECTORY), 0o755)

    placements = defaultdict(list)
    for lineage in lineages:
        old_paths = [None, *(path for _, path in lineage.placements)]
        for old_path, (index, path) in zip(old_paths, lineage.placements, strict=False):
            placements[index].append((lineage, old_path, path))
    overrides = defaultdict(list)
    for (snapshot_id, path), author in timeline.authors.items():
        overrides[snapshot_id].append((path, author))

    # The first snapshot is treated as a change that removes and adds each renamed entry.
    entries = ((path, find_entry(snapshots[0].files, path)) for _, _, path in placements[0])
    first_changes = [(path, entry, entry) for path, entry in entries]
    editor = TreeEditor(objects, snapshots[0].files, get_mode)
    current: dict[str, Lineage] = {}
    renamed, authors = [], {}
    for index, changes in enumerate([first_changes, *steps]):
        for path, old, _ in changes:
            if old:
                editor.set_entry(_get_final_path(current, path), None)
        vacated = {
            old_path: current.pop(old_path)
            for lineage, old_path, _ in placements[index]
            if old_path and current.get(old_path) is lineage
        }
        current |= {path: lineage for lineage, _, path in placements[index]}
        for path, _, new in changes:
            if new:
                editor.set_entry(_get_final_path(current, path), new)
        snapshot, by_path = snapshots[index], ChainMap(current, vacated)
        renamed.append(replace(_rename_snapshot(snapshot, changes, by_path), files=editor.save()))
        for path, author in overrides[snapshot.id]:
            authors[snapshot.id, _get_final_path(by_path, path)] = author
    target = next(snapshot for snapshot in renamed if snapshot.id == timeline.target.id)
    return replace(timeline, objects=objects, snapshots=renamed, target=target, authors=authors)


def _get_final_path(lineages: Mapping[str, Lineage], path: str) -> str:
    return lineage.final_path if (lineage := lineages.get(path)) else path


def _rename_snapshot(
    snapshot: Snapshot, changes: Sequence[EntryChange], lineages: Mapping[str, Lineage]
) -> Snapshot:
    """Rename the paths outside the tree of `snapshot`."""

    def rename_kernel(path: str) -> str:
        # A kernel is not moved along with a file, except by the user in JupyterLab.
        lineage = lineages.get(path)
        is_followed = lineage and not lineage.origin and lineage.foreign_mover in (USER, None)
        return lineage.path if lineage and is_followed else path

    renamed = rename_paths(snapshot, lambda path: _get_final_path(lineages, path))
    turns = renamed.attribution.turns
    if len(turns) == 1:
        # An edit inside the turn's project stays certain if the file is now outside it.
        project = snapshot.attribution.turns[0].project
        paths = (path for path, _, _ in changes if path in lineages and is_within(path, project))
        named_paths = turns[0].named_paths | {lineages[path].final_path for path in paths}
        turns = (replace(turns[0], named_paths=named_paths),)
    return replace(
        renamed,
        kernels=tuple(map(rename_kernel, snapshot.kernels)),
        attribution=replace(renamed.attribution, turns=turns),
    )
