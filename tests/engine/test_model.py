"""The engine against a simple model of the rules, for units that do not merge by lines."""

import copy
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from jupyter_rewind import ConflictError, Rewind
from tests.support import notebooks

FILES = ["a.txt", "deep/b.txt", "new.txt"]
CELLS = ["one", "two", "added"]
UNITS = FILES + CELLS
INITIALLY_ABSENT = {"new.txt", "added"}
THREADS = ["A", "B"]
BINARY_SUFFIX = "\0"
EDITS = st.lists(
    st.tuples(st.sampled_from(UNITS), st.booleans()), max_size=3, unique_by=lambda e: e[0]
)


@dataclass(frozen=True)
class Edit:
    author: str | None
    value: str | None
    time: int
    restore: bool = False


@dataclass
class ModelCheckpoint:
    thread: str
    kind: str
    time: int
    values: dict
    stacks: dict
    messages: dict
    scoped: bool = False
    everything: bool = False


def create_whole_cell(value, id):
    """Return a cell that is one unit, since its attachments change with its source."""
    return notebooks.create_cell(value, id, attachments={value: {"text/plain": value}})


def exclude_restores(edits):
    return [edit for edit in edits if not edit.restore]


class RestoreStateMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.directory = tempfile.TemporaryDirectory()
        self.environment = mock.patch.dict(
            os.environ, JUPYTER_DATA_DIR=f"{self.directory.name}/data"
        )
        self.environment.start()
        self.root = Path(self.directory.name, "project")
        (self.root / "deep").mkdir(parents=True)
        self.values = {unit: None if unit in INITIALLY_ABSENT else unit for unit in UNITS}
        self.stacks = {unit: [] for unit in UNITS}
        self.change_times = {(thread, unit): 0 for thread in THREADS for unit in UNITS}
        self.messages = {thread: [] for thread in THREADS}
        self.checkpoints, self.undo_records, self.time = {}, {}, 0
        self.write_units(UNITS)
        self.open_apis()

    def open_apis(self):
        self.apis = {thread: Rewind(self.root, thread) for thread in THREADS}

    def teardown(self):
        for api in self.apis.values():
            api.close()
        self.environment.stop()
        self.directory.cleanup()

    def advance_time(self):
        self.time += 1
        return self.time

    def write_units(self, units):
        for name in set(units) & set(FILES):
            if self.values[name] is None:
                (self.root / name).unlink(missing_ok=True)
            else:
                (self.root / name).write_text(self.values[name] + BINARY_SUFFIX)
        if set(units) & set(CELLS):
            cells = [create_whole_cell(self.values[id], id) for id in CELLS if self.values[id]]
            notebooks.write_notebook(self.root / "n.ipynb", ["first", *cells])

    def apply_edits(self, author, edits):
        # Every value is new, so that no edit happens to take back another.
        for unit, delete in edits:
            if self.values[unit] is None and unit not in INITIALLY_ABSENT:
                continue
            value = None if delete and unit not in INITIALLY_ABSENT else f"v{self.advance_time()}"
            self.set_value(
                author, unit, value, [*self.stacks[unit], Edit(author, value, self.advance_time())]
            )
            self.write_units([unit])

    def set_value(self, author, unit, value, stack):
        self.values[unit], self.stacks[unit] = value, stack
        if author:
            self.change_times[author, unit] = self.advance_time()

    def create_checkpoint(self, thread, kind, **fields):
        state = copy.deepcopy((self.values, self.stacks, self.messages))
        return ModelCheckpoint(thread, kind, self.advance_time(), *state, **fields)

    def find_foreign_depth(self, unit, checkpoint):
        """Return the depth of the last foreign edit that restoring `checkpoint` would discard."""
        target_stack = checkpoint.stacks[unit]
        for depth, edit in reversed(list(enumerate(self.stacks[unit]))):
            if edit.author == checkpoint.thread or edit in target_stack:
                continue
            precedes_target = exclude_restores(self.stacks[unit][:depth])[
                : len(exclude_restores(target_stack))
            ] != exclude_restores(target_stack)
            if not edit.restore or (edit.time > checkpoint.time and precedes_target):
                return depth
        return None

    def apply_plan(self, thread, checkpoint, plan):
        for unit, (value, stack) in plan.items():
            self.set_value(
                thread, unit, value, [*stack, Edit(thread, value, self.advance_time(), True)]
            )

    def record_tip(self, result, tip, plan, threads):
        self.checkpoints[result.tip] = tip
        written_values = {unit: value for unit, (value, _) in plan.items()}
        self.undo_records[tip.thread] = tip, written_values, threads

    def invalidate_undo(self, threads):
        self.undo_records = {
            t: record
            for t, record in self.undo_records.items()
            if not set(threads) & set(record[2])
        }

    @rule(thread=st.sampled_from(THREADS), edits=EDITS)
    def run_turn(self, thread, edits):
        checkpoint, prompt = self.create_checkpoint(thread, "turn"), f"prompt {self.advance_time()}"
        with self.apis[thread].turn(prompt) as turn:
            self.apply_edits(thread, edits)
            turn.reply(f"reply to {prompt}")
        self.checkpoints[turn.seq] = checkpoint
        self.messages[thread] += [prompt, f"reply to {prompt}"]
        self.invalidate_undo([thread])

    @rule(edits=EDITS)
    def edit_as_user(self, edits):
        self.apply_edits(None, edits)
        # Two edits with no snapshot between them are indistinguishable from one.
        self.apis["A"].diff(next(iter(self.checkpoints))) if self.checkpoints else None

    @rule(thread=st.sampled_from(THREADS))
    def save(self, thread):
        self.checkpoints[self.apis[thread].save().seq] = self.create_checkpoint(
            thread, "manual", scoped=True
        )

    @rule()
    def reopen(self):
        for api in self.apis.values():
            api.close()
        self.open_apis()

    @precondition(lambda self: self.checkpoints)
    @rule(
        data=st.data(),
        sides=st.sampled_from([(True, True), (True, False), (False, True)]),
        conflicts=st.sampled_from(["stop", "keep-mine", "overwrite"]),
        everything=st.sampled_from([False, False, False, True]),
    )
    def restore(self, data, sides, conflicts, everything):
        seq = data.draw(st.sampled_from(sorted(self.checkpoints)))
        checkpoint, (code, conversation) = self.checkpoints[seq], sides
        thread, everything = checkpoint.thread, everything or checkpoint.everything
        plan, conflicting_units = {}, []
        for unit in UNITS if code else ():
            if self.values[unit] == checkpoint.values[unit]:
                continue
            if not (everything or checkpoint.scoped):
                if self.change_times[thread, unit] < checkpoint.time:
                    continue
                edits, old_edits = map(
                    exclude_restores, (self.stacks[unit], checkpoint.stacks[unit])
                )
                later_authors = {edit.author for edit in edits[len(old_edits) :]}
                if edits[: len(old_edits)] == old_edits and thread not in later_authors:
                    continue
                if (depth := self.find_foreign_depth(unit, checkpoint)) is not None:
                    conflicting_units.append(unit)
                    if conflicts == "keep-mine":
                        kept = self.stacks[unit][: depth + 1]
                        if kept[-1].value != self.values[unit]:
                            plan[unit] = kept[-1].value, kept
                        continue
            plan[unit] = checkpoint.values[unit], checkpoint.stacks[unit]
        arguments = seq, code, conversation, everything, None, conflicts
        if conflicting_units and conflicts == "stop":
            with pytest.raises(ConflictError) as error:
                self.apis[thread].restore(*arguments)
            assert {c.key.split(":")[-1] for c in error.value.conflicts} == set(conflicting_units)
            return
        tip = self.create_checkpoint(thread, "tip", everything=everything)
        result = self.apis[thread].restore(*arguments)
        self.apply_plan(thread, checkpoint, plan)
        for name in (THREADS if everything else [thread]) if conversation else ():
            self.messages[name] = list(checkpoint.messages[name])
        self.finish_restore(result, tip, plan)

    def finish_restore(self, result, tip, plan):
        if not result.tip:
            assert not plan
            return
        listed = self.apis["A"].checkpoints(all_threads=True)
        threads = [c.thread for c in listed if c.seq >= result.tip]
        self.invalidate_undo(threads)
        self.record_tip(result, tip, plan, threads)

    @precondition(lambda self: self.undo_records)
    @rule(data=st.data())
    def undo(self, data):
        """Undo a restore that no later prompt or operation of its threads follows."""
        thread = data.draw(st.sampled_from(sorted(self.undo_records)))
        tip, written_values, threads = self.undo_records[thread]
        with Rewind(self.root, thread) as api:
            if any(self.values[u] not in (v, tip.values[u]) for u, v in written_values.items()):
                with pytest.raises(ConflictError):
                    api.undo()
                return
            api.undo()
        plan = {
            u: (tip.values[u], tip.stacks[u])
            for u in written_values
            if self.values[u] != tip.values[u]
        }
        self.apply_plan(tip.thread, tip, plan)
        for name in threads:
            self.messages[name] = list(tip.messages[name])
        self.invalidate_undo(threads)

    @invariant()
    def check_workspace(self):
        actual = {
            n: (self.root / n).read_text().removesuffix(BINARY_SUFFIX)
            for n in FILES
            if (self.root / n).exists()
        }
        actual |= {
            c["id"]: c["source"]
            for c in notebooks.read_notebook(self.root / "n.ipynb")["cells"][1:]
        }
        assert actual == {unit: value for unit, value in self.values.items() if value}
        for thread, api in self.apis.items():
            contents = [message["content"].split("\n\n[Rewind]")[0] for message in api.messages()]
            assert contents == self.messages[thread]


TestAgainstTheModel = RestoreStateMachine.TestCase
TestAgainstTheModel.settings = settings(
    max_examples=int(os.environ.get("REWIND_EXAMPLES", "60")),
    phases=[Phase.generate],
    stateful_step_count=30,
)
