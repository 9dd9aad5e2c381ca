"""Matching the paths that one snapshot removed with those that it added."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial

from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.state import read_outline
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.storage.tree import EntryKind, TreeEntry, join_path, list_ancestors

type EntryChange = tuple[str, TreeEntry | None, TreeEntry | None]
"""A path with its old and new entry, as `TreeStore.diff` yields it."""
type _Entries = Mapping[str, TreeEntry]

# Beyond these limits, only files with identical content are matched.
_MAX_COMPARED_FILE_COUNT = 4000
_MAX_COMPARED_FILE_BYTES = 2 << 20
_MAX_COMPARED_TOTAL_BYTES = 32 << 20
# A line that more added files have is boilerplate, and nominates none of them.
_MAX_FILES_PER_LINE = 16
_MAX_CANDIDATE_COUNT = 4


def find_renames(objects: ObjectStore, changes: Iterable[EntryChange]) -> dict[str, str]:
    """Return the new path, by old path, of each entry that `changes` rename, parents first.

    The entries of a renamed directory are listed too. An ambiguous match is left out.
    """
    old_entries, new_entries, modified = {}, {}, set()
    for path, old, new in changes:
        if old and new:
            if not (old.kind == new.kind == EntryKind.FILE and old.ref != new.ref):
                continue
            modified.add(path)
        if old:
            old_entries[path] = old
        if new:
            new_entries[path] = new
    if not (old_entries and new_entries):
        return {}
    removed, added = _exclude_paths(old_entries, modified), _exclude_paths(new_entries, modified)
    renames = _match_identical(removed, added)
    if modified:
        sources, targets = (
            _exclude_paths(old_entries, renames),
            _exclude_paths(new_entries, renames.values()),
        )
        renames |= _keep_chains(_match_identical(sources, targets), modified)
    renames |= _match_similar(
        objects, _exclude_paths(removed, renames), _exclude_paths(added, renames.values())
    )
    _add_directories(renames, removed, added)
    # An entry that is not stored has no content to merge, and only follows its directory.
    return {
        path: renames[path]
        for path, entry in old_entries.items()
        if path in renames and (entry.kind != EntryKind.SKIPPED or is_implied(renames, path))
    }


def is_implied(renames: Mapping[str, str], path: str) -> bool:
    """Return whether the rename of `path` only follows from that of its directory."""
    directory, name = posixpath.split(path)
    return directory in renames and renames[path] == join_path(renames[directory], name)


def _exclude_paths(entries: _Entries, paths: Iterable[str]) -> dict[str, TreeEntry]:
    excluded = set(paths)
    return {path: entry for path, entry in entries.items() if path not in excluded}


def _match_identical(sources: _Entries, targets: _Entries) -> dict[str, str]:
    """Match equal contents. Among copies, a common path suffix must single out one."""

    def get_key(depth: int, entries: _Entries, path: str) -> Hashable:
        entry = entries[path]
        suffix = tuple(path.split("/")[-depth:]) if depth else ()
        is_distinctive = entry.kind != EntryKind.DIRECTORY and (entry.size or depth)
        return (entry.kind, entry.ref, is_notebook(path), suffix) if is_distinctive else None

    renames: dict[str, str] = {}
    for depth in range(4):
        refs = {entry.ref for entry in sources.values()} & {e.ref for e in targets.values()}
        sources = {path: entry for path, entry in sources.items() if entry.ref in refs}
        targets = {path: entry for path, entry in targets.items() if entry.ref in refs}
        old_paths = _index_unique(sources, partial(get_key, depth, sources))
        new_paths = _index_unique(targets, partial(get_key, depth, targets))
        renames |= {path: new_paths[key] for key, path in old_paths.items() if key in new_paths}
        sources, targets = (
            _exclude_paths(sources, renames),
            _exclude_paths(targets, renames.values()),
        )
    return renames


def _index_unique(paths: Iterable[str], get_key: Callable[[str], Hashable]) -> dict[Hashable, str]:
    groups = defaultdict(list)
    for path in paths:
        groups[get_key(path)].append(path)
    return {key: group[0] for key, group in groups.items() if key and len(group) == 1}


def _keep_chains(renames: dict[str, str], modified: set[str]) -> dict[str, str]:
    """Keep the chains and cycles in which each `modified` path is both vacated and filled.

    Otherwise it was copied and edited, or overwritten, and is still the same file.
    """
    sources = {new: old for old, new in renames.items()}
    pending = [path for path in modified if (path in renames) != (path in sources)]
    while pending:
        path = pending.pop()
        for old in (path, sources.get(path, "")):
            if new := renames.pop(old, None):
                del sources[new]
                pending += modified & {old, new}
    return renames


def _match_similar(objects: ObjectStore, removed: _Entries, added: _Entries) -> dict[str, str]:
    """Match files that were moved and edited, by the lines that they have in common."""
    removed, added = _select_comparable(removed), _select_comparable(added)
    sizes = [0 if is_notebook(p) else entry.size for p, entry in {**removed, **added}.items()]
    is_too_large = len(sizes) > _MAX_COMPARED_FILE_COUNT or sum(sizes) > _MAX_COMPARED_TOTAL_BYTES
    if is_too_large or not (removed and added):
        return {}
    new_lines = {path: _hash_lines(objects, path, entry) for path, entry in added.items()}
    paths_by_line = defaultdict(list)
    for path, lines in new_lines.items():
        for line in lines:
            paths_by_line[line].append(path)
    renames = {}
    for path, entry in removed.items():
        lines = _hash_lines(objects, path, entry)
        groups = (paths_by_line.get(line, ()) for line in lines)
        votes = Counter(p for group in groups if len(group) <= _MAX_FILES_PER_LINE for p in group)
        scores = sorted(
            (score, other)
            for other, _ in votes.most_common(_MAX_CANDIDATE_COUNT)
            if (score := _score_similarity(path, lines, other, new_lines[other]))
        )
        if scores and (len(scores) == 1 or scores[-1][0] > scores[-2][0]):
            renames[path] = scores[-1][1]
    return {path: renames[path] for path in _index_unique(renames, renames.get).values()}


def _select_comparable(entries: _Entries) -> dict[str, TreeEntry]:
    return {
        path: entry
        for path, entry in entries.items()
        if entry.kind == EntryKind.FILE
        and (entry.size <= _MAX_COMPARED_FILE_BYTES or is_notebook(path))
    }


def _hash_lines(objects: ObjectStore, path: str, entry: TreeEntry) -> set[int]:
    """Return the hashes of the non-blank lines of a text file, or of a notebook's sources."""
    if is_notebook(path):
        outline = read_outline(objects, path, entry.ref)
        lines = (
            (line for cell in outline.cells for line in cell.text.split("\n")) if outline else ()
        )
        return {hash(line) for line in lines if line.strip()}
    if b"\0" in next(objects.contents.iter_chunks(entry.ref)):
        return set()
    return {hash(line) for line in objects.contents.get(entry.ref).splitlines() if line.strip()}


def _score_similarity(old_path: str, old: set[int], new_path: str, new: set[int]) -> float:
    """Return the share of common lines, or 0 if that is too low for a rename."""
    common_count = len(old & new)
    share = common_count / max(len(old), len(new))
    if is_notebook(old_path) != is_notebook(new_path):
        return 0
    if is_notebook(old_path) or posixpath.basename(old_path) == posixpath.basename(new_path):
        return share if 2 * common_count >= len(old) else 0
    return share if share > 0.5 or (share == 0.5 and common_count == len(old)) else 0


def _add_directories(renames: dict[str, str], removed: _Entries, added: _Entries) -> None:
    """Add each directory at least half of whose files moved together, and its other entries."""
    votes: Counter[tuple[str, str]] = Counter()
    for old, new in renames.items():
        while posixpath.basename(old) == posixpath.basename(new):
            old, new = posixpath.dirname(old), posixpath.dirname(new)
            if not (old in removed and new in added):
                break
            votes[old, new] += 1
    file_counts = Counter(
        directory
        for path, entry in (removed.items() if votes else ())
        if entry.size or path in renames
        for directory in list_ancestors(path)
    )
    targets = set(renames.values())
    for (old, new), count in votes.most_common():
        if 2 * count >= file_counts[old] and old not in renames and new not in targets:
            renames[old] = new
            targets.add(new)
    for path, entry in removed.items():
        directory, name = posixpath.split(path)
        if directory in renames and path not in renames:
            new = join_path(renames[directory], name)
            if new in added and new not in targets and added[new].kind == entry.kind:
                renames[path] = new
