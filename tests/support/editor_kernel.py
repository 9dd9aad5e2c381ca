"""A kernel with no server, started and driven as VS Code's Jupyter extension does."""

import os
import subprocess
import sys
import textwrap
import uuid
from contextlib import suppress
from pathlib import Path

import psutil
from jupyter_client import BlockingKernelClient

from tests.support.kernels import ExecutionResult
from tests.support.server import wait_until


class EditorKernel:
    """Without `notebook`, it is a console's kernel, which knows only its working directory."""

    def __init__(self, directory, notebook=None, python=sys.executable, env=None):
        self.notebook = notebook and Path(directory, notebook)
        env = env or os.environ
        runtime_directory = Path(env["JUPYTER_RUNTIME_DIR"])
        runtime_directory.mkdir(parents=True, exist_ok=True)
        file = runtime_directory / f"kernel-v3{uuid.uuid4().hex}.json"
        # With port 0 the kernel binds free ports itself, and writes them to the file.
        file.write_text(
            f'{{"key": "{uuid.uuid4()}", "signature_scheme": "hmac-sha256", '
            '"transport": "tcp", "ip": "127.0.0.1"}'
        )
        command = [python, "-m", "ipykernel_launcher", f"--f={file}"]
        self.process = subprocess.Popen(command, cwd=directory, env=env, stdout=subprocess.DEVNULL)
        self._client = BlockingKernelClient()

        def load_ports():
            with suppress(OSError, ValueError):
                self._client.load_connection_file(str(file))
            return self._client.shell_port

        wait_until(load_ports)
        self._client.start_channels(hb=False)
        self._results = {}
        self.iopub_messages = []
        self._client.wait_for_ready(timeout=120)
        if notebook:
            self.run_silently(f"__vsc_ipynb_file__ = {str(self.notebook)!r}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def run(self, code, **options):
        """Run a cell as the user, assert that it succeeds, and return its text output."""
        result = self.wait_for_result(self.send_cell(code, **options))
        assert not result.error, result.error
        return result.text

    def run_as_agent(self, code):
        """Run code as a client does that has no notebook cell for it."""
        return self.run(code, is_editor=False)

    def run_silently(self, code):
        return self.run(code, is_editor=False, silent=True, store_history=False)

    def evaluate(self, expression):
        """Return the `repr` of `expression`, without running a cell."""
        return self.run_silently(f"print(repr(({expression})), end='')")

    def send_cell(self, code, is_editor=True, **content):
        content = {
            "code": textwrap.dedent(code).strip(),
            "silent": False,
            "allow_stdin": True,
        } | content
        metadata = (
            {"cellId": f"vscode-notebook-cell:{self.notebook}#W0sZmlsZQ=="} if is_editor else {}
        )
        return self.send_message("execute_request", content, metadata)

    def start_cell(self, code, **options):
        """Start a cell, and return once it runs."""
        msg_id = self.send_cell(f"print('begun', flush=True)\n{textwrap.dedent(code)}", **options)
        while "begun" not in self._results[msg_id].text:
            self._receive_output()
        return msg_id

    def send_message(self, message_type, content, metadata=None):
        message = self._client.session.msg(message_type, content, metadata=metadata)
        self._client.shell_channel.send(message)
        self._results[message["msg_id"]] = ExecutionResult()
        return message["msg_id"]

    def wait_for_result(self, msg_id):
        while not self._results[msg_id].idle:
            self._receive_output()
        return self._results.pop(msg_id)

    def kill(self):
        """End the kernel as the OOM killer does, and wait for its run recorder to exit."""
        self._client.stop_channels()
        if self.process.poll() is None:
            children = psutil.Process(self.process.pid).children()
            self.process.kill()
            self.process.wait()
            wait_until(lambda: not any(map(_is_running, children)))

    def _receive_output(self):
        message = self._client.get_iopub_msg(timeout=120)
        self.iopub_messages.append(message)
        result = self._results.get(message["parent_header"].get("msg_id"), ExecutionResult())
        content = message["content"]
        if message["msg_type"] in ("stream", "display_data", "execute_result"):
            result.text += content.get("text") or content["data"]["text/plain"]
        result.error = "\n".join(content.get("traceback", ())) or result.error
        result.idle |= content.get("execution_state") == "idle"


def _is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_for_run(rewind, run_cell):
    """Call `run_cell`, and return the checkpoint that is recorded for it."""
    numbers = {run.number for run in rewind.list_runs()}
    run_cell()
    return wait_until(lambda: [run for run in rewind.list_runs() if run.number not in numbers])[-1]
