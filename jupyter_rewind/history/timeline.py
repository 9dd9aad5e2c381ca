"""A range of snapshots, and the versions of each path in it."""

from collections.abc import Callable, Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from jupyter_rewind.history.attribution import USER, Edit, EditAuthor, get_edit_author
from jupyter_rewind.history.change_index import ChangeIndex
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.rename_detection import find_renames
from jupyter_rewind.history.state import (
    PathVersion,
    State,
    TreeChange,
    find_changed_paths,
    get_path_version,
)
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.tree import is_within

type PathHistory = list[tuple[Snapshot, PathVersion]]


@dataclass(frozen=True)
class Timeline:
    """The snapshots that attribution needs for a restore of `target`."""

    objects: ObjectStore
    snapshots: Sequence[Snapshot]
    """Oldest first, from `target` or from the earliest target of a later restore."""
    target: Snapshot
    get_namespaces: Callable[[Snapshot], Mapping[str, Namespace]] = lambda _: {}
    authors: Mapping[tuple[int, str], EditAuthor] = field(default_factory=dict)
    """By snapshot id and path, an author that overrides the snapshot's attribution."""
    tree_diffs: dict[tuple[Ref, Ref], Sequence[TreeChange]] = field(default_factory=dict)
    """By their trees, the diffs that are known. Copies of the timeline share it."""

    def __post_init__(self) -> None:
        if len(self.snapshots) > 2 and not self.tree_diffs:
            index = ChangeIndex(self.objects)
            self.tree_diffs.update(
                index.load_tree_changes(self.snapshots[0].id, self.snapshots[-1].id)
            )

    def diff_trees(self, old: Ref, new: Ref) -> Sequence[TreeChange]:
        """Return what `TreeStore.diff` yields, from the index if that has it."""
        if old == new:
            return ()
        if (changes := self.tree_diffs.get((old, new))) is None:
            if inverse := self.tree_diffs.get((new, old)):
                return [(path, second, first) for path, first, second in inverse]
            changes = self.tree_diffs[old, new] = list(self.objects.trees.diff(old, new))
        return changes

    def find_entry_change(self, old: Ref, new: Ref, path: str) -> TreeChange | None:
        """Return the item of `diff_trees` for `path`, without comparing other paths."""
        if old == new:
            return None
        if (changes := self.tree_diffs.get((old, new))) is not None:
            return next((change for change in changes if change[0] == path), None)
        before, after = (self.objects.trees.find_entry(tree, path) for tree in (old, new))
        return None if before == after else (path, before, after)

    def list_path_names(self, path: str) -> list[str]:
        """Return, for each snapshot, the path of the file that the last one has at `path`.

        Renames are looked for only where the file appears, so a swap of two paths is not followed.
        """
        names = [path]
        for after, before in pairwise(reversed(self.snapshots)):
            change = self.find_entry_change(before.files, after.files, path)
            if change and not change[1] and before.base == after.base:
                renames = find_renames(self.objects, self.diff_trees(before.files, after.files))
                path = next((old for old, new in renames.items() if new == path), path)
            names.append(path)
        return names[::-1]

    @cached_property
    def steps(self) -> list[Sequence[TreeChange]]:
        """The diff of the trees of each two consecutive snapshots."""
        return [self.diff_trees(old.files, new.files) for old, new in pairwise(self.snapshots)]

    def get_author(self, snapshot: Snapshot, path: str, *, in_tab: bool = False) -> EditAuthor:
        """Return who changed `path` just before `snapshot`. `get_edit_author` takes `in_tab`."""
        author = self.authors.get((snapshot.id, path)) if self.authors else None
        return author or get_edit_author(snapshot.attribution, path, in_tab=in_tab)

    def get_state(self, snapshot: Snapshot) -> State:
        """Return the state that `snapshot` recorded."""
        return State(snapshot.files, snapshot.tabs, self.get_namespaces(snapshot))

    def list_edits(self, path: str, history: PathHistory) -> list[Edit]:
        """Return an edit for each version in `history`. The first, the initial one, is nobody's."""
        (first, initial), *later = history
        edits = (Edit(s.id, version, self.get_author(s, path)) for s, version in later)
        return [Edit(first.id, initial, USER), *edits]

    def get_path_histories(
        self, paths: Collection[str], *, all_changed: bool = False
    ) -> dict[str, PathHistory]:
        """Return each path's first version, and each that differs from its predecessor.

        With `all_changed`, also return the other paths that have several versions.
        """
        histories: dict[str, PathHistory] = {}
        bases = sorted({snapshot.base for snapshot in self.snapshots}, key=len, reverse=True)
        for index, base in enumerate(bases if paths or all_changed else ()):

            def is_covered(path: str, base: str = base, inner: list[str] = bases[:index]) -> bool:
                return is_within(path, base) and not (
                    inner and any(is_within(path, b) for b in inner)
                )

            snapshots = self._select_snapshots(base)
            tracked = self._track_paths(snapshots, None if all_changed else set(paths))
            histories |= {path: history for path, history in tracked.items() if is_covered(path)}
            for path in paths:
                if path not in histories and is_covered(path):
                    version = get_path_version(self.objects, snapshots[0], path)
                    histories[path] = [(snapshots[0], version)]
        return histories

    def _track_paths(
        self, snapshots: Sequence[Snapshot], paths: Container[str] | None
    ) -> dict[str, PathHistory]:
        """Return the history of each of `paths`, or of any path, that changes in `snapshots`."""
        histories: dict[str, PathHistory] = {}
        for before, after in pairwise(snapshots):
            changes = self.diff_trees(before.files, after.files)
            if before.tabs != after.tabs:
                versions = find_changed_paths(self.objects, before, after, changes).items()
                changes = [(path, old.entry, new.entry) for path, (old, new) in versions]
            for path, old, new in changes:
                if paths is None or path in paths:
                    if path not in histories:
                        histories[path] = [(snapshots[0], PathVersion(old, before.tabs.get(path)))]
                    histories[path].append((after, PathVersion(new, after.tabs.get(path))))
        return histories

    def _select_snapshots(self, base: str) -> list[Snapshot]:
        """Return the snapshots that cover the directory `base` and attribute its changes.

        An outer workspace's snapshot does not record the turns that ran in the inner one.
        """
        if all(snapshot.base == base for snapshot in self.snapshots):
            return list(self.snapshots)
        selected, is_base_active = [], False
        for snapshot in reversed(self.snapshots):
            is_active = bool(snapshot.attribution.turns or snapshot.attribution.restore)
            if snapshot.base == base:
                is_base_active = is_active
            is_needed = is_active or snapshot is self.target or not is_base_active
            if is_needed and is_within(base, snapshot.base):
                selected.append(snapshot)
        return selected[::-1]
