"""Hooks, the shell, the API and a later server reach kernels that no server manages."""

import json
import os
import stat
from collections import defaultdict
from pathlib import Path

from jupyter_rewind import Rewind
from jupyter_rewind.diagnostics.merge import MergeCode
from jupyter_rewind.errors import BusyError
from jupyter_rewind.kernel_client.discovery import connect_to_kernel, list_registrations
from tests.support.diagnostics import raises_code
from tests.support.editor_kernel import EditorKernel, wait_for_run
from tests.support.kernels import Kernel
from tests.support.server import Server, wait_until
from tests.support.terminal import MINIMAL_SERVER_OPTIONS, run_cli

WAIT_FOR_FILE = "import os, time\nwhile not os.path.exists('../go'): time.sleep(0.01)"


def list_runtime_files():
    return list(Path(os.environ["JUPYTER_RUNTIME_DIR"], "rewind-kernels").iterdir())


def test_rewinding_a_hook_turn_removes_its_variables_and_keeps_the_users(root, agent, kernel):
    kernel.run("before = [1]")
    agent.prompt("Load it")
    kernel.run_as_agent("df = 'frame'; before.append(2)")
    kernel.run("mine = 1")
    agent.stop()
    result = run_cli("last", cwd=root)
    fates = {variable["name"]: variable["fate"] for variable in result["variables"]}
    assert (fates["df"], fates["before"], fates["mine"]) == ("removed", "restored", "kept")
    assert kernel.evaluate("'df' in dir(), before, mine") == "(False, [1], 1)"


def test_prompt_does_not_wait_for_a_capture_which_precedes_the_first_cell(root, agent, kernel):
    kernel.run_silently("""
        import os, time
        class Slow:
            def __reduce__(self):
                while not os.path.exists("../go"): time.sleep(0.01)
                return (int, ())
        x, z_slow = 1, [Slow()] * 10**4
    """)
    agent.prompt("Change it")
    cell = kernel.send_cell("x = 2", is_editor=False)
    (root.parent / "go").touch()
    kernel.wait_for_result(cell)
    agent.stop()
    run_cli("last", cwd=root)
    assert kernel.evaluate("x") == "1"


def test_busy_kernel_holds_no_prompt_and_is_interrupted_on_request(root, agent, kernel, client):
    cell = kernel.start_cell(f"x = 1\n{WAIT_FOR_FILE}")
    agent.prompt("Change it")
    (root.parent / "go").touch()
    kernel.wait_for_result(cell)
    kernel.run_as_agent("x = 2")
    agent.stop()
    cell = kernel.start_cell("time.sleep(600)")
    with raises_code(MergeCode.CELL_RUNNING, BusyError):
        client.restore("last")
    client.restore("last", confirm=True)
    assert "KeyboardInterrupt" in kernel.wait_for_result(cell).error
    assert kernel.evaluate("x") == "1"


def test_registration_is_private_and_removed_once_stale(root, kernel, client):
    (registration,) = list_registrations(str(root))
    (file,) = list_runtime_files()
    assert registration.path == str(root / "n.ipynb")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert stat.S_IMODE(Path(registration.address).parent.stat().st_mode) == 0o700
    with connect_to_kernel(registration, timeout=60) as connection:
        connection.sendall(b"0" * len(registration.token) + b"\n")
        assert connection.recv(1) == b""
    assert list_registrations(str(root / "other")) == []
    kernel.kill()
    assert client.save().failed is None
    assert (list_runtime_files(), Path(registration.address).parent.exists()) == ([], False)


def test_kernels_without_a_notebook_belong_to_their_working_directory(root, rewind):
    (root / "sub").mkdir()
    with EditorKernel(root / "sub") as first, EditorKernel(root / "sub") as second:
        with rewind.turn("Define"):
            first.run_as_agent("import os; os.chdir('/'); a = 1")
            second.run_as_agent("b = 1")
        removed = {
            (v.path, v.name) for v in rewind.restore("last").variables if v.fate == "removed"
        }
        assert removed == {("sub/<kernel>", "a"), ("sub/<kernel>", "os"), ("sub/<kernel 2>", "b")}
        first.run("x = 1")
        wait_for_run(rewind, lambda: second.run("y = 1"))
        first.run("%rewind undo-run")
        assert (first.evaluate("'x' in dir()"), second.evaluate("y")) == ("False", "1")


def test_widget_restores_the_kernel_that_shows_it(root, kernel, rewind):
    with rewind.turn("Define"):
        kernel.run_as_agent("x = 1")
    kernel.run("%rewind")

    def find_model(**fields):
        """Return the comm id and the state of the newest widget that has `fields`."""
        states = defaultdict(dict)
        for message in kernel.iopub_messages:
            if message["msg_type"] in ("comm_open", "comm_msg"):
                content = message["content"]
                states[content["comm_id"]] |= content["data"].get("state", {})
        return [item for item in states.items() if fields.items() <= item[1].items()][-1]

    def update_model(comm_id, **state):
        data = {"method": "update", "state": state, "buffer_paths": []}
        kernel.wait_for_result(kernel.send_message("comm_msg", {"comm_id": comm_id, "data": data}))

    update_model(find_model(_model_name="SelectModel")[0], index=0)
    label = "Restore code and conversation"
    update_model(find_model(_model_name="ToggleButtonModel", description=label)[0], value=True)
    # A click after input waits until the browser has followed this link.
    _, link = find_model(_model_name="DirectionalLinkModel")
    update_model(link["target"][0].removeprefix("IPY_MODEL_"), value=1)
    assert kernel.evaluate("'x' in dir()") == "False"


def test_later_server_captures_each_kernel_once(root, tmp_path, kernel):
    with Rewind(root) as client:
        wait_for_run(client, lambda: kernel.run("x = 1"))
    with (
        Server(root, tmp_path, MINIMAL_SERVER_OPTIONS, app="server") as server,
        Rewind(root, "agent") as rewind,
    ):
        managed = Kernel(server, "managed.ipynb")
        with rewind.turn("Define"):
            kernel.run_as_agent("a = 1")
            managed.run("b = 1")
        assert [json.loads(file.read_text())["pid"] for file in list_runtime_files()] == [
            kernel.process.pid
        ]
        removed = [
            (v.path, v.name) for v in rewind.restore("last").variables if v.fate == "removed"
        ]
        assert sorted(removed) == [("managed.ipynb", "b"), ("n.ipynb", "a")]
        wait_for_run(rewind, lambda: kernel.run("x = 2"))
        kernel.run("%rewind undo-run")
        assert kernel.evaluate("x, 'a' in dir()") == "(1, False)"
        assert wait_until(lambda: rewind.status().server)
