"""Merging a notebook and its jupytext pair as one unit.

The notebook is merged, on a timeline in which it also has the edits of the text file. The text
file then gets the resulting cells.
"""

import posixpath
from collections.abc import Callable, Iterator
from copy import replace
from pathlib import Path

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.pairs import PairCode
from jupyter_rewind.history.journal import FileWrite
from jupyter_rewind.history.paired_timeline import PairHistory, read_text
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.state import get_path_version, read_outline
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.merge.changes import ChangeKind
from jupyter_rewind.merge.plan import NotebookWrite, Plan
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.notebook.composition import (
    NotebookPatch,
    compose_notebook,
    serialize_notebook_file,
)
from jupyter_rewind.notebook.outline import Notebook, is_notebook
from jupyter_rewind.notebook.pairing import (
    Pair,
    PairFinder,
    can_be_paired,
    read_text_metadata,
    replace_inputs,
)
from jupyter_rewind.storage.tree import EntryKind, TreeEntry
from jupyter_rewind.text.clean_merge import merge_texts

_MAX_HEADER_BYTES = 8 << 10


class PairMerger:
    """Merges `timeline`, whose last snapshot is the current one, with `merge`."""

    def __init__(
        self, timeline: Timeline, policy: Policy, merge: Callable[[Timeline, Policy], Plan]
    ) -> None:
        self._timeline, self._policy, self._merge = timeline, policy, merge
        self._objects, self._current = timeline.objects, timeline.snapshots[-1]
        self._notes: list[Diagnostic] = []

    def merge_pairs(self, root: Path, get_previous: Callable[[int], Snapshot | None]) -> Plan:
        """Return the plan. `get_previous` returns the stored snapshot before an id."""
        timeline, policy = self._timeline, self._policy
        plan = self._merge(timeline, policy)
        pairs = self._find_pairs(PairFinder(root), plan) if PairFinder.is_available() else []
        joined_pairs = []
        for pair in pairs:
            if policy.scope is not None:
                # A directory returns to its exact bytes. A notebook takes its text file along.
                joined_pairs += [] if policy.covers_path(pair.text_path) else [pair]
            elif folded := self._fold_text_edits(pair, timeline, get_previous):
                timeline, policy = folded, _join_policy(policy, pair)
                joined_pairs.append(pair)
        if joined_pairs and policy.scope is None:
            plan = self._merge(timeline, policy)
        for pair in pairs:
            try:
                self._complete_pair(plan, pair, timeline, is_joined=pair in joined_pairs)
            except ValueError as error:
                self._notes.append(PairCode.UNREADABLE(path=pair.notebook_path, error=error))
        plan.notes += {str(note): note for note in self._notes}.values()
        return plan

    def _find_pairs(self, finder: PairFinder, plan: Plan) -> list[Pair]:
        """Return the pairs of the files that `plan` lists and does not delete."""
        changes = (*plan.changes, *plan.declined)
        conflicting_paths = {change.path for change in plan.conflicts}
        pairs: dict[str, Pair] = {}
        for path in dict.fromkeys(c.path for c in changes if c.kind != ChangeKind.VARIABLE):
            entry = self._get_planned_entry(plan, path)
            if not entry and path in conflicting_paths:
                entry = self._objects.trees.find_entry(self._current.files, path)
            if not entry or entry.kind != EntryKind.FILE or not can_be_paired(path):
                continue
            try:
                pairs |= {pair.text_path: pair for pair in self._iter_pairs(finder, path, entry)}
            except ValueError as error:
                if is_notebook(path):
                    self._notes.append(PairCode.UNREADABLE(path=path, error=error))
        return list(pairs.values())

    def _iter_pairs(self, finder: PairFinder, path: str, entry: TreeEntry) -> Iterator[Pair]:
        objects, notebook_path = self._objects, path
        if not is_notebook(path):
            header = next(objects.contents.iter_chunks(entry.ref))[:_MAX_HEADER_BYTES]
            text = read_text(objects, entry.ref) if b"jupytext" in header else ""
            pairs = finder.find_pairs(path, read_text_metadata(path, text) if text else {})
            # A text file may have no header, and the notebook's own metadata comes first.
            sibling = f"{posixpath.splitext(path)[0]}.ipynb"
            notebook_path = pairs[0].notebook_path if pairs else sibling
        ref = get_path_version(objects, self._current, notebook_path).displayed_ref
        ref = ref or (entry.ref if notebook_path == path else None)
        if ref and read_outline(objects, notebook_path, ref):
            metadata = objects.open_notebook(ref).get("metadata") or {}
            yield from finder.find_pairs(notebook_path, metadata)

    def _fold_text_edits(
        self, pair: Pair, timeline: Timeline, get_previous: Callable[[int], Snapshot | None]
    ) -> Timeline | None:
        try:
            return PairHistory(timeline.objects, pair).fold_text_edits(timeline, get_previous)
        except ValueError as error:
            self._notes.append(PairCode.UNREADABLE(path=pair.notebook_path, error=error))
            return None

    def _get_planned_entry(self, plan: Plan, path: str) -> TreeEntry | None:
        """Return the entry after `plan`. That of a composed notebook has its template's ref."""
        if write := plan.notebook_writes.get(path):
            return write.new._replace(ref=write.new.ref or write.patch.template)
        if path in plan.file_writes:
            return plan.file_writes[path].new
        return self._objects.trees.find_entry(self._current.files, path)

    def _complete_pair(self, plan: Plan, pair: Pair, merged: Timeline, *, is_joined: bool) -> None:
        """Make `plan`, which starts from `merged`, write both files so that the notebook opens."""
        path, text_path, objects = pair.notebook_path, pair.text_path, merged.objects
        is_changed = any(
            change.path in (path, text_path) and change.kind != ChangeKind.VARIABLE
            for change in plan.changes
        )
        if not is_changed or any(item.path == path for item in plan.unrestorable if not item.name):
            if is_joined and is_changed:
                self._drop_text_change(plan, pair)
            return
        self._write_folded_notebook(plan, path, merged)
        entry, text_entry = (self._get_planned_entry(plan, each) for each in (path, text_path))
        if not (entry and text_entry and entry.kind == text_entry.kind == EntryKind.FILE):
            return
        if write := plan.notebook_writes.get(path):
            notebook = compose_notebook(write.patch, objects.read_notebook)
        else:
            notebook = objects.read_notebook(entry.ref)
        if any(item.path == text_path for item in plan.unrestorable):
            return
        old_entry = objects.trees.find_entry(self._current.files, text_path)
        if is_joined:
            text_entry = self._choose_text(pair, notebook, text_entry, merged)
            if text_entry != self._get_planned_entry(plan, text_path) or any(
                change.path == path and change.kind != ChangeKind.VARIABLE
                for change in (*plan.changes, *plan.declined)
            ):
                self._drop_text_change(plan, pair)
                if text_entry != old_entry:
                    self._notes.append(PairCode.TEXT_FOLLOWS(text=text_path, notebook=path))
        text = read_text(objects, text_entry.ref)
        if not is_joined and not pair.has_same_inputs(text, notebook):
            if self._policy.scope is None and not objects.trees.find_entry(
                self._current.files, path
            ):
                notebook = replace_inputs(notebook, pair.parse_text(text))
                self._write_new_notebook(plan, path, entry, notebook)
            else:
                self._notes.append(PairCode.DIVERGED(text=text_path, notebook=path))
        is_written = path in plan.file_writes or path in plan.notebook_writes
        if text_entry != old_entry or (
            is_written and not pair.allows_newer_notebook(text, notebook)
        ):
            plan.file_writes[text_path] = FileWrite(
                text_path, old_entry, text_entry, is_newest=True
            )

    def _write_new_notebook(
        self, plan: Plan, path: str, entry: TreeEntry, notebook: Notebook
    ) -> None:
        data = serialize_notebook_file(notebook)
        entry = entry._replace(size=len(data), ref=self._objects.contents.put(data, notebook=True))
        plan.notebook_writes.pop(path, None)
        plan.file_writes[path] = FileWrite(path, None, entry)

    def _write_folded_notebook(self, plan: Plan, path: str, merged: Timeline) -> None:
        """Write the notebook, with the edits that so far only its text file has."""
        real = get_path_version(merged.objects, self._current, path)
        folded = get_path_version(merged.objects, merged.snapshots[-1], path)
        if write := plan.notebook_writes.get(path):
            plan.notebook_writes[path] = replace(write, old=real.entry)
        elif file_write := plan.file_writes.get(path):
            plan.file_writes[path] = replace(file_write, old=real.entry)
        elif folded.entry != real.entry:
            plan.file_writes[path] = FileWrite(path, real.entry, folded.entry)
        elif real.entry and folded.tab_ref and folded.tab_ref != real.tab_ref:
            patch = NotebookPatch(folded.tab_ref, folded.tab_ref, in_tab=True)
            plan.notebook_writes[path] = NotebookWrite(
                patch, real.entry, real.entry._replace(ref="")
            )
        if (file_write := plan.file_writes.get(path)) and file_write.old == file_write.new:
            del plan.file_writes[path]

    def _choose_text(
        self, pair: Pair, notebook: Notebook, planned: TreeEntry, merged: Timeline
    ) -> TreeEntry:
        """Return a text file with the cells of `notebook`, preferring one that has existed."""
        objects = merged.objects
        target, current = (
            get_path_version(objects, snapshot, pair.text_path).disk_ref
            for snapshot in (merged.target, self._current)
        )
        for ref in filter(None, (planned.ref, current, target)):
            if pair.has_same_inputs(read_text(objects, ref), notebook):
                return planned._replace(size=len(objects.contents.get(ref)), ref=ref)
        text = pair.render_text(notebook)
        old_ref = get_path_version(objects, merged.snapshots[-1], pair.notebook_path).displayed_ref
        if current and old_ref:
            # This keeps the header and the blank lines as the user wrote them.
            base = pair.render_text(objects.read_notebook(old_ref))
            patched = merge_texts(base, read_text(objects, current), text)
            text = patched if patched and pair.has_same_inputs(patched, notebook) else text
        is_crlf = b"\r\n" in objects.contents.get(current or planned.ref)
        data = (text.replace("\n", "\r\n") if is_crlf else text).encode()
        return planned._replace(size=len(data), ref=objects.contents.put(data))

    def _drop_text_change(self, plan: Plan, pair: Pair) -> None:
        plan.file_writes.pop(pair.text_path, None)
        for changes in (
            plan.changes,
            plan.conflicts,
            plan.declined,
            *plan.foreign_changes.values(),
        ):
            changes[:] = [change for change in changes if change.path != pair.text_path]


def _join_policy(policy: Policy, pair: Pair) -> Policy:
    """Return `policy`, in which selecting or doubting the text file applies to the notebook."""
    options, ambiguities = policy.options, policy.ambiguities
    if options.only and policy.is_selected(pair.text_path):
        options = replace(options, only=(*options.only, pair.notebook_path))
    if reason := ambiguities.get(pair.text_path):
        ambiguities = {pair.notebook_path: reason, **ambiguities}
    return replace(policy, options=options, ambiguities=ambiguities)
