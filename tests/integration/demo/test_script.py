import nbformat
import pandas as pd
from nbclient import NotebookClient

from jupyter_rewind.demo import script
from jupyter_rewind.demo.launch import copy_demo_files


def test_scripted_cells_have_the_effects_that_the_replies_describe(root):
    copy_demo_files(root)
    notebook = nbformat.read(root / script.NOTEBOOK_PATH, 4)
    sources = {cell.id: cell.source for cell in notebook.cells}
    summarize, average, remove, mark, *_ = script.SCRIPTED_TURNS
    notebook.cells = [
        nbformat.v4.new_code_cell(getattr(action, "source", None) or sources[action.cell])
        for turn in (summarize, average, mark, remove)
        for action in turn.actions
    ]
    day_count = len(pd.read_csv(root / "rides.csv"))

    NotebookClient(notebook, resources={"metadata": {"path": root}}).execute()

    assert pd.read_csv(root / "summary.csv")["count"].sum() == day_count
    assert "1010" in notebook.cells[5].outputs[0].data["text/plain"]
    assert len(pd.read_csv(root / "rides.csv")) < day_count / 2
