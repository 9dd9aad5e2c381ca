"""Merging paths: which renames an operation takes back, and the writes that do so.

Contents are merged on a timeline in which each file already has its final path. `RenameMerger`
builds that timeline, and then turns the plan for it into a plan for the real files.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import replace

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.renames import RenameCode
from jupyter_rewind.history.attribution import EditAuthor
from jupyter_rewind.history.journal import FileWrite
from jupyter_rewind.history.lineages import Lineage, LineageTracker, iter_components
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.renamed_timeline import rename_timeline
from jupyter_rewind.history.state import get_path_version, read_outline
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.history.tree_editor import is_directory
from jupyter_rewind.merge.changes import Change, ChangeAction, ChangeKind
from jupyter_rewind.merge.plan import NotebookWrite, Plan
from jupyter_rewind.merge.policy import Decision, Policy
from jupyter_rewind.merge.selector_check import check_selectors
from jupyter_rewind.notebook.composition import NotebookPatch
from jupyter_rewind.storage.tree import EntryKind, list_ancestors


class RenameMerger:
    """Follows the renames in `timeline`, whose last snapshot is the current one."""

    def __init__(
        self, timeline: Timeline, policy: Policy, find_writer: Callable[[str], Diagnostic | None]
    ) -> None:
        """`find_writer` returns why a file cannot be replaced, or None."""
        self._real, self._policy, self._find_writer = timeline, policy, find_writer
        self._ambiguities: dict[str, Diagnostic] = {}
        self._declined_moves: dict[str, str] = {}
        self._conflicting_moves: dict[str, str] = {}
        """Like `moves`, for a file whose final path another file has taken."""
        self._blocked_moves: dict[str, Diagnostic] = {}
        steps = timeline.steps
        tracker = LineageTracker(timeline, policy.thread, self._takes_back)
        tracker.track_changes(steps)
        if policy.picking is not None:
            self._pick_renames(tracker.lineages)
        followed = list(self._iter_followed(tracker.lineages))
        self.moves = {each.path: each.origin for each in followed if each.origin and each.exists}
        """The final path, by current path, of each file that the operation moves."""
        self.timeline = rename_timeline(timeline, steps, followed) if followed else timeline
        """The timeline to merge."""

    def get_policy(self) -> Policy:
        """Return the policy with the paths of `timeline`."""
        policy, moves, options = self._policy, self.moves, self._policy.options
        ambiguities = {moves.get(path, path): why for path, why in policy.ambiguities.items()}
        # A preview named these files by the path that they would have had.
        paths = {final: path for path, final in self._declined_moves.items()}
        parts = (key.partition(":") for key in options.exclude)
        exclude = tuple(paths[path] + colon + name for path, colon, name in parts if path in paths)
        only = (*options.only, *moves.values()) if options.only else ()
        return replace(
            policy,
            options=replace(options, only=only, exclude=(*options.exclude, *exclude)),
            ambiguities=ambiguities | self._ambiguities,
        )

    def apply_moves(self, plan: Plan) -> None:
        """Turn `plan`, which starts from the last snapshot of `timeline`, into a real one."""
        objects, current = self._real.objects, self._real.snapshots[-1]
        for path, final in self._declined_moves.items():
            version = get_path_version(objects, current, path)
            plan.add_change(_describe_move(path, final), Decision.SKIP, version)
        for path, reason in self._blocked_moves.items():
            plan.add_unrestorable(path, reason)
        if self.timeline is self._real:
            return
        if plan.selector_error:
            # A selector may name a file by its real path.
            timelines = self._real, self.timeline
            states = [t.get_state(s) for t in timelines for s in (t.snapshots[-1], t.target)]
            selectors = self._policy.selectors
            plan.selector_error = check_selectors(self.timeline.objects, selectors, plan, states)
        moves = self.moves | self._overwrite_taken_paths(plan)
        for path, final in moves.items():
            self._add_move(plan, path, final)
        for path in moves.keys() - plan.notebook_writes.keys():
            plan.file_writes.setdefault(path, FileWrite(path, None, None))
        for path, notebook_write in plan.notebook_writes.items():
            old = objects.trees.find_entry(current.files, path)
            plan.notebook_writes[path] = replace(notebook_write, old=old)
        self._add_parent_directories(plan)
        for path, write in list(plan.file_writes.items()):
            old, new = objects.trees.find_entry(current.files, path), write.new
            if new and new.kind == EntryKind.DIRECTORY:
                new = new._replace(ref="")  # Its tree may exist only in memory.
            plan.file_writes[path] = replace(write, old=old, new=new)
            if old == new and not write.is_newest:
                del plan.file_writes[path]

    def _takes_back(self, snapshot: Snapshot, author: EditAuthor) -> bool:
        policy = self._policy
        end_id = policy.undoing or policy.reverting or snapshot.id
        if policy.picking is not None or not self._real.target.id < snapshot.id <= end_id:
            return False
        if policy.undoing is not None:
            return author.restored_from is not None
        return author.threads == (policy.thread,) and not author.ambiguity

    def _pick_renames(self, lineages: Sequence[Lineage]) -> None:
        """Repeat the picked turn's rename of each file that still has its old path."""
        snapshots = self._real.snapshots
        ids = [snapshot.id for snapshot in snapshots]
        start, end = ids.index(self._real.target.id), ids.index(self._policy.picking or 0)
        for lineage in lineages:
            path = lineage.get_path(end)
            if not path or path == lineage.path:
                continue
            index = max(index for index, _ in lineage.placements if index <= end)
            author = self._real.get_author(snapshots[index], path)
            is_picked = index > start and self._policy.thread in author.threads
            if is_picked and (lineage.path == lineage.get_path(start) or not lineage.exists):
                lineage.origin = path

    def _iter_followed(self, lineages: Sequence[Lineage]) -> Iterator[Lineage]:
        """Yield the lineages to merge under one path. The others are merged path by path."""
        file_paths = {each.final_path for each in lineages if each.kind != EntryKind.DIRECTORY}
        for component in iter_components(lineages):
            # If only the operation's own edits are involved, both ways give the same files.
            is_shared = any(lineage.has_foreign_edit for lineage in component)
            if not is_shared or all(len(lineage.placements) == 1 for lineage in component):
                continue
            # A directory moves back file by file, and what is not stored moves by its inode.
            unmovable_kinds = EntryKind.DIRECTORY, EntryKind.SKIPPED
            if any(each.origin and each.kind in unmovable_kinds for each in component):
                continue
            for lineage in component:
                self._check_move(lineage)
            conflicting_moves = _cancel_conflicting_moves(component)
            if self._has_collision(component, file_paths):
                origins = {each.path: each.origin for each in component} | conflicting_moves
                for path, origin in origins.items():
                    if origin:
                        self._ambiguities[path] = RenameCode.ORIGIN_TAKEN(origin=origin)
                continue
            self._conflicting_moves |= conflicting_moves
            for lineage in component:
                is_file = lineage.kind != EntryKind.DIRECTORY
                if is_file and lineage.is_own and (mover := lineage.foreign_mover):
                    self._ambiguities[lineage.path] = mover.get_conflict_reason()
            yield from component

    def _check_move(self, lineage: Lineage) -> None:
        """Cancel the move of `lineage` if it is not selected, or its file is in use."""
        policy, path, final = self._policy, lineage.path, lineage.origin
        if not (final and lineage.exists):
            return
        selected = policy.is_selected(path, [_get_move_key(path)]) or policy.is_selected(final)
        if not policy.get_decision([_get_move_key(path)], None, selected=selected).applies:
            self._declined_moves[path], lineage.origin = final, None
        elif reason := self._find_writer(path):
            self._blocked_moves[path], lineage.origin = reason, None

    def _has_collision(self, component: Sequence[Lineage], file_paths: set[str]) -> bool:
        """Return whether a final path is, or lies below, that of another file."""
        if max(Counter(lineage.final_path for lineage in component).values()) > 1:
            return True
        known_paths = {path for lineage in component for _, path in lineage.placements}
        find_entry, files = self._real.objects.trees.find_entry, self._real.snapshots[-1].files
        return any(
            not file_paths.isdisjoint(list_ancestors(path))
            or (path not in known_paths and find_entry(files, path))
            for path in (lineage.final_path for lineage in component)
        )

    def _overwrite_taken_paths(self, plan: Plan) -> dict[str, str]:
        """Add each of `_conflicting_moves` as a conflict, and return those that overwrite."""
        objects, current, moves = self._real.objects, self._real.snapshots[-1], {}
        for path, final in self._conflicting_moves.items():
            reason = RenameCode.ORIGIN_TAKEN(origin=final)
            versions = [get_path_version(objects, current, each) for each in (path, final)]
            decision = self._policy.get_decision([_get_move_key(path)], reason, selected=True)
            change = replace(_describe_move(path, final), conflict_diagnostic=reason)
            if decision == Decision.APPLY:
                moves[path] = final
                for changes in (plan.changes, plan.conflicts):
                    changes[:] = [c for c in changes if c.path != final or c.old == path]
            plan.add_change(change, decision, versions)
        writes = {path: plan.file_writes.pop(path, None) for path in {*moves, *moves.values()}}
        notebook_writes = {path: plan.notebook_writes.pop(path, None) for path in writes}
        for path, final in moves.items():
            if write := writes[path]:
                plan.file_writes[final] = replace(write, path=final)
            elif notebook_write := notebook_writes[path]:
                plan.notebook_writes[final] = notebook_write
        return moves

    def _add_move(self, plan: Plan, path: str, final: str) -> None:
        objects = self._real.objects
        version = get_path_version(objects, self._real.snapshots[-1], path)
        write = plan.file_writes.get(final)
        if path in self.moves and (not write or write.new):
            plan.add_change(_describe_move(path, final), Decision.APPLY, version)
        if write or final in plan.notebook_writes or not version.entry:
            return
        tab, saved = (read_outline(objects, path, r) for r in (version.tab_ref, version.disk_ref))
        if (
            version.tab_ref
            and tab
            and (not saved or saved.get_content_key() != tab.get_content_key())
        ):
            patch = NotebookPatch(version.tab_ref, version.tab_ref, in_tab=True)
            plan.notebook_writes[final] = NotebookWrite(patch, None, version.entry._replace(ref=""))
        else:
            plan.file_writes[final] = FileWrite(final, None, version.entry)

    def _add_parent_directories(self, plan: Plan) -> None:
        """Create the directories that only the renamed snapshot has."""
        real, renamed = self._real.snapshots[-1].files, self.timeline.snapshots[-1].files
        find_entry = self.timeline.objects.trees.find_entry
        for path in {parent for final in self.moves.values() for parent in list_ancestors(final)}:
            if not is_directory(find_entry(real, path)):
                plan.file_writes.setdefault(path, FileWrite(path, None, find_entry(renamed, path)))


def _cancel_conflicting_moves(component: Sequence[Lineage]) -> dict[str, str]:
    """Leave in place each file whose origin has a file that stays. Return their origins by path."""
    arriving = {each.origin: each for each in component if each.exists and each.origin}
    staying = [each for each in component if each.exists and not (each.origin or each.is_own)]
    cancelled = {}
    while staying:
        occupant = staying.pop()
        if occupant.kind != EntryKind.DIRECTORY and (lineage := arriving.pop(occupant.path, None)):
            cancelled[lineage.path], lineage.origin = occupant.path, None
            staying.append(lineage)
    return cancelled


def _get_move_key(path: str) -> str:
    """Return a key that differs from that of the content of any file."""
    return f"{path}:move"


def _describe_move(path: str, final: str) -> Change:
    return Change(
        ChangeKind.FILE, final, _get_move_key(path), ChangeAction.MOVED, old=path, new=final
    )
