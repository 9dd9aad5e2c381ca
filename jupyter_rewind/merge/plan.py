"""The result of a merge: the writes that turn our state into the merged state."""

from collections.abc import Collection
from dataclasses import dataclass, field

from xxhash import xxh3_64_hexdigest

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.history.attribution import Edit
from jupyter_rewind.history.database_files import DatabaseVersion
from jupyter_rewind.history.journal import FileWrite
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.merge.changes import Change, ChangeKind, HunkChoice, Skipped, StateDiff
from jupyter_rewind.merge.hunks import TextMerge
from jupyter_rewind.merge.package_changes import PackageReport
from jupyter_rewind.merge.policy import Decision
from jupyter_rewind.notebook.composition import NotebookPatch
from jupyter_rewind.storage.tree import TreeEntry


@dataclass(frozen=True)
class NotebookWrite:
    """A notebook that has to be composed, for its tab, its file or both."""

    patch: NotebookPatch
    old: TreeEntry | None
    new: TreeEntry
    """Its ref is empty, unless a stored file already has the content of `patch`."""


@dataclass(frozen=True)
class DatabaseWrite:
    """A database file that the kernel of `notebook` writes through its open connection."""

    notebook: str
    location: str
    version: str
    """That of the stored current file. The write is refused once the file has another."""
    new: DatabaseVersion
    """With no file, the database is emptied."""


@dataclass
class Plan(StateDiff):
    """What a merge changes and writes. A preview shows the same plan."""

    conflicts: list[Change] = field(default_factory=list)
    declined: list[Change] = field(default_factory=list)
    """Changes that were not selected, or were resolved by keeping the foreign edit."""
    foreign_changes: dict[str, list[Change]] = field(default_factory=dict)
    """By thread, the changes that discard its edits."""
    notes: list[Diagnostic] = field(default_factory=list)
    file_writes: dict[str, FileWrite] = field(default_factory=dict)
    notebook_writes: dict[str, NotebookWrite] = field(default_factory=dict)
    variable_writes: list[tuple[str, Namespace, list[str]]] = field(default_factory=list)
    database_writes: dict[str, DatabaseWrite] = field(default_factory=dict)
    packages: PackageReport = field(default_factory=PackageReport)
    kernels_to_start: set[str] = field(default_factory=set)
    """Notebooks that have variable writes and no kernel."""
    unrestorable: list[Skipped] = field(default_factory=list)
    """The entries of `skipped` that are known to differ."""
    write_candidates: list[str] = field(default_factory=list)
    """The paths for which an entry in `Policy.open_files` could change this plan."""
    has_selection: bool = False
    """Whether any change was selected."""
    selector_error: Diagnostic | None = None
    """Why the operation must be refused: an entry of `only` names nothing."""
    token_before_interrupt: str | None = None
    """The token from before cells were interrupted, which changes their outputs."""
    _our_values: dict[str, object] = field(default_factory=dict)

    def add_change(
        self,
        change: Change,
        decision: Decision,
        our_value: object = None,
        foreign_edit: Edit | None = None,
    ) -> None:
        """Record `change` according to `decision`. `our_value` becomes part of `token`."""
        self._our_values[change.key] = our_value
        self.has_selection |= decision != Decision.SKIP
        if not decision.applies:
            self.declined.append(change)
            return
        self.changes.append(change)
        if decision == Decision.ASK:
            self.conflicts.append(change)
        for thread in foreign_edit.author.threads if foreign_edit else ():
            self.foreign_changes.setdefault(thread, []).append(change)

    def add_line_merge(self, change: Change, merge: TextMerge, our_value: object) -> None:
        """Record a selected `change` that `merge` gave. It may be made in part."""
        choices = {hunk.choice for hunk in merge.get_deciding_hunks()}
        if HunkChoice.STOP in choices:
            self.add_change(change, Decision.ASK, our_value, merge.discarded_edit)
            return
        if merge.is_changed:
            self.add_change(change, Decision.APPLY, our_value, merge.discarded_edit)
        if choices - {HunkChoice.OVERWRITE}:
            self.add_change(change, Decision.KEEP, our_value)

    def add_unrestorable(self, path: str, reason: Diagnostic, name: str = "") -> None:
        """Record that `path`, or its variable `name`, differs and cannot be restored."""
        self.unrestorable.append(Skipped(path, reason, name))
        self.skipped.append(self.unrestorable[-1])

    def drop_variable_writes(
        self, path: str, names: Collection[str] | None, reason: Diagnostic
    ) -> None:
        """Report the planned changes of `names` in `path`, or for None of all, as unrestorable."""

        def is_dropped(notebook: str, name: str) -> bool:
            return notebook == path and (names is None or name in names)

        self.variable_writes = [
            (notebook, namespace, kept)
            for notebook, namespace, written in self.variable_writes
            if (kept := [name for name in written if not is_dropped(notebook, name)])
        ]
        changes, self.changes = self.changes, []
        for change in changes:
            if change.kind == ChangeKind.VARIABLE and is_dropped(change.path, change.name):
                self.add_unrestorable(path, reason, change.name)
            else:
                self.changes.append(change)
        remaining_keys = {change.key for change in self.changes}
        dropped_keys = {change.key for change in changes} - remaining_keys
        self.conflicts = [change for change in self.conflicts if change.key not in dropped_keys]

    @property
    def token(self) -> str:
        """A digest of our value of each listed unit. It does not depend on the decisions."""
        return xxh3_64_hexdigest(ascii(sorted(self._our_values.items())).encode())
