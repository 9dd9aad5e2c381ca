"""The undo and redo stacks of a thread, and the tips that they need."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import replace

from jupyter_rewind.history.records import (
    Checkpoint,
    OperationKind,
    OperationRecord,
    Thread,
    UndoStacks,
)

MAX_UNDO_DEPTH = 50
_RELEASED_TIP_TITLE = re.compile(r"Before (?P<verb>\w+)\D*(?P<seq>\d*)")
_KINDS_BY_VERB = {"summarizing": OperationKind.SUMMARIZE, "clearing": OperationKind.CLEAR}


def get_stacks(thread: Thread, get_checkpoint: Callable[[int], Checkpoint | None]) -> UndoStacks:
    """Return the stacks of `thread`, converted from `Thread.undo` if release 0.1.0 stored it."""
    if thread.stacks is not None:
        return thread.stacks
    tip = get_checkpoint(thread.undo[0]) if thread.undo else None
    # That release gave `undo` to every thread that an operation changed, not only to its owner.
    if not (tip and tip.thread == thread.name and (title := _RELEASED_TIP_TITLE.match(tip.prompt))):
        return UndoStacks()
    kind = _KINDS_BY_VERB.get(title["verb"], OperationKind.RESTORE)
    seq = int(title["seq"]) if title["seq"] else None
    has_code = kind == OperationKind.RESTORE
    record = OperationRecord(kind, seq, tip.seq, thread.undo, thread.undo, has_code)
    return UndoStacks(redo=(record,)) if title["verb"] == "undo" else UndoStacks((record,))


def push_operation(stacks: UndoStacks, kind: OperationKind, record: OperationRecord) -> UndoStacks:
    """Return `stacks` after a write of this `kind`. A new operation empties the redo stack."""
    if kind == OperationKind.UNDO:
        return UndoStacks(stacks.undo[:-1], (*stacks.redo, record))
    redo = stacks.redo[:-1] if kind == OperationKind.REDO else ()
    return UndoStacks((*stacks.undo, record)[-MAX_UNDO_DEPTH:], redo)


def renumber_thread(thread: Thread, get_seq: Callable[[int], int | None]) -> Thread:
    """Return `thread` with new seqs in its stacks. Its head is left to the caller.

    `get_seq` returns None for a checkpoint that is gone. An entry that loses a tip is removed,
    with the entries below it, which can only be reversed after it.
    """

    def renumber_seqs(seqs: Iterable[int]) -> tuple[int, ...]:
        return tuple(filter(None, map(get_seq, seqs)))

    def renumber_stack(stack: Iterable[OperationRecord]) -> tuple[OperationRecord, ...]:
        kept: list[OperationRecord] = []
        for record in stack:
            if len(tips := renumber_seqs(record.tips)) < len(record.tips):
                kept.clear()
                continue
            renumbered = replace(
                record,
                seq=record.seq and get_seq(record.seq),
                origin=get_seq(record.origin) or tips[0],
                tips=tips,
                conversation_tips=renumber_seqs(record.conversation_tips),
                superseded_tips=renumber_seqs(record.superseded_tips),
            )
            kept.append(renumbered)
        return tuple(kept)

    undo, stacks = renumber_seqs(thread.undo), thread.stacks
    return replace(
        thread,
        undo=undo if len(undo) == len(thread.undo) else (),
        stacks=stacks and UndoStacks(renumber_stack(stacks.undo), renumber_stack(stacks.redo)),
        reverted_turns=renumber_seqs(thread.reverted_turns),
    )


def prune_stacks(
    thread: Thread, checkpoints: Mapping[int, Checkpoint], dropped_seqs: Collection[int]
) -> Thread:
    """Return `thread` without references to `dropped_seqs`, which `checkpoints` still has."""
    dropped = [checkpoints[seq] for seq in sorted(dropped_seqs) if seq in checkpoints]
    last_turns = {c.thread: c.seq for c in dropped if c.kind.is_turn}

    def mark_superseded(record: OperationRecord) -> OperationRecord:
        tips = (checkpoints[seq] for seq in record.tips if seq in checkpoints)
        seqs = (tip.seq for tip in tips if last_turns.get(tip.thread, 0) > tip.seq)
        return replace(record, superseded_tips=tuple(sorted({*record.superseded_tips, *seqs})))

    if dropped and (thread.stacks or thread.undo):
        stacks = get_stacks(thread, checkpoints.get)
        undo, redo = (tuple(map(mark_superseded, stack)) for stack in (stacks.undo, stacks.redo))
        thread = replace(thread, stacks=UndoStacks(undo, redo))
    return renumber_thread(thread, lambda seq: None if seq in dropped_seqs else seq)


def find_stack_tips(threads: Iterable[Thread], depth: int = MAX_UNDO_DEPTH) -> set[int]:
    """Return the tips that the top `depth` entries of each undo and redo stack need."""
    seqs: set[int] = set()
    for thread in threads:
        if thread.stacks is None:
            seqs.update(thread.undo)
            continue
        for record in (*thread.stacks.undo[-depth:], *thread.stacks.redo[-depth:]):
            seqs.update((record.origin, *record.tips))
    return seqs


def iter_listed_checkpoints(
    checkpoints: Iterable[Checkpoint], threads: Iterable[Thread]
) -> Iterator[Checkpoint]:
    """Yield `checkpoints`, which are newest first, without the hidden tips.

    A tip stays if it is pinned or labeled, or if a listed branch contains it.
    """
    required_seqs = {thread.head for thread in threads}
    for checkpoint in checkpoints:
        is_hidden = checkpoint.hidden and not (checkpoint.pinned or checkpoint.label)
        if not is_hidden or checkpoint.seq in required_seqs:
            required_seqs.add(checkpoint.parent)
            yield checkpoint


def find_hidden_seqs(checkpoints: Mapping[int, Checkpoint], threads: Iterable[Thread]) -> set[int]:
    """Return the seqs that `iter_listed_checkpoints` omits."""
    newest_first = (checkpoints[seq] for seq in sorted(checkpoints, reverse=True))
    return checkpoints.keys() - {c.seq for c in iter_listed_checkpoints(newest_first, threads)}
