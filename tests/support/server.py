"""A real Jupyter server in a subprocess, with its own directories and port."""

import json as jsonlib
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
import weakref
from pathlib import Path

import psutil

_MODULES = {"lab": "jupyterlab", "notebook": "notebook", "server": "jupyter_server"}
_WINDOWS_VARIABLES = ("SYSTEMROOT", "TEMP", "USERNAME")
_KERNEL_PORTS = Path(__file__).with_name("kernel_ports.py")
_BASE_CONFIG = {
    "LabApp": {
        "news_url": None,
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "extension_manager": "readonly",
        "expose_app_in_browser": True,
    },
    "JupyterNotebookApp": {"expose_app_in_browser": True},
    # Jupyter AI enables hidden files, and a listing fails with a dialog if one of these vanishes
    # during it. It sets `ContentsManager.hide_globs`, which a subclass's setting overrides.
    "FileContentsManager": {"hide_globs": ["__pycache__", "*~", ".~*", ".jupyter_ystore.db*"]},
}


def wait_until(condition, timeout=90, what=None):
    """Poll `condition`, and return its first truthy value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for {what or condition}"
        time.sleep(0.02)
    return value


def create_jupyter_directories(tmp):
    """Return Jupyter's environment variables. Processes that share `tmp` discover each other."""
    names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    Path(tmp, "jupyter").mkdir(parents=True, exist_ok=True)
    return {name: str(Path(tmp) / "jupyter" / name.lower()) for name in names}


class Server:
    ready = "api/status"

    def __init__(
        self, root, tmp, args=(), env=None, base_url="/", app="lab", python=sys.executable
    ):
        """`app` is lab, notebook, server or demo. The demo creates `root` itself."""
        self.root, self.tmp, self.base_url = Path(root), Path(tmp), base_url
        self.port, self.token = self.reserve_port(), secrets.token_hex(12)
        self.url = f"http://127.0.0.1:{self.port}{base_url}"
        self.log = self.tmp / f"server-{self.port}.log"
        self.process = None
        self._working_directory = self.tmp if app == "demo" else self.root
        (self.tmp / "home").mkdir(parents=True, exist_ok=True)
        self.env = {
            "PATH": os.pathsep.join([str(Path(python).parent), "/usr/bin", "/bin"]),
            "HOME": str(self.tmp / "home"),
            "USERPROFILE": str(self.tmp / "home"),
            **{key: os.environ[key] for key in _WINDOWS_VARIABLES if key in os.environ},
            "LANG": "C.UTF-8",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            **{key: value for key, value in os.environ.items() if key.startswith("OPENBLAS")},
            **create_jupyter_directories(tmp),
            **(env or {}),
        }
        config = Path(self.env["JUPYTER_CONFIG_DIR"])
        config.mkdir(parents=True, exist_ok=True)
        if not (config / "jupyter_server_config.json").exists():
            (config / "jupyter_server_config.json").write_text(jsonlib.dumps(_BASE_CONFIG))
        if sys.platform == "linux" and not (config / "jupyter_server_config.py").exists():
            shutil.copy(_KERNEL_PORTS, config / "jupyter_server_config.py")
        program = (
            ["jupyter_rewind.client.cli", "demo", str(root)]
            if app == "demo"
            else [_MODULES[app], f"--ServerApp.root_dir={root}"]
        )
        self.command = [
            *(str(python), "-m", *program, "--no-browser", "--allow-root", "--ip=127.0.0.1"),
            f"--port={self.port}",
            "--ServerApp.port_retries=0",
            f"--ServerApp.base_url={base_url}",
            f"--IdentityProvider.token={self.token}",
            f"--MCPExtensionApp.mcp_port={self.reserve_port()}",
            *args,
        ]

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def reserve_port(self):
        """Return an OS-assigned port that stays reserved while this object lives.

        The socket is bound and never listens. Linux then assigns the port to no other socket, but
        lets a server that names it and sets SO_REUSEADDR listen on it, also after a restart.
        `--port=0` is no substitute: Jupyter closes its probe socket and binds again later.
        """
        reservation = socket.socket()
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        port = reservation.getsockname()[1]
        release = weakref.finalize(self, reservation.close)
        if sys.platform != "linux":
            release()
        return port

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.env,
                cwd=self._working_directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(self._is_ready, 180, "the server")
        except BaseException:
            self.stop(kill=True)
            raise
        return self

    def stop(self, kill=False):
        if not self.process or self.process.poll() is not None:
            return
        process = psutil.Process(self.process.pid)
        children = process.children(recursive=True)
        if not kill:
            self.process.terminate()
            psutil.wait_procs([process], timeout=20)
        self.process.kill()
        self.process.wait()
        for child in children:
            try:
                child.kill()
            except psutil.NoSuchProcess:
                continue

    def restart(self, kill=False):
        self.stop(kill)
        return self.start()

    def request(self, method, path, json=None):
        """Return the response's JSON, or raise HTTPError with the body as its note."""
        request = urllib.request.Request(
            self.url + path.lstrip("/"),
            None if json is None else jsonlib.dumps(json).encode(),
            {"Authorization": f"token {self.token}", "Content-Type": "application/json"},
            method=method,
        )
        try:
            with urllib.request.urlopen(request, timeout=180) as response:
                return jsonlib.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            error.body = error.read().decode()
            error.add_note(error.body)
            raise

    def _is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.request("GET", self.ready)
        except OSError:
            return None
