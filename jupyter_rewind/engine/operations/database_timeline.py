"""Rewriting a timeline so that versions of a database file with equal content have equal bytes.

A write through a connection gives a file new bytes, and so does moving its log into it.
"""

from collections.abc import Iterator, Sequence
from copy import replace
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from jupyter_rewind.engine.database_digests import DatabaseComparer
from jupyter_rewind.history.attribution import EditAuthor
from jupyter_rewind.history.database_files import (
    CONTENT_SUFFIXES,
    DATABASE_SUFFIX,
    JOURNAL_SUFFIX,
    DatabaseVersion,
    read_database_version,
)
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.history.tree_editor import ScratchObjects, TreeEditor
from jupyter_rewind.merge.policy import Policy

_MIN_PAGE_BYTES = 512


class _Step(NamedTuple):
    """A change of a database's files."""

    snapshot: Snapshot
    old: DatabaseVersion
    new: DatabaseVersion
    author: EditAuthor


def unify_database_versions(root: Path, timeline: Timeline, policy: Policy) -> Timeline:
    """Return `timeline` without the changes of databases' bytes that change no content.

    The last snapshot keeps its files, so that a plan's writes start from those on disk.
    """
    comparer = DatabaseComparer(timeline.objects.contents)
    paths = _find_database_paths(root, timeline)
    histories = timeline.get_path_histories({p + s for p in paths for s in CONTENT_SUFFIXES})
    for path in sorted(paths):
        counts = [len(histories.get(path + suffix, ())) for suffix in CONTENT_SUFFIXES]
        # One change of the file alone leaves nothing to unify.
        if counts[0] > 2 or max(counts[1:]) > 1:
            timeline = _DatabaseHistory(root, timeline, policy, path).unify_versions(comparer)
    return timeline


def _find_database_paths(root: Path, timeline: Timeline) -> set[str]:
    """Return the databases that differ from the target, by their names or by their connections."""
    paths, others = set(), set()
    changes = timeline.diff_trees(timeline.target.files, timeline.snapshots[-1].files)
    for path, _, entry in changes:
        database = JOURNAL_SUFFIX.sub("", path)
        if DATABASE_SUFFIX.search(database):
            paths.add(database)
        elif database != path or (entry and entry.size and not entry.size % _MIN_PAGE_BYTES):
            others.add(database)
    locations = {
        location
        for snapshot in (timeline.snapshots if others else ())
        for namespace in timeline.get_namespaces(snapshot).values()
        if namespace.databases
        for location in namespace.databases.files
    }
    return paths | {path for path in others if locations and str(root / path) in locations}


class _DatabaseHistory:
    """The versions of the database `path` in `timeline`."""

    def __init__(self, root: Path, timeline: Timeline, policy: Policy, path: str) -> None:
        self._timeline, self._policy, self._path = timeline, policy, path
        self._location = str(root / path)
        trees = timeline.objects.trees
        self._versions = [read_database_version(trees, s.files, path) for s in timeline.snapshots]
        self._parents: dict[str, str] = {}
        """A disjoint-set forest of the `source`s of versions with equal content."""

    def unify_versions(self, comparer: DatabaseComparer) -> Timeline:
        """Return the timeline in which one version stands for all with its content and mode."""
        timeline, steps = self._timeline, list(self._iter_steps())
        for step in steps:
            if source := self._find_restored_source(step):
                self._join_sources(step.new.source, source)
        for old, new in reversed(list(self._iter_log_transfers(steps))):
            if comparer.has_equal_content(old, new):
                self._join_sources(old.source, new.source)
        by_id = dict(zip((s.id for s in timeline.snapshots), self._versions, strict=True))
        # What a plan writes is exactly what its checkpoint stored.
        preferred_ids = timeline.target.id, self._policy.picking, timeline.snapshots[-1].id
        preferred = [by_id[key] for key in preferred_ids if key in by_id]
        by_class = {self._get_class(each): each for each in (*self._versions, *preferred)}

        def get_unified(version: DatabaseVersion) -> DatabaseVersion:
            return by_class[self._get_class(version)]

        objects, snapshots = ScratchObjects(timeline.objects), []
        for snapshot, version in zip(timeline.snapshots, self._versions, strict=True):
            editor, unified = None, get_unified(version)
            for suffix in unified.list_changed_suffixes(version):
                editor = editor or TreeEditor(objects, snapshot.files)
                editor.set_entry(self._path + suffix, unified.get_entry(suffix))
            snapshots.append(replace(snapshot, files=editor.save()) if editor else snapshot)
        steps = [s._replace(old=get_unified(s.old), new=get_unified(s.new)) for s in steps]
        return replace(
            timeline,
            objects=objects,
            snapshots=snapshots,
            target=next(s for s in snapshots if s.id == timeline.target.id),
            authors={**timeline.authors, **dict(self._iter_authors(steps))},
        )

    def _iter_steps(self) -> Iterator[_Step]:
        timeline = self._timeline
        for snapshot, (old, new) in zip(
            timeline.snapshots[1:], pairwise(self._versions), strict=True
        ):
            if suffixes := new.list_changed_suffixes(old):
                authors = (timeline.get_author(snapshot, self._path + s) for s in suffixes)
                # One file that may be the user's makes the whole change so.
                author = min(authors, key=lambda each: bool(each.threads) and not each.ambiguity)
                yield _Step(snapshot, old, new, author)

    def _find_restored_source(self, step: _Step) -> str | None:
        """Return the `source` of the version that `step` wrote through a connection, if it did."""
        if not (step.author.is_operation and step.new.is_stored):
            return None
        namespaces = self._timeline.get_namespaces(step.snapshot).values()
        files = (n.databases.files.get(self._location) for n in namespaces if n.databases)
        return next((file.source for file in files if file and file.source), None)

    def _iter_log_transfers(
        self, steps: Sequence[_Step]
    ) -> Iterator[tuple[DatabaseVersion, DatabaseVersion]]:
        """Yield the versions around each author's steps that may only have moved the log."""
        policy = self._policy
        limit_ids = self._timeline.target.id, policy.reverting or policy.picking or 0

        def get_group_key(step: _Step) -> tuple[EditAuthor, object, object]:
            return step.author, step.author.seqs, [step.snapshot.id > id_ for id_ in limit_ids]

        # A snapshot can have caught the move half done.
        for (author, _, _), group in groupby(steps, get_group_key):
            run = list(group)
            old, new = run[0].old, run[-1].new
            is_taken_back = policy.is_restore and author == EditAuthor((policy.thread,))
            is_moved = old.has_log and new.is_stored and old.get_entry("") != new.get_entry("")
            if is_moved and not (is_taken_back or author.is_operation):
                yield old, new

    def _iter_authors(self, steps: Sequence[_Step]) -> Iterator[tuple[tuple[int, str], EditAuthor]]:
        """Yield the items of `Timeline.authors` for `steps`.

        The thread is an author of a change to the file that takes in what it wrote to the log.
        """
        log_authors: dict[DatabaseVersion, tuple[EditAuthor, ...]] = {}
        for snapshot, old, new, author in steps:
            is_selected = snapshot.id > self._timeline.target.id
            pending, file_author = log_authors.setdefault(old, ()), author
            if new not in log_authors and is_selected:
                if old.get_entry("") == new.get_entry(""):
                    is_own = self._policy.thread in author.threads
                    log_authors[new] = (*pending, author) if is_own else pending
                elif pending and not author.is_operation:
                    file_author = _join_authors(author, pending, self._policy.thread)
            for suffix in new.list_changed_suffixes(old):
                yield (snapshot.id, self._path + suffix), author if suffix else file_author

    def _get_class(self, version: DatabaseVersion) -> object:
        if version.is_stored and (entry := version.get_entry("")):
            return self._find_root(version.source), entry.mode
        return version

    def _find_root(self, source: str) -> str:
        while source in self._parents:
            source = self._parents[source]
        return source

    def _join_sources(self, first: str, second: str) -> None:
        if (root := self._find_root(first)) != (other := self._find_root(second)):
            self._parents[root] = other


def _join_authors(author: EditAuthor, log_authors: Sequence[EditAuthor], thread: str) -> EditAuthor:
    """Return the author of a change by `author` that includes the edits of `log_authors`."""
    seqs = tuple(sorted({seq for each in (author, *log_authors) for seq in each.seqs}))
    if thread in author.threads:
        return replace(author, seqs=seqs)
    reason = author.get_conflict_reason()
    return replace(author, threads=(*author.threads, thread), reason=reason, seqs=seqs)
