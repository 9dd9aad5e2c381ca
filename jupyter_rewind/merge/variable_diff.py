"""Comparing two namespaces of one kernel."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.formatting import format_transition
from jupyter_rewind.diagnostics.merge import MergeCode
from jupyter_rewind.diagnostics.values import ValueCode
from jupyter_rewind.history.namespace import Namespace, Variable, is_process_state
from jupyter_rewind.history.run_variables import is_value_known
from jupyter_rewind.history.state import State
from jupyter_rewind.kernel.iterators import POSITION_SEPARATOR
from jupyter_rewind.kernel.setting_names import (
    DEFAULT_SUMMARY,
    MARKER,
    SETTING,
    is_setting,
    parse_setting_name,
)
from jupyter_rewind.merge.changes import (
    Change,
    ChangeAction,
    ChangeKind,
    Skipped,
    StateDiff,
    UnitId,
    VariableFate,
    VariableOutcome,
)

_TEXT_CODE = EngineCode.TEXT.id
# A theme sets dozens of options. More than this many of one library are listed as one change.
_MAX_LISTED_SETTING_COUNT = 3
_DEFAULT_SETTING = Variable("", DEFAULT_SUMMARY)


@dataclass(frozen=True)
class NamespaceComparison:
    """Two namespaces of the notebook `path`."""

    path: str
    before: Namespace
    after: Namespace

    @property
    def names(self) -> Collection[str]:
        """The variables of either namespace."""
        names = self.after.variables | self.before.variables
        names.pop(MARKER, None)
        return names

    def get_unit_id(self, name: str) -> UnitId:
        """Return the id of the variable `name`."""
        return UnitId(ChangeKind.VARIABLE, self.path, name)

    def is_changed(self, name: str) -> bool:
        """Return whether the variable differs, and both versions are stored or absent."""
        old, new = self._get_versions(name)
        if (old and not old.group) or (new and not new.group):
            return False
        if is_setting(name):
            is_known = is_value_known(name, self.before) and is_value_known(name, self.after)
            return is_known and self._is_setting_changed(name)
        if new:
            return self.before.get_value(name) != new.value
        return is_value_known(name, self.after)

    def is_listed(self, name: str) -> bool:
        """Return whether a change of the variable counts as an edit."""
        if is_setting(name) and not self._is_setting_changed(name):
            return False  # It only shares an object with a variable that changed.
        return not any(variable and variable.incidental for variable in self._get_versions(name))

    def iter_groups(self, changed_names: set[str]) -> Iterator[list[str]]:
        """Yield each group of variables that share objects and include one of `changed_names`."""
        groups: dict[str, list[str]] = defaultdict(list)
        for name in self.names:
            old, new = self._get_versions(name)
            if not old or old.group:
                groups[(new and new.group) or name].append(name)
        return (names for names in groups.values() if not changed_names.isdisjoint(names))

    def iter_merged_groups(
        self, changed_names: set[str], can_merge: Callable[[str], bool] = lambda _: True
    ) -> Iterator[list[str]]:
        """Like `iter_groups`, but with many settings of one library in one group."""
        libraries: dict[str, list[str]] = defaultdict(list)
        for names in self.iter_groups(changed_names):
            if (library := get_library_name(names[0])) and can_merge(names[0]):
                libraries[library] += names
            else:
                yield names
        for names in libraries.values():
            is_long = len(names) > _MAX_LISTED_SETTING_COUNT
            yield from [sorted(names)] if is_long else ([name] for name in names)

    def list_shown_changes(self, diff: StateDiff, changes: list[Change]) -> list[Change]:
        """Return the changes that a preview shows for the `changes` of one merged group."""
        library = get_library_name(changes[0].name)
        if not library or len(changes) == 1:
            return [change for change in changes if self.is_listed(change.name)]
        shown = changes[:_MAX_LISTED_SETTING_COUNT]
        keys = [parse_setting_name(change.name).key for change in shown]
        old, new = (
            ", ".join(f"{key}: {text}" for key, text in zip(keys, texts, strict=True))
            for texts in ([c.old for c in shown], [c.new for c in shown])
        )
        suffix = f", and {len(changes) - len(shown)} more"
        key = diff.assign_key(self.get_unit_id(library))
        return [replace(changes[0], key=key, name=library, old=old + suffix, new=new + suffix)]

    def describe_variable(self, diff: StateDiff, name: str) -> Change:
        """Return the change of a variable, with a key that is unique in `diff`."""
        old, new = self._get_versions(name)
        if is_setting(name):
            old, new = old or _DEFAULT_SETTING, new or _DEFAULT_SETTING
        return Change(
            ChangeKind.VARIABLE,
            self.path,
            diff.assign_key(self.get_unit_id(name)),
            ChangeAction.from_values(old, new),
            name,
            old=old.summary if old else None,
            new=new.summary if new else None,
        )

    def add_unwritten(self, diff: StateDiff, name: str, *, is_busy: bool) -> Skipped | None:
        """Add to `diff` the outcome of a variable that is in no changed group.

        Return an entry for `diff.skipped` if the variable is not stored.
        """
        old, new = self._get_versions(name)
        shown, skipped = old or new, None
        assert shown
        if unstored := old if old and not old.group else new if new and not new.group else None:
            text, is_live = unstored.reason, unstored.live and old
            reason = detail = _wrap_text(text) if text else MergeCode.VARIABLE_NOT_STORED()
            fate = VariableFate.KEPT_LIVE if is_live else VariableFate.NOT_COVERED
            if new and new.group and not is_process_state(name):
                reason = MergeCode.VARIABLE_IN_CHECKPOINT(reason=reason, name=name)
            code = MergeCode.VARIABLE_KEPT_LIVE if is_live else MergeCode.VARIABLE_NOT_COVERED
            diagnostic = code(reason=reason)
            if is_live and self._has_advanced(name):
                diagnostic = ValueCode.ITERATOR_ADVANCED(reason=reason)
            skipped = Skipped(self.path, diagnostic, name)
        else:
            is_same = old and new and old.value == new.value
            # A running cell may have changed it.
            if is_process_state(name) or (is_same and is_busy):
                return None
            fate = VariableFate.UNCHANGED if is_same else VariableFate.KEPT
            detail = _wrap_text(shown.summary)
        diff.variable_outcomes.append(VariableOutcome(self.path, name, fate, detail))
        return skipped

    def _is_setting_changed(self, name: str) -> bool:
        versions = self._get_versions(name)
        old, new = (v.value if v and v.summary != DEFAULT_SUMMARY else None for v in versions)
        return old != new

    def _has_advanced(self, name: str) -> bool:
        """Return whether `name` was a live iterator in `after`, and is not at that position."""
        target = self.after.get_value(name) or ""
        is_same_process = self.before.process == self.after.process
        has_position = is_same_process and POSITION_SEPARATOR in target
        return has_position and self.before.get_value(name) != target

    def _get_versions(self, name: str) -> tuple[Variable | None, Variable | None]:
        return self.before.variables.get(name), self.after.variables.get(name)


def diff_variables(diff: StateDiff, path: str, before: State, after: State) -> None:
    """Add the changes of the variables of the notebook `path` to `diff`."""
    old, new = (state.namespaces.get(path, Namespace()) for state in (before, after))
    if reason := new.missing or old.missing:
        diff.skipped.append(describe_missing_namespace(path, reason))
        return
    namespaces = NamespaceComparison(path, old, new)
    unchanged = dict.fromkeys(namespaces.names)
    for names in namespaces.iter_merged_groups(set(filter(namespaces.is_changed, unchanged))):
        changes = [namespaces.describe_variable(diff, name) for name in names]
        for change in changes:
            del unchanged[change.name]
            diff.variable_outcomes.append(describe_outcome(change, is_applied=True))
        diff.changes += namespaces.list_shown_changes(diff, changes)
    for name in unchanged:
        if skipped := namespaces.add_unwritten(diff, name, is_busy=False):
            diff.skipped.append(skipped)


def describe_missing_namespace(path: str, reason: str) -> Skipped:
    """Return the entry for a kernel whose variables were not captured."""
    return Skipped(path, _wrap_text(reason), "variables")


def describe_outcome(change: Change, *, is_applied: bool) -> VariableOutcome:
    """Return the outcome of a change to a variable."""
    fate, text = VariableFate.KEPT, change.old or ""
    if is_applied:
        is_removed = change.action == ChangeAction.REMOVED
        fate = VariableFate.REMOVED if is_removed else VariableFate.RESTORED
        text = format_transition(change.old, change.new)
    return VariableOutcome(change.path, change.name, fate, _wrap_text(text))


def get_library_name(name: str) -> str | None:
    """Return the name of the change that stands for the setting `name` and others of its library.

    Return None if `name` is not a library's setting.
    """
    if not is_setting(name):
        return None
    parts = parse_setting_name(name)
    return f"<{parts.source} settings>" if parts.kind == SETTING else None


def _wrap_text(text: str) -> Diagnostic:
    """Return `EngineCode.TEXT(text=text)`, several times faster, since each variable needs one."""
    return Diagnostic(_TEXT_CODE, {"text": text})
