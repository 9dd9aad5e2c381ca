"""The files that a manual checkpoint of a notebook covers, besides that notebook."""

import posixpath
from collections.abc import Iterator
from itertools import pairwise

from jupyter_rewind.diagnostics.scope import ScopeCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.history.attribution import get_edit_author
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.skipped_entries import get_skip_reason
from jupyter_rewind.history.state import find_changed_paths
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.history.tree_editor import is_directory
from jupyter_rewind.merge.changes import Skipped
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.storage.tree import is_within


class NotebookScope:
    """Divides the paths that changed in `timeline` by whether restoring `policy.scope` takes them.

    It takes those that the notebook's kernel or `policy.thread` wrote, and those that `only` or
    `include` names.
    """

    def __init__(
        self, history: HistoryReader, timeline: Timeline, policy: Policy, saved_path: str
    ) -> None:
        """`saved_path` is the notebook's path in the checkpoint, which a rename makes differ."""
        self._history, self._policy = history, policy
        self._notebook_paths = {saved_path, policy.scope}
        target, current = timeline.target, timeline.snapshots[-1]
        self._versions = {
            path: versions
            for path, versions in find_changed_paths(timeline.objects, current, target).items()
            if path not in self._notebook_paths and is_within(path, policy.root)
        }
        if policy.options.only or not self._versions:
            self.covered_paths = frozenset(filter(policy.is_selected, self._versions))
        else:
            written_paths = {
                *policy.options.include,
                *self._iter_kernel_paths(target),
                *self._iter_thread_paths(target, current),
            }
            self.covered_paths = frozenset(written_paths.intersection(self._versions))

    def iter_uncovered_files(self, plan: Plan) -> Iterator[Skipped]:
        """Yield each changed file of the notebook's project or directory that `plan` leaves."""
        policy = self._policy
        directories = policy.project, posixpath.dirname(policy.scope or "")
        planned_paths = {*self.covered_paths, *plan.file_writes, *plan.notebook_writes}
        for path, (current, target) in () if policy.options.only else self._versions.items():
            entries = [version.entry for version in (current, target) if version.entry]
            # A tab that was only opened or closed is no change.
            has_changed = current.entry != target.entry or (current.tab_ref and target.tab_ref)
            if (
                has_changed
                and path not in planned_paths
                and any(is_within(path, directory) for directory in directories)
                and not any(is_directory(entry) or get_skip_reason(entry) for entry in entries)
            ):
                yield Skipped(path, ScopeCode.OTHER_AUTHOR())

    def _iter_kernel_paths(self, target: Snapshot) -> Iterator[str]:
        for run in self._history.records.runs.get_all().values():
            if run.notebook in self._notebook_paths and run.before >= target.id:
                yield from {*run.paths, *run.uncovered_paths}.difference(run.ambiguous_paths)
        for position in self._history.records.kernel_positions.get_all().values():
            if position.notebook in self._notebook_paths:
                writes = position.agent_writes.items()
                yield from (path for path, snapshot_id in writes if snapshot_id > target.id)

    def _iter_thread_paths(self, target: Snapshot, current: Snapshot) -> Iterator[str]:
        history = self._history
        for before, after in pairwise(history.records.snapshots.get_range(target.id, current.id)):
            attribution = after.attribution
            if attribution.turns or attribution.restore:
                for path in find_changed_paths(history.objects, before, after):
                    author = get_edit_author(attribution, path)
                    is_user_edit = any(
                        e.by_user and e.path == path for e in attribution.edit_events
                    )
                    if author.threads == (self._policy.thread,) and not (
                        author.ambiguity or is_user_edit
                    ):
                        yield path
