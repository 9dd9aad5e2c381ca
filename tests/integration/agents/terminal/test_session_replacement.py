"""An interrupted turn, whose end the agent does not report, and then another session."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.agents.terminal.agent_process import AgentProcess
from jupyter_rewind.api.requests import HookRequest
from jupyter_rewind.engine.capture import hooks
from jupyter_rewind.engine.snapshots.recorder import SnapshotRecorder
from jupyter_rewind.errors import RewindError
from tests.support.systems import require_linux
from tests.support.terminal import isolate_from_installed_agents

# Runs each line of its input through the hook, as one process of the agent.
AGENT_SCRIPT = """import subprocess, sys
for line in sys.stdin.buffer:
    hook = subprocess.run([sys.argv[1], "-m", "jupyter_rewind.client.hook", sys.argv[2]],
                          input=line, capture_output=True)
    print(hook.stdout + hook.stderr, flush=True)"""

pytestmark = require_linux("elsewhere a launcher replaces the name that the process is given")


@pytest.fixture
def start_agent(root, tmp_path, monkeypatch):
    isolate_from_installed_agents(tmp_path, monkeypatch)
    processes = []

    def start_agent(name):
        process = subprocess.Popen(
            [Path(sys.executable).with_name(name), "-c", AGENT_SCRIPT, sys.executable, name],
            executable=sys.executable,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        processes.append(process)

        def send_event(session, event, **fields):
            common = {"session_id": session, "cwd": str(root), "hook_event_name": event}
            print(json.dumps(common | fields), file=process.stdin, flush=True)
            assert process.stdout.readline() == "b''\n"

        return send_event

    yield start_agent
    for process in processes:
        process.communicate()


def list_running_prompts(client):
    return [item.prompt for item in client.checkpoints(all_threads=True) if item.running]


@pytest.mark.parametrize(
    ("name", "event", "fields"),
    [
        ("claude", "SessionStart", {"source": "clear"}),
        ("claude", "UserPromptSubmit", {"prompt": "Next"}),
        ("gemini", "SessionStart", {"source": "clear"}),
    ],
)
def test_the_turn_ends_and_gets_no_edit_of_the_user(root, start_agent, name, event, fields):
    send_event = start_agent(name)
    prompt_event, tool_event = (
        ("BeforeAgent", "AfterTool") if name == "gemini" else ("UserPromptSubmit", "PostToolUse")
    )
    send_event("old", prompt_event, prompt="Interrupted")
    (root / "by_agent").touch()
    send_event("old", tool_event, tool_name="Bash", tool_input={"command": "touch by_agent"})
    (root / "before_clear").touch()
    send_event("new", event, **fields)
    if "prompt" in fields:
        send_event("new", "Stop")
    (root / "after_clear").touch()
    with Rewind(root, f"{name}:old") as client:
        assert list_running_prompts(client) == []
        turn = client.checkpoints()[0]
        assert (turn.outcome, turn.changed) == ("unknown", "2 files")
        preview = client.restore(turn.seq, conversation=False, dry_run=True)
        assert [change.path for change in preview.conflicts] == ["before_clear"]
        client.restore(turn.seq, conversation=False, conflicts="keep-mine")
    assert {path.name for path in root.iterdir()} == {"before_clear", "after_clear"}


def test_a_compaction_or_another_process_ends_no_turn(root, start_agent):
    send_event, send_other_event = start_agent("claude"), start_agent("claude")
    send_event("first", "UserPromptSubmit", prompt="First")
    send_event("first", "SessionStart", source="compact")
    send_other_event("second", "SessionStart", source="clear")
    send_other_event("second", "UserPromptSubmit", prompt="Second")
    with Rewind(root) as client:
        assert list_running_prompts(client) == ["First", "Second"]


@pytest.fixture
def engine(rewind, tmp_path, monkeypatch):
    """An engine for which this process is Claude Code."""
    isolate_from_installed_agents(tmp_path, monkeypatch)
    process = AgentProcess(os.getpid(), ("claude",))
    monkeypatch.setattr(hooks, "find_agent_process", lambda pid, agent: process)
    return rewind._connection.get_local_engine()


def run_event(engine, session, event, **fields):
    common = {"agent": "claude", "folder": str(engine.root), "pid": os.getpid()}
    engine.run(HookRequest(session=session, event=event, **common, **fields))


def test_a_session_that_replaces_no_turn_takes_no_lock(engine, monkeypatch):
    monkeypatch.setattr(engine, "lock", lambda: pytest.fail("The workspace was locked."))
    run_event(engine, "new", "SessionReplaced")


def test_a_failed_capture_is_recorded_for_the_next_sessions_prompt(engine, monkeypatch):
    def fail_scan(recorder, **options):
        raise OSError("The disk failed.")

    run_event(engine, "old", "UserPromptSubmit", prompt="Interrupted")
    monkeypatch.setattr(SnapshotRecorder, "scan_files", fail_scan)
    with pytest.raises(RewindError):
        run_event(engine, "new", "UserPromptSubmit", prompt="Next")
    checkpoint = engine.records.checkpoints.get_last()
    assert (checkpoint.prompt, bool(checkpoint.failed)) == ("Next", True)
