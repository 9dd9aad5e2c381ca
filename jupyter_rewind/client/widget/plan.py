"""The preview of a restore, revert, cherry-pick, undo or redo, for the user's present choices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from jupyter_rewind.api import requests
from jupyter_rewind.api.results import Result
from jupyter_rewind.commands.changes import format_location, get_unit_versions, list_open_hunks
from jupyter_rewind.commands.declaration import RequestRunner
from jupyter_rewind.diagnostics.client import WidgetCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.scope import ScopeCode
from jupyter_rewind.merge.changes import Change, HunkChoice, Skipped

type MergeRequest = (
    requests.RestoreRequest
    | requests.RevertRequest
    | requests.CherryPickRequest
    | requests.UndoRequest
    | requests.RedoRequest
)

_MAX_HUNK_COUNT = 30
"""A cell or file with more hunks gets one choice for all of them."""


@dataclass(frozen=True)
class Conflict:
    """A hunk or a whole unit that needs a choice. It equals another with the same versions."""

    key: str
    mine: str
    theirs: str
    change_key: str = field(compare=False)
    title: str = field(compare=False)
    reason: str = field(compare=False)
    current: str = field(default="", compare=False)
    """The hunk's present text. Any other counts as a change in the headline."""
    is_broken_merge: bool = field(default=False, compare=False)
    """Whether it exists only for the present choices of the unit's other hunks."""

    @property
    def is_hunk(self) -> bool:
        """Whether `mine` and `theirs` are all of its content, so that it can be edited."""
        return self.key != self.change_key


@dataclass
class Selection:
    """What the user chose and typed. It outlives a preview, so that no reload drops any of it."""

    excluded_keys: set[str] = field(default_factory=set)
    included_paths: set[str] = field(default_factory=set)
    choices: dict[Conflict, HunkChoice] = field(default_factory=dict)
    texts: dict[Conflict, str] = field(default_factory=dict)
    """The edited texts, also of hunks that now have another choice."""
    token: str | None = None
    """Identifies the state for which `choices` were made."""


class Item(NamedTuple):
    """A change that the preview lists."""

    change: Change
    is_planned: bool
    """False if the present choices leave its unit as it is."""
    conflicts: tuple[Conflict, ...]


class PlanModel:
    """The dry run of a request with `selection`. Call `load_preview` after changing that."""

    def __init__(
        self, runner: RequestRunner, build_request: Callable[[], MergeRequest], selection: Selection
    ) -> None:
        """`build_request` returns the request with no choices, for the present calling cell."""
        self._runner, self._build_base_request, self.selection = runner, build_request, selection
        self._request = build_request()
        self.items: dict[str, Item] = {}
        self.optional_paths: list[str] = []
        """Changed files that a manual checkpoint restores only if they are included."""
        self._is_current = False
        """False until `preview` is that of the present choices."""
        self.preview: Result
        self._load_items()

    @property
    def version(self) -> str | None:
        """A value that changes when the preview does for any reason but the user's choices."""
        return self.selection.token

    def load_preview(self, refused_changes: Sequence[Change] = ()) -> None:
        """Fetch the dry run of the present choices.

        `refused_changes` are the conflicts of a real run, which may have ended a turn first.
        """
        self._is_current, self._request = False, self._build_base_request()
        preview = self._fetch_dry_run(self._apply_selection())
        if preview.token != self.selection.token:
            self._load_items()
        else:
            self._update_items(preview)
        for change in refused_changes:
            item = self.items.get(change.key)
            if item and not item.conflicts:
                self.items[change.key] = item._replace(conflicts=tuple(_iter_conflicts(change)))

    def build_request(self) -> MergeRequest:
        """Return the request that applies the preview, or is refused if that is outdated."""
        self._request = self._build_base_request()
        return replace(self._apply_selection(), token=self.preview.token)

    def get_blocker(self) -> Diagnostic | None:
        """Return what the user has to do before the plan can be applied."""
        if not self._is_current:
            return WidgetCode.PREVIEW_FAILED()
        items = (item for item in self.items.values() if item.is_planned)
        choices = {self.get_choice(conflict) for item in items for conflict in item.conflicts}
        if self.preview.conflicts or HunkChoice.STOP in choices:
            return WidgetCode.CONFLICTS_UNRESOLVED()
        is_undo = isinstance(self._request, requests.UndoFields)
        has_effect = self.preview.changes or self.preview.changes_conversation or is_undo
        is_all_excluded = self.items and self.selection.excluded_keys.issuperset(self.items)
        return WidgetCode.NOTHING_SELECTED() if is_all_excluded or not has_effect else None

    def list_unused_texts(self) -> list[str]:
        """Return the edited texts whose hunk has changed since."""
        conflicts = {conflict for item in self.items.values() for conflict in item.conflicts}
        return [text for c, text in self.selection.texts.items() if c not in conflicts]

    def set_choice(self, conflict: Conflict, choice: HunkChoice) -> None:
        """Resolve `conflict`, or reopen it with `HunkChoice.STOP`."""
        self.selection.choices[conflict] = choice
        self._reopen_broken_merge(conflict)

    def set_text(self, conflict: Conflict, text: str) -> bool:
        """Store the edited text of a hunk. Return whether the preview has to be loaded again."""
        was_changed = self.get_text(conflict) != conflict.current
        self.selection.texts[conflict] = text
        return self._reopen_broken_merge(conflict) or was_changed != (text != conflict.current)

    def get_choice(self, conflict: Conflict) -> HunkChoice:
        """Return the choice for `conflict`, which is `HunkChoice.STOP` until one is made."""
        return self.selection.choices.get(conflict, HunkChoice.STOP)

    def get_text(self, conflict: Conflict) -> str:
        """Return the edited text of a hunk, which starts as the user's version."""
        return self.selection.texts.get(conflict, conflict.mine)

    def _reopen_broken_merge(self, changed: Conflict) -> bool:
        """Drop the choice for the whole unit, which would override that for its hunk `changed`."""
        item = self.items.get(changed.change_key)
        broken = [c for c in item.conflicts if c.is_broken_merge and c != changed] if item else []
        for conflict in broken:
            self.selection.choices.pop(conflict, None)
        return bool(broken)

    def _load_items(self) -> None:
        """List every change and conflict anew, since a dry run omits what choices decline."""
        selection, request = self.selection, self._include_paths(self._request)
        preview = self._fetch_dry_run(request)
        self.items = {}
        self._update_items(preview)
        if preview.token != selection.token:
            # A choice must not apply to a version that the user has not seen.
            hunks = {c for item in self.items.values() for c in item.conflicts if c.is_hunk}
            selection.choices = {c: choice for c, choice in selection.choices.items() if c in hunks}
            selection.token = preview.token
        if self._apply_selection() != request:
            self._is_current = False
            self._update_items(self._fetch_dry_run(self._apply_selection()))

    def _update_items(self, preview: Result) -> None:
        planned = {change.key: change for change in preview.changes}
        open_conflicts = {change.key: list(_iter_conflicts(change)) for change in preview.conflicts}
        for key in [*self.items, *(key for key in planned if key not in self.items)]:
            old = self.items.get(key)
            # A resolved conflict stays listed, so that the user can choose again.
            kept = [
                conflict
                for conflict in (old.conflicts if old else ())
                if not conflict.is_broken_merge or self.get_choice(conflict) != HunkChoice.STOP
            ]
            conflicts = tuple(dict.fromkeys([*kept, *open_conflicts.get(key, ())]))
            self.items[key] = Item(
                planned.get(key) or self.items[key].change, key in planned, conflicts
            )
        optional_paths = {item.path for item in preview.skipped if _is_optional(item)}
        self.optional_paths = sorted(optional_paths | self.selection.included_paths)
        skipped = tuple(item for item in preview.skipped if not _is_optional(item))
        self.preview, self._is_current = replace(preview, skipped=skipped), True

    def _apply_selection(self) -> MergeRequest:
        selection = self.selection
        choices = selection.choices.items()
        return replace(
            self._include_paths(self._request),
            exclude=tuple(sorted(selection.excluded_keys)),
            choices={
                conflict.key: "keep-mine" if choice == HunkChoice.KEEP_MINE else "overwrite"
                for conflict, choice in choices
                if choice in (HunkChoice.KEEP_MINE, HunkChoice.OVERWRITE)
            },
            hunk_texts={
                conflict.key: self.get_text(conflict)
                for conflict, choice in choices
                if choice == HunkChoice.EDITED
            },
        )

    def _include_paths(self, request: MergeRequest) -> MergeRequest:
        if not isinstance(request, requests.RestoreRequest):
            return request
        return replace(request, include=tuple(sorted(self.selection.included_paths)))

    def _fetch_dry_run(self, request: MergeRequest) -> Result:
        return self._runner.run(replace(request, dry_run=True, detail=True))


def _is_optional(item: Skipped) -> bool:
    return item.diagnostic.code == ScopeCode.OTHER_AUTHOR.id


def _iter_conflicts(change: Change) -> Iterator[Conflict]:
    key, hunks = change.key, list_open_hunks(change)
    if not hunks:
        yield Conflict(key, *get_unit_versions(change), key, str(change), str(change.conflict))
    elif len(hunks) > _MAX_HUNK_COUNT:
        title, first = f"{change}, {len(hunks):,} hunks, of which the first", hunks[0]
        yield Conflict(key, first.mine, first.theirs, key, title, str(first.diagnostic))
    else:
        for hunk in hunks:
            title, reason = format_location(change, hunk), str(hunk.diagnostic)
            yield Conflict(
                hunk.key, hunk.mine, hunk.theirs, key, title, reason, hunk.current, hunk.is_whole
            )
