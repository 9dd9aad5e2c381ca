import io
import json
import random
from contextlib import closing

import pytest

from jupyter_rewind.history.notebook_reader import NotebookReader
from jupyter_rewind.notebook.outline import OutlineParser
from jupyter_rewind.storage.chunk_store import DATA_KIND, ChunkStore
from jupyter_rewind.storage.content_store import ContentStore
from tests.support.notebooks import create_cell


@pytest.fixture
def contents(tmp_path):
    with closing(ChunkStore(tmp_path / "store")) as store, store.transaction():
        yield ContentStore(store)


@pytest.fixture
def read_refs(monkeypatch):
    """The data chunks that are read from any store."""
    refs, iter_chunks = [], ChunkStore.iter_chunks

    def record_refs(store, batch):
        refs.extend(ref for ref in batch if ref[0] == DATA_KIND)
        return iter_chunks(store, batch)

    monkeypatch.setattr(ChunkStore, "iter_chunks", record_refs)
    return refs


def create_cells(count):
    return [create_cell(f"x = {index}", f"id{index}", [f"{index} " * 40]) for index in range(count)]


def encode_notebook(cells, **keys):
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, **keys}, indent=1).encode()


def assert_reads_like_json(reader, contents, data):
    ref = contents.put(data, notebook=True)
    assert reader.parse_outline(ref) == OutlineParser().parse_outline(data)
    notebook = reader.open_notebook(ref)
    assert repr({**notebook, "cells": list(notebook["cells"])}["cells"]) == repr(
        json.loads(data)["cells"]
    )
    assert notebook["metadata"] == json.loads(data)["metadata"]


@pytest.mark.parametrize("seed", range(4))
def test_each_version_reads_as_if_it_were_the_first(contents, seed):
    rng, cells, reader = random.Random(seed), create_cells(12), NotebookReader(contents)
    for number in range(40):
        index = rng.randrange(len(cells) + 1)
        markdown = {"cell_type": "markdown", "metadata": {}, "source": rng.choice("aé")}
        choices = [markdown, create_cell(f"y = {number}"), *cells]
        cells[index : index + rng.randrange(3)] = rng.choices(choices, k=rng.randrange(4))
        assert_reads_like_json(reader, contents, encode_notebook(cells))


@pytest.mark.parametrize(
    "edit",
    [
        lambda data: data.replace(b'{\n "cells"', b'{"cells": [], "metadata": {"a"')[:-1] + b"}}",
        lambda data: data.replace(b'"nbformat": 4', b'"cells": [], "metadata": {}'),
        lambda data: data.replace(b'"x = 5"', b'"x", "value": NaN'),
        lambda data: data.replace(b'"nbformat": 4', b'"custom": 1'),
        lambda data: b"\xef\xbb\xbf" + data,
    ],
    ids=["cells in metadata", "two lists", "not strict", "unknown key", "byte order mark"],
)
def test_known_chunks_in_another_context_are_parsed_in_it(contents, edit):
    reader, data = NotebookReader(contents), encode_notebook(create_cells(10))
    assert_reads_like_json(reader, contents, data)
    assert edit(data) != data
    assert_reads_like_json(reader, contents, edit(data))


def test_a_truncated_version_of_a_known_notebook_is_invalid(contents):
    reader, data = NotebookReader(contents), encode_notebook(create_cells(10))
    reader.parse_outline(contents.put(data, notebook=True))
    for length in range(0, len(data), 97):
        with pytest.raises(ValueError):
            reader.parse_outline(contents.put(data[:length], notebook=True))


def test_an_edit_reads_only_the_chunks_around_it(contents, read_refs):
    reader, cells = NotebookReader(contents), create_cells(500)
    old_data = encode_notebook(cells)
    reader.parse_outline(old_ref := contents.put(old_data, notebook=True))
    assert len(read_refs) >= 500
    read_refs.clear()
    cells[250] = create_cell("edited")
    ref = contents.put(data := encode_notebook(cells), notebook=True)
    assert reader.parse_outline(ref).cells[250].text == "edited"
    assert reader.open_notebook(ref)["cells"][100] == cells[100]
    assert b"".join(reader.iter_content(ref, old_ref, io.BytesIO(old_data))) == data
    assert len(read_refs) < 30


@pytest.mark.parametrize("edit", [bytes.upper, lambda data: data[1:], lambda data: b""])
def test_a_file_with_other_content_does_not_change_the_copy(contents, edit):
    reader, data = NotebookReader(contents), encode_notebook(create_cells(10))
    reader.parse_outline(ref := contents.put(data, notebook=True))
    assert b"".join(reader.iter_content(ref, ref, io.BytesIO(edit(data)))) == data


def test_reading_every_cell_reads_each_chunk_about_once(contents, read_refs):
    cells = create_cells(300)
    ref = contents.put(encode_notebook(cells), notebook=True)
    notebook = NotebookReader(contents).open_notebook(ref)
    chunk_count = len(read_refs)
    assert notebook["cells"][:] == cells
    assert len(read_refs) < 2.5 * chunk_count
