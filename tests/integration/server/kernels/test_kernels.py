"""Kernels that are busy, dead, interrupted, of another language, or waiting for Rewind."""

import os
import signal

import pytest

from jupyter_rewind.api.errors import ConflictError
from jupyter_rewind.diagnostics.merge import MergeCode
from jupyter_rewind.diagnostics.server import KernelStateCode
from jupyter_rewind.errors import BusyError
from tests.support import notebooks
from tests.support.kernels import needs_old_python, open_harness
from tests.support.server import wait_until


def create_gate(harness):
    """Return code that blocks until a file outside the workspace exists, and that file."""
    file = harness.server.tmp / f"{harness.directory.name}.gate"
    code = f"while not __import__('os').path.exists({str(file)!r}): __import__('time').sleep(0.01)"
    return code, file


def run_as_user(harness, code):
    """Return the outcome of a cell, also if it fails."""
    return harness.kernel.wait_for_result(
        harness.kernel.send_cell(code, id=harness.kernel.users_id())
    )


def join_skip_reasons(result):
    return " ".join(skipped.reason for skipped in result.skipped)


def test_busy_kernel_does_not_delay_a_prompt_and_its_capture_is_marked_late(any_harness):
    harness = any_harness
    blocking_code, gate_file = create_gate(harness)
    # It fails, which aborts the cells that are queued behind it.
    cell = harness.kernel.start_cell(
        f"{blocking_code}\nx = 'theirs'; 1 / 0", id=harness.kernel.users_id()
    )
    with harness.rewind.turn("Change x") as turn:
        gate_file.touch()
        harness.kernel.wait_for_result(cell)
        harness.rewind.save()
        harness.run("x = 'the agent'")
    harness.restore(turn.seq)
    assert harness.evaluate("x") == "theirs"
    cells = KernelStateCode.USER_CELLS(count="1 cell")
    assert (
        str(KernelStateCode.LATE_CAPTURE(path=harness.kernel.path, cells=cells))
        in harness.result.notes
    )


def test_turn_waits_for_queued_agent_cells_but_not_for_user_cells(any_harness):
    harness = any_harness
    blocking_code, gate_file = create_gate(harness)
    other = harness.open_notebook("other.ipynb")

    with harness.rewind.turn("Queue cells") as turn:
        other.start_cell("import time; time.sleep(999)", id=other.users_id())
        harness.kernel.start_cell(blocking_code)
        harness.kernel.send_cell("first = 1")
        harness.kernel.send_cell("open('out.csv', 'w').close()")
    assert harness.rewind.checkpoints()[-1].running
    gate_file.touch()
    wait_until(lambda: not harness.rewind.checkpoints()[-1].running)
    assert (harness.directory / "out.csv").exists()
    other.interrupt()
    harness.restore(turn.seq, confirm=True, conflicts="overwrite")
    assert not harness.evaluate("'first' in globals()")


def test_restore_requires_confirmation_to_interrupt_a_cell(any_harness):
    harness = any_harness
    harness.run("x, y = 1, 1")
    seq = harness.run_turn("x = 2")
    cell = harness.kernel.start_cell(
        "import time; y = 2; time.sleep(999)", id=harness.kernel.users_id()
    )
    assert harness.restore(seq, dry_run=True) == {"x": "restored"}
    with pytest.raises(BusyError):
        harness.restore(seq)
    harness.restore(seq, confirm=True)
    assert "KeyboardInterrupt" in harness.kernel.wait_for_result(cell).error
    assert harness.evaluate("x") == 1


def test_restore_interrupts_only_kernels_with_uncaptured_agent_cells(any_harness):
    harness, forever = any_harness, "import time; time.sleep(999)"
    other = harness.open_notebook("other.ipynb")
    harness.run("x = 1")
    training = other.start_cell(forever, id=other.users_id())
    with harness.rewind.turn("Change x") as turn:
        harness.run("x = 2")
        harness.kernel.start_cell(forever, id=harness.kernel.users_id())
    with pytest.raises(BusyError) as error:
        harness.restore(turn.seq)
    assert error.value.diagnostic == MergeCode.CELL_RUNNING(paths=harness.kernel.path)
    harness.restore(turn.seq, confirm=True, conflicts="overwrite")
    assert harness.evaluate("x") == 1
    assert harness.server.request("GET", f"api/kernels/{other.id}")["execution_state"] == "busy"
    other.interrupt()
    other.wait_for_result(training)


@pytest.mark.parametrize(
    ("signal_number", "reason"), [(signal.SIGINT, "interrupted"), (signal.SIGKILL, "the kernel")]
)
def test_aborted_capture_is_reported_and_files_are_restored(harness, signal_number, reason):
    _, reached = create_gate(harness)
    harness.run(f"""
        import os, time
        class Slow:
            def __reduce__(self):
                if not os.path.exists({str(reached)!r}):
                    open({str(reached)!r}, "w").close()
                    while True: time.sleep(0.01)
                return Slow, ()
        slow = Slow()
    """)
    pid = harness.evaluate("os.getpid()")
    with harness.rewind.turn("Write a file") as turn:
        wait_until(reached.exists)
        os.kill(pid, signal_number)
        (harness.directory / "made.txt").touch()
    harness.restore(turn.seq, confirm=True)
    assert not (harness.directory / "made.txt").exists()
    assert reason in join_skip_reasons(harness.result)


def test_non_python_kernel_skips_only_variables(server):
    with open_harness(server, "echo") as harness:
        with harness.rewind.turn("Write a file") as turn:
            harness.run("hello")
        assert (harness.directory / "heard.log").read_text() == "hello"
        harness.restore(turn.seq)
        assert not (harness.directory / "heard.log").exists()
        assert str(KernelStateCode.NOT_PYTHON(language="echo")) in join_skip_reasons(harness.result)


def test_variables_are_restored_after_a_server_restart(harness):
    harness.run("x = [1]")
    seq = harness.run_turn("x.clear(); tmp = 1")
    harness.server.restart()
    harness.kernels.clear()
    assert harness.restore(seq)["x"] == "restored"
    assert harness.open_notebook("work.ipynb").evaluate("x, 'tmp' in globals()") == [[1], False]


def test_magic_restores_its_own_kernel_and_comments_out_its_line(any_harness):
    harness = any_harness
    harness.run("x = [1]")
    seq = harness.run_turn("x.clear(); tmp = 1")
    listing = run_as_user(harness, "%rewind list")
    assert "Change things" in listing.text and not listing.reply["payload"]
    restored = run_as_user(harness, f"%rewind {seq}\nprint('now', x)")
    assert "list 0 items → 1 item" in restored.text and "now [1]" in restored.text
    assert restored.reply["payload"] == [
        {"source": "set_next_input", "text": f"# %rewind {seq}\nprint('now', x)", "replace": True}
    ]
    failed = run_as_user(harness, "%rewind 99999")
    assert failed.reply["status"] == "error" and "99999" in failed.text
    in_block = run_as_user(harness, "if x:\n    %rewind undo  # a comment")
    assert in_block.reply["payload"][0]["text"] == "if x:\n    pass  # %rewind undo  # a comment"
    assert harness.evaluate("x, tmp") == [[], 1]


@needs_old_python
def test_magic_works_in_the_first_cell_without_the_package(server):
    with open_harness(server, "old") as harness:
        harness.kernel.run_as_user("%rewind save at-once")
        harness.kernel.restart()
        assert "at-once" in harness.kernel.run_as_user("%rewind")
        harness.run("""
            import importlib.util, sys, ipykernel
            assert sys.version_info[:2] == (3, 9) and ipykernel.version_info[0] == 6
            assert not any(map(importlib.util.find_spec, ["jupyter_rewind", "cloudpickle"]))
        """)


def test_magic_serves_a_capture_queued_behind_its_cell(any_harness):
    harness = any_harness
    blocking_code, gate_file = create_gate(harness)
    harness.run("x = 1")
    seq = harness.run_turn("x = 2")
    cell = harness.kernel.start_cell(
        f"{blocking_code}\n%rewind {seq}", id=harness.kernel.users_id()
    )
    with harness.rewind.turn("While it is busy") as late:
        pass
    gate_file.touch()
    assert not harness.kernel.wait_for_result(cell).error
    assert harness.evaluate("x") == 1
    harness.restore(late.seq, everything=True)
    assert harness.evaluate("x") == 2


def test_python_api_works_from_a_cell(harness):
    harness.kernel.run_as_user("""
        from jupyter_rewind import Rewind
        x, mine = [1], 1
        with Rewind(".", thread="in-a-cell") as rewind:
            with rewind.turn("Clear it") as turn:
                x.clear(); tmp = 1
            mine = 2
            rewind.restore(turn.seq)
        assert (x, mine, "tmp" in globals()) == ([1], 2, False)
    """)


@pytest.mark.parametrize("in_subshell", [False, True])
def test_widget_callback_restores_its_own_kernel(harness, in_subshell):
    harness.run("x = 1")
    seq = harness.run_turn("x = 2")
    harness.run(f"""
        import ipywidgets
        from jupyter_rewind import Rewind
        button = ipywidgets.Button()
        button.on_click(lambda _: Rewind(".").restore({seq}))
    """)
    click = {"method": "custom", "content": {"event": "click"}}
    message = {"comm_id": harness.evaluate("button.model_id"), "data": click}
    header = {"subshell_id": harness.kernel.create_subshell()} if in_subshell else {}
    harness.kernel.wait_for_result(harness.kernel.send_message("comm_msg", message, **header))
    assert harness.evaluate("x") == 1


def test_rerunning_an_agent_cell_is_not_a_user_edit(harness):
    harness.run("import os; noise = b''")
    seq = harness.run_turn("noise = os.urandom(8)")
    harness.kernel.run_as_user("noise = os.urandom(8)")
    assert harness.restore(seq)["noise"] == "restored"
    assert harness.evaluate("len(noise)") == 0


def test_variables_from_an_agent_written_cell_are_restored_after_a_user_run(harness):
    notebook, code = harness.directory / "work.ipynb", "rows.pop(); extra = 1"
    harness.run("rows = [1, 2]")
    with harness.rewind.turn("Write a cell") as turn:
        notebooks.write_notebook(
            notebook,
            [notebooks.create_cell(code, "a")],
            **notebooks.read_notebook(notebook)["metadata"],
        )
    harness.kernel.run_as_user(code)
    harness.kernel.run_as_user("mine = 1")
    harness.restore(turn.seq)
    assert harness.evaluate("rows, 'extra' in dir(), mine") == [[1, 2], False, 1]


def test_change_through_a_function_is_attributed_to_the_user(harness):
    harness.kernel.run_as_user("results = []\n\ndef log(x):\n    results.append(x)")
    harness.kernel.run_as_user("print(results)")
    seq = harness.run_turn("results.append('agent')")
    harness.kernel.run_as_user("log('mine')")
    harness.kernel.run_as_user("print(results)")
    with pytest.raises(ConflictError) as error:
        harness.restore(seq)
    assert [conflict.name for conflict in error.value.conflicts] == ["results"]
