import itertools
import re

import pytest

from tests.support.browser import (
    MODES,
    Notebook,
    Tab,
    get_mode_python,
    launch_chromium,
    post_request,
    run_turn,
    write_notebook,
)
from tests.support.picker import Picker
from tests.support.server import Server

_PROJECT_NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def minimal_options():
    """Server options that disable the model-backed extensions, which are slow to start."""
    extensions = ("ai_jupyternaut", "ai_litellm", "ai_acp_client", "server_mcp")
    return [f"--ServerApp.jpserver_extensions=jupyter_{name}=False" for name in extensions]


@pytest.fixture
def jp_asyncio_loop():
    """Override pytest-jupyter's fixture, which would close Playwright's event loop."""


@pytest.fixture
def jp_server_cleanup():
    """Override pytest-jupyter's fixture, because these servers are subprocesses."""


@pytest.fixture(scope="module")
def browser():
    # Module scope, because Playwright's running event loop would break other modules' tests.
    with launch_chromium() as chromium:
        yield chromium


@pytest.fixture(scope="module", params=MODES)
def server(request, tmp_path_factory, minimal_options):
    """JupyterLab under a base URL, in each document mode."""
    python = get_mode_python(request.param)
    tmp = tmp_path_factory.mktemp("lab")
    (tmp / "root").mkdir()
    with Server(
        tmp / "root", tmp, minimal_options, base_url="/user/a/", python=python
    ) as lab_server:
        lab_server.mode, lab_server.shared = request.param, request.param != "default"
        yield lab_server


@pytest.fixture(scope="module")
def tab(browser, server):
    with Tab(browser, server) as lab_tab:
        yield lab_tab


@pytest.fixture
def picker(tab):
    return Picker(tab)


class Project:
    """The directory and thread of one test."""

    def __init__(self, tab, name):
        self.tab, self.server, self.name = tab, tab.server, name
        self.directory = self.server.root / name
        self.file = self.directory / "a.ipynb"
        self.directory.mkdir()
        self._log_offset = self.server.log.stat().st_size

    def read_log(self):
        """Return what the server has logged during this test."""
        return self.server.log.read_bytes()[self._log_offset :].decode()

    def create_notebook(self, *cells, **options) -> Notebook:
        write_notebook(self.file, *cells, **options)
        return self.tab.open_notebook(f"{self.name}/a.ipynb")

    def run_turn(self, prompt="Change it"):
        return run_turn(self.server, self.name, prompt, folder=self.name)

    def restore(self, seq, **fields):
        return post_request(self.server, "restore", seq=seq, **fields)

    def get_conflict_names(self, seq):
        return [change["name"] for change in self.restore(seq, dry_run=True)["conflicts"]]


@pytest.fixture
def project(tab, request):
    name = re.sub(r"\W", "", request.node.originalname.removeprefix("test_"))[:30]
    yield Project(tab, f"{name}{next(_PROJECT_NUMBERS)}")
    failures = post_request(tab.server, "status")["failures"]
    tab.page.evaluate(
        """async () => {
          document.querySelector('dialog.rw-Modal')?.dispatchEvent(new Event('cancel'));
          [...jupyterapp.shell.widgets('main')].forEach(widget => widget.dispose());
          jupyterapp.shell.collapseRight();
          await jupyterapp.serviceManager.sessions.shutdownAll();
        }"""
    )
    assert failures == []
