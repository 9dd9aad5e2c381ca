"""History queries on a kernel that an editor started, with no server."""

from jupyter_rewind.api.inspection import LoadRequest
from jupyter_rewind.diagnostics.inspection import VariableCode
from tests.support import notebooks
from tests.support.diagnostics import raises_code
from tests.support.editor_kernel import EditorKernel


def test_queries_work_with_the_kernel_and_after_it_is_gone(rewind, root):
    notebooks.write_notebook(root / "n.ipynb", [])
    with EditorKernel(root, "n.ipynb") as kernel:
        for code in ("rows = [1]", "rows.append(2)"):
            with rewind.turn(code) as turn:
                kernel.run_as_agent(code)
        table = kernel.run("%rewind trace len(rows)")
        assert [row.split()[-1] for row in table.splitlines()[1:]] == ["1", "2"]
        assert kernel.run("%rewind blame rows").startswith(f"{turn.seq} rows.append(2)")
        kernel.run("%rewind load last rows --as first")
        rewind._run(LoadRequest(turn.seq, "rows", "second"))
        assert kernel.evaluate("first, second, rows") == "([1], [1], [1, 2])"
        rewind.restore(turn.seq)
        assert kernel.evaluate("first, second, rows") == "([1], [1], [1])"
        rewind.undo()
        rewind.diff(turn.seq)  # This waits for the capture that follows the undo.
    assert [point.value for point in rewind.trace("rows")] == ["[1]", "[1, 2]"]
    assert rewind.load_variable("last", "rows") == [1]
    assert rewind.blame("rows")[0].seq == turn.seq
    with raises_code(VariableCode.LOAD_NEEDS_KERNEL):
        rewind._run(LoadRequest(turn.seq, "rows"))
