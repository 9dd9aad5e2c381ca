import json

import pytest
from nbformat.sign import NotebookNotary

from jupyter_rewind.server.documents.saved_file import check_saved_file, normalize_notebook

OUTPUT = {"output_type": "stream", "name": "stdout", "text": "1"}


def create_notebook(**fields):
    cell = {"id": "a", "cell_type": "code", "source": "x", "metadata": {}} | fields
    notebook = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    return normalize_notebook(notebook)


def check_file(file_bytes, notebook):
    is_saved, signature = check_saved_file(file_bytes, notebook, NotebookNotary(secret=b"secret"))
    return is_saved, bool(signature)


def test_normalization_joins_lines_and_fills_in_defaults():
    (cell,) = create_notebook(source=["a\n", "b"], attachments={})["cells"]
    assert (cell["source"], cell["outputs"], cell["execution_count"]) == ("a\nb", [], None)
    assert "attachments" not in cell


def test_unknown_cell_type_becomes_raw():
    assert create_notebook(cell_type="sql")["cells"][0]["cell_type"] == "raw"


@pytest.mark.parametrize("is_trusted", [True, False])
def test_file_with_outputs_is_signed_only_if_they_were_trusted(is_trusted):
    file_bytes = json.dumps(create_notebook(outputs=[OUTPUT])).encode()
    notebook = create_notebook(id="other", outputs=[OUTPUT], metadata={"trusted": is_trusted})
    assert check_file(file_bytes, notebook) == (True, is_trusted)


@pytest.mark.parametrize(
    "file_bytes", [b"{", b"{}", json.dumps(create_notebook(source="y")).encode()]
)
def test_different_or_malformed_file_is_not_saved(file_bytes):
    assert check_file(file_bytes, create_notebook()) == (False, False)
