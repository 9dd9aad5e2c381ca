"""Comparing the files and tabs of two states."""

import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import StrEnum, auto
from functools import cache

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.history.cell_history import NotebookVersion, track_cells
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.skipped_entries import (
    SKIP_REASONS,
    UNREPORTED_REASONS,
    get_skip_reason,
    get_skipped_identity,
)
from jupyter_rewind.history.state import (
    PathVersion,
    State,
    TreeChange,
    find_changed_paths,
    read_outline,
)
from jupyter_rewind.merge.cell_diff import NotebookComparison, diff_cells
from jupyter_rewind.merge.changes import Change, ChangeAction, ChangeKind, Skipped, StateDiff
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.storage.tree import EntryKind, is_within, list_ancestors
from jupyter_rewind.text.lines import decode_versions

_MAX_TEXT_BYTES = 200_000


class PathKind(StrEnum):
    """How a changed path is compared."""

    SKIPPED = auto()
    """One version is not stored."""
    NOTEBOOK = auto()
    """Both versions are valid notebooks, so cells are compared."""
    WHOLE = auto()


class FilePart(StrEnum):
    """An entry of `Change.parts` for a file whose content is the same."""

    MODE = auto()
    LAYOUT = auto()
    """The formatting of a notebook's JSON."""


class TreeComparison:
    """The paths that differ between two states, and lie inside all `roots`."""

    def __init__(
        self,
        objects: ObjectStore,
        before: State,
        after: State,
        roots: Sequence[str],
        *,
        detail: bool,
        changes: Sequence[TreeChange] | None = None,
    ) -> None:
        """`changes` is the diff of the two trees, if the caller has it."""
        self.objects, self.before, self.after, self._detail = objects, before, after, detail
        self._load_notebook = cache(objects.open_notebook) if detail else None
        versions = find_changed_paths(objects, before, after, changes)
        for root in filter(None, roots):
            versions = {path: pair for path, pair in versions.items() if is_within(path, root)}
        self.versions: dict[str, tuple[PathVersion, PathVersion]] = {}
        """The old and new version of each path, parents first."""
        self.add_versions(versions)

    def add_versions(self, versions: Mapping[str, tuple[PathVersion, PathVersion]]) -> None:
        """Compare these versions too. A path with one version twice is classified as well."""
        if versions:
            items = [*self.versions.items(), *versions.items()]
            self.versions = dict(sorted(items, key=lambda item: item[0].split("/")))

    def get_value(self, path: str, version: PathVersion) -> object:
        """Return a value that is equal for versions that differ by no edit."""
        entry = version.entry
        if entry and entry.kind == EntryKind.DIRECTORY:
            return entry.kind, entry.mode
        if not entry or not is_notebook(path):
            return entry
        if outline := read_outline(self.objects, path, version.displayed_ref):
            is_valid = bool(read_outline(self.objects, path, version.disk_ref))
            return entry.mode, outline.get_edit_key(), is_valid
        return entry

    def find_moves(
        self,
        identities: Mapping[str, str],
        recorded_moves: Sequence[Mapping[str, str]] = (),
        accept: Callable[[str, str], bool] = lambda path, origin: True,
    ) -> dict[str, str]:
        """Return the origin, by new path, of each entry that is not stored and only moved."""
        pairs = self.versions.items()
        added = {path: new.entry for path, (old, new) in pairs if new.entry and not old.entry}
        removed = {path: old.entry for path, (old, new) in pairs if old.entry and not new.entry}
        paths = {get_skipped_identity(e): path for path, e in added.items() if get_skip_reason(e)}
        origins: dict[str, str] = {}
        for origin, entry in removed.items() if paths else ():
            if path := paths.get(get_skipped_identity(entry) or identities.get(origin)):
                origins.setdefault(path, origin)
        # Only the record of a restore shows what that moved to an excluded name.
        for moves in recorded_moves:
            origins = {p: o for p, o in moves.items() if p in added and o in removed} | origins
        accepted: dict[str, str] = {}
        moved: set[str] = set()
        for path, origin in origins.items():
            if moved.isdisjoint([origin, *list_ancestors(origin)]) and accept(path, origin):
                moved |= {path, origin}
                accepted[path] = origin
        return accepted

    def classify_paths(self, moves: Mapping[str, str]) -> Iterator[tuple[str, PathKind]]:
        """Yield the paths to compare, without `moves` and the contents of skipped directories."""
        excluded = {*moves, *moves.values()}
        for path, (old, new) in self.versions.items():
            if path in excluded or (excluded and posixpath.dirname(path) in excluded):
                excluded.add(path)
            elif get_skip_reason(old.entry) or get_skip_reason(new.entry):
                excluded.add(path)
                yield path, PathKind.SKIPPED
            elif self._is_notebook(path, old) and self._is_notebook(path, new):
                yield path, PathKind.NOTEBOOK
            elif old is new or self.get_value(path, old) != self.get_value(path, new):
                yield path, PathKind.WHOLE

    def get_skip_diagnostic(self, path: str) -> Diagnostic | None:
        """Return why a skipped path is not stored, or None if results omit it."""
        old, new = (version.entry for version in self.versions[path])
        reason = get_skip_reason(old) or get_skip_reason(new) or ""
        is_reported = reason not in UNREPORTED_REASONS or (new and not get_skip_reason(new))
        return SKIP_REASONS[reason] if is_reported else None

    def compare_notebooks(
        self, path: str, before: NotebookVersion, after: NotebookVersion
    ) -> NotebookComparison:
        """Return the comparison of two versions of `path` whose cells are matched."""
        return NotebookComparison(path, before, after, self._load_notebook)

    def describe_moves(self, moves: Mapping[str, str]) -> Iterator[Change]:
        """Yield a change for each of `moves`, except those that results omit."""
        for path, origin in moves.items():
            entries = self.versions[origin][0].entry, self.versions[path][1].entry
            if not UNREPORTED_REASONS.issuperset(map(get_skip_reason, entries)):
                yield Change(ChangeKind.FILE, path, path, ChangeAction.MOVED, old=origin, new=path)

    def describe_file(
        self, path: str, old: PathVersion, new: PathVersion, conflict: Diagnostic | None = None
    ) -> Change:
        """Return the change of a whole file or directory."""
        entries = [entry for entry in (old.entry, new.entry) if entry]
        is_directory = all(entry.kind == EntryKind.DIRECTORY for entry in entries)
        is_same_content = len(entries) == 2 and entries[0].ref == entries[1].ref
        return Change(
            ChangeKind.DIRECTORY if is_directory else ChangeKind.FILE,
            path,
            path,
            ChangeAction.from_values(old.entry, new.entry),
            parts=(FilePart.MODE,) if is_same_content and not (old.tab_ref or new.tab_ref) else (),
            old=read_version_text(self.objects, path, old) if self._detail else None,
            new=read_version_text(self.objects, path, new) if self._detail else None,
            conflict_diagnostic=conflict,
        )

    def _is_notebook(self, path: str, version: PathVersion) -> bool:
        objects = self.objects
        return is_notebook(path) and bool(
            read_outline(objects, path, version.disk_ref)
            and read_outline(objects, path, version.displayed_ref)
        )


def diff_files(diff: StateDiff, trees: TreeComparison) -> None:
    """Add the changes of files and cells to `diff`."""
    moves = trees.find_moves({})
    diff.changes += trees.describe_moves(moves)
    file_changes = []
    for path, kind in trees.classify_paths(moves):
        old, new = trees.versions[path]
        if kind == PathKind.WHOLE:
            file_changes.append(trees.describe_file(path, old, new))
        elif kind == PathKind.NOTEBOOK:
            # In the same order as a merge, so that both match the same cells.
            (after, _), (before, _) = track_cells(trees.objects, path, (new, old))
            diff_cells(diff, trees.compare_notebooks(path, before, after))
            if old.entry and new.entry and old.entry.mode != new.entry.mode:
                diff.changes.append(describe_file_part(path, FilePart.MODE))
        elif diagnostic := trees.get_skip_diagnostic(path):
            diff.skipped.append(Skipped(path, diagnostic))
    diff.changes += file_changes


def describe_file_part(path: str, part: FilePart) -> Change:
    """Return the change of a notebook's file apart from its cells."""
    return Change(ChangeKind.FILE, path, path, ChangeAction.CHANGED, parts=(part,))


def read_version_text(objects: ObjectStore, path: str, version: PathVersion) -> str | None:
    """Return a file's text or a notebook's sources, or None if it is large or binary."""
    if outline := read_outline(objects, path, version.displayed_ref):
        return "\n\n".join(cell.text for cell in outline.cells)
    entry = version.entry
    if not entry or entry.kind not in (EntryKind.FILE, EntryKind.SYMLINK):
        return None
    decoded = entry.size <= _MAX_TEXT_BYTES and decode_versions([objects.contents.get(entry.ref)])
    return decoded[0][0].removeprefix("\ufeff") if decoded else None
