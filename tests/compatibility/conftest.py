"""Tests of what release 0.1.0 stored, installed and documented.

They must pass unchanged after any refactoring, so they use only documented names, raw SQLite and
files. This is the only module here that imports from `tests.support`.
"""

import json
import os
import re
import sys
from contextlib import contextmanager
from importlib.metadata import entry_points
from urllib.error import HTTPError

import pytest

from tests.compatibility.helpers import extract_workspace, isolate_environment
from tests.support.kernels import Kernel
from tests.support.server import Server

SLOW_EXTENSIONS = ("ai_acp_client", "ai_jupyternaut", "ai_litellm", "ai_tools", "lsp", "server_mcp")
CHAT_EXTENSIONS = ("ai_persona_manager", "ai_router")
SERVER_VARIABLES = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")


class NotebookKernel:
    """The kernel of one notebook."""

    def __init__(self, server, path):
        self._kernel = Kernel(server, path)

    def run_as_agent(self, code):
        return self._kernel.run(code)

    def run_as_user(self, code, cell_id=None):
        return self._kernel.run(code, id=self._kernel.users_id(), cell=cell_id)

    def evaluate(self, expression):
        """Return the value of `expression` after a round trip through JSON."""
        output = self.run_as_user(f"print('value:', __import__('json').dumps(({expression})))")
        # The output can also contain warnings.
        match = re.search("^value: (.*)", output, re.MULTILINE)
        assert match, output
        return json.loads(match[1])


class JupyterServer:
    def __init__(self, server):
        self._server = server
        self.root, self.url, self.token = server.root, server.url, server.token

    def request(self, method, path, body=None):
        return self._server.request(method, path, body)

    def post(self, endpoint, **fields):
        return self.request("POST", f"api/rewind/{endpoint}", fields)

    def post_expecting_error(self, endpoint, **fields):
        """Return the status code and the decoded body of the error response."""
        with pytest.raises(HTTPError) as error:
            self.post(endpoint, **fields)
        return error.value.code, json.loads(error.value.body)

    def start_kernel(self, path):
        return NotebookKernel(self._server, path)


@pytest.fixture(scope="session")
def start_server(tmp_path_factory):
    """Return a context manager that serves a workspace with the present Jupyter directories."""

    @contextmanager
    def start(workspace, *arguments, demo=False, **variables):
        disabled = SLOW_EXTENSIONS if demo else SLOW_EXTENSIONS + CHAT_EXTENSIONS
        flags = [f"--ServerApp.jpserver_extensions=jupyter_{name}=False" for name in disabled]
        variables |= {name: os.environ[name] for name in (*SERVER_VARIABLES, "HOME", "PATH")}
        log_directory = tmp_path_factory.mktemp("server")
        app = "demo" if demo else "server"
        with Server(workspace, log_directory, [*flags, *arguments], variables, app=app) as server:
            yield JupyterServer(server)

    return start


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """An empty working directory, with a home and Jupyter directories of its own."""
    isolate_environment(monkeypatch, tmp_path)
    directory = (tmp_path / "workspace").resolve()
    directory.mkdir()
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def history(tmp_path, monkeypatch):
    """The fixture workspace `history`, as the working directory."""
    directory = extract_workspace("history", tmp_path)
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture
def expected(history, tmp_path):
    """What release 0.1.0 listed and restored in `history`."""
    return json.loads((tmp_path / "expected.json").read_text())


@pytest.fixture
def run_cli(monkeypatch, capsys):
    """Run `jupyter rewind ARGUMENTS --json` in this process, and return the decoded output."""
    main = entry_points(group="console_scripts")["jupyter-rewind"].load()

    def run(*arguments, exit_code=0):
        monkeypatch.setattr(sys, "argv", ["jupyter-rewind", *map(str, arguments), "--json"])
        with pytest.raises(SystemExit) as exit_info:
            sys.exit(main())
        output = capsys.readouterr()
        assert (exit_info.value.code or 0) == exit_code, output
        return json.loads(output.out)

    return run
