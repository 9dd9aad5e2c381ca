import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jupyter_ydoc.ynotebook import YNotebook

from jupyter_rewind.server.documents.yjs_notebook import YjsNotebook


def create_cell(cell_id, source="", outputs=(), **metadata):
    return {
        "id": cell_id,
        "cell_type": "code",
        "source": source,
        "metadata": metadata,
        "outputs": list(outputs),
        "execution_count": None,
    }


def create_notebook(*cells, **metadata):
    return {"cells": list(cells), "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


@pytest.fixture(scope="module")
def open_notebook():
    notebooks = []

    def create_yjs_notebook(*cells, is_replica=False):
        document = YNotebook()
        document.set(create_notebook(create_cell("first")))
        document.ycells.clear()
        for cell in cells:
            document.append_cell(cell)
        notebooks.append(YjsNotebook(document, is_replica=is_replica))
        return notebooks[-1]

    yield create_yjs_notebook
    for yjs_notebook in notebooks:
        yjs_notebook.close()


def read_notebook(yjs_notebook):
    return asyncio.run(yjs_notebook.read())


def apply_patch(yjs_notebook, after, before=None):
    return asyncio.run(
        yjs_notebook.apply_patch(before or read_notebook(yjs_notebook), after)
    ).kept_cell_numbers


@st.composite
def generate_cells(draw):
    text = st.text("a😀\n", max_size=3)
    stream = st.builds(dict, output_type=st.just("stream"), name=st.just("stdout"), text=text)
    flags = st.dictionaries(st.sampled_from(["trusted", "collapsed"]), st.booleans())
    return [
        create_cell(cell_id, draw(text), draw(st.lists(stream, max_size=2)), **draw(flags))
        if draw(st.integers(0, 3))
        else {"id": cell_id, "cell_type": "markdown", "source": draw(text), "metadata": {}}
        for cell_id in draw(st.lists(st.sampled_from("abcdef"), unique=True))
    ]


@given(generate_cells(), generate_cells(), st.booleans())
def test_patch_reaches_its_target_and_reuses_unchanged_cells(open_notebook, old, new, is_replica):
    yjs_notebook = open_notebook(*old, is_replica=is_replica)
    before = read_notebook(yjs_notebook)
    assert apply_patch(yjs_notebook, create_notebook(*new, kind="new")) == []
    after = read_notebook(yjs_notebook)
    assert after == create_notebook(*new, kind="new")
    assert [cell.to_py()["id"] for cell in yjs_notebook.document.ycells] == [
        cell["id"] for cell in new
    ]
    assert all(a is b for a in after["cells"] for b in before["cells"] if a == b)


def test_patch_keeps_edits_made_after_its_base(open_notebook):
    yjs_notebook = open_notebook(
        create_cell("a", "1"), create_cell("b", "2"), create_cell("c", "3"), create_cell("d", "4")
    )
    before = read_notebook(yjs_notebook)
    for index in (0, 1, 2):
        yjs_notebook.document.ycells[index]["source"].insert(1, " typed")
    yjs_notebook.document.append_cell(create_cell("e", "new"))

    kept = apply_patch(
        yjs_notebook,
        create_notebook(create_cell("a", "old"), create_cell("c", "3"), create_cell("d", "old")),
        before,
    )

    assert kept == [1, 2]
    sources = [cell["source"] for cell in read_notebook(yjs_notebook)["cells"]]
    assert sources == ["1 typed", "2 typed", "3 typed", "old", "new"]


def test_values_that_yjs_cannot_hold_are_converted_as_in_a_browser(open_notebook):
    yjs_notebook = open_notebook(create_cell("a"))
    values = {"nan": float("nan"), "huge": 10**30, "endless": 10**400, "lone": "\ud800", "whole": 3}
    apply_patch(yjs_notebook, create_notebook(create_cell("a", "\udc00", **values), **values))
    expected = {"nan": None, "huge": 1e30, "endless": None, "lone": "\ufffd", "whole": 3}
    assert read_notebook(yjs_notebook) == create_notebook(
        create_cell("a", "\ufffd", **expected), **expected
    )


def test_cells_with_duplicate_ids_are_patched_separately(open_notebook):
    yjs_notebook = open_notebook(create_cell("a", "1"), create_cell("a", "2"))
    first, second = read_notebook(yjs_notebook)["cells"]
    apply_patch(yjs_notebook, create_notebook(first, {**second, "source": "restored"}))
    assert [cell["source"] for cell in read_notebook(yjs_notebook)["cells"]] == ["1", "restored"]
