"""Checkpoints of the user's cells in a kernel that the server manages."""

import os
import signal

from jupyter_rewind import Rewind
from jupyter_rewind.diagnostics.runs import RunCode
from tests.support.diagnostics import raises_code
from tests.support.server import wait_until


def record_run(harness, code):
    notebook = harness.directory / "work.ipynb"
    count = len(harness.rewind.list_runs(notebook))
    harness.kernel.run_as_user(code)
    return wait_until(lambda: harness.rewind.list_runs(notebook)[count:])[0]


def test_undo_run_restores_variables_and_files(any_harness):
    harness, file = any_harness, any_harness.directory / "d.csv"
    record_run(harness, "columns = ['a', 'b']; open('d.csv', 'w').write('a,b')")
    run = record_run(harness, "columns.remove('a'); open('d.csv', 'w').write('b')")
    assert run.changed == "1 file, 1 variable"
    output = harness.kernel.run_as_user("%rewind undo-run")
    assert (harness.evaluate("columns"), file.read_text()) == (["a", "b"], "a,b"), output


def test_manual_checkpoint_covers_the_files_that_cells_wrote(harness):
    data, notes = harness.directory / "d.csv", harness.directory / "notes.md"
    record_run(harness, "open('d.csv', 'w').write('old')")
    harness.kernel.run_as_user("%rewind save")
    seq = harness.rewind.checkpoints(all_threads=True)[-1].seq
    record_run(harness, "open('d.csv', 'w').write('new')")
    notes.write_text("mine")
    output = harness.kernel.run_as_user(f"%rewind {seq}")
    assert (data.read_text(), notes.read_text()) == ("old", "mine")
    assert "notes.md" in output


def test_manual_checkpoint_covers_what_another_thread_wrote_through_its_kernel(harness):
    data, script = harness.directory / "d.csv", harness.directory / "script.py"
    record_run(harness, "open('d.csv', 'w').write('old')")
    harness.kernel.run_as_user("%rewind save")
    seq = harness.rewind.checkpoints(all_threads=True)[-1].seq
    with Rewind(harness.directory, thread="another") as agent, agent.turn("Overwrite it"):
        harness.run("open('d.csv', 'w').write('new')")
        script.write_text("print()")
    output = harness.kernel.run_as_user(f"%rewind {seq}")
    assert (data.read_text(), script.exists()) == ("old", True)
    assert "script.py" in output


def test_runs_stay_the_users_and_are_no_turns(harness):
    record_run(harness, "mine = 1")
    with harness.rewind.turn("Change things") as turn:
        harness.run("theirs = 1")
        record_run(harness, "mine = 2")
    record_run(harness, "mine = 3; other = 1")
    assert [c.seq for c in harness.rewind.checkpoints()] == [turn.seq]
    harness.rewind.undo_run("work.ipynb")
    fates = harness.restore("last")
    assert (fates["theirs"], fates["mine"]) == ("removed", "kept")
    harness.rewind.undo_run("work.ipynb")
    assert harness.evaluate("mine, 'theirs' in dir(), 'other' in dir()") == [1, False, False]


def test_agent_cells_are_no_runs(harness):
    harness.run_turn("x = 1")
    with raises_code(RunCode.NO_RUNS):
        harness.rewind.undo_run("work.ipynb")


def test_undo_run_refuses_while_a_cell_runs(harness):
    record_run(harness, "x = 1")
    cell = harness.kernel.start_cell("import time; time.sleep(600)", id=harness.kernel.users_id())
    with raises_code(RunCode.KERNEL_BUSY):
        harness.rewind.undo_run("work.ipynb")
    harness.kernel.interrupt()
    harness.kernel.wait_for_result(cell)


def test_cell_preempts_a_capture(any_harness):
    harness = any_harness
    # Creating the notebook began an unannounced turn, whose last capture no cell could preempt.
    with harness.rewind.turn("Do nothing"):
        harness.kernel.run_as_user("""
            import time
            class Slow:
                def __reduce__(self):
                    open("reading", "w").close()
                    time.sleep(0.01)
                    return (int, ())
            slow = [Slow() for _ in range(10**5)]
        """)
        wait_until((harness.directory / "reading").exists)
        assert len(record_run(harness, "del slow").titles) == 2


def test_resume_after_a_kill(harness):
    record_run(harness, "data = [1, 2]")
    os.kill(harness.evaluate("__import__('os').getpid()"), signal.SIGKILL)
    harness.kernel.restart()
    harness.kernel.run_as_user("%rewind resume")
    assert harness.evaluate("data") == [1, 2]
