"""A kernel behind a real Jupyter Kernel Gateway, which is given no path on the server's disk."""

import json
import subprocess
import sys
import urllib.request

import psutil
import pytest

from tests.support.kernels import open_harness, run_server
from tests.support.server import Server, wait_until


@pytest.fixture
def gateway(tmp_path):
    home = tmp_path / "gateway"
    server = Server(home, home)
    port, env = server.port, server.env
    command = [sys.executable, "-m", "kernel_gateway", "--ip=127.0.0.1", f"--port={port}"]
    process = subprocess.Popen(
        [*command, "--JupyterWebsocketPersonality.list_kernels=True"], cwd=home, env=env
    )

    def is_ready():
        assert process.poll() is None
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/api").close() or True
        except OSError:
            return False

    try:
        wait_until(is_ready)
        yield f"http://127.0.0.1:{port}"
    finally:
        for child in [*psutil.Process(process.pid).children(recursive=True), process]:
            child.kill()
        process.wait()


def test_variable_data_is_sent_in_replies_and_never_on_iopub(gateway, tmp_path):
    with (
        run_server(tmp_path, f"--gateway-url={gateway}") as server,
        open_harness(server) as harness,
    ):
        harness.run("import numpy as np; make = lambda: np.arange(3e6); data = make()")
        seq = harness.run_turn("data[:] = 0; tmp = 1")
        assert harness.restore(seq)["data"] == "restored"
        harness.run("assert (data == make()).all() and 'tmp' not in globals()")
        assert len(json.dumps(harness.kernel.iopub_messages)) < 100_000
        harness.kernel.restart()
        harness.restore(seq)
        harness.run("assert (data == make()).all()")
