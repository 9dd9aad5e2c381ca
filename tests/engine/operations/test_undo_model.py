"""Seeded histories, in which undo and redo are exact inverses of each write."""

import random

import pytest

from jupyter_rewind.api.requests import (
    CherryPickRequest,
    RedoRequest,
    RestoreRequest,
    RevertRequest,
    UndoRequest,
    UndoStatusRequest,
)

THREADS = ("agent", "other")


def get_state(session):
    threads = session.engine.records.threads.get_all().values()
    return (
        session.read_slots(),
        dict(session.kernel.variables),
        [(t.head, session.list_prompts(t.name), t.reverted_turns) for t in threads],
        [sorted(t.notice.splitlines()) for t in threads],
    )


def create_request(rng, session, turns):
    """Return a random operation of a random thread."""
    thread, seq = rng.choice(turns)
    conflicts = rng.choice(["keep-mine", "overwrite"])
    status = session.run(UndoStatusRequest(thread))
    return rng.choice(
        [
            RestoreRequest(seq, conflicts=conflicts),
            RestoreRequest(seq, conversation=False, conflicts=conflicts),
            RestoreRequest(seq, everything=True),
            RevertRequest(seq, thread=rng.choice(THREADS), conflicts=conflicts),
            CherryPickRequest(seq, thread=rng.choice(THREADS), conflicts=conflicts),
            *([UndoRequest(thread, conflicts=conflicts)] * 3 if status.undo else []),
            *([RedoRequest(thread, conflicts=conflicts)] * 3 if status.redo else []),
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_each_write_is_reversed_and_repeated_exactly(session, seed):
    rng = random.Random(seed)
    turns = [(thread, session.run_turn(thread, a=thread)) for thread in THREADS]
    for step in range(25):
        slots, action = {rng.choice("abcdef"): step}, rng.random()
        if action < 0.3:
            with session.record_turn(f"Prompt {step}", thread := rng.choice(THREADS)) as turn:
                session.set_slots(**slots)
                session.kernel.variables[rng.choice("xyz")] = str(step)
            turns.append((thread, turn.seq))
        elif action < 0.45:
            session.set_slots(**slots)
        else:
            request, before = create_request(rng, session, turns), get_state(session)
            if not (result := session.run(request)).done:
                assert get_state(session) == before
                continue
            after, inverses = get_state(session), [UndoRequest, RedoRequest]
            if isinstance(request, UndoRequest):
                inverses.reverse()
            for inverse, expected in zip(inverses, (before, after), strict=True):
                assert session.run(inverse(result.thread)).complete
                assert get_state(session) == expected, (step, request)
