"""The versions of one cell."""

from contextlib import closing

from jupyter_rewind.api.requests import CellVersionsRequest
from jupyter_rewind.engine.dispatcher import Engine
from tests.support import notebooks


def test_each_version_has_its_prompt_and_outputs(root, rewind):
    path = root / "n.ipynb"
    notebooks.write_notebook(path, [notebooks.create_cell("print(0)", "a", ["0"])])
    for number in (1, 2):
        with rewind.turn(f"Print {number}") as turn:
            notebooks.set_source(path, 0, f"print({number})")
            turn.step("edit_cell")
            notebooks.set_output(path, 0, str(number))
            turn.step("run_cell")
    with closing(Engine.open(root)) as engine:
        versions = engine.run(CellVersionsRequest("n.ipynb", "a"))

    actual = [(v.prompt, v.cell["source"], v.cell["outputs"][0]["text"]) for v in versions]
    assert actual == [
        ("Print 2", "print(2)", "2"),
        ("Print 1", "print(1)", "1"),
        (None, "print(0)", "0"),
    ]
    rewind.restore(versions[1].seq, only=[versions[1].key])
    assert (notebooks.read_sources(path), notebooks.read_outputs(path)) == (["print(1)"], [["1"]])


def test_a_version_has_the_output_of_the_active_branch(root, rewind):
    path = root / "n.ipynb"
    notebooks.write_notebook(path, [notebooks.create_cell("plot(0)", "a", ["0"])])
    with rewind.turn("Plot"):
        notebooks.set_source(path, 0, "plot(1)")
        notebooks.set_output(path, 0, "good")
    with rewind.turn("Break the data and run again") as abandoned:
        notebooks.set_output(path, 0, "broken")
    rewind.restore(abandoned.seq)
    with closing(Engine.open(root)) as engine:
        version = engine.run(CellVersionsRequest("n.ipynb", "a"))[0]
    assert (version.cell["source"], version.cell["outputs"][0]["text"]) == ("plot(1)", "good")
