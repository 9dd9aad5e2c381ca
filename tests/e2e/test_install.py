"""Installing into clean environments, outside the checkout and with no Node on the path."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import expect

from tests.support import notebooks
from tests.support.browser import Chat, Tab
from tests.support.kernels import Kernel
from tests.support.server import Server

pytestmark = pytest.mark.timeout(1200)
PROJECT = Path(__file__).parents[2]
MICROMAMBA = shutil.which("micromamba")
NODE_PROGRAMS = {"node", "nodejs", "npm", "npx", "corepack", "yarn"}


class Installer:
    """A copy of the checkout as a git repository, and the distributions built from it."""

    def __init__(self, directory):
        self.directory, self.source, self.path = directory, directory / "source", directory / "bin"
        self.path.mkdir()
        for program in Path("/usr/bin").iterdir():
            if program.name not in NODE_PROGRAMS:
                (self.path / program.name).symlink_to(program)
        list_command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(list_command, cwd=PROJECT, text=True).split("\0")[:-1]:
            if (PROJECT / name).exists():
                (self.source / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(PROJECT / name, self.source / name)
        commit = "git init -q; git add -A; git -c user.name=t -c user.email=t@t commit -qm copy"
        self.run("sh", "-ec", commit, cwd=self.source)
        self.run_uv("build", "--out-dir", directory, self.source)

    def run(self, *command, cwd=None):
        environment = os.environ | {"PATH": str(self.path)}
        return subprocess.check_output(
            command, cwd=cwd or self.directory, env=environment, text=True
        )

    def run_uv(self, *arguments):
        self.run(sys.executable, "-m", "uv", "--quiet", *arguments)

    def get_url(self, kind):
        if kind == "git":
            return f"git+{self.source.as_uri()}"
        return next(self.directory.glob("*.whl" if kind == "wheel" else "*.tar.gz")).as_uri()

    def install(self, environment, python, *requirements):
        self.run_uv("venv", "--python", python, environment)
        self.run_uv("pip", "install", "--python", environment / "bin/python", *requirements)
        return environment / "bin/python"


@pytest.fixture(scope="module")
def installer(tmp_path_factory):
    return Installer(tmp_path_factory.mktemp("install"))


def get_oldest_jupyterlab_requirement():
    extras = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    return "jupyterlab==" + re.search(r"jupyterlab>=([\d.]+)", " ".join(extras["demo"]))[1]


def run_and_rewind_turn(tab):
    chat, csv_path = Chat(tab), tab.server.root / "rides.csv"
    expect(chat.messages).to_contain_text(["scripted"], timeout=120_000)
    csv_bytes = csv_path.read_bytes()
    chat.send("Remove the outliers")
    expect(chat.messages.last).to_contain_text("That went wrong", timeout=120_000)
    assert csv_path.read_bytes() != csv_bytes
    chat.prompts.last.get_by_role("button", name="Rewind to here").click()
    tab.page.get_by_role("dialog").get_by_role("button", name="Restore", exact=True).click()
    expect(chat.input).to_have_value("Remove the outliers")
    assert csv_path.read_bytes() == csv_bytes


def read_peak_kilobytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@pytest.mark.parametrize(
    ("kind", "extra_requirements"),
    [("wheel", [get_oldest_jupyterlab_requirement()]), ("sdist", []), ("git", [])],
    ids=["wheel, oldest JupyterLab", "sdist", "git"],
)
def test_the_demo_runs_and_rewinds(installer, browser, tmp_path, kind, extra_requirements):
    requirement = f"jupyter-rewind[demo] @ {installer.get_url(kind)}"
    python = installer.install(tmp_path / "env", sys.executable, requirement, *extra_requirements)
    path = {"PATH": f"{python.parent}:{installer.path}"}
    server = Server(tmp_path / "demo", tmp_path, env=path, app="demo", python=python)
    with server, Tab(browser, server) as tab:
        run_and_rewind_turn(tab)


def create_binder_environment(installer, conda_directory):
    """Return the variables of a repo2docker image, whose default environment has Python 3.10."""
    default = conda_directory / "envs/notebook"
    environment = {
        "CONDA_DIR": str(conda_directory),
        "MAMBA_ROOT_PREFIX": str(conda_directory),
        "MAMBA_EXE": MICROMAMBA,
        "PATH": f"{default / 'bin'}:{installer.path}",
    }
    create = [MICROMAMBA, "create", "-qy", "-p", default, "-c", "conda-forge", "python=3.10", "pip"]
    subprocess.run(create, env=os.environ | environment, check=True)
    version = subprocess.check_output(["python", "--version"], env=environment, text=True)
    assert version.startswith("Python 3.10.")
    return environment


@pytest.mark.skipif(not MICROMAMBA, reason="needs micromamba, as in Binder's image")
def test_binder_runs_the_demo_on_python_3_15_within_its_memory(installer, browser, tmp_path):
    environment = create_binder_environment(installer, tmp_path / "conda")
    installer.run("git", "clone", "--quiet", installer.source, source := tmp_path / "source")
    post_build = source / "binder/postBuild"
    subprocess.run([post_build], cwd=source, env=os.environ | environment, check=True)
    root = tmp_path / "home/rewind-demo"
    server = Server(root, tmp_path, env=environment, app="demo", base_url="/user/a/")
    options = [argument for argument in server.command if argument.startswith("--")]
    server.command = [source / "binder/start", "jupyter-lab", *options]
    with server, Tab(browser, server) as tab:
        run_and_rewind_turn(tab)
        server_process = psutil.Process(server.process.pid)
        peaks = [
            read_peak_kilobytes(process.pid)
            for process in (server_process, *server_process.children(recursive=True))
        ]
        assert subprocess.check_output([server_process.exe(), "--version"]).startswith(
            b"Python 3.15."
        )
        kernel = Kernel(server, "version.ipynb")
        assert kernel.evaluate("list(__import__('sys').version_info[:2])") == [3, 15]
    assert len(peaks) > 1
    assert sum(peaks) < 2_000_000


def test_the_minimal_install_works_and_uninstall_removes_every_file(installer, root, tmp_path):
    environment = tmp_path / "env"
    python = installer.install(environment, sys.executable, installer.get_url("wheel"), "ipykernel")
    assert not list(environment.glob("lib/*/site-packages/jupyter_ai*"))
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    with Server(root, tmp_path, app="server", python=python) as server:
        kernel = Kernel(server, "n.ipynb")
        kernel.run_as_user("data = [1]")
        kernel.run_as_user("%rewind save")
        kernel.run_as_user("data.clear()")
        api = "from jupyter_rewind import Rewind; Rewind().restore(1)"
        subprocess.run([python, "-c", api], cwd=root, env=server.env, check=True)
        assert kernel.evaluate("data") == [1]
        event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(root)}
        hook = [python.with_name("jupyter"), "rewind", "hook", "claude"]
        payload = json.dumps(event | {"prompt": "Typed", "prompt_id": "p"})
        subprocess.run(hook, input=payload, text=True, cwd=root, env=server.env, check=True)
        assert server.request("GET", "api/rewind/checkpoints")[-1]["prompt"] == "Typed"
    installer.run_uv("pip", "uninstall", "--python", python, "jupyter-rewind")
    remaining_files = (
        path.relative_to(environment) for path in environment.rglob("*") if path.is_file()
    )
    assert [path for path in remaining_files if "rewind" in str(path)] == []
