"""The wiring of the widget's controls to its model."""

from contextlib import closing

import pytest
from ipywidgets import HTML, Button, Checkbox, Dropdown, RadioButtons, Select, Textarea

from jupyter_rewind.api.requests import CheckpointsRequest
from jupyter_rewind.client.connection import Connection
from jupyter_rewind.client.widget.actions import Action
from jupyter_rewind.client.widget.model import PickerModel
from jupyter_rewind.client.widget.view import Picker
from jupyter_rewind.commands.declaration import CommandContext
from tests.support import notebooks


@pytest.fixture
def open_picker(root):
    def select_checkpoint(seq):
        picker = Picker(PickerModel(connection, CommandContext, CheckpointsRequest()))
        find_controls(picker, Select)[0].value = seq
        return picker

    with closing(Connection(root)) as connection:
        yield select_checkpoint


def find_controls(widget, control_type):
    """Return the visible widgets of `control_type` in `widget`."""
    if widget.layout.display == "none":
        return []
    children = getattr(widget, "children", ())
    found = [control for child in children for control in find_controls(child, control_type)]
    return [widget, *found] if isinstance(widget, control_type) else found


def find_labeled(picker, label):
    controls = find_controls(picker, object)
    return next(control for control in controls if getattr(control, "description", "") == label)


def echo_barrier(picker):
    """Do what the browser does once it has sent all earlier input."""
    picker.barrier.echo.value = picker.barrier.request.value


def get_html(picker):
    return "".join(html.value for html in find_controls(picker, HTML))


def test_checkboxes_and_conflict_controls_decide_the_restore(root, rewind, open_picker):
    (root / "a").write_text("old\n")
    with rewind.turn("Write"):
        for name in "abc":
            (root / name).write_text("agent\n")
    (root / "a").write_text("user\n")
    picker = open_picker(1)
    assert "Write  (3 files)" in picker._repr_mimebundle_()["text/plain"]
    button, checkbox = find_labeled(picker, Action.BOTH), find_labeled(picker, "- b")
    assert button.disabled
    checkbox.value = False
    find_controls(picker, Dropdown)[0].value = "edited"
    find_controls(picker, Textarea)[0].value = "typed\n"
    assert "2 files" in get_html(picker)
    button.value = True
    echo_barrier(picker)
    assert {path.name: path.read_text() for path in root.iterdir()} == {
        "a": "typed\n",
        "b": "agent\n",
    }
    assert (button.comm, checkbox.comm, find_controls(picker, Select)[0].value) == (None,) * 3


def test_summary_includes_the_typing_that_its_click_overtook(rewind, open_picker):
    with rewind.turn("Talk"):
        pass
    picker = open_picker(1)
    find_controls(picker, RadioButtons)[0].value = Action.SUMMARIZE_FROM
    button = find_labeled(picker, Action.SUMMARIZE_FROM)
    assert button.disabled
    (editor,) = find_controls(picker, Textarea)
    editor.value = "t"
    button.value = True
    editor.value = "typed"
    echo_barrier(picker)
    assert rewind.messages()[0]["content"].endswith("typed")


def test_long_list_has_pages_and_one_checkbox_for_all(root, rewind, open_picker):
    with rewind.turn("Write"):
        for index in range(25):
            (root / str(index)).write_text("x")
    picker = open_picker(1)
    assert len(find_controls(picker, Checkbox)) == 21
    find_labeled(picker, "All changes").value = False
    find_controls(picker, Button)[0].click()
    assert [checkbox.value for checkbox in find_controls(picker, Checkbox)] == [False] * 26
    assert find_labeled(picker, Action.BOTH).disabled


def test_preview_shows_images_and_escapes_user_markup(root, rewind, open_picker):
    markup = '"><script>alert(1)</script>'
    outputs = [
        {"output_type": "display_data", "data": data, "metadata": {}}
        for data in ({"image/png": "AAAA" + markup}, {"text/html": markup, "text/plain": markup})
    ]
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    with rewind.turn(markup):
        notebooks.write_notebook(root / "n.ipynb", [notebooks.create_cell(markup, "a", outputs)])
        (root / "<b>$").write_text(markup)
    picker = open_picker(1)
    assert 'src="data:image/png;base64,AAAA&quot;' in get_html(picker)
    assert "<script" not in get_html(picker)
    assert find_labeled(picker, "- &lt;b&gt;<span>$</span>").description_allow_html
