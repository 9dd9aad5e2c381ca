"""The line diff: correctness, minimality and growth."""

import random

import pytest

from jupyter_rewind.text.diff import Difference, find_differences, group_differences


def apply_differences(old, new):
    """Return `old` after its differences from `new`, and the number of edited lines."""
    result, index, edit_count = [], 0, 0
    for number, (old_start, old_end, new_start, new_end) in enumerate(find_differences(old, new)):
        assert old_start > index or not number
        result += [*old[index:old_start], *new[new_start:new_end]]
        index, edit_count = old_end, edit_count + old_end - old_start + new_end - new_start
    return [*result, *old[index:]], edit_count


def count_minimal_edits(old, new):
    row = [0] * (len(new) + 1)
    for item in old:
        previous, row = row, [0]
        for index, other in enumerate(new):
            row.append(previous[index] + 1 if item == other else max(row[-1], previous[index + 1]))
    return len(old) + len(new) - 2 * row[-1]


def test_short_sequences_get_a_minimal_diff():
    generator = random.Random(0)
    for _ in range(1500):
        alphabet = "abcdefg"[: generator.randint(1, 7)]
        old, new = (generator.choices(alphabet, k=generator.randrange(25)) for _ in range(2))
        assert apply_differences(old, new) == (new, count_minimal_edits(old, new))


class CountedLine(int):
    """Counts comparisons and hashes, which measures work without a clock."""

    operation_count = 0

    def __eq__(self, other):
        CountedLine.operation_count += 1
        return int(self) == int(other)

    def __hash__(self):
        CountedLine.operation_count += 1
        return int(self)


def create_pair(shape, length):
    """Return two versions, and an upper bound on the edits between them."""
    generator = random.Random(1)
    old = list(range(length))
    if shape == "every other line":
        return old, [line if line % 2 else -line - 1 for line in old], length
    if shape == "shuffled":
        return old, generator.sample(old, length), 2 * length
    if shape == "periodic":
        old = [line % 3 for line in old]
    else:
        old = generator.choices(range(2 if shape == "two values" else 50), k=length)
    return old, [old[i - 1] if i % 10 == 5 else line for i, line in enumerate(old)], length // 5


@pytest.mark.parametrize(
    "shape", ["every other line", "shuffled", "periodic", "two values", "fifty values"]
)
def test_work_grows_linearly_and_the_diff_stays_short(shape):
    counts = []
    for length in (3000, 12_000):
        old, new, max_edit_count = create_pair(shape, length)
        result, edit_count = apply_differences(old, new)
        assert result == new
        assert edit_count <= 1.1 * max_edit_count
        CountedLine.operation_count = 0
        find_differences(list(map(CountedLine, old)), list(map(CountedLine, new)))
        counts.append(CountedLine.operation_count)
    assert counts[1] < 5 * counts[0]


def test_long_insertion_among_repeated_lines_is_one_difference():
    generator = random.Random(2)
    old, inserted = generator.choices("ab", k=4000), generator.choices("ab", k=1000)
    new = ["b" if old[0] == "a" else "a", *old[1:2000], *inserted, *old[2000:-1], "c"]
    assert apply_differences(old, new)[1] <= 1004 * 1.05


def test_insertion_takes_its_last_equivalent_position():
    assert find_differences("xcabz", "ycababz") == [Difference(0, 1, 0, 1), Difference(4, 4, 4, 6)]


def test_differences_whose_context_overlaps_share_a_hunk():
    differences = find_differences("abcdefghij", "AbcDefgHij")
    assert [len(group) for group in group_differences(differences, 1)] == [2, 1]
