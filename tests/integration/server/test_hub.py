"""A real JupyterHub with two users."""

import copy
import os
import sys
import urllib.error
from pathlib import Path

import pytest

from tests.support import notebooks
from tests.support.kernels import Kernel
from tests.support.server import Server, wait_until


@pytest.fixture
def hub(tmp_path):
    hub = Server(tmp_path, tmp_path, base_url="/hub/")
    settings = {
        "JupyterHub.bind_url": f"http://127.0.0.1:{hub.port}",
        "JupyterHub.hub_bind_url": f"http://127.0.0.1:{hub.reserve_port()}",
        "ConfigurableHTTPProxy.api_url": f"http://127.0.0.1:{hub.reserve_port()}",
        "JupyterHub.authenticator_class": "dummy",
        "JupyterHub.spawner_class": "simple",
        "JupyterHub.services": [{"name": "test", "api_token": hub.token}],
        "JupyterHub.load_roles": [
            {
                "name": "test",
                "services": ["test"],
                "scopes": ["admin:users", "admin:servers", "tokens"],
            }
        ],
        "Authenticator.allowed_users": {"first", "second"},
        "SimpleLocalProcessSpawner.home_dir_template": f"{tmp_path}/homes/{{username}}",
        "Spawner.args": [
            "--allow-root",
            "--ServerApp.jpserver_extensions=jupyter_server_mcp=False",
        ],
        "Spawner.environment": {"LITELLM_LOCAL_MODEL_COST_MAP": "True"},
        "Spawner.env_keep": ["PATH", "LANG"],
        "Spawner.http_timeout": 180,
    }
    config = tmp_path / "jupyterhub_config.py"
    config.write_text("".join(f"c.{name} = {value!r}\n" for name, value in settings.items()))
    hub.command, hub.ready = [sys.executable, "-m", "jupyterhub", "-f", str(config)], "api/user"
    with hub:
        yield hub


def log_in(hub, name):
    hub.request("POST", f"api/users/{name}/server", {})
    wait_until(lambda: hub.request("GET", f"api/users/{name}")["servers"][""]["ready"], 180)
    user = copy.copy(hub)
    user.url, user.root = hub.url.replace("/hub/", f"/user/{name}/"), hub.tmp / "homes" / name
    user.token = hub.request("POST", f"api/users/{name}/tokens", {})["token"]
    return user


def test_hub_users_have_separate_private_histories(hub):
    # A notebook that appears under a running server would count as an agent's.
    (hub.tmp / "homes/first").mkdir(parents=True)
    notebooks.write_notebook(hub.tmp / "homes/first/n.ipynb", [])
    first, second = log_in(hub, "first"), log_in(hub, "second")
    kernel = Kernel(first, "n.ipynb")
    kernel.run_as_user("data = [1]")
    kernel.run_as_user("%rewind save private")
    kernel.run_as_user("data.clear()")
    kernel.run_as_user("%rewind 1")
    assert kernel.run_as_user("print(data)") == "[1]\n"
    assert first.request("GET", "api/rewind/checkpoints")[0]["prompt"] == "private"
    assert second.request("GET", "api/rewind/checkpoints") == []

    stores = [Path(user.request("GET", "api/rewind/status")["store"]) for user in (first, second)]
    for store, user in zip(stores, (first, second), strict=True):
        assert store.is_relative_to(user.root)
        assert os.stat(store).st_mode & 0o077 == 0

    second.url = first.url
    for method, path, body in (("GET", "checkpoints", None), ("POST", "restore", {"seq": 1})):
        with pytest.raises(urllib.error.HTTPError, match="403"):
            second.request(method, f"api/rewind/{path}", body)
