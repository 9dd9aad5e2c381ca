"""A user, two threads and git commits edit lines at random, with restores, reverts and undos."""

import os
import random
import subprocess
from contextlib import ExitStack

import pytest

from jupyter_rewind import ConflictError, Rewind
from tests.support import notebooks

SEEDS = os.environ.get("REWIND_MODEL_SEEDS", "0 1 2 3").split()
STEP_COUNT = 40
THREADS = "A", "B"
FILE, CELL = "notes.txt", "cell"
UNITS = FILE, CELL


class Session:
    """A repository with a text file and a cell, and random steps on them."""

    def __init__(self, root, apis, seed, lines):
        self.root, self.apis, self.random = root, apis, random.Random(seed)
        self.turns = {thread: [] for thread in THREADS}
        self.undo_stacks = {thread: [] for thread in THREADS}
        self.redo_stacks = {thread: [] for thread in THREADS}
        self.line_count = 0
        notebooks.write_notebook(root / "n.ipynb", [CELL])
        for unit in UNITS:
            self.write_lines(unit, lines)
        self.run_git("init", "--quiet")
        self.commit()
        self.first_seq = apis["A"].save().seq

    def run_git(self, *arguments):
        options = "-c", "user.name=Test", "-c", "user.email=test@example.com"
        subprocess.run(["git", *options, *arguments], cwd=self.root, check=True)

    def commit(self):
        self.run_git("add", "--all")
        self.run_git("commit", "--quiet", "--allow-empty", "--message=Save")

    def read_lines(self, unit):
        if unit == FILE:
            return (self.root / FILE).read_text().splitlines()
        return notebooks.read_sources(self.root / "n.ipynb")[0].splitlines()

    def write_lines(self, unit, lines):
        if unit == FILE:
            (self.root / FILE).write_text("".join(f"{line}\n" for line in lines))
        else:
            notebooks.set_source(self.root / "n.ipynb", 0, "\n".join(lines))

    def create_lines(self, author, count):
        self.line_count += count
        return [f"{author}_{self.line_count - index} = 1" for index in range(count)]

    def run_turn(self, thread):
        with self.apis[thread].turn("Edit") as turn:
            self.edit_lines(thread)
        self.turns[thread].append(turn.seq)
        self.undo_stacks[thread].clear()
        self.redo_stacks[thread].clear()
        return turn.seq

    def run_step(self):
        thread = self.random.choice(THREADS)
        actions = ["turn"] * 3 + ["user"] * 2 + ["commit"]
        actions += ["restore", "revert", "cherry_pick"] * bool(self.turns[thread])
        actions += ["undo"] * 2 * bool(self.undo_stacks[thread])
        actions += ["redo"] * 2 * bool(self.redo_stacks[thread])
        match action := self.random.choice(actions):
            case "turn":
                self.run_turn(thread)
            case "user":
                self.edit_lines("user")
                # Several writes with no snapshot between them would look like a running logger.
                self.apis[thread].diff(self.first_seq)
            case "commit":
                self.commit()
            case "undo" | "redo":
                self.run_operation(thread, action)
            case _:
                self.run_operation(thread, action, self.random.choice(self.turns[thread]))

    def update_stacks(self, thread, action, entry):
        """Record a finished operation, whose `entry` describes how to reverse it."""
        undo_stack, redo_stack = self.undo_stacks[thread], self.redo_stacks[thread]
        if action == "undo":
            undo_stack.pop()
            redo_stack.append(entry)
            return
        undo_stack.append(entry)
        if action == "redo":
            redo_stack.pop()
        else:
            redo_stack.clear()


class DisjointSession(Session):
    """Each edit takes a new slot between two fixed lines, so the model knows every result."""

    SLOT_COUNT = 3 * STEP_COUNT

    def __init__(self, root, apis, seed):
        self.edits, self.active = {}, set()
        """The author and lines of each edit by unit and slot, and those that are in effect."""
        self.before_turn, self.turn_edits = {}, {}
        super().__init__(root, apis, seed, self.get_expected_lines(FILE))
        self.free_slots = self.random.sample(range(self.SLOT_COUNT), self.SLOT_COUNT)

    def get_expected_lines(self, unit):
        lines = []
        for slot in range(self.SLOT_COUNT):
            is_edited = (unit, slot) in self.active
            lines += [
                f"fixed_{slot} = 0",
                *(self.edits[unit, slot][1] if is_edited else [f"old_{slot} = 0"]),
            ]
        return lines

    def edit_lines(self, author):
        for _ in range(self.random.randint(1, 3)):
            unit, slot = self.random.choice(UNITS), self.free_slots.pop()
            kept = [f"old_{slot} = 0"] * self.random.randrange(2)
            lines = kept + self.create_lines(author, self.random.randint(len(kept), 2))
            self.edits[unit, slot] = author, lines
            self.active.add((unit, slot))
        for unit in UNITS:
            self.write_lines(unit, self.get_expected_lines(unit))

    def run_turn(self, thread):
        before = set(self.active)
        seq = super().run_turn(thread)
        self.before_turn[seq], self.turn_edits[seq] = before, self.active - before

    def run_operation(self, thread, action, *seq):
        before = set(self.active)
        if action == "restore":
            own = {key for key, (author, _) in self.edits.items() if author == thread}
            self.active = (before - own) | (self.before_turn[seq[0]] & own)
        elif action == "revert":
            self.active = before - self.turn_edits[seq[0]]
        elif action == "cherry_pick":
            self.active = before | self.turn_edits[seq[0]]
        else:
            added, removed = (self.undo_stacks if action == "undo" else self.redo_stacks)[thread][
                -1
            ]
            self.active = (before - added) | removed
        result = getattr(self.apis[thread], action)(*seq)
        assert not result.conflicts
        for unit in UNITS:
            assert self.read_lines(unit) == self.get_expected_lines(unit), (action, seq)
        if result.tip:
            self.update_stacks(thread, action, (self.active - before, before - self.active))


class OverlappingSession(Session):
    """Edits land anywhere in a few lines, among repeated blank ones."""

    def __init__(self, root, apis, seed):
        super().__init__(root, apis, seed, [f"old_{i} = 0" if i % 4 else "" for i in range(30)])
        self.removed_lines = set()
        """The user's lines that a turn or a choice removed. Repeating that asks nothing."""

    def read_user_lines(self):
        lines = (line for unit in UNITS for line in self.read_lines(unit))
        return {line for line in lines if line.startswith("user")}

    def edit_lines(self, author):
        before, unit = self.read_user_lines(), self.random.choice(UNITS)
        lines = self.read_lines(unit)
        start = self.random.randint(0, len(lines))
        new_lines = self.create_lines(author, self.random.randrange(3))
        lines[start : start + self.random.randrange(3)] = new_lines + [""] * self.random.randrange(
            2
        )
        self.write_lines(unit, lines)
        self.removed_lines |= before - self.read_user_lines()

    def run_operation(self, thread, action, *seq):
        run, before = getattr(self.apis[thread], action), self.read_user_lines()
        contents = [self.read_lines(unit) for unit in UNITS]
        contested_lines = set()
        try:
            result = run(*seq)
        except ConflictError as error:
            assert [self.read_lines(unit) for unit in UNITS] == contents
            assert all(change.hunks for change in error.conflicts)
            choice = self.random.choice(["keep-mine", "overwrite"])
            if choice == "overwrite":
                hunks = (hunk for change in error.conflicts for hunk in change.hunks)
                contested_lines = {line for hunk in hunks for line in hunk.current.splitlines()}
            result = run(*seq, conflicts=choice)
        lost_lines = before - self.read_user_lines()
        assert lost_lines <= contested_lines | self.removed_lines, (action, seq)
        self.removed_lines |= lost_lines
        if result.tip:
            self.update_stacks(thread, action, None)


@pytest.fixture
def apis(root, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    with ExitStack() as stack:
        yield {thread: stack.enter_context(Rewind(root, thread)) for thread in THREADS}


@pytest.mark.parametrize("seed", SEEDS)
def test_edits_that_lie_apart_never_conflict(root, apis, seed):
    session = DisjointSession(root, apis, seed)
    for _ in range(STEP_COUNT):
        session.run_step()


@pytest.mark.parametrize("seed", SEEDS)
def test_no_line_of_the_user_disappears_without_a_conflict(root, apis, seed):
    session = OverlappingSession(root, apis, seed)
    for _ in range(2 * STEP_COUNT):
        session.run_step()
