"""Code that runs outside the main shell's cells."""

import os
import signal

import pytest

from jupyter_rewind.diagnostics.activity import ActivityCode
from jupyter_rewind.errors import BusyError
from tests.support.diagnostics import raises_code
from tests.support.server import wait_until

PRELUDE = """
    import asyncio, os, signal, socket, threading, time
    items = []
    def append_item(*_):
        items.append(1)
        open("appended", "w").close()
    def wait_and_append():
        while not os.path.exists("go"):
            time.sleep(0.01)
        append_item()
    async def await_and_append():
        while not os.path.exists("go"):
            await asyncio.sleep(0.01)
        append_item()
    def poll_and_append():
        loop = asyncio.get_event_loop()
        append_item() if os.path.exists("go") else loop.call_later(0.01, poll_and_append)
"""
STARTERS = {
    "thread": "threading.Thread(target=wait_and_append).start()",
    "task": "task = asyncio.ensure_future(await_and_append())",
    "timer": "poll_and_append()",
    "signal": "signal.signal(signal.SIGUSR1, append_item)",
}


def capture_variables(harness):
    """Return a checkpoint whose variables have arrived."""
    with harness.rewind.turn("Wait") as turn:
        pass
    harness.rewind.diff(turn.seq)
    return turn.seq


def check_next_capture_sees_item(harness):
    wait_until((harness.directory / "appended").exists)
    harness.restore(harness.run_turn("items.append(2)"))
    assert harness.evaluate("items") == [1]


@pytest.mark.parametrize("name", STARTERS)
def test_change_with_no_message_is_captured(harness, name):
    harness.run(PRELUDE)
    pid = harness.evaluate("os.getpid()")
    harness.run(STARTERS[name])
    capture_variables(harness)
    (harness.directory / "go").touch()
    if name == "signal":
        os.kill(pid, signal.SIGUSR1)
    check_next_capture_sees_item(harness)


def test_change_by_a_completion_is_captured(harness):
    harness.run(PRELUDE)
    harness.run("get_ipython().set_hook('complete_command', append_item, str_key='probe')")
    capture_variables(harness)
    request = harness.kernel.send_message("complete_request", {"code": "probe a", "cursor_pos": 7})
    harness.kernel.wait_for_result(request)
    check_next_capture_sees_item(harness)


def test_change_by_the_debugger_is_captured(harness):
    def send_request(command, **arguments):
        content = {"type": "request", "seq": 1, "command": command, "arguments": arguments}
        request = harness.kernel.send_message("debug_request", content, channel="control")
        assert harness.kernel.wait_for_result(request).reply["success"]

    harness.run(PRELUDE)
    send_request("initialize", adapterID="python", clientID="test")
    send_request("attach")
    capture_variables(harness)
    expression = "__import__('IPython').get_ipython().user_ns['append_item']()"
    send_request("evaluate", expression=expression, context="repl")
    check_next_capture_sees_item(harness)


def test_cell_in_a_subshell_is_captured(harness):
    harness.run(PRELUDE)
    subshell_id = harness.kernel.create_subshell()
    capture_variables(harness)
    harness.run("append_item()", subshell_id=subshell_id)
    check_next_capture_sees_item(harness)


def test_cell_in_a_subshell_makes_the_kernel_busy_and_stays_the_users(harness):
    kernel = harness.kernel
    harness.run(PRELUDE)
    seq = harness.run_turn("x = 1")
    options = {"id": kernel.users_id(), "subshell_id": kernel.create_subshell()}
    cell = kernel.start_cell("wait_and_append()", **options)
    with pytest.raises(BusyError):
        harness.restore(seq)
    with raises_code(ActivityCode.SUBSHELL_NOT_INTERRUPTIBLE):
        harness.restore(seq, confirm=True)
    with harness.rewind.turn("Wait"):
        (harness.directory / "go").touch()
        kernel.wait_for_result(cell)
    harness.restore(seq, conflicts="overwrite")  # Either side may have written the files.
    assert harness.evaluate("items, 'x' in dir()") == [[1], False]


def test_cell_in_a_subshell_restores_its_own_kernel(harness):
    seq = harness.run_turn("x = 1")
    code = f"__import__('jupyter_rewind').Rewind('.').restore({seq})"
    harness.run(code, subshell_id=harness.kernel.create_subshell())
    assert harness.evaluate("'x' in dir()") is False


@pytest.mark.parametrize("name", ["thread", "task"])
def test_result_names_background_code(harness, name):
    harness.run(PRELUDE)
    harness.run(STARTERS[name])
    harness.run_and_restore("x = 1")
    (harness.directory / "go").touch()
    assert ActivityCode.BACKGROUND_CODE.id in [note.code for note in harness.result.diagnostics]


def test_idle_kernel_is_not_read_again(any_harness):
    harness, log = any_harness, any_harness.directory / "reads"
    harness.run("""
        class Counted:
            def __reduce__(self):
                open("reads", "a").write("x")
                return (int, ())
        counted = Counted()
    """)

    def is_capture_free():
        size = log.stat().st_size if log.exists() else 0
        capture_variables(harness)
        return log.stat().st_size == size

    # The server can still be sending a request of its own.
    assert wait_until(is_capture_free)
