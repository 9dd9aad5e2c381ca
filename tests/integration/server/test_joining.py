"""The Python API and the CLI alongside real servers."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from jupyter_client import BlockingKernelClient

from jupyter_rewind import Rewind, RewindError
from jupyter_rewind.client import remote
from jupyter_rewind.diagnostics.client import ClientCode
from jupyter_rewind.diagnostics.storage import StorageCode
from tests.support import notebooks
from tests.support.server import Server, wait_until
from tests.support.store import store_contains

WITHOUT_MCP = ["--ServerApp.jpserver_extensions=jupyter_server_mcp=False"]


def test_server_adopts_the_history_of_a_nested_directory(root, tmp_path):
    inner = root / "inner"
    inner.mkdir()
    with Rewind(inner, "agent") as rewind, rewind.turn("Before any server") as turn:
        (inner / "a").write_text("agent")
        turn.reply("Done")
    (root / "outer").write_text("never covered then")
    with Server(root, tmp_path, WITHOUT_MCP, base_url="/some/base/", app="server") as server:
        with Rewind(inner, "agent") as rewind:
            assert rewind.status().server
            assert [(entry.seq, entry.prompt) for entry in rewind.checkpoints()] == [
                (turn.seq, "Before any server")
            ]
            assert len(rewind.messages()) == 2
            rewind.restore(turn.seq)
            assert not (inner / "a").exists()
            rewind.undo()
            rewind.restore(turn.seq, everything=True)
            assert sorted(path.name for path in root.rglob("*")) == ["inner", "outer"]
            count = len(rewind.checkpoints())
        server.stop()
        with Rewind(inner, "agent") as rewind:
            assert len(rewind.checkpoints()) == count
            rewind.save("With no server again")
        assert len(server.start().request("GET", "api/rewind/checkpoints")) == count + 1
        server.request("POST", "api/rewind/forget", {"seq": turn.seq})
    assert not store_contains(tmp_path, "Before any server")


def test_turn_waits_for_its_cell_and_an_unresponsive_server_changes_nothing(
    root, tmp_path, monkeypatch
):
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    with (
        Server(root, tmp_path, WITHOUT_MCP, app="server") as server,
        Rewind(root, "agent") as rewind,
    ):
        session = {"path": "n.ipynb", "type": "notebook", "kernel": {"name": "python3"}}
        kernel = server.request("POST", "api/sessions", session)["kernel"]["id"]
        client = BlockingKernelClient()
        client.load_connection_file(
            str(Path(server.env["JUPYTER_RUNTIME_DIR"], f"kernel-{kernel}.json"))
        )
        client.start_channels(hb=False)  # A heartbeat has a deadline of 1 s.
        client.wait_for_ready(120)
        rewind.save()
        with rewind.turn("Export") as turn:
            client.execute(f"open({str(fifo)!r}).read(); open('out.csv', 'w').close()")
            writer = fifo.open("w")
            turn.reply("Started the export.")
        assert rewind.checkpoints()[-1].running
        writer.close()
        wait_until(lambda: not rewind.checkpoints()[-1].running)
        client.stop_channels()

        server.process.send_signal(signal.SIGSTOP)
        with monkeypatch.context() as patch:
            patch.setattr(remote, "PING_TIMEOUT_SECONDS", 0.2)
            with pytest.raises(RewindError) as error:
                rewind.restore(turn.seq)
        assert error.value.diagnostic.code == ClientCode.SERVER_UNRESPONSIVE.id
        server.process.send_signal(signal.SIGCONT)
        assert (len(rewind.checkpoints()), (root / "out.csv").exists()) == (2, True)

        rewind.restore(turn.seq)
        assert not (root / "out.csv").exists()
        server.stop(kill=True)
        rewind.undo()
        assert (root / "out.csv").exists()


def test_two_servers_and_the_cli_share_one_store(root, tmp_path):
    def save_over_rest(server, name):
        for number in range(15):
            (root / name).write_text(str(number))
            seq = server.request("POST", "api/rewind/save", {"label": name, "thread": name})["seq"]
            server.request(
                "POST",
                "api/rewind/gc" if number % 3 else "api/rewind/diff",
                {} if number % 3 else {"seq": seq},
            )

    def save_from_cli():
        environment = os.environ | {"JUPYTER_RUNTIME_DIR": str(tmp_path / "finds no server")}
        for number in range(5):
            (root / "shell").write_text(str(number))
            command = [sys.executable, "-m", "jupyter_rewind.client.cli", "save", "shell"]
            subprocess.run(command, cwd=root, env=environment, check=True)

    with (
        Server(root, tmp_path, WITHOUT_MCP, app="server") as first,
        Server(root, tmp_path, WITHOUT_MCP, app="server") as second,
        ThreadPoolExecutor() as pool,
    ):
        jobs = [
            pool.submit(save_over_rest, first, "first"),
            pool.submit(save_over_rest, second, "second"),
            pool.submit(save_from_cli),
        ]
        for job in jobs:
            job.result()
        checkpoints = first.request("GET", "api/rewind/checkpoints")
        assert [entry["seq"] for entry in checkpoints] == list(range(1, 36))
        assert second.request("GET", "api/rewind/verify")["problems"] == []
        for number, checkpoint in enumerate(
            entry for entry in checkpoints if entry["prompt"] == "first"
        ):
            second.request("POST", "api/rewind/restore", {"seq": checkpoint["seq"]})
            assert (root / "first").read_text() == str(number)


def test_damaged_store_does_not_stop_jupyter(root, tmp_path):
    with Rewind(root) as rewind:
        store = Path(rewind.status().store)
    (store / "index.sqlite").write_bytes(b"not a database" * 1000)
    with Server(root, tmp_path, WITHOUT_MCP, app="server") as server:
        server.request(
            "PUT", "api/contents/a.txt", {"type": "file", "format": "text", "content": "saved"}
        )
        assert (root / "a.txt").read_text() == "saved"
        wait_until(lambda: str(store) in server.log.read_text())
        with (
            Rewind(root, "agent") as rewind,
            pytest.warns(UserWarning) as warnings,
            rewind.turn("Goes on"),
        ):
            (root / "b.txt").write_text("the turn ran")
    assert (root / "b.txt").exists()
    diagnostic = warnings[0].message.args[0]
    assert diagnostic.code == ClientCode.TURN_NOT_RECORDED.id
    assert diagnostic.arguments["error"].code == StorageCode.DATABASE_DAMAGED.id


def test_open_client_connects_to_a_server_that_starts_later(root, tmp_path):
    inner = root / "inner"
    inner.mkdir()
    server = Server(root, tmp_path, WITHOUT_MCP, app="server")
    try:
        with Rewind(inner, "agent") as rewind:
            with rewind.turn("Begun with no server") as first:
                server.start().request("GET", "api/rewind/status")
                (inner / "a").write_text("agent")
            with rewind.turn("Through the server"):
                (inner / "a").write_text("agent again")
            assert len(server.request("GET", "api/rewind/checkpoints")) == 2
            rewind.restore(first.seq)
        assert os.listdir(inner) == []
    finally:
        server.stop()
