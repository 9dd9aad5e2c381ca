import base64
import json
import random

import pytest

from jupyter_rewind.storage import notebook_chunker
from jupyter_rewind.storage.content_store import ContentStore
from jupyter_rewind.storage.sweep import sweep_chunks

SORTED_KEYS = "cell_type", "execution_count", "id", "metadata", "outputs", "source"


def create_image(rng, size):
    return {"image/png": base64.b64encode(rng.randbytes(size)).decode()}


def create_cells(keys, output_keys, count=100, size=30_000):
    rng, cells = random.Random(0), []
    for index in range(count):
        output = {"data": create_image(rng, size), "metadata": {}, "output_type": "display_data"}
        outputs = [{key: output[key] for key in output_keys}]
        values = "code", index, f"c{index}", {}, outputs, [f"plot({index})"]
        cell = dict(zip(SORTED_KEYS, values, strict=True))
        cells.append({key: cell[key] for key in keys})
    return cells


def measure_edits(store, cells, edit_count):
    """Return the bytes that one-line edits add, each to another version of the notebook."""
    contents, rng = ContentStore(store), random.Random(1)
    contents.put(json.dumps({"cells": cells}).encode(), notebook=True)
    before = store.added_bytes
    with store.transaction():
        for index in range(edit_count):
            (cell := rng.choice(cells))["source"].append(f"x = {index}\n")
            if "execution_count" in cell:
                cell["execution_count"] += 1000
            ref = contents.put(data := json.dumps({"cells": cells}).encode(), notebook=True)
    assert contents.get(ref) == data
    assert ContentStore(store).put(data, notebook=True) == ref
    return store.added_bytes - before


@pytest.mark.parametrize(
    "keys",
    [
        SORTED_KEYS,
        SORTED_KEYS[::-1],
        ("cell_type", "source", "metadata", "id", "execution_count", "outputs"),
        ("outputs", "execution_count", "source", "id", "cell_type", "metadata"),
    ],
)
def test_an_edit_stores_no_output_again_for_any_key_order(store, keys):
    cells = create_cells(keys, ("output_type", "data", "metadata"), count=40)
    assert measure_edits(store, cells, 20) < 20 * 2500


def test_a_hundred_edits_store_as_little_as_with_sorted_keys(store):
    def measure_store(output_keys):
        before = store.added_bytes
        measure_edits(store, create_cells(SORTED_KEYS, output_keys, count=50), 100)
        size = store.added_bytes - before
        sweep_chunks(store, set())
        return size

    sorted_size = measure_store(("data", "metadata", "output_type"))
    assert measure_store(("output_type", "data", "metadata")) < 1.05 * sorted_size


def test_an_edit_of_a_notebook_with_no_outputs_stores_no_attachment_again(store):
    rng = random.Random(0)
    cells = [
        {"attachments": {"a": create_image(rng, 50_000)}, "cell_type": "markdown", "source": []}
        for _ in range(50)
    ]
    assert measure_edits(store, cells, 20) < 20 * 2500


def test_an_edit_hashes_few_of_many_equal_segments(store, monkeypatch):
    cells = create_cells(SORTED_KEYS, ("data", "metadata", "output_type"), count=4000, size=30)
    for cell in cells:
        cell["outputs"] *= 3
    contents = ContentStore(store)
    contents.put(json.dumps(cells).encode(), notebook=True)
    cells[2000]["source"].append("edited")
    calls, hash_data = [], notebook_chunker.xxh3_128_intdigest
    monkeypatch.setattr(
        notebook_chunker, "xxh3_128_intdigest", lambda data: calls.append(1) or hash_data(data)
    )
    assert contents.get(contents.put(data := json.dumps(cells).encode(), notebook=True)) == data
    assert len(calls) < len(cells)


@pytest.mark.parametrize("seed", range(3))
def test_the_ref_of_an_edited_notebook_does_not_depend_on_the_cache(store, seed):
    rng, contents = random.Random(seed), ContentStore(store)

    def create_fragment():
        size = rng.choice([10, 60, 60, 300, 300, 300, 5000, 5000, 40_000, 300_000])
        return rng.randbytes(size) + rng.choice([b'"output', b'"output', b'"source"', b""])

    fragments = [create_fragment() for _ in range(80)]
    with store.transaction():
        for _ in range(15):
            index = rng.randrange(len(fragments))
            fragments[index : index + rng.randrange(3)] = [create_fragment(), rng.choice(fragments)]
            ref = contents.put(data := b"".join(fragments), notebook=True)
            assert ref == ContentStore(store).put(data, notebook=True)
    assert contents.get(ref) == data
