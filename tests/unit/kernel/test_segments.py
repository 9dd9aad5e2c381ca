"""Large containers load as the same graph of objects, although they are pickled in segments."""

import random

import pytest

from tests.support.scans import create_budget, import_payload, load_variables, scan_variables


@pytest.fixture(autouse=True)
def short_segments(monkeypatch):
    monkeypatch.setattr(import_payload("segments"), "SEGMENT_LENGTH", 3)


def describe_graph(value, numbers):
    """Return a description that is equal for two graphs only if they share the same objects."""
    if not isinstance(value, list | dict | set):
        return value
    if id(value) in numbers:
        return "object", numbers[id(value)]
    numbers[id(value)] = len(numbers)
    if isinstance(value, dict):
        return [(key, describe_graph(item, numbers)) for key, item in value.items()]
    return value if isinstance(value, set) else [describe_graph(item, numbers) for item in value]


def create_variables(seed):
    rng, containers = random.Random(seed), []
    share_probability = rng.choice([0, 0.01, 0.05, 0.2])

    def create_value(depth):
        if containers and rng.random() < share_probability:
            return rng.choice(containers)
        kind, length = rng.choice([list, dict, set, str]), rng.choice([0, 2, 7, 11])
        if kind is str or depth == 3:
            return f"text {length}"
        containers.append(container := kind(range(length)) if kind is set else kind())
        for index in range(0 if kind is set else length):
            item = create_value(depth + 1)
            container.append(item) if kind is list else container.update({index: item})
        return container

    return {name: create_value(0) for name in "abc"}


@pytest.mark.parametrize("seed", range(8))
def test_variables_load_as_the_same_graph(seed):
    for index in range(25):
        variables = create_variables(f"{seed}-{index}")
        loaded = load_variables(scan_variables(variables))
        actual = describe_graph([loaded[name] for name in variables], {})
        assert actual == describe_graph([*variables.values()], {})


def test_references_from_elsewhere_do_not_change_the_value():
    rows = [{"name": f"row {index}" * 99, "tags": [index]} for index in range(20)]
    [before] = scan_variables({"rows": rows}).groups
    references = rows[4], rows[9]["name"], rows[15]["tags"]
    [after] = scan_variables({"rows": rows}).groups
    assert references and after.value == before.value


def test_only_the_segment_that_another_variable_shares_joins_the_main_memo():
    rows = [{"id": index} for index in range(30)]
    context = import_payload("pickler").PicklingContext(create_budget(), {}, "process", {})
    aliases = import_payload("aliasing").AliasTracker({})
    pickler = import_payload("segments").Segmenter(context, aliases).pickle_roots([rows, rows[-1]])
    memoized_ids = pickler.memo.copy().keys()
    assert [row["id"] for row in rows if id(row) in memoized_ids] == [27, 28, 29]


def test_a_long_shared_string_is_stored_once():
    result = scan_variables({"texts": ["x" * 100_000] * 30})
    assert sum(len(result.new_chunks[ref]) for ref in result.groups[0].refs) < 110_000
