"""Which units a merge selects, and how it resolves conflicts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cached_property

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.history.attribution import Edit
from jupyter_rewind.merge.options import ConflictChoice, RestoreOptions
from jupyter_rewind.merge.selectors import Selector
from jupyter_rewind.storage.tree import is_within


class Decision(StrEnum):
    """What to do with a unit that their side changed."""

    APPLY = auto()
    KEEP = auto()
    """Use the value of the foreign edit, which may be older than ours."""
    SKIP = auto()
    """Write nothing."""
    ASK = auto()
    """Plan it like `APPLY`, and report a conflict."""

    @property
    def applies(self) -> bool:
        """Whether the plan has their value."""
        return self in (Decision.APPLY, Decision.ASK)


@dataclass(frozen=True)
class Policy:
    """All inputs of a merge other than its states."""

    thread: str = ""
    options: RestoreOptions = field(default_factory=RestoreOptions)
    project: str = ""
    scope: str | None = None
    """A directory or notebook that is restored whole, while nothing else is."""
    scope_files: Collection[str] = ()
    """Paths outside `scope` that are restored whole too, without their kernels."""
    root: str = ""
    """The directory that their state covers."""
    undoing: int | None = None
    """For an undo or redo, the id of the snapshot that followed the operation."""
    reverting: int | None = None
    """For a revert, the id of the snapshot that ended the turn of `thread`."""
    picking: int | None = None
    """The same for a cherry-pick. `thread` is the turn's, and the merge leads to that snapshot."""
    rolling_back: int | None = None
    """For an agent's rollback, the seq of its running turn."""
    keep_both: bool = False
    """Whether their version of a cell with a conflicting source is inserted after ours."""
    ambiguities: Mapping[str, Diagnostic] = field(default_factory=dict)
    """By path, why any change is a conflict, such as a move of git's HEAD."""
    busy_kernels: Collection[str] = ()
    """Notebooks whose kernel runs a cell. Their last captured namespace is used."""
    open_files: Mapping[str, Diagnostic] = field(default_factory=dict)
    """By path, why the file cannot be replaced."""
    identities: Mapping[str, str] = field(default_factory=dict)
    """The inode identity of paths that only ours has, which reveals moves of skipped entries."""
    recorded_moves: Sequence[Mapping[str, str]] = ()
    """The `moves` of earlier restores, oldest first."""
    used_magic_lines: Collection[str] = ()
    """Digests of the `%rewind` lines that have run. A restored cell has them commented out."""

    @property
    def is_restore(self) -> bool:
        """Whether it takes back all that `thread` did, and not one turn or operation."""
        return self.undoing is None and self.reverting is None and self.picking is None

    def covers_path(self, path: str) -> bool:
        """Return whether `path` is inside `root` and `scope`."""
        return is_within(path, self.root) and is_within(path, self.scope or "")

    def get_conflict_reason(self, path: str, foreign_edit: Edit | None) -> Diagnostic | None:
        """Return why a change in `path` is a conflict, or None."""
        reason = self.ambiguities.get(path)
        return reason or (foreign_edit.author.get_conflict_reason() if foreign_edit else None)

    def is_selected(self, path: str, keys: Collection[str] = ()) -> bool:
        """Return whether `only` is empty, or matches `path`, an ancestor or one of `keys`."""
        return not self.options.only or any(s.matches_path(path, keys) for s in self.selectors)

    def selects_variables(self, keys: Collection[str], names: Collection[str]) -> bool:
        """Return whether `only` is empty, or matches one of `keys` or `names`."""
        selectors = self.selectors
        return not selectors or any(s.matches_variables(keys, names) for s in selectors)

    def get_choice(self, keys: Sequence[str]) -> ConflictChoice:
        """Return the choice for the first of `keys` that has one, or else the default."""
        choices = self.options.choices
        return next((choices[key] for key in keys if key in choices), self.options.conflicts)

    def get_decision(
        self, keys: Sequence[str], conflict: Diagnostic | None, *, selected: bool
    ) -> Decision:
        """Return one decision for the changes with these `keys`."""
        exclude = self.options.exclude
        if not selected or (exclude and any(key in exclude for key in keys)):
            return Decision.SKIP
        if not conflict:
            return Decision.APPLY
        decisions = {"stop": Decision.ASK, "keep-mine": Decision.KEEP}
        return decisions.get(self.get_choice(keys), Decision.APPLY)

    @cached_property
    def selectors(self) -> list[Selector]:
        """The entries of `only`."""
        return [Selector(text, self.options.directory) for text in self.options.only]
