"""The three-way merge of files, directories and tabs."""

from collections.abc import Callable, Sequence
from functools import partial

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.merge import MergeCode
from jupyter_rewind.history.database_files import (
    DATABASE_SUFFIX,
    JOURNAL_SUFFIX,
    SHARED_MEMORY_SUFFIX,
)
from jupyter_rewind.history.journal import FileWrite
from jupyter_rewind.history.skipped_entries import (
    SKIP_REASONS,
    create_skipped_entry,
    get_skip_reason,
)
from jupyter_rewind.history.state import PathVersion, get_path_version, read_outline
from jupyter_rewind.history.tree_editor import is_directory
from jupyter_rewind.merge.base import MergeBase
from jupyter_rewind.merge.cells import CellMerger
from jupyter_rewind.merge.changes import Skipped
from jupyter_rewind.merge.file_diff import FilePart, PathKind, TreeComparison, describe_file_part
from jupyter_rewind.merge.plan import NotebookWrite, Plan
from jupyter_rewind.merge.policy import Decision, Policy
from jupyter_rewind.merge.text_files import merge_text_file
from jupyter_rewind.merge.unit import UnitMerge, merge_unit
from jupyter_rewind.merge.used_lines import comment_out_notebook
from jupyter_rewind.notebook.composition import NotebookPatch
from jupyter_rewind.notebook.outline import Outline
from jupyter_rewind.storage.tree import EntryKind, TreeEntry, list_ancestors

_NEW_DIRECTORY = TreeEntry(EntryKind.DIRECTORY, 0o755, 0, "")


class FileMerger:
    """Adds the changes and writes of all paths to `plan`. `trees` compares ours with theirs."""

    def __init__(self, plan: Plan, base: MergeBase, trees: TreeComparison, policy: Policy) -> None:
        self._plan, self._base, self._trees, self._policy = plan, base, trees, policy
        self._objects = trees.objects

    def merge_files(self) -> None:
        """Merge every path that differs."""
        plan, trees, policy = self._plan, self._trees, self._policy
        moves = trees.find_moves(policy.identities, policy.recorded_moves, self._takes_move)
        for path, origin in moves.items():
            plan.file_writes[path] = FileWrite(
                path, None, create_skipped_entry("moved", ""), origin
            )
        for change in trees.describe_moves(moves):
            plan.add_change(change, Decision.APPLY)
        groups: dict[str, list[str]] = {}
        for path, kind in trees.classify_paths(moves):
            if kind == PathKind.WHOLE:
                groups.setdefault(self._get_group_path(path), []).append(path)
            elif kind == PathKind.NOTEBOOK:
                self._merge_notebook(path)
            elif policy.is_selected(path) and (diagnostic := trees.get_skip_diagnostic(path)):
                self._add_skipped(path, diagnostic)
        for group_path, paths in groups.items():
            self._merge_group(group_path, paths)
        self._keep_nonempty_directories()
        self._create_parent_directories()

    def _merge_unit(self, path: str, get_value: Callable[[PathVersion], object]) -> UnitMerge:
        ours, theirs = self._trees.versions[path]
        return merge_unit(self._base.get_file(path, get_value), get_value(ours), get_value(theirs))

    def _add_skipped(self, path: str, reason: Diagnostic) -> None:
        # `forget` makes versions differ that were equal, which leaves no change to take back.
        is_forgotten = reason == SKIP_REASONS["forgotten"]
        if is_forgotten and not self._merge_unit(path, lambda version: version).takes_theirs:
            self._plan.skipped.append(Skipped(path, reason))
        else:
            self._plan.add_unrestorable(path, reason)

    def _get_group_path(self, path: str) -> str:
        """Return the database of a journal, or else `path`."""
        database = JOURNAL_SUFFIX.sub("", path)
        if database == path or DATABASE_SUFFIX.search(database):
            return database
        states = self._trees.before, self._trees.after
        refs = (get_path_version(self._objects, state, database).disk_ref for state in states)
        headers = (next(self._objects.contents.iter_chunks(ref)) for ref in refs if ref)
        return database if any(h.startswith(b"SQLite format 3") for h in headers) else path

    def _find_open_file(self, paths: Sequence[str]) -> Diagnostic | None:
        self._plan.write_candidates += paths
        return next(filter(None, map(self._policy.open_files.get, paths)), None)

    def _merge_group(self, group_path: str, paths: list[str]) -> None:
        """Merge a whole file, or a database together with its journals."""
        plan, trees, policy = self._plan, self._trees, self._policy
        merges = [
            self._merge_unit(path, partial(trees.get_value, path))
            for path in paths
            if path != group_path + SHARED_MEMORY_SUFFIX
        ]
        if not merges:
            return
        if not any(merge.takes_theirs for merge in merges):
            # The thread may have returned the text to theirs by removing another author's lines.
            if policy.is_restore and merges[0].is_shared and not self._find_open_file(paths):
                self._merge_lines(paths[0], merges[0])
            return
        all_paths = [group_path, *(path for path in paths if path != group_path)]
        selected = any(map(policy.is_selected, all_paths))
        if selected and (reason := self._find_open_file(all_paths)):
            plan.add_unrestorable(group_path, reason)
            return
        if merges[0].is_shared and len(paths) == 1 and self._merge_lines(paths[0], merges[0]):
            return
        foreign_edits = [merge.foreign_edit for merge in merges if merge.foreign_edit]
        foreign_edit = max(foreign_edits, key=lambda edit: edit.snapshot_id, default=None)
        conflicts = [policy.get_conflict_reason(path, foreign_edit) for path in paths]
        conflict = next(filter(None, conflicts), None)
        decision = policy.get_decision(paths, conflict, selected=selected)
        for path in paths:
            ours, theirs = trees.versions[path]
            our_value = trees.get_value(path, ours)
            change = trees.describe_file(path, ours, theirs, conflict)
            plan.add_change(change, decision, our_value, foreign_edit)
            if decision.applies:
                self._add_write(path, ours, theirs)
            elif decision == Decision.KEEP and foreign_edit and path not in policy.ambiguities:
                kept = get_path_version(self._objects, self._base.get_state(foreign_edit), path)
                if trees.get_value(path, kept) != our_value and not get_skip_reason(kept.entry):
                    plan.changes.append(trees.describe_file(path, ours, kept, conflict))
                    self._add_write(path, ours, kept)

    def _merge_lines(self, path: str, unit_merge: UnitMerge) -> bool:
        """Merge a file that both sides changed, and return False unless it is text."""
        ours, theirs = self._trees.versions[path]
        merged = merge_text_file(
            self._objects, path, self._base.get_file_lines(path), unit_merge, self._policy
        )
        if not merged:
            return False
        merge, entry = merged
        mode = self._merge_unit(path, lambda version: version.entry and version.entry.mode)
        if theirs.entry and mode.takes_theirs and not mode.foreign_edit:
            entry = entry._replace(mode=theirs.entry.mode)
        merge, new = merge._replace(is_changed=entry != ours.entry), PathVersion(entry, None)
        change = merge.annotate_change(self._trees.describe_file(path, ours, new))
        if self._is_selected(path):
            self._plan.add_line_merge(change, merge, ours.entry)
            if merge.is_changed:
                self._add_write(path, ours, new)
        elif merge.is_changed or merge.hunks:
            self._plan.add_change(change, Decision.SKIP, ours.entry)
        return True

    def _add_write(self, path: str, old: PathVersion, new: PathVersion) -> None:
        ref = new.displayed_ref if old.tab_ref or new.tab_ref else None
        digests = self._policy.used_magic_lines
        if new.entry and (patch := comment_out_notebook(self._objects, path, new, digests)):
            entry = new.entry._replace(ref="")
            self._plan.notebook_writes[path] = NotebookWrite(patch, old.entry, entry)
        elif new.entry and ref and (outline := read_outline(self._objects, path, ref)):
            patch = NotebookPatch(ref, ref, in_tab=bool(new.tab_ref))
            entry = new.entry if self._is_saved(path, new, outline) else new.entry._replace(ref="")
            self._plan.notebook_writes[path] = NotebookWrite(patch, old.entry, entry)
        else:
            self._plan.file_writes[path] = FileWrite(path, old.entry, new.entry)

    def _is_saved(self, path: str, version: PathVersion, outline: Outline) -> bool:
        """Return whether the file of `version` has the content of `outline`."""
        saved = read_outline(self._objects, path, version.disk_ref)
        return saved == outline or (
            saved is not None and saved.get_content_key() == outline.get_content_key()
        )

    def _merge_notebook(self, path: str) -> None:
        plan, (ours, theirs) = self._plan, self._trees.versions[path]
        assert ours.entry and theirs.entry
        base = self._base.get_notebook(path)
        notebooks = self._trees.compare_notebooks(path, base.ours, base.theirs)
        if not ours.tab_ref and (reason := self._find_open_file([path])):
            # In a separate plan, so that `plan` lists no change that will not be made.
            CellMerger(self._objects, trial := Plan(), base, notebooks, self._policy).merge_cells()
            if trial.changes:
                plan.add_unrestorable(path, reason)
            return
        patch, outline = CellMerger(
            self._objects, plan, base, notebooks, self._policy
        ).merge_cells()
        is_theirs = self._is_saved(path, theirs, outline)
        entry = ours.entry
        if is_theirs and (patch or (not ours.tab_ref and self._takes_field(path, "ref"))):
            entry = theirs.entry
        elif patch and not self._is_saved(path, ours, outline):
            entry = entry._replace(ref="")
        takes_mode = self._takes_field(path, "mode")
        entry = entry._replace(mode=(theirs.entry if takes_mode else ours.entry).mode)
        if patch and (ours.tab_ref or not entry.ref):
            plan.notebook_writes[path] = NotebookWrite(patch, ours.entry, entry)
        elif entry != ours.entry:
            plan.file_writes[path] = FileWrite(path, ours.entry, entry)
        if takes_mode or (not patch and entry != ours.entry):
            part = FilePart.MODE if takes_mode else FilePart.LAYOUT
            plan.add_change(describe_file_part(path, part), Decision.APPLY)

    def _is_selected(self, path: str) -> bool:
        return self._policy.get_decision(
            [path], None, selected=self._policy.is_selected(path)
        ).applies

    def _takes_field(self, path: str, field: str) -> bool:
        """Return whether a `field` of a notebook's entry merges to theirs without a conflict."""
        merge = self._merge_unit(path, lambda version: getattr(version.entry, field, None))
        conflict = self._policy.get_conflict_reason(path, merge.foreign_edit)
        return merge.takes_theirs and not conflict and self._is_selected(path)

    def _takes_move(self, path: str, origin: str) -> bool:
        merges = (self._merge_unit(end, lambda v: bool(v.entry)) for end in (path, origin))
        is_clean = all(merge.takes_theirs and not merge.foreign_edit for merge in merges)
        return is_clean and self._is_selected(path)

    def _keep_nonempty_directories(self) -> None:
        """Drop the removal of each directory that keeps an entry."""
        writes, trees = self._plan.file_writes, self._objects.trees
        origins = {write.origin for write in writes.values()}
        for path in sorted(writes, reverse=True):
            old, new = writes[path].old, writes[path].new
            if old and is_directory(old) and not is_directory(new):
                children = {f"{path}/{n}": e for n, e in trees.get_entries(old.ref).items()}
                kept = [
                    entry
                    for child, entry in children.items()
                    if child not in origins
                    and (child not in writes or writes[child].new)
                    # The writer deletes bytecode together with its directory.
                    and not (child == f"{path}/__pycache__" and get_skip_reason(entry) == "cache")
                ]
                if kept:
                    self._drop_path(path, MergeCode.DIRECTORY_NOT_EMPTY() if new else None)
                    if all(map(get_skip_reason, kept)):
                        self._plan.notes.append(MergeCode.DIRECTORY_KEPT(path=path))

    def _create_parent_directories(self) -> None:
        """Add the directories that writes need, and drop writes below a non-directory."""
        writes, find_entry = self._plan.file_writes, self._objects.trees.find_entry
        ready_parents = {""}
        for path in sorted([*writes, *self._plan.notebook_writes]):
            parent = path.rpartition("/")[0]
            if parent in ready_parents or (path in writes and not writes[path].new):
                continue
            for directory in reversed(list_ancestors(path)):
                write = writes.get(directory)
                entry = write.new if write else find_entry(self._trees.before.files, directory)
                if not entry:
                    theirs = find_entry(self._trees.after.files, directory)
                    entry = theirs if is_directory(theirs) else _NEW_DIRECTORY
                    writes[directory] = FileWrite(directory, write.old if write else None, entry)
                if not is_directory(entry):
                    self._drop_path(path, MergeCode.PARENT_NOT_DIRECTORY(directory=directory))
                    break
            else:
                ready_parents.add(parent)

    def _drop_path(self, path: str, reason: Diagnostic | None) -> None:
        plan = self._plan
        plan.file_writes.pop(path, None)
        plan.notebook_writes.pop(path, None)
        for changes in (plan.changes, plan.conflicts):
            changes[:] = [change for change in changes if change.path != path]
        if reason:
            plan.add_unrestorable(path, reason)
