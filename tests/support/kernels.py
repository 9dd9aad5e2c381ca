"""A notebook's kernel on a real server, driven over its WebSocket as a tab or an agent would."""

import json
import os
import shutil
import sys
import tempfile
import textwrap
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import websocket

from jupyter_rewind import Rewind
from tests.support import notebooks
from tests.support.server import Server, create_jupyter_directories, wait_until


@dataclass
class ExecutionResult:
    text: str = ""
    error: str | None = None
    reply: dict = field(default_factory=dict)
    idle: bool = False


class Kernel:
    def __init__(self, server, path, name="python3"):
        self.server, self.path = server, path
        file = server.root / path
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            notebooks.write_notebook(file, [], kernelspec={"name": name, "display_name": name})
        session = {"path": path, "name": file.name, "type": "notebook", "kernel": {"name": name}}
        self._session = server.request("POST", "api/sessions", session)
        self.id = self._session["kernel"]["id"]
        self.iopub_messages = []
        """Every message received on the IOPub channel."""
        self._results = {}
        self._connect()

    def run(self, code, **options):
        """Run a cell, assert that it succeeds, and return its stream output."""
        result = self.wait_for_result(self.send_cell(code, **options))
        assert not result.error, result.error
        return result.text

    def run_as_user(self, code):
        return self.run(code, id=self.users_id())

    def users_id(self):
        """Return a new message id that a tab has reported as the user's."""
        id = uuid.uuid4().hex
        tab = self._open_socket("api/rewind/tab")
        tab.send(json.dumps({"type": "ran", "msg_id": id}))
        tab.close(timeout=180)  # It waits for the server, which reads in order.
        return id

    def evaluate(self, expression):
        return json.loads(self.run(f"print(__import__('json').dumps(({expression})))"))

    def send_cell(self, code, id=None, cell=None, silent=False, **header):
        content = {"code": textwrap.dedent(code).strip(), "silent": silent, "allow_stdin": False}
        metadata = {"cellId": cell} if cell else {}
        return self.send_message("execute_request", content, id, metadata, **header)

    def create_subshell(self):
        """Return the id of a new subshell, for the `subshell_id` of a message."""
        request = self.send_message("create_subshell_request", {}, channel="control")
        return self.wait_for_result(request).reply["subshell_id"]

    def start_cell(self, code, **options):
        """Start a cell, and return once it runs."""
        id = self.send_cell(f"print('begun', flush=True)\n{textwrap.dedent(code)}", **options)
        while "begun" not in self._results[id].text:
            self._receive_message()
        return id

    def send_message(self, kind, content, id=None, metadata=None, channel="shell", **header):
        id = id or uuid.uuid4().hex
        header |= {"msg_id": id, "msg_type": kind, "session": self._client_id, "version": "5.3"}
        message = {"header": header | {"username": ""}, "parent_header": {}, "channel": channel}
        self._results[id] = ExecutionResult(reply={"status": "ok"} if kind == "comm_msg" else {})
        self._socket.send(json.dumps(message | {"metadata": metadata or {}, "content": content}))
        return id

    def wait_for_result(self, id):
        while not (self._results[id].reply and self._results[id].idle):
            self._receive_message()
        return self._results.pop(id)

    def restart(self):
        self._socket.close()
        self.server.request("POST", f"api/kernels/{self.id}/restart", {})
        self._connect()

    def interrupt(self):
        self.server.request("POST", f"api/kernels/{self.id}/interrupt", {})

    def close(self):
        self._socket.close()
        self.server.request("DELETE", f"api/sessions/{self._session['id']}")

    def _connect(self):
        self._client_id = uuid.uuid4().hex
        self._socket = self._open_socket(
            f"api/kernels/{self.id}/channels?session_id={self._client_id}"
        )

    def _open_socket(self, path):
        header = {"Authorization": f"token {self.server.token}"}
        url = f"ws{self.server.url[4:]}{path}"
        return websocket.create_connection(url, timeout=180, header=header)

    def _receive_message(self):
        text = self._socket.recv()
        if not isinstance(text, str):
            return
        message = json.loads(text)
        kind, content = message["header"]["msg_type"], message["content"]
        if message["channel"] == "iopub":
            self.iopub_messages.append(message)
        result = self._results.get(message["parent_header"].get("msg_id"), ExecutionResult())
        if kind == "stream":
            result.text += content["text"]
        elif kind == "error":
            result.error = "\n".join(content["traceback"])
        elif kind == "status" and content["execution_state"] == "idle":
            result.idle = True
        elif message["channel"] != "iopub":
            result.reply = content


OLD_PYTHON = os.environ.get("REWIND_OLD_PYTHON")
"""A Python 3.9 that has ipykernel 6 and nothing else."""
needs_old_python = pytest.mark.skipif(not OLD_PYTHON, reason="REWIND_OLD_PYTHON is not set")

_SLOW_EXTENSIONS = (
    *("ai_acp_client", "ai_jupyternaut", "ai_litellm", "ai_persona_manager", "ai_router"),
    *("ai_tools", "lsp", "server_mcp"),
)
_ECHO_KERNEL_SOURCE = """
from ipykernel.kernelapp import IPKernelApp
from ipykernel.kernelbase import Kernel

class Echo(Kernel):
    implementation, implementation_version, banner = "echo", "1", ""
    language_info = {"name": "echo"}

    async def do_execute(self, code, silent, *args, **options):
        open("heard.log", "a").write(code)
        return {"status": "ok", "execution_count": 1}

IPKernelApp.launch_instance(kernel_class=Echo)
"""


class KernelHarness:
    """A project directory on a server, with a notebook, its kernel and a Rewind thread."""

    def __init__(self, server, kernel="python3"):
        self.server = server
        self.directory = server.root / uuid.uuid4().hex[:8]
        self.kernels = []
        self.kernel = self.open_notebook("work.ipynb", kernel)
        self.run, self.evaluate = self.kernel.run, self.kernel.evaluate
        self.rewind = Rewind(self.directory, thread=self.directory.name)

    def open_notebook(self, name, kernel="python3"):
        self.kernels.append(Kernel(self.server, f"{self.directory.name}/{name}", kernel))
        return self.kernels[-1]

    def replace_kernel(self, kernel):
        """Shut down the notebook's kernel, and start one of the kernelspec `kernel`."""
        self.kernels.remove(self.kernel)
        self.kernel.close()
        self.kernel = self.open_notebook("work.ipynb", kernel)
        self.run, self.evaluate = self.kernel.run, self.kernel.evaluate

    def run_turn(self, code="pass"):
        """Run `code` in a turn, and return the number of the checkpoint before it."""
        with self.rewind.turn("Change things") as turn:
            self.run(code)
        return turn.seq

    def run_and_restore(self, code):
        """Run `code` in a turn, restore its checkpoint, and return each variable's outcome."""
        return self.restore(self.run_turn(code))

    def restore(self, seq, **options):
        self.result = self.rewind.restore(seq, **options)
        self.details = {variable.name: variable.detail for variable in self.result.variables}
        return {variable.name: variable.fate for variable in self.result.variables}

    def list_store_files(self):
        """Return a hard link to every file in the store, where a capture can move files."""
        # This waits for variables that are still arriving.
        for checkpoint in self.rewind.checkpoints()[-1:]:
            self.rewind.diff(checkpoint.seq)
        store_directory = Path(self.server.env["JUPYTER_DATA_DIR"]) / "rewind"

        def link_files():
            links = Path(tempfile.mkdtemp(dir=self.server.tmp))
            with suppress(shutil.Error):  # A file has moved, perhaps to a directory already listed.
                shutil.copytree(store_directory, links, copy_function=os.link, dirs_exist_ok=True)
                return [path for path in links.rglob("*") if path.is_file()]

        return wait_until(link_files)

    def close(self):
        self.rewind.close()
        for kernel in self.kernels:
            kernel.close()


def add_kernelspecs(tmp):
    specs = {
        "old": ([OLD_PYTHON, "-m", "ipykernel_launcher"], "python"),
        "echo": ([sys.executable, "-c", _ECHO_KERNEL_SOURCE], "echo"),
    }
    for name, (argv, language) in specs.items():
        directory = Path(create_jupyter_directories(tmp)["JUPYTER_DATA_DIR"], "kernels", name)
        if argv[0]:
            directory.mkdir(parents=True)
            spec = {"argv": [*argv, "-f", "{connection_file}"], "language": language}
            (directory / "kernel.json").write_text(json.dumps(spec | {"display_name": name}))


@contextmanager
def run_server(tmp, *args, max_seconds=120):
    """Run a server whose `max_seconds` is high, so that no test depends on machine speed."""
    disable_flags = (
        f"--ServerApp.jpserver_extensions=jupyter_{name}=False" for name in _SLOW_EXTENSIONS
    )
    args = [f"--RewindKernels.max_seconds={max_seconds}", *disable_flags, *args]
    (tmp / "root").mkdir()
    add_kernelspecs(tmp)
    with Server((tmp / "root").resolve(), tmp, args, app="server") as server:
        yield server


@contextmanager
def open_harness(server, kernel="python3"):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in create_jupyter_directories(server.tmp).items():
            patch.setenv(name, value)
        harness = KernelHarness(server, kernel)
        try:
            yield harness
        finally:
            harness.close()
