"""Seeded interleavings of a user, an agent and Rewind on one open notebook."""

import itertools
import os
import random
from urllib.error import HTTPError

import pytest

from tests.support import notebooks
from tests.support.browser import post_request
from tests.support.replica import RESYNC_LOG_TEXT, assert_consistent, get_content

SEEDS = [int(seed) for seed in os.environ.get("REWIND_MODEL_SEEDS", "1 2").split()]


class Scenario:
    """The agent only rewrites a cell's first line, so all typed text must stay in the notebook."""

    def __init__(self, project, seed):
        self.project, self.random = project, random.Random(seed)
        self.notebook = project.create_notebook(*(f"print('start {n}')" for n in range(3)))
        self.numbers = itertools.count()
        self.typed_tokens = set()
        self.turn_seqs = []

    def choose_cell(self):
        return self.random.randrange(len(self.notebook.sources)) + 1

    def create_token(self):
        self.typed_tokens.add(token := f"user_{next(self.numbers)}_")
        return token

    def rewrite_source(self, source):
        return "\n".join([f"print('agent {next(self.numbers)}')", *source.split("\n")[1:]])

    def type_text(self):
        self.notebook.type_text(self.choose_cell(), f"\nprint('{self.create_token()}')")

    def add_cell(self):
        self.notebook.add_cell_below(self.choose_cell(), f"pass\n'{self.create_token()}'")

    def move_cell(self):
        self.notebook.focus_cell(self.choose_cell())
        self.project.tab.execute_command(f"notebook:move-cell-{self.random.choice(['up', 'down'])}")

    def run_cell(self):
        self.notebook.run_cell(self.choose_cell())

    def save_notebook(self):
        self.notebook.save()

    def reload_page(self):
        if self.project.server.shared or self.random.random() < 0.5:
            self.notebook.save()
        else:
            # The discarded text is in the checkpoint that followed the previous step.
            self.typed_tokens = {
                token for token in self.typed_tokens if token in self.project.file.read_text()
            }
        self.notebook = self.notebook.reload()

    def write_file(self):
        """A turn edits the file, as a terminal agent does."""
        number = next(self.numbers)
        outputs = self.random.choice([[], [f"{number}\n"], [f"{number}\n", "second\n"]])
        if self.random.random() < 0.5:
            self.notebook.save()
        with self.project.run_turn() as seq:
            count = len(notebooks.read_sources(self.project.file))
            index = self.random.randrange(count)
            is_new = self.random.random() < 0.3
            source = self.rewrite_source(
                "" if is_new else notebooks.read_sources(self.project.file)[index]
            )
            fields = notebooks.create_cell(source, outputs=outputs, execution_count=1000 + number)
            notebooks.update_cells(
                self.project.file,
                lambda cells: (
                    cells.insert(index, fields | {"id": f"agent-{number}"})
                    if is_new
                    else cells[index].update(fields)
                ),
            )
        self.project.tab.wait_until(lambda: source in self.notebook.sources, "the written cell")
        self.turn_seqs.append(seq)

    def edit_in_tab(self):
        """A turn edits and runs a cell through the tab's commands, as Jupyter AI does."""
        number = self.choose_cell()
        with self.project.run_turn() as seq:
            source = self.rewrite_source(self.notebook.sources[number - 1])
            self.notebook.set_cell_as_agent(number, source)
            self.notebook.run_cell_as_agent(number)
            self.notebook.wait_until_idle()
        self.turn_seqs.append(seq)

    def restore_turn(self):
        if self.turn_seqs:
            self.project.restore(self.random.choice(self.turn_seqs[-3:]), conflicts="keep-mine")

    def restore_new_turn(self):
        self.notebook.save()
        expected = get_content(self.notebook.cells)
        self.random.choice([self.write_file, self.edit_in_tab])()
        self.project.restore(self.turn_seqs[-1])
        self.notebook.wait_for_content(expected, get_content)

    def undo_restore(self):
        self.restore_turn() if self.random.random() < 0.5 else None
        before = get_content(self.notebook.cells)
        try:
            post_request(self.project.server, "undo", thread=self.project.name)
        except HTTPError as error:
            assert error.code < 500
            assert get_content(self.notebook.cells) == before

    def get_steps(self):
        return [
            *(self.type_text, self.add_cell, self.move_cell, self.run_cell, self.write_file) * 2,
            *(self.edit_in_tab, self.restore_turn, self.restore_new_turn, self.undo_restore) * 2,
            self.save_notebook,
            self.reload_page,
        ]


@pytest.mark.parametrize("seed", SEEDS)
def test_tab_matches_checkpoint_and_typed_text_survives(project, seed):
    scenario = Scenario(project, seed)
    steps = scenario.get_steps() * 2
    scenario.random.shuffle(steps)
    for step in steps:
        print(step.__name__)
        step()
        assert_consistent(scenario.notebook)
        text = "\n".join(scenario.notebook.sources)
        assert [token for token in scenario.typed_tokens if token not in text] == []
    assert RESYNC_LOG_TEXT not in project.read_log().lower()
