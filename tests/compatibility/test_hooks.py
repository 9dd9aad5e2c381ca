"""The hooks that release 0.1.0 installed still work. They are silent when they fail."""

import json
import shutil
import sys

import pytest

from jupyter_rewind import Rewind
from tests.compatibility.helpers import (
    FIXTURE_PYTHON,
    HOOK_SETTINGS_PATHS,
    extract_archive,
    get_contents,
    run_released_hook,
)

# Agent: its prompt event, tool event and end event, and the field that holds the reply.
EVENTS = {
    "claude": ("UserPromptSubmit", "PostToolUse", "Stop", "last_assistant_message"),
    "codex": ("UserPromptSubmit", "PostToolUse", "Stop", "last_assistant_message"),
    "gemini": ("BeforeAgent", "AfterTool", "AfterAgent", "prompt_response"),
}


@pytest.fixture
def settings_path(workspace, tmp_path, agent):
    """The settings file that `jupyter rewind install AGENT` of release 0.1.0 wrote."""
    extract_archive("format-1-complete.tar.xz", tmp_path)
    path = workspace / HOOK_SETTINGS_PATHS[agent]
    path.parent.mkdir()
    shutil.copy(tmp_path / "workspaces/history/terminal" / HOOK_SETTINGS_PATHS[agent], path)
    return path


@pytest.mark.parametrize("agent", EVENTS)
def test_hook_records_a_turn(workspace, settings_path, agent):
    prompt_event, tool_event, end_event, reply_field = EVENTS[agent]
    command = f"{FIXTURE_PYTHON} -P -m jupyter_rewind.client.hook {agent} 2>/dev/null || true"
    assert command in settings_path.read_text()
    session = {"session_id": "0000-2531847d", "cwd": str(workspace)}
    run_released_hook(settings_path, prompt_event, **session, prompt="Create a file")
    (workspace / "a.txt").touch()
    tool_call = {"tool_name": "Bash", "tool_input": {"command": "touch a.txt"}}
    run_released_hook(settings_path, tool_event, **session, **tool_call)
    run_released_hook(settings_path, end_event, **session, **{reply_field: "Created"})
    with Rewind(thread=f"{agent}:2531847d") as rewind:
        assert not rewind.status().failures
        assert [(item.kind, item.outcome) for item in rewind.checkpoints()] == [
            ("turn", "finished"),
            ("step", None),
        ]
        assert get_contents(rewind.messages()) == ["Create a file", "Created"]
        rewind.restore(1, conversation=False)
    assert not (workspace / "a.txt").exists()


@pytest.mark.parametrize("agent", EVENTS)
def test_status_and_uninstall_recognize_the_hooks(settings_path, agent, run_cli):
    text = settings_path.read_text().replace(FIXTURE_PYTHON, sys.executable)
    settings_path.write_text(json.dumps(json.loads(text) | {"theme": "dark"}))
    hooks = {item["agent"]: item for item in run_cli("status")["hooks"]}
    assert hooks[agent]["file"] == str(settings_path)
    # Codex runs no hook until the user trusts it.
    assert hooks[agent]["active"] is (agent != "codex")
    run_cli("uninstall", agent)
    assert json.loads(settings_path.read_text()) == {"theme": "dark"}
