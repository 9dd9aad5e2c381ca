"""`jupyter rewind install` and `uninstall`."""

import json
import subprocess

import pytest

from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.agents.terminal.probe import probe_hook
from jupyter_rewind.agents.terminal.settings import get_settings_path, install_hooks
from jupyter_rewind.diagnostics.agents import HookSettingsCode
from jupyter_rewind.history.thread_kind import TERMINAL_AGENT_NAMES
from tests.support.systems import skip_on_windows
from tests.support.terminal import isolate_from_installed_agents, run_cli


@pytest.fixture(autouse=True)
def isolated_home(tmp_path, monkeypatch):
    isolate_from_installed_agents(tmp_path, monkeypatch)


@pytest.fixture
def settings_path(root):
    (root / ".claude").mkdir()
    return root / ".claude/settings.local.json"


def test_install_with_no_name_sets_up_the_configured_agents(root):
    response = run_cli("install", cwd=root, check=False)
    assert response["diagnostic"]["code"] == HookSettingsCode.NO_CONFIGURED_AGENT.id
    markers = ["CLAUDE.md", ".github/copilot-instructions.md", "opencode.json"]
    for path in (*markers, ".cursor/hooks.json"):
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text("[")
    statuses = run_cli("install", cwd=root, check=False)
    assert [(item["agent"], item["active"]) for item in statuses] == [
        ("claude", True),
        ("copilot", True),
        ("cursor", False),
        ("opencode", True),
    ]
    assert statuses[2]["diagnostic"]["code"] == HookSettingsCode.SETTINGS_INVALID.id
    (root / ".cursor/hooks.json").unlink()
    run_cli("uninstall", cwd=root)
    assert {path for path in root.rglob("*") if path.is_file()} == {root / p for p in markers}


def test_invalid_settings_are_reported(root, settings_path):
    settings_path.write_text("[]")
    response = run_cli("install", "claude", cwd=root, check=False)
    assert response["diagnostic"]["code"] == HookSettingsCode.SETTINGS_INVALID.id


@skip_on_windows("there the agent reports the exit status")
def test_missing_interpreter_is_reported_when_a_session_starts(root, settings_path):
    run_cli("install", "claude", cwd=root)
    original = settings_path.read_text()
    settings_path.write_text(original.replace('"command": "/', '"command": "/missing/'))
    outputs = {}
    for event, (group,) in json.loads(settings_path.read_text())["hooks"].items():
        command = group["hooks"][0]["command"]
        process = subprocess.run(command, shell=True, input=b"{}", capture_output=True)
        assert (process.returncode, process.stderr) == (0, b"")
        outputs[event] = process.stdout
    warning = json.loads(outputs.pop("SessionStart"))["systemMessage"]
    assert str(HookSettingsCode.INTERPRETER_BROKEN(name="claude")) in warning
    assert not any(outputs.values())
    (status,) = (item for item in run_cli("status", cwd=root)["hooks"] if item["agent"] == "claude")
    assert str(HookSettingsCode.INTERPRETER_MISSING(name="claude")) in status["summary"]
    run_cli("install", "claude", cwd=root)
    assert json.loads(settings_path.read_text()) == json.loads(original)


def test_unknown_agent_is_a_usage_error(root):
    assert run_cli("install", "emacs", cwd=root, check=False)["error"] == "UsageError"


@pytest.mark.parametrize("name", TERMINAL_AGENT_NAMES)
def test_probe_runs_the_installed_command_and_records_nothing(name, root, tmp_path):
    path = get_settings_path(agent := get_agent(name), root)
    status = install_hooks(agent, path)
    files = set(tmp_path.rglob("*"))
    assert probe_hook(status, root) is None
    assert set(tmp_path.rglob("*")) == files
    path.write_text(path.read_text().replace("python", "missing"))
    assert probe_hook(status, root) == HookSettingsCode.INTERPRETER_BROKEN(name=name)
