"""The server exits although a worker thread waits on its event loop."""

import signal

import pytest

from tests.support.server import Server, wait_until
from tests.support.terminal import MINIMAL_SERVER_OPTIONS

EXTENSION = """
import asyncio, contextlib, os, pathlib, signal

tasks = []

def _load_jupyter_server_extension(serverapp):
    # A shell starts background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    async def wait_forever():
        tasks.append(asyncio.current_task())
        pathlib.Path(os.environ["MARKER"]).touch()
        await asyncio.Event().wait()

    async def start_worker():
        host = serverapp.web_app.settings["rewind"].host

        def work(engine):
            with engine.lock() if os.environ["LOCKED"] else contextlib.nullcontext():
                host.run_on_loop(wait_forever())

        await host.run_in_worker(work)

    serverapp.io_loop.add_callback(start_worker)

def _jupyter_server_extension_points():
    return [{"module": __name__}]
"""


@pytest.mark.parametrize(
    ("signal_number", "locked"),
    [(signal.SIGTERM, ""), (signal.SIGTERM, "locked"), (signal.SIGINT, "locked")],
)
def test_server_exits_while_a_worker_waits_on_the_loop(root, tmp_path, signal_number, locked):
    (tmp_path / "blocking_extension.py").write_text(EXTENSION)
    marker = tmp_path / "waiting"
    env = {"PYTHONPATH": str(tmp_path), "MARKER": str(marker), "LOCKED": locked}
    args = [*MINIMAL_SERVER_OPTIONS, "--ServerApp.jpserver_extensions=blocking_extension=True"]
    with Server(root, tmp_path, args, env, app="server") as server:
        wait_until(marker.exists)
        server.process.send_signal(signal_number)
        wait_until(lambda: server.process.poll() is not None, what="the server to exit")
        assert server.process.returncode == 0, server.log.read_text()
