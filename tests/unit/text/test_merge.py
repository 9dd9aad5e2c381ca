"""The three-way merge of lines, against `git merge-file`."""

import random
import subprocess
from pathlib import Path

import pytest

from jupyter_rewind.text.lines import split_lines
from jupyter_rewind.text.merge import apply_regions, merge_lines

CASE_COUNT = 300
# The standard library's sources change only with Python, unlike this project's.
SOURCES = [
    Path(random.__file__).with_name(name)
    for name in ("textwrap.py", "shlex.py", "queue.py", "csv.py")
]


def edit_lines(generator, lines, label, *, is_ambiguous):
    """Return `lines` after random edits. Ambiguous ones copy, move and delete repeated lines."""
    lines = list(lines)
    for number in range(generator.randint(1, 6)):
        start = generator.randrange(len(lines))
        end, source = start + generator.randrange(4), generator.randrange(len(lines))
        new_lines = [f"{label} {number} {index}\n" for index in range(generator.randrange(4))]
        if is_ambiguous and generator.random() < 0.5:
            new_lines = [*lines[source : source + generator.randrange(6)], *new_lines, "\n"]
        if is_ambiguous or all(lines.count(line) == 1 for line in lines[start:end]):
            lines[start:end] = new_lines
    return lines


def run_git_merge(directory, **versions):
    """Return git's merged text, or None for a conflict."""
    for name, lines in versions.items():
        (directory / name).write_text("".join(lines), encoding="utf-8")
    command = ["git", "merge-file", "--stdout", "ours", "base", "theirs"]
    process = subprocess.run(command, cwd=directory, capture_output=True, check=False)
    assert not process.stderr
    return None if process.returncode else process.stdout.decode()


@pytest.mark.parametrize("is_ambiguous", [False, True])
def test_merge_agrees_with_git(tmp_path, is_ambiguous):
    generator, outcomes = random.Random(0), []
    for _ in range(CASE_COUNT):
        base = split_lines(generator.choice(SOURCES).read_text(encoding="utf-8"))
        ours, theirs = (edit_lines(generator, base, n, is_ambiguous=is_ambiguous) for n in "AB")
        regions = merge_lines(base, ours, theirs)
        has_conflict = any(region.their_lines is not None for region in regions)
        merged = None if has_conflict else "".join(apply_regions(ours, regions))
        outcomes.append((merged, run_git_merge(tmp_path, base=base, ours=ours, theirs=theirs)))
    conflict_count, git_conflict_count = (side.count(None) for side in zip(*outcomes, strict=True))
    assert 0 < conflict_count <= git_conflict_count < CASE_COUNT / 2
    compared = [pair for pair in outcomes if None not in pair or not is_ambiguous]
    assert all(merged == expected for merged, expected in compared)


@pytest.mark.parametrize(
    ("ours", "theirs", "kept", "overwritten"),
    [
        ("Abcd", "abCd", "AbCd", "AbCd"),
        ("Abcd", "aBcd", "Abcd", "aBcd"),
        ("aXcd", "aXcD", "aXcD", "aXcD"),
        ("abXcd", "abYcd", "abXcd", "abYcd"),
        ("acd", "aBcd", "acd", "aBcd"),
    ],
)
def test_edits_conflict_if_they_overlap_or_touch(ours, theirs, kept, overwritten):
    regions = merge_lines("abcd", ours, theirs)
    assert "".join(apply_regions(ours, regions)) == kept
    regions = [r if r.their_lines is None else r._replace(lines=r.their_lines) for r in regions]
    assert "".join(apply_regions(ours, regions)) == overwritten


def test_only_lf_and_cr_end_a_line():
    assert split_lines("a\fb\x85\u2028\r\nc\rd\n\ne") == [
        "a\fb\x85\u2028\r\n",
        "c\r",
        "d\n",
        "\n",
        "e",
    ]
    assert (split_lines(""), split_lines("a\f")) == ([], ["a\f"])
