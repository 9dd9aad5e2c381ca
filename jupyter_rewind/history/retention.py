"""Which checkpoints expire, and the attribution that remains when a snapshot is deleted."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from copy import replace

from jupyter_rewind.history.records import (
    ActiveTurn,
    Ambiguity,
    Attribution,
    Checkpoint,
    CheckpointKind,
)


def iter_expired_seqs(
    checkpoints: Iterable[Checkpoint],
    protected_seqs: Collection[int],
    *,
    max_count: int,
    cutoff_time: float,
) -> Iterator[int]:
    """Yield all seqs of a thread idle since `cutoff_time`, and any over `max_count` in a thread."""
    checkpoints_by_thread: dict[str, list[Checkpoint]] = defaultdict(list)
    for checkpoint in checkpoints:
        checkpoints_by_thread[checkpoint.thread].append(checkpoint)
    for group in checkpoints_by_thread.values():
        is_idle = max(checkpoint.time for checkpoint in group) < cutoff_time
        # Hidden tips are counted separately, so that undoing expires no listed checkpoint.
        for is_hidden in (False, True):
            part = [checkpoint for checkpoint in group if checkpoint.hidden == is_hidden]
            seqs = sort_for_eviction(part, protected_seqs)
            yield from seqs if is_idle else seqs[: max(0, len(part) - max_count)]


def sort_for_eviction(
    checkpoints: Iterable[Checkpoint], protected_seqs: Collection[int]
) -> list[int]:
    """Return the seqs that are neither pinned nor protected: steps first, then oldest first."""
    evictable = (c for c in checkpoints if not c.pinned and c.seq not in protected_seqs)
    return [c.seq for c in sorted(evictable, key=lambda c: (c.kind != CheckpointKind.STEP, c.seq))]


def merge_attributions(first: Attribution, second: Attribution) -> Attribution:
    """Return one attribution for two consecutive ones. It is ambiguous if their authors differ."""
    first_seqs, second_seqs = ({turn.seq for turn in a.turns} for a in (first, second))
    has_same_authors = first_seqs == second_seqs and not (first.restore or second.restore)
    fallback = None if has_same_authors else Ambiguity.HISTORY_EXPIRED
    turns: dict[str, ActiveTurn] = {}
    for attribution in (first, second):
        restores = [ActiveTurn(attribution.restore.thread, 0, "")] if attribution.restore else []
        for turn in (*attribution.turns, *restores):
            earlier = turns.get(turn.thread, turn)
            paths = earlier.named_paths | turn.named_paths if has_same_authors else frozenset()
            ambiguity = earlier.ambiguity or turn.ambiguity or fallback
            turns[turn.thread] = replace(turn, named_paths=paths, ambiguity=ambiguity)
    if not has_same_authors:
        return Attribution(tuple(turns.values()))
    return Attribution(
        tuple(turns.values()),
        None,
        first.edit_events + second.edit_events,
        first.user_files | second.user_files,
        first.ambiguities | second.ambiguities,
    )
