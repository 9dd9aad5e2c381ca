"""The author of each edit, and whether restoring a unit would discard another author's edit."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.history import AmbiguityCode, ConflictCode
from jupyter_rewind.history.records import Attribution, OperationKind
from jupyter_rewind.history.titles import format_thread_title
from jupyter_rewind.storage.tree import is_within


@dataclass(frozen=True)
class EditAuthor:
    """The user, a thread's turn, or a thread's restore."""

    threads: tuple[str, ...] = ()
    """Empty for the user. There are several only with an `ambiguity`."""
    ambiguity: AmbiguityCode | None = None
    restored_from: int | None = None
    """For a restore, the id of the snapshot that it restored."""
    rerun: bool = False
    """Whether no work is lost with the edit, so that it never conflicts.

    The user only ran a cell again or one that `threads` wrote, or a variable only gained an alias.
    """
    reason: Diagnostic | None = None
    """For an author that is neither the user nor a thread, such as git, the conflict's reason."""
    seqs: tuple[int, ...] = field(default=(), compare=False)
    """The turn of each of `threads`. Empty for a restore, unless it is a turn's own rollback."""
    picked_from: int | None = None
    """For a cherry-pick, the id of the snapshot that ended the turn."""

    @property
    def is_pick(self) -> bool:
        """Whether it is a cherry-pick, which unlike a restore is a new edit by its thread."""
        return self.picked_from is not None

    @property
    def is_operation(self) -> bool:
        """Whether Rewind wrote the edit."""
        return self.is_pick or self.restored_from is not None

    def get_conflict_reason(self) -> Diagnostic:
        """Return why discarding this author's edit needs the user's choice."""
        if self.reason:
            return self.reason
        if self.ambiguity:
            return ConflictCode.AMBIGUOUS_AUTHOR(reason=self.ambiguity())
        if self.threads:
            return ConflictCode.CHANGED_BY_THREAD(thread=format_thread_title(self.threads[0]))
        return ConflictCode.CHANGED_BY_USER()


USER = EditAuthor()


class Edit(NamedTuple):
    """One change of a unit to `value`."""

    snapshot_id: int
    """The first snapshot after the change."""
    value: Any
    author: EditAuthor
    text: str | None = None
    """A source that the user typed and an agent replaced before any snapshot held it."""


@dataclass(frozen=True)
class EditSelection:
    """The edits of `thread` after snapshot `target_id`: all, or those of one turn."""

    thread: str
    target_id: int
    end_id: int | None = None
    """For one turn, the snapshot that ended it."""
    seqs: frozenset[int] = frozenset()
    """The turn's seq. A busy kernel's variables are captured after `end_id`."""

    def includes(self, edit: Edit) -> bool:
        """Return whether `edit` is selected, or may be."""
        author = edit.author
        if self.end_id is not None and author.picked_from == self.end_id:
            return True
        if self.end_id is None or self.thread not in author.threads:
            return self.thread in author.threads
        in_turn = self.target_id < edit.snapshot_id <= self.end_id and not author.is_operation
        runs_own_cell = author.rerun and not author.seqs
        return in_turn or runs_own_cell or not self.seqs.isdisjoint(author.seqs)

    def is_foreign(self, edit: Edit) -> bool:
        """Return whether `edit` is not certainly selected, and discarding it needs a choice."""
        author = edit.author
        is_ambiguous = author.ambiguity or (self.end_id is not None and len(author.seqs) > 1)
        return not author.rerun and bool(is_ambiguous or author.reason or not self.includes(edit))


@dataclass(frozen=True)
class UnitOwnership:
    """Who changed a unit since the snapshot that a thread restores."""

    changed_by_thread: bool = False
    """Whether a change by the thread is in effect, or may be."""
    foreign_edit: Edit | None = None
    """The last edit that is still in effect and is not certainly the thread's."""
    is_shared: bool = False
    """Whether some of its lines may be another author's, even with no `foreign_edit`."""


UNCHANGED = UnitOwnership()
OWNED = UnitOwnership(changed_by_thread=True)


def find_edit_index(edits: Sequence[Edit], snapshot_id: int) -> int:
    """Return the index of the last edit up to a snapshot, or 0 if the snapshot is older."""
    return max(bisect_right(edits, snapshot_id, key=lambda edit: edit.snapshot_id) - 1, 0)


def get_edit_author(attribution: Attribution, path: str, *, in_tab: bool = False) -> EditAuthor:
    """Return who changed `path`. With `in_tab`, evidence about its file on disk is ignored."""
    if (restore := attribution.restore) and path in restore.written:
        if restore.kind == OperationKind.CHERRY_PICK:
            return EditAuthor((restore.thread,), picked_from=restore.target)
        # An agent's rollback is part of its turn.
        running = attribution.turns if restore.kind == OperationKind.ROLLBACK else ()
        seqs = tuple(turn.seq for turn in running if turn.thread == restore.thread)
        return EditAuthor((restore.thread,), restored_from=restore.target, seqs=seqs)
    turns = attribution.turns
    if not turns or (not in_tab and path in attribution.user_files):
        return USER
    if len(turns) > 1:
        naming_turns = tuple(turn for turn in turns if path in turn.named_paths)
        if len(naming_turns) != 1:
            threads, seqs = zip(*((turn.thread, turn.seq) for turn in turns), strict=True)
            return EditAuthor(threads, AmbiguityCode.TURNS_OVERLAPPED, seqs=seqs)
        turns = naming_turns
    turn = turns[0]
    recorded = turn.ambiguity or (None if in_tab else attribution.ambiguities.get(path))
    ambiguity = AmbiguityCode[recorded.name] if recorded else None
    if not (path in turn.named_paths or is_within(path, turn.project)):
        ambiguity = AmbiguityCode.OUTSIDE_PROJECT
    return _create_turn_author(turn.thread, turn.seq, ambiguity)


@lru_cache(256)
def _create_turn_author(thread: str, seq: int, ambiguity: AmbiguityCode | None) -> EditAuthor:
    return EditAuthor((thread,), ambiguity, seqs=(seq,))


def resolve_ownership(
    initial_value: object, edits: Sequence[Edit], selection: EditSelection
) -> UnitOwnership:
    """Compare the edits that are in effect with those that were at `selection.target_id`."""
    target_id = selection.target_id
    if not edits or edits[-1].snapshot_id <= target_id:
        return UNCHANGED
    for edit in edits:
        if edit.author.is_operation or edit.author.rerun or selection.is_foreign(edit):
            break
    else:
        return OWNED
    stack, target_stack, returns = _replay_edits(initial_value, edits, target_id, selection.thread)
    target_edits = set(map(id, target_stack))
    added = [edit for edit in stack if id(edit) not in target_edits]
    later = [edit for edit in edits if edit.snapshot_id > target_id]
    foreign_edit = next(filter(selection.is_foreign, reversed(added)), None)
    # A restore that stays on the stack wrote a merged value, which may hold any earlier edit.
    is_merged = any(edit.author.restored_from is not None for edit in added)
    if selection.end_id is None:
        # A unit whose edits by the thread were all restored has nothing left to take back.
        is_changed = any(map(selection.includes, later)) and (
            stack[: len(target_stack)] != target_stack
            or any(map(selection.includes, [*added, *returns]))
            # Equal stacks do not imply equal values for a position, which has no digest.
            or all(selection.includes(edit) and not selection.is_foreign(edit) for edit in later)
        )
    else:
        is_changed = any(map(selection.includes, later if is_merged else added))
    is_shared = is_merged or any(map(selection.is_foreign, later))
    return UnitOwnership(is_changed, foreign_edit, is_shared or foreign_edit is not None)


def resolve_undo_ownership(edits: Sequence[Edit], target_id: int, end_id: int) -> UnitOwnership:
    """Return the ownership for undoing the operation between snapshots `target_id` and `end_id`.

    Only what the operation wrote is the thread's, and any later edit is foreign.
    """
    writes = [e for e in edits if target_id < e.snapshot_id <= end_id and e.author.is_operation]
    last_edit = next((edit for edit in reversed(edits) if not edit.author.rerun), None)
    if not last_edit or (not writes and last_edit.snapshot_id <= end_id):
        return UNCHANGED
    if writes and last_edit.value == writes[-1].value:
        return OWNED
    # A unit that the operation did not write may still go with one that it did, in a group.
    return UnitOwnership(bool(writes), last_edit, is_shared=True)


def resolve_pick_ownership(
    initial_value: object, edits: Sequence[Edit], selection: EditSelection, current_id: int
) -> UnitOwnership:
    """Return the ownership for applying one turn's edits again, at snapshot `current_id`."""
    assert selection.end_id is not None
    turn_edits = [e for e in edits if selection.target_id < e.snapshot_id <= selection.end_id]
    is_changed = any(map(selection.includes, turn_edits))
    start_values, last_value = [initial_value], initial_value
    for edit in edits:
        if edit.snapshot_id <= selection.target_id:
            start_values = [*start_values, edit.value] if edit.author.rerun else [edit.value]
        if not edit.author.rerun:
            last_value = edit.value
    if last_value in start_values:
        return UnitOwnership(is_changed, None, any(map(selection.is_foreign, turn_edits)))
    author = EditAuthor(reason=ConflictCode.DIFFERS_FROM_TURN())
    return UnitOwnership(is_changed, Edit(current_id, last_value, author), is_shared=True)


def find_overwritten_edit(edits: Sequence[Edit], selection: EditSelection) -> Edit | None:
    """Return the last foreign edit since the target, if only selected edits follow it.

    A selected restore or undo stands for the earlier edit whose value it wrote. Return None if a
    selected edit precedes the foreign one, or if any edit is ambiguous or another operation.
    """
    later: list[Edit] = []
    # Each state is a list and a length, so that appending to the list copies nothing.
    states: dict[object, tuple[list[Edit], int]] = {}
    for edit in edits:
        author = edit.author
        if edit.snapshot_id <= selection.target_id:
            continue
        if author.restored_from is not None and selection.includes(edit) and edit.value in states:
            earlier, length = states[edit.value]
            later = earlier[:length]
        elif author.ambiguity or author.is_operation:
            return None
        else:
            later.append(edit)
            states[edit.value] = later, len(later)
    is_own = list(map(selection.includes, later))
    foreign_count = is_own.count(False)
    is_overwritten = 0 < foreign_count < len(later) and is_own == sorted(is_own)
    return later[foreign_count - 1] if is_overwritten else None


def find_last_edit(initial_value: object, edits: Sequence[Edit]) -> Edit | None:
    """Return the edit that gave a unit its last value, or None if no edit is in effect."""
    stack = _replay_edits(initial_value, edits, None, "")[0]
    return stack[-1] if stack else None


def _replay_edits(
    initial_value: object, edits: Sequence[Edit], target_id: int | None, thread: str
) -> tuple[tuple[Edit, ...], tuple[Edit, ...], list[Edit]]:
    """Return the stack of edits in effect, that at snapshot `target_id`, and the edits that popped.

    An edit pushes. After the target, a return to an earlier value pops. A restore sets the stack
    to that of its own target, so it changes no edit's author.
    """
    stack: tuple[Edit, ...] = ()
    target_stack = None
    returns: list[Edit] = []
    past_returns: list[tuple[int, list[Edit]]] = []
    """The id of each restore, with `returns` before it, which an undo brings back."""
    past: list[tuple[Edit, tuple[Edit, ...]]] = []

    def get_value(stack: Sequence[Edit]) -> object:
        return stack[-1].value if stack else initial_value

    def find_stack(edit: Edit, candidates: Sequence[tuple[Edit, ...]]) -> tuple[Edit, ...]:
        return next((c for c in candidates if get_value(c) == edit.value), (*stack, edit))

    for edit in edits:
        if target_stack is None and target_id is not None and edit.snapshot_id > target_id:
            target_stack = stack
        source_id, target_depth = edit.author.restored_from, len(target_stack or ())
        if source_id is not None:
            source = next((s for e, s in reversed(past) if e.snapshot_id <= source_id), ())
            prefixes = [stack[:depth] for depth in range(len(stack), -1, -1)]
            stack = find_stack(edit, [source, *prefixes, *(s for _, s in reversed(past))])
            past_returns.append((edit.snapshot_id, returns))
            source_returns = next((r for id_, r in past_returns if id_ > source_id), returns)
            returns = [other for other in source_returns if other.snapshot_id <= source_id]
            # Another thread's restore to before the target is an edit by that thread.
            is_foreign = thread not in edit.author.threads
            if target_stack and is_foreign and stack[:target_depth] != target_stack:
                stack = (*stack, edit)
        elif stack[:target_depth] == target_stack:
            candidates = [stack[:depth] for depth in range(len(stack), target_depth - 1, -1)]
            if len(past) > 1 and past[-1][0].snapshot_id > (target_id or 0):
                # An author may also take back its own return, as `git stash pop` does.
                last_author = past[-1][0].author
                if last_author.threads == edit.author.threads and not last_author.is_operation:
                    candidates.append(past[-2][1])
            stack = find_stack(edit, candidates)
            if not stack or stack[-1] is not edit:
                returns.append(edit)
        else:
            stack = find_stack(edit, [stack])
        past.append((edit, stack))
    return stack, target_stack or (), returns
