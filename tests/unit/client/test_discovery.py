import json
import os

import pytest

from jupyter_rewind.client.discovery import ServerDiscovery, ServerInfo


def create_fields(root, pid, token=""):
    return {"root_dir": str(root), "url": "http://127.0.0.1:0/", "pid": pid, "token": token}


@pytest.fixture
def runtime_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path / "servers"))
    monkeypatch.delenv("JPY_PARENT_PID", raising=False)
    return tmp_path / "servers"


def list_pids(directory):
    return [server.pid for server in ServerDiscovery().list_servers(str(directory))]


def test_servers_are_ordered_by_kernel_parent_and_root_depth(root, runtime_directory, monkeypatch):
    runtime_directory.mkdir()
    for pid, name in enumerate(["", "ab", "a", "ab/c/d"], 1):
        fields = create_fields(root / name, pid)
        (runtime_directory / f"jpserver-{pid}.json").write_text(json.dumps(fields))
    (runtime_directory / "jpserver-mcp-5.json").write_text(json.dumps(create_fields(root, 5)))
    for pid, text in enumerate(["{", "[]", "{}"], 6):
        (runtime_directory / f"jpserver-{pid}.json").write_text(text)
    assert list_pids(root / "ab/c") == [2, 1]
    monkeypatch.setenv("JPY_PARENT_PID", "1")
    assert list_pids(root / "ab/c") == [1, 2]


def test_new_runtime_directory_counts_as_a_change(root, runtime_directory):
    discovery = ServerDiscovery()
    assert (list_pids(root), discovery.has_changed()) == ([], False)
    runtime_directory.mkdir()
    assert discovery.has_changed()


def test_server_is_running_only_if_its_process_exists(root):
    assert ServerInfo(create_fields(root, os.getpid())).is_running()
    # No supported system assigns a process id this large.
    assert not ServerInfo(create_fields(root, 2**31 - 1)).is_running()


def test_token_comes_from_the_file_and_then_from_the_environment(root, monkeypatch):
    def get_headers(token):
        return ServerInfo(create_fields(root, 1, token)).get_auth_headers()

    for name in ("JUPYTERHUB_API_TOKEN", "JUPYTER_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    assert get_headers("").keys() == {"Cookie", "X-XSRFToken"}
    monkeypatch.setenv("JUPYTER_TOKEN", "variable")
    assert get_headers("") == {"Authorization": "token variable"}
    assert get_headers("file") == {"Authorization": "token file"}
