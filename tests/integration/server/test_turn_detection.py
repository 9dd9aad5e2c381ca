"""Agents that announce no prompt. Cases with an open tab are in e2e/test_outside.py."""

import json
import re
import subprocess
from contextlib import contextmanager

import pytest

from tests.support import notebooks
from tests.support.browser import get_mode_python, post_request, run_turn
from tests.support.kernels import Kernel
from tests.support.server import Server, wait_until
from tests.support.terminal import MINIMAL_SERVER_OPTIONS


def wait_for_baseline(server):
    """Wait until the server has a state to compare changes with."""
    wait_until(lambda: not post_request(server, "status")["reading"])
    post_request(server, "save", thread="mine")


def wait_for_auto_turns(server, after=0):
    """Return the auto turns after checkpoint `after`, once there are some and all have ended."""

    def get_ended_turns():
        found = [
            entry
            for entry in post_request(server, "checkpoints")
            if entry["kind"] == "auto" and entry["seq"] > after
        ]
        return found if all(entry["outcome"] for entry in found) else None

    return wait_until(get_ended_turns)


def test_external_writes_and_executions_open_auto_turns(root, tmp_path):
    notebooks.write_notebook(root / "n.ipynb", ["a", "b"])
    original = (root / "n.ipynb").read_bytes()
    with Server(root, tmp_path, MINIMAL_SERVER_OPTIONS, app="server") as server:
        wait_for_baseline(server)
        notebooks.set_source(root / "n.ipynb", 0, "agent")
        (root / "beside.txt").write_text("the agent's")
        (first, *_) = wait_for_auto_turns(server)
        assert first["prompt"] == "Before an agent changed n.ipynb"
        post_request(server, "restore", seq=first["seq"])
        assert (root / "n.ipynb").read_bytes() == original
        assert not (root / "beside.txt").exists()

        kernel = Kernel(server, "n.ipynb")
        with run_turn(server, "agent", "Announced") as announced:
            kernel.run("x = 1")
            notebooks.set_source(root / "n.ipynb", 1, "announced")
        (root / "notes.txt").write_text("no notebook, so no turn")
        last = post_request(server, "save", thread="mine")["seq"]
        assert last == announced + 1
        kernel.run("x = 2")
        (second,) = wait_for_auto_turns(server, last)
        assert "1 variable" in second["changed"]
        post_request(server, "restore", seq=second["seq"], exclude=["notes.txt"])
        assert notebooks.read_sources(root / "n.ipynb") == ["a", "announced"]

        # A prompt ends an auto turn, even one that has not been detected yet.
        assert kernel.evaluate("x") == 1
        notebooks.set_source(root / "n.ipynb", 0, "just before")
        with run_turn(server, "agent", "Next") as seq:
            notebooks.set_source(root / "n.ipynb", 1, "next")
        post_request(server, "restore", seq=seq)
        assert notebooks.read_sources(root / "n.ipynb") == ["just before", "announced"]
        assert post_request(server, "status")["failures"] == []


@contextmanager
def connect_over_stdio(server, python):
    """jupyter-mcp-server as a client's subprocess, which reaches Jupyter over HTTP."""
    command = [python.with_name("jupyter-mcp-server"), "start", "--transport", "stdio"]
    env = server.env | {"JUPYTER_URL": server.url.rstrip("/"), "JUPYTER_TOKEN": server.token}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, text=True, **pipes) as process:

        def send(message):
            print(json.dumps(message), file=process.stdin, flush=True)
            responses = map(json.loads, process.stdout)
            return "id" in message and next(
                response for response in responses if response.get("id") == 1
            )

        try:
            yield send
        finally:
            process.kill()


@contextmanager
def connect_over_http(server, python):
    """jupyter-mcp-server as an extension of the server."""
    yield lambda message: server.request("POST", "mcp", message)


@pytest.mark.parametrize("connect", [connect_over_http, connect_over_stdio])
def test_jupyter_mcp_server_edits_and_executions_are_restorable(root, tmp_path, connect):
    python = get_mode_python("jupyter-mcp-server")
    kernelspec = {"name": "python3", "display_name": "Python 3"}
    notebooks.write_notebook(
        root / "n.ipynb", [notebooks.create_cell("x = 1", "c1")], kernelspec=kernelspec
    )
    with (
        Server(root, tmp_path, MINIMAL_SERVER_OPTIONS, python=python) as server,
        connect(server, python) as send,
    ):

        def call_method(method, **params):
            response = send({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
            assert not response["result"].get("isError"), response

        def call_tool(name, **arguments):
            call_method("tools/call", name=name, arguments=arguments)

        kernel = Kernel(server, "n.ipynb")
        wait_for_baseline(server)
        with run_turn(server, "agent", "Set up") as before:
            kernel.run("x = 1")
        client = {"name": "test", "version": "1"}
        call_method("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        call_tool("use_notebook", notebook_name="n", notebook_path="n.ipynb", kernel_id=kernel.id)
        call_tool(
            "overwrite_cell_source", cell_index=0, cell_source="x = 2; open('out', 'w').close()"
        )
        call_tool("execute_cell", cell_index=0)
        wait_until(lambda: re.search(r'"execution_count": \d', (root / "n.ipynb").read_text()))
        assert (root / "out").exists()
        post_request(server, "diff", seq=before)
        post_request(server, "restore", seq=wait_for_auto_turns(server, before)[0]["seq"])
        assert notebooks.read_sources(root / "n.ipynb") == ["x = 1"]
        assert not (root / "out").exists()
        assert kernel.evaluate("x") == 1
        assert post_request(server, "status")["failures"] == []
