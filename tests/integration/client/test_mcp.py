"""`jupyter rewind mcp` with the SDK's client, real hooks and real kernels."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import StdioServerParameters

from jupyter_rewind import Rewind
from jupyter_rewind.diagnostics.mcp import SavepointCode
from tests.support import notebooks
from tests.support.editor_kernel import EditorKernel
from tests.support.kernels import Kernel, run_server
from tests.support.mcp_client import connect_mcp_client, parse_saved_seq, start_mcp_server
from tests.support.shell import run_turn
from tests.support.terminal import Hooks, isolate_from_installed_agents

READ_ONLY_TOOLS = {"rewind_list", "rewind_show", "rewind_diff", "rewind_blame", "rewind_read"}


@pytest.fixture(autouse=True)
def isolated_agents(tmp_path, monkeypatch):
    isolate_from_installed_agents(tmp_path, monkeypatch)


def get_sdk_python(major_version):
    python = Path(sys.executable if major_version == 1 else f"{sys.prefix}/modes/mcp/bin/python")
    if not python.exists():
        pytest.skip("tests/run creates the environment with version 2 of the SDK")
    return python


@pytest.mark.parametrize("sdk_version", [1, 2])
def test_each_tool_answers(root, rewind, sdk_version):
    (root / "a.txt").write_text("old\n")
    seq = run_turn(rewind, root, "echo new > a.txt")
    with start_mcp_server(root, python=get_sdk_python(sdk_version)) as client:
        tools = client.list_tools()
        assert tools.keys() == {*READ_ONLY_TOOLS, "rewind_save", "rewind_rollback"}
        assert {name for name in tools if tools[name].annotations.readOnlyHint} == READ_ONLY_TOOLS
        assert tools["rewind_read"].inputSchema["required"] == ["rev", "path"]
        assert all(tool.description for tool in tools.values())

        assert "echo new" in client.call_tool("rewind_list", path="a.txt")
        assert "+new" in client.call_tool("rewind_show")
        assert "-old" in client.call_tool("rewind_diff", rev=seq, paths=["a.txt"])
        assert "echo new > a.txt 1| new" in client.call_tool("rewind_blame", target="a.txt")
        assert client.call_tool("rewind_read", rev=str(seq), path="a.txt") == "old\n"
        assert "b.txt" in client.call_tool("rewind_read", rev=seq, path="b.txt", is_error=True)
        assert "path" in client.call_tool("rewind_read", rev=seq, is_error=True)
        assert "jupyter rewind install" in client.call_tool("rewind_save", is_error=True)

        with rewind.turn("Experiment"):
            savepoint = parse_saved_seq(client.call_tool("rewind_save"))
            (root / "a.txt").write_text("tried\n")
            client.call_tool("rewind_rollback", checkpoint=savepoint)
    assert (root / "a.txt").read_text() == "new\n"


def test_an_agent_that_passes_on_only_home_and_path(root, rewind):
    script = (
        "import os, subprocess, sys; env = {name: os.environ[name] for name in ('HOME', 'PATH')}; "
        "subprocess.run([sys.executable, '-m', 'jupyter_rewind.client.cli', 'mcp'], env=env)"
    )
    parameters = StdioServerParameters(
        command=sys.executable, args=["-c", script], cwd=root / "own", env=dict(os.environ)
    )
    (root / "own").mkdir()
    (root / "outer.txt").write_text("outer")
    with rewind.turn("Experiment"), connect_mcp_client(parameters) as client:
        seq = parse_saved_seq(client.call_tool("rewind_save"))
        answer = client.call_tool("rewind_read", rev=seq, path="../outer.txt", is_error=True)
        assert "--all-projects" in answer


def test_the_server_exits_silently_at_the_end_of_its_input(root):
    command = [sys.executable, "-m", "jupyter_rewind.client.cli", "mcp"]
    process = subprocess.run(command, cwd=root, input="", capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (0, ""), process.stderr


def test_a_missing_sdk_is_reported(root):
    script = "import sys; sys.modules['mcp'] = None; import jupyter_rewind.client.cli as c; "
    command = [sys.executable, "-c", f"{script}sys.exit(c.main(['mcp']))"]
    process = subprocess.run(command, cwd=root, input="", capture_output=True, text=True)
    assert (process.returncode, process.stdout) == (1, "")
    assert 'hint: run pip install "jupyter-rewind[mcp]"' in process.stderr


def run_experiment(directory, hooks, client, run_as_agent, run_as_user, evaluate):
    """Roll back a file and variables in a hook's turn, and then restore the whole turn."""
    run_as_user("rows = [1]")
    hooks.prompt("Experiment")
    run_as_agent("rows.append(2)")
    hooks.report_tool_call("execute_cell")
    seq = parse_saved_seq(client.call_tool("rewind_save", label="two rows"))
    hooks.report_tool_call("mcp__rewind__rewind_save", label="two rows")
    (directory / "tried.txt").write_text("tried")
    hooks.report_tool_call("Write", file_path=str(directory / "tried.txt"))
    run_as_user("mine = 42")
    run_as_agent("rows.clear(); tried = 1")

    answer = client.call_tool("rewind_rollback", checkpoint=seq)

    assert answer.startswith(str(SavepointCode.ROLLED_BACK(seq=seq, changes="1 file, 2 variables")))
    assert evaluate("str((rows, mine, 'tried' in globals()))") == "([1, 2], 42, False)"
    assert not (directory / "tried.txt").exists()
    run_as_agent("rows.append(3)")
    hooks.report_tool_call("execute_cell")
    hooks.stop()
    with Rewind(directory, thread=hooks.thread) as rewind:
        assert [message["content"] for message in rewind.messages()] == ["Experiment", "Done."]
        result = rewind.restore("last", conversation=False)
    assert result.complete and not result.commands
    assert evaluate("str((rows, mine))") == "([1], 42)"


def test_rollback_without_a_server(root):
    notebooks.write_notebook(root / "n.ipynb", [])
    with EditorKernel(root, "n.ipynb") as kernel, start_mcp_server(root) as client:

        def evaluate(expression):
            return kernel.evaluate(expression).strip("'")

        run_experiment(root, Hooks(root), client, kernel.run_as_agent, kernel.run, evaluate)


def test_rollback_with_a_server(tmp_path):
    with run_server(tmp_path) as server:
        root, kernel = server.root, Kernel(server, "n.ipynb")
        hooks = Hooks(root)
        with start_mcp_server(root) as client:
            run_experiment(root, hooks, client, kernel.run, kernel.run_as_user, kernel.evaluate)

            # An agent with no hooks, in one of the server's terminals, owns none of its turns.
            server.request("POST", "api/rewind/begin", {"thread": "rest", "prompt": "Other"})
            assert server.request("POST", "api/rewind/caller", {"pids": [server.process.pid]}) == []
            server.request("POST", "api/rewind/end", {"thread": "rest"})

            hooks.prompt("Another experiment")
            seq = parse_saved_seq(client.call_tool("rewind_save"))
            kernel.run("rows = None")
            # Unlike a hook's step, a save waits until the variables have arrived.
            client.call_tool("rewind_save")
            kernel.start_cell("__import__('threading').Event().wait()", id=kernel.users_id())
            answer = client.call_tool("rewind_rollback", checkpoint=seq, is_error=True)
            assert "a cell is running in n.ipynb" in answer and "--confirm" not in answer
            kernel.interrupt()
