import contextlib
import json

import pytest
from hypothesis import given

from jupyter_rewind.diagnostics.history import NotebookCode
from jupyter_rewind.notebook.outline import OutlineParser, parse_notebook
from tests.support.fuzz import JSON
from tests.support.notebooks import create_cell


def parse_cell(cell):
    return OutlineParser().parse_outline(json.dumps({"cells": [cell]}).encode())


@given(JSON)
def test_any_json_parses_or_raises_value_error(value):
    for data in (value, {"cells": value}, {"cells": [value]}):
        with contextlib.suppress(ValueError):
            text = json.dumps(data).encode()
            outline = OutlineParser().parse_outline(text)
            assert len(outline.cells) == len(parse_notebook(text)["cells"])


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b'{"cells": ' + b"[" * 100_000, NotebookCode.NESTED_TOO_DEEPLY),
        (b'{"cells": 1}', NotebookCode.NO_CELL_LIST),
        (b'{"cells": [1]}', NotebookCode.MALFORMED_CELLS),
    ],
    ids=["nested", "no list", "malformed"],
)
def test_invalid_notebook_raises_with_its_reason(data, code):
    with pytest.raises(ValueError) as error:
        OutlineParser().parse_outline(data)
    assert error.value.args == (code(),)


def test_running_and_saving_keep_the_edit_key():
    original = parse_cell(create_cell("a\nb", metadata={"size": 1.0}))
    metadata = {"size": 1, "tags": [], "trusted": True}
    saved = parse_cell(create_cell(["a\r\n", "b"], "id", ["output"], metadata=metadata))
    assert saved.get_edit_key() == original.get_edit_key()
    assert saved.get_content_key() != original.get_content_key()
