"""Merging a write to a notebook's file into its tab."""

import json

from jupyter_rewind.merge.disk_write import merge_disk_write
from tests.support.states import NOTEBOOK, create_notebook, create_state, store_notebook


def merge_into_tab(objects, base, disk, tab):
    tree_ref = create_state(objects, {NOTEBOOK: json.dumps(disk)}).files
    base_ref, tab_ref = store_notebook(objects, base), store_notebook(objects, tab)
    return merge_disk_write(objects, NOTEBOOK, tree_ref, base_ref, tab_ref, tab)["cells"]


def test_disk_write_and_unsaved_edits_are_both_kept(objects):
    base = create_notebook({"a": "a", "b": "b", "c": "c"})
    disk = create_notebook({"a": "disk a", "b": "b", "c": "disk c", "d": "disk d"})
    tab = create_notebook({"a": "a", "b": "tab b", "c": "tab c"})
    cells = merge_into_tab(objects, base, disk, tab)
    assert [cell["source"] for cell in cells] == ["disk a", "tab b", "tab c", "disk c", "disk d"]
    assert len({cell["id"] for cell in cells}) == 5
    assert cells[1] is tab["cells"][1]


def test_edited_cell_survives_deletion_on_the_other_side(objects):
    base = create_notebook({"a": "a", "b": "b", "c": "c"})
    disk = create_notebook({"a": "disk a", "b": "b"})
    tab = create_notebook({"b": "b", "c": "tab c"})
    cells = merge_into_tab(objects, base, disk, tab)
    assert [cell["source"] for cell in cells] == ["disk a", "b", "tab c"]


def test_file_cannot_mark_a_cell_as_trusted(objects):
    base, disk = create_notebook({"a": "a"}), create_notebook({"a": "a", "b": "b"})
    disk["cells"][1]["metadata"] = {"trusted": True}
    assert merge_into_tab(objects, base, disk, base)[1]["metadata"] == {}


def test_disk_write_and_unsaved_edit_of_one_cell_merge_by_lines(objects):
    base, disk, tab = (create_notebook({"a": s}) for s in ("a\nb\nc", "A\nb\nc", "a\nb\nc\nd"))
    cells = merge_into_tab(objects, base, disk, tab)
    assert [(cell["id"], "".join(cell["source"])) for cell in cells] == [("a", "A\nb\nc\nd")]
