"""`undo-run` and `resume` in a kernel with no server."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from ipykernel.kernelspec import write_kernel_spec

from jupyter_rewind import ConflictError
from jupyter_rewind.diagnostics.runs import RunCode
from jupyter_rewind.engine.settings import RewindSettings
from jupyter_rewind.errors import BusyError
from tests.support import notebooks
from tests.support.diagnostics import raises_code
from tests.support.editor_kernel import EditorKernel, wait_for_run
from tests.support.server import wait_until
from tests.support.terminal import run_cli

DROP_COLUMN = 'df.drop(columns="a", inplace=True); df.to_csv("d.csv")'


@pytest.fixture
def record(kernel, client):
    return lambda code: wait_for_run(client, lambda: kernel.run(code))


def test_undo_run_restores_the_column_the_file_and_the_output(root, kernel, client, record):
    notebooks.write_notebook(root / "n.ipynb", [notebooks.create_cell(DROP_COLUMN, "c", ["old"])])
    record("import pandas as pd; df = pd.DataFrame({'a': [1], 'b': [2]}); df.to_csv('d.csv')")
    original = (root / "d.csv").read_bytes()
    run = record(DROP_COLUMN)
    assert (run.titles, run.cell_ids, run.changed) == ((DROP_COLUMN,), ("c",), "1 file, 1 variable")
    # The editor saves the output only later.
    saved = notebooks.create_cell(DROP_COLUMN, "c", ["new"], execution_count=2)
    notebooks.write_notebook(root / "n.ipynb", [saved, "typed"])
    assert client.checkpoints() == []

    kernel.run("%rewind undo-run")
    assert kernel.evaluate("list(df)") == "['a', 'b']"
    assert (root / "d.csv").read_bytes() == original
    assert notebooks.read_sources(root / "n.ipynb") == [DROP_COLUMN, "typed"]
    assert notebooks.read_outputs(root / "n.ipynb") == [["old"], []]
    assert [run.active for run in client.list_runs()] == [True, False]

    kernel.run("%rewind undo")
    assert kernel.evaluate("list(df)") == "['b']"
    assert notebooks.read_outputs(root / "n.ipynb") == [["new"], []]
    assert [run.active for run in client.list_runs()] == [True, True]
    assert [c["kind"] for c in run_cli("list", "--runs", cwd=root)].count("run") == 2


def test_undo_run_walks_back_and_keeps_edits_between_cells(root, kernel, client, record):
    record("x = 1")
    record("x = 2; import os; os.makedirs('out/deep'); open('out/deep/f', 'w').close()")
    (root / "notes.txt").write_text("mine\n")
    record("x = 3; y = 0")
    with raises_code(RunCode.TOO_FEW_RUNS):
        client.undo_run("n.ipynb", 4)
    assert client.undo_run("n.ipynb", 2, dry_run=True).changes
    assert kernel.evaluate("x") == "3"
    assert client.undo_run("n.ipynb", 2).complete
    assert kernel.evaluate("x, 'y' in dir(), 'os' in dir()") == "(1, False, False)"
    assert sorted(path.name for path in root.iterdir()) == ["n.ipynb", "notes.txt"]
    run_cli("undo-run", cwd=root)
    assert kernel.evaluate("'x' in dir()") == "False"
    with raises_code(RunCode.NO_RUNS):
        client.undo_run("n.ipynb")


def test_later_edit_of_a_written_file_is_a_conflict(root, kernel, client, record):
    record("open('f', 'w').write('first')")
    record("open('f', 'w').write('second')")
    (root / "f").write_text("edited")
    with pytest.raises(ConflictError):
        client.undo_run()
    client.undo_run(conflicts="overwrite")
    assert (root / "f").read_text() == "first"


def test_queued_cells_go_back_together_after_confirmation(kernel, client, record):
    record("x = 0")
    run = wait_for_run(
        client,
        lambda: [*map(kernel.wait_for_result, [kernel.send_cell(f"x = {n}") for n in (1, 2, 3)])],
    )
    assert len(run.titles) == 3
    with raises_code(RunCode.RUNS_GROUPED, BusyError):
        client.undo_run("n.ipynb")
    assert kernel.evaluate("x") == "3"
    client.undo_run("n.ipynb", confirm=True)
    assert kernel.evaluate("x") == "0"


def test_cell_preempts_a_capture_which_sees_no_half_changed_state(root, kernel, client, record):
    record("""
        import os, time
        class Endless:
            def __reduce__(self):
                open("reading", "w").close()
                time.sleep(0.01)
                return (list, (), None, iter([] if os.path.exists("stop") else [Endless()]))
    """)
    # Only preemption ends this capture before `max_seconds`, which would mark `slow` uncovered.
    kernel.run("slow = [Endless() for _ in range(10**4)]; step = 1")
    wait_until((root / "reading").exists)
    run = record("del slow; step = 2")
    assert len(run.titles) == 2
    client.undo_run(count=2)
    assert kernel.evaluate("'step' in dir()") == "False"


def test_resume_after_a_kill_keeps_what_was_defined_since(root, kernel, client, record):
    record("data = [1, 2]; alias = data; limit = 1; lines = (line for line in 'ab')")
    with raises_code(RunCode.NOTHING_TO_RESUME):
        client.resume("n.ipynb")
    kernel.kill()
    with EditorKernel(root, "n.ipynb") as restarted:
        restarted.run("limit = 2")
        preview = client.resume("n.ipynb", dry_run=True)
        assert {change.name for change in preview.changes} == {"data", "alias"}
        assert [item.name for item in preview.skipped] == ["lines"]
        assert not preview.complete
        restarted.run("%rewind resume")
        assert restarted.evaluate("data, alias is data, limit") == "([1, 2], True, 2)"
        restarted.run("%rewind undo")
        assert restarted.evaluate("'data' in dir(), limit") == "(False, 2)"


def test_recorder_leaves_a_home_directory_without_history_alone(root, monkeypatch):
    monkeypatch.setenv("HOME", str(root))
    with EditorKernel(root, "n.ipynb") as kernel:
        kernel.run("x = 1")
        kernel.run_silently("""
            from jupyter_rewind.kernel_client.endpoint import ENDPOINT
            ENDPOINT._recorder.close()
            assert ENDPOINT._recorder._process.wait() == 0
        """)
    assert not RewindSettings.load().stores_directory.exists()


def test_cell_source_and_credentials_are_not_stored(record):
    token = "ghp_" + "a1B2c3D4e5F6" * 3
    record(f"api_key = '{token}'")
    files = [path for path in RewindSettings.load().stores_directory.rglob("*") if path.is_file()]
    assert files
    assert not any(token.encode() in path.read_bytes() for path in files)


@pytest.mark.parametrize("kernelspec", ["python3", "named"])
@pytest.mark.parametrize("program", ["nbconvert", "papermill"])
def test_nothing_is_recorded_in_a_batch_job(root, program, kernelspec):
    write_kernel_spec(Path(os.environ["JUPYTER_DATA_DIR"], "kernels", "named"))
    code = "from jupyter_rewind.kernel_client import endpoint; print(endpoint.ENDPOINT)"
    notebooks.write_notebook(root / "n.ipynb", [notebooks.create_cell(code, "a")])
    arguments = {
        "nbconvert": ["--execute", "--inplace", f"--ExecutePreprocessor.kernel_name={kernelspec}"],
        "papermill": ["--language=python", f"--kernel={kernelspec}", "n.ipynb"],
    }
    command = [sys.executable, "-m", program, *arguments[program], "n.ipynb"]
    subprocess.run(command, cwd=root, check=True)
    assert notebooks.read_outputs(root / "n.ipynb") == [["None\n"]]
    assert not Path(RewindSettings.load().stores_directory).exists()
