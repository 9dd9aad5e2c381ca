"""The modules that a hook and `list` import. Each of the others would add to their start."""

import json
import subprocess
import sys

import pytest

from jupyter_rewind import Rewind
from tests.support.settings import get_config_path
from tests.support.systems import require_linux
from tests.support.terminal import isolate_from_installed_agents

pytestmark = require_linux("other systems need psutil and filelock in more cases")

# Runs a module as `python -m` does, and then lists what it imported.
LAUNCHER = """import os, runpy, sys
initial = set(sys.modules)
os._exit = sys.exit
try:
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
finally:
    print(*set(sys.modules) - initial, file=sys.stderr)"""
STORE_PACKAGES = {
    *("blake3", "jupyter_core", "jupyter_rewind", "msgspec", "pyfastcdc", "xxhash", "zstandard")
}
SLOW_STANDARD_MODULES = {
    *("asyncio", "email", "http", "importlib.metadata", "inspect", "multiprocessing", "shutil"),
    *("socket", "ssl", "subprocess", "tempfile", "traceback"),
}


def run_module(root, module, *arguments, payload=None):
    """Return the output of the module, and the names of the modules that it imported."""
    command = [sys.executable, "-P", "-c", LAUNCHER, f"jupyter_rewind.client.{module}", *arguments]
    process = subprocess.run(
        command, cwd=root, input=json.dumps(payload), capture_output=True, text=True, check=True
    )
    return process.stdout, set(process.stderr.split())


def run_hook(root, event):
    payload = {"session_id": "s", "cwd": str(root), "hook_event_name": event, "prompt": "Edit"}
    output, modules = run_module(root, "hook", "claude", payload=payload)
    assert not output
    return modules


def list_packages(modules):
    """Return the packages outside the standard library. Cython adds modules of its own."""
    packages = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names
    return {name for name in packages if not name.startswith(("_", "cython"))}


def list_own_modules(modules, *prefixes):
    prefixes = tuple(f"jupyter_rewind.{prefix}" for prefix in prefixes)
    return sorted(name for name in modules if name.startswith(prefixes))


@pytest.fixture(autouse=True)
def history(root, tmp_path, monkeypatch):
    isolate_from_installed_agents(tmp_path, monkeypatch)
    (root / "a.py").write_text("x = 1")
    with Rewind(root) as rewind:
        rewind.save("First")


def test_a_prompt_imports_only_what_a_checkpoint_needs(root):
    modules = run_hook(root, "UserPromptSubmit")
    assert list_packages(modules) <= STORE_PACKAGES
    assert not modules & {*SLOW_STANDARD_MODULES, "argparse"}
    assert not list_own_modules(
        modules, "commands", "engine.operations", "kernel_client.transfer", "server", "text"
    )


def test_list_imports_only_what_a_query_needs(root):
    output, modules = run_module(root, "cli", "list")
    assert "First" in output
    assert list_packages(modules) <= STORE_PACKAGES
    assert not modules & {*SLOW_STANDARD_MODULES, "concurrent", "logging"}
    assert not list_own_modules(
        modules, "commands.restore", "engine.snapshots", "git", "kernel.", "server", "text"
    )


def test_the_lazy_imports_of_a_configuration_file_are_unchanged(root, tmp_path, monkeypatch):
    (tmp_path / "eager.py").write_text("print('imported')")
    (tmp_path / "custom.py").write_text("import eager\nlazy import missing_module")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    get_config_path("py").write_text("import custom\nc.RewindSettings.quota_bytes = 77_000_000")
    output, _ = run_module(root, "cli", "status", "--json")
    assert json.loads(output.removeprefix("imported"))["quota"] == 77_000_000
    assert output.startswith("imported")
