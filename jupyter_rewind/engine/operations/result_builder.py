"""Building the `Result` of an operation from its effect."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from jupyter_rewind.api.results import Result, StaleCell
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.formatting import format_count, format_list
from jupyter_rewind.engine.operations.prepared import Effect, PreparedOperation
from jupyter_rewind.history.tool_calls import list_lasting_commands
from jupyter_rewind.kernel.database_names import is_database
from jupyter_rewind.merge.changes import (
    ChangeKind,
    HunkChoice,
    VariableFate,
    VariableOutcome,
    format_change_summary,
)
from jupyter_rewind.merge.plan import Plan

_COUNTED_KINDS = ChangeKind.CELL, ChangeKind.FILE, ChangeKind.VARIABLE, "database"


def summarize_effect(plan: Plan, effect: Effect, *, conversation: bool) -> Diagnostic | str:
    """Return what a headline counts, such as `3 cells and the conversation`.

    A kind of unit of which none could be restored is counted as 0.
    """
    kinds = {_get_noun(change.kind, change.name) for change in plan.changes}
    kinds.update(
        _get_noun(ChangeKind.VARIABLE if item.name else ChangeKind.FILE, item.name)
        for item in plan.unrestorable
    )
    kinds.difference_update(_get_noun(change.kind, change.name) for change in effect.changes)
    zero_counts = (format_count(0, kind) for kind in _COUNTED_KINDS if kind in kinds)
    counts = ", ".join(filter(None, (format_change_summary(effect.changes), *zero_counts)))
    summary = counts or RestoreCode.NO_CHANGES()
    if conversation and counts:
        summary = RestoreCode.CHANGES_AND_CONVERSATION(changes=counts)
    elif conversation:
        summary = RestoreCode.CONVERSATION_ONLY()
    if effect.unrestored:
        count = format_count(len(effect.unrestored), "item")
        return RestoreCode.PARTIAL(changes=summary, count=count)
    return summary


def build_result(
    operation: PreparedOperation, effect: Effect, stale_cells: Sequence[StaleCell], *, done: bool
) -> Result:
    """Return the result of `operation` that `effect` supports, which may be less than its plan."""
    plan, (update, *other_updates) = operation.plan, operation.thread_updates
    summary = summarize_effect(plan, effect, conversation=update.changes_conversation)
    notes = [*plan.notes, *operation.notes]
    if kept := format_list(_iter_kept_locations(plan)):
        notes.insert(0, RestoreCode.CONFLICTS_KEPT(names=kept))
    if threads := format_list(u.old.name for u in other_updates if u.changes_conversation):
        notes.append(RestoreCode.OTHER_THREADS_RESTORED(threads=threads))
    return Result(
        operation.format_headline(summary, done),
        operation.thread.name,
        operation.seq,
        done=done,
        prompt=update.prompt,
        changes=tuple(effect.changes),
        conflicts=tuple(plan.conflicts),
        # What failed comes first, since a long list is cut.
        skipped=tuple(dict.fromkeys([*effect.unrestored, *plan.skipped])),
        variables=tuple(_iter_variable_outcomes(operation, effect)),
        commands=list_lasting_commands(operation.commands),
        diagnostics=tuple(notes),
        complete=not effect.unrestored,
        stale_cells=tuple(stale_cells),
        packages=plan.packages.changes,
        package_commands=plan.packages.commands,
        turn_count=operation.turn_count,
        changes_conversation=update.changes_conversation,
    )


def _get_noun(kind: ChangeKind, name: str) -> str:
    return "database" if is_database(name) else kind


def _iter_kept_locations(plan: Plan) -> Iterator[str]:
    """Yield each kept hunk with its line number before the operation, or else the whole unit."""
    for change in plan.declined:
        hunks = [hunk for hunk in change.hunks if hunk.choice == HunkChoice.KEEP_MINE]
        if hunks and not any(hunk.is_whole for hunk in hunks):
            yield from (f"{change} line {hunk.line}" for hunk in hunks)
        elif change.conflict:
            yield str(change)


def _iter_variable_outcomes(
    operation: PreparedOperation, effect: Effect
) -> Iterator[VariableOutcome]:
    reasons = {(item.path, item.name): item.diagnostic for item in effect.unrestored}
    for outcome in operation.plan.variable_outcomes:
        is_planned = outcome.fate in (VariableFate.RESTORED, VariableFate.REMOVED)
        if is_planned and (reason := reasons.get((outcome.path, outcome.name))):
            yield replace(outcome, fate=VariableFate.NOT_COVERED, diagnostic=reason)
        else:
            yield outcome
