import pytest

from jupyter_rewind.engine.capture.ai_magic import CellRun, attribute_reply_to_model
from jupyter_rewind.history.edit_log import EditEvent, EditLog
from jupyter_rewind.notebook.outline import CellOutline, Outline

CODE = "%%ai model\nWrite a greeting"


def create_outline(**texts):
    return Outline("", tuple(CellOutline(key, text, text, "", "") for key, text in texts.items()))


@pytest.mark.parametrize(
    ("code", "expected"),
    [(f"\n{CODE}\n", "Write a greeting"), ("%%ai model\n ", None), ("%%aix\nText", None)],
)
def test_the_prompt_is_the_body_of_an_ai_cell(code, expected):
    assert CellRun("n.ipynb", "id", 0, code).prompt == expected


def test_the_output_and_the_added_cell_are_the_models():
    units = [("ask", "source"), ("ask", "outputs"), ("added", "source"), ("last", "source")]
    edit_log = EditLog(tuple(EditEvent("n.ipynb", cell, part, True) for cell, part in units))
    before = create_outline(ask=CODE, last="1")
    after = create_outline(ask=CODE, added="print('hello')", last="2")
    result = attribute_reply_to_model(edit_log, CellRun("n.ipynb", "id", 0, CODE), before, after)
    assert [event.by_user for event in result.events] == [True, False, False, True]
