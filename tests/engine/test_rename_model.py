"""Seeded sequences of renames and edits by a user and two threads."""

import itertools
import random
from contextlib import nullcontext

import pytest

from jupyter_rewind import Rewind
from tests.support.notebooks import read_directory
from tests.support.shell import read_texts

DIRECTORIES = ["", "d/", "e/", "d/sub/"]
NAMES = ["a", "b", "c", "f"]


class RandomEditor:
    """Each line that it writes is unique, and starts with its author."""

    def __init__(self, root, seed):
        self.root, self.random, self.numbers = root, random.Random(seed), itertools.count()

    def format_line(self, author):
        return f"{author} {next(self.numbers)}\n"

    def choose_free_path(self):
        paths = (self.root / (directory + name) for directory in DIRECTORIES for name in NAMES)
        path = self.random.choice([path for path in paths if not path.exists()])
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def create_file(self, author):
        self.choose_free_path().write_text("".join(self.format_line(author) for _ in range(6)))

    def edit(self, author):
        first, second = (
            self.root / p for p in self.random.sample(sorted(read_texts(self.root)), 2)
        )
        action = self.random.choice(
            ["create", "insert", "move", "move", "swap", "directory", "both"]
        )
        if action == "create" and len(read_texts(self.root)) < 8:
            self.create_file(author)
        if action in ("insert", "both"):
            lines = first.read_text().splitlines(keepends=True)
            lines.insert(self.random.randrange(len(lines)), self.format_line(author))
            first.write_text("".join(lines))
        if action in ("move", "both"):
            first.rename(self.choose_free_path())
        if action == "swap":
            first.rename(self.root / "temporary")
            second.rename(first)
            (self.root / "temporary").rename(second)
        old, new = (self.root / name for name in self.random.sample(["d", "e", "g"], 2))
        if action == "directory" and old.exists() and not new.exists():
            old.rename(new)


def list_lines(root, *authors):
    lines = (line for text in read_texts(root).values() for line in text.splitlines())
    return sorted(line for line in lines if line.startswith(authors))


@pytest.mark.parametrize("seed", [*range(10), 12, 64, 110])
def test_restore_keeps_each_foreign_line_once_and_undo_is_exact(root, rewind, seed):
    editor, seqs = RandomEditor(root, seed), []
    for _ in range(3):
        editor.create_file("initial")
    with Rewind(root, "other") as other:
        for author in ["agent", *editor.random.choices(["agent", "agent", "user", "other"], k=7)]:
            thread = {"agent": rewind, "other": other}.get(author)
            with thread.turn("Edit") if thread else nullcontext() as turn:
                editor.edit(author)
            seqs += [turn.seq] if author == "agent" else []
            if not thread:
                rewind.save()
    seq, before = editor.random.choice(seqs), read_directory(root)
    foreign_lines = list_lines(root, "initial", "user", "other")
    operation = editor.random.choice([rewind.restore, rewind.revert])
    if operation(seq, dry_run=True).conflicts:
        operation(seq, conflicts="keep-mine")
        assert set(list_lines(root, "initial", "user", "other")) == set(foreign_lines)
    else:
        operation(seq)
        assert list_lines(root, "initial", "user", "other") == foreign_lines
    if read_directory(root) != before:
        rewind.undo()
        assert read_directory(root) == before
