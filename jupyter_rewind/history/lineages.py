"""The identity of each file across the renames in a timeline."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from jupyter_rewind.history.attribution import USER, EditAuthor
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.rename_detection import EntryChange, find_renames, is_implied
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.storage.tree import EntryKind, list_ancestors


class Placement(NamedTuple):
    """A path that a file has from the snapshot at `snapshot_index` on."""

    snapshot_index: int
    path: str


@dataclass(eq=False)
class Lineage:
    """One file or directory. It keeps its last path while it is deleted."""

    kind: EntryKind
    placements: list[Placement]
    exists: bool = True
    origin: str | None = None
    """Its path without the renames that are taken back, if that differs."""
    is_own: bool = False
    """Whether an edit that is taken back created it."""
    has_foreign_edit: bool = False
    foreign_mover: EditAuthor | None = None
    """Who last renamed it, other than by renaming its directory, if that rename stays."""

    @property
    def path(self) -> str:
        """Its last path."""
        return self.placements[-1].path

    @property
    def final_path(self) -> str:
        """Its path after the operation."""
        return self.origin or self.path

    def get_path(self, snapshot_index: int) -> str | None:
        """Return its path in a snapshot, or None if it was created later."""
        return next((p for i, p in reversed(self.placements) if i <= snapshot_index), None)


@dataclass
class LineageTracker:
    """Follows every path that changes in `timeline`."""

    timeline: Timeline
    thread: str
    takes_back: Callable[[Snapshot, EditAuthor], bool]
    """Whether the operation takes back an author's change that precedes a snapshot."""
    lineages: list[Lineage] = field(default_factory=list)
    _by_path: dict[str, Lineage] = field(default_factory=dict)
    _by_former_path: dict[str, Lineage] = field(default_factory=dict)

    def track_changes(self, steps: Sequence[Sequence[EntryChange]]) -> None:
        """Fill `lineages` from the changes between consecutive snapshots, if any is a rename."""
        timeline, pairs = self.timeline, list(pairwise(self.timeline.snapshots))
        renames = [
            find_renames(timeline.objects, changes)
            if before.base == after.base and _has_rename_candidates(changes)
            else {}
            for (before, after), changes in zip(pairs, steps, strict=True)
        ]
        for index, (before, after) in enumerate(pairs if any(renames) else (), 1):
            changes = steps[index - 1]
            for path, old, _ in changes:
                if old and path not in self._by_path:
                    self._add_lineage(old.kind, 0, path)
            accepted = self._accept_renames(after, changes, renames[index - 1])
            self._apply_renames(index, after, accepted)
            self._apply_changes(index, after, changes, accepted)
            self._apply_tab_edits(before, after)

    def _add_lineage(self, kind: EntryKind, index: int, path: str) -> Lineage:
        lineage = self._by_path[path] = Lineage(kind, [Placement(index, path)])
        self.lineages.append(lineage)
        return lineage

    def _accept_renames(
        self, after: Snapshot, changes: Sequence[EntryChange], renames: dict[str, str]
    ) -> dict[str, str]:
        """Return the renames that have one certain author, and leave the file's owner as it is."""
        if after.attribution.restore:
            renames = renames | dict(self._iter_restored_paths(changes, renames))
        accepted: dict[str, str] = {}
        for old, new in renames.items():
            source, target = (self.timeline.get_author(after, path) for path in (old, new))
            if source.threads != target.threads or source.ambiguity or target.ambiguity:
                continue
            # The user adopts what the thread created by moving it, or a directory that it created.
            follows_directory = is_implied(renames, old) and posixpath.dirname(old) in accepted
            if target is not USER or follows_directory or not self._by_path[old].is_own:
                accepted[old] = new
        return accepted

    def _iter_restored_paths(
        self, changes: Sequence[EntryChange], renames: Mapping[str, str]
    ) -> Iterator[tuple[str, str]]:
        """Yield the files that a restore returned to a former path, whatever their content."""
        removed = {path for path, _, new in changes if not new} - renames.keys()
        targets = set(renames.values())
        for path, old, _ in changes:
            lineage = self._by_former_path.get(path)
            if not lineage or old or path in targets or path in self._by_path:
                continue
            is_current = self._by_path.get(lineage.path) is lineage
            if is_current and (lineage.path in removed or not lineage.exists):
                yield lineage.path, path

    def _apply_renames(self, index: int, after: Snapshot, renames: dict[str, str]) -> None:
        moves = {self._by_path[old]: new for old, new in renames.items()}
        kept_directories: dict[str, str] = {}
        for lineage, new in moves.items():
            author = self.timeline.get_author(after, new)
            self._record_author(lineage, after, author)
            if self.takes_back(after, author):
                lineage.origin = None if lineage.is_own else lineage.final_path
                continue
            if lineage.kind == EntryKind.DIRECTORY:
                kept_directories[lineage.path] = new
            if not is_implied(renames, lineage.path):
                if lineage.kind == EntryKind.DIRECTORY:
                    kept_directories[lineage.final_path] = new
                lineage.origin, lineage.foreign_mover = None, author
        # What is deleted or has to move back follows its directory too.
        for lineage in self.lineages if kept_directories else ():
            if lineage.origin:
                lineage.origin = _follow_directories(lineage.origin, kept_directories)
            is_deleted = not lineage.exists and self._by_path.get(lineage.path) is lineage
            new = (
                _follow_directories(lineage.path, kept_directories) if is_deleted else lineage.path
            )
            if new != lineage.path and new not in self._by_path:
                moves.setdefault(lineage, new)
                lineage.has_foreign_edit = True
        for lineage in moves:
            self._by_former_path[lineage.path] = self._by_path.pop(lineage.path)
        for lineage, new in sorted(moves.items(), key=lambda move: move[0].exists):
            lineage.placements.append(Placement(index, new))
            lineage.origin = None if lineage.origin == new else lineage.origin
            self._by_path[new] = lineage

    def _apply_changes(
        self, index: int, after: Snapshot, changes: Sequence[EntryChange], renames: dict[str, str]
    ) -> None:
        for path, _, new in changes:
            lineage = self._by_path.get(path)
            if path in renames and not new:
                continue
            author = self.timeline.get_author(after, path)
            if new and not lineage:
                lineage = self._add_lineage(new.kind, index, path)
                lineage.is_own = self.takes_back(after, author)
            if lineage:
                lineage.exists, lineage.kind = bool(new), new.kind if new else lineage.kind
                self._record_author(lineage, after, author)

    def _apply_tab_edits(self, before: Snapshot, after: Snapshot) -> None:
        typed_paths = {event.path for event in after.attribution.edit_events if event.by_user}
        for path, ref in after.tabs.items():
            if lineage := self._by_path.get(path):
                lineage.has_foreign_edit |= path in typed_paths
                if ref != before.tabs.get(path):
                    author = self.timeline.get_author(after, path, in_tab=True)
                    self._record_author(lineage, after, author)
            elif ref != before.tabs.get(path):
                self._add_lineage(EntryKind.FILE, 0, path).has_foreign_edit = True

    def _record_author(self, lineage: Lineage, after: Snapshot, author: EditAuthor) -> None:
        if after.id <= self.timeline.target.id:
            lineage.has_foreign_edit |= self.thread not in author.threads
        else:
            lineage.has_foreign_edit |= not self.takes_back(after, author)


def iter_components(lineages: Iterable[Lineage]) -> Iterator[list[Lineage]]:
    """Yield the groups of `lineages` that are connected by paths which they have had or get."""

    def list_paths(lineage: Lineage) -> list[str]:
        return [lineage.final_path, *(path for _, path in lineage.placements)]

    by_path = defaultdict(list)
    for lineage in lineages:
        for path in list_paths(lineage):
            by_path[path].append(lineage)
    while by_path:
        pending, component = by_path.popitem()[1], {}
        while pending:
            if (lineage := pending.pop()) not in component:
                component[lineage] = True
                pending += (o for path in list_paths(lineage) for o in by_path.pop(path, ()))
        yield list(component)


def _has_rename_candidates(changes: Sequence[EntryChange]) -> bool:
    """Return False if `changes` only edit files, none of which takes the content of another."""
    old_refs = {old.ref for _, old, _ in changes if old}
    return any(not (old and new) or new.ref in old_refs for _, old, new in changes)


def _follow_directories(path: str, directories: Mapping[str, str]) -> str:
    directory = next(filter(directories.__contains__, list_ancestors(path)), None)
    return directories[directory] + path[len(directory) :] if directory else path
