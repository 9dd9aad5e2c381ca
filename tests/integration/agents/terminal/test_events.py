"""Sequences of hook events, through the hook's entry point in this process.

The payloads of Cursor and VS Code follow their documentation. Neither editor is run.
"""

import io
import json
import math
import re
from contextlib import redirect_stdout

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.client import hook
from jupyter_rewind.diagnostics.agents import TerminalCode
from jupyter_rewind.diagnostics.client import HookCode
from jupyter_rewind.engine.capture import turn_recorder
from jupyter_rewind.engine.snapshots.recorder import SnapshotRecorder
from tests.support.terminal import isolate_from_installed_agents


@pytest.fixture
def run_hook(root, tmp_path, monkeypatch):
    """A function that runs the hook which is installed for an agent, and returns its output."""
    isolate_from_installed_agents(tmp_path, monkeypatch)
    # Cursor runs a user's hooks outside the project.
    monkeypatch.chdir(tmp_path / "home")
    # It suits only a process that is about to exit.
    monkeypatch.setattr(hook, "_set_deadline", lambda _: None)

    def run_hook(agent, payload):
        data = json.dumps(payload).encode("utf-8-sig")  # As PowerShell sends it.
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        with redirect_stdout(io.StringIO()) as output:
            assert hook.main([agent]) == 0
        return json.loads(output.getvalue() or "{}")

    return run_hook


@pytest.fixture
def send_claude_event(run_hook, root):
    def send_claude_event(event, **fields):
        common = {"session_id": "s", "cwd": str(root), "prompt_id": "p1"}
        return run_hook("claude", {**common, "hook_event_name": event, **fields})

    return send_claude_event


@pytest.fixture
def client(root):
    with Rewind(root) as opened:
        yield opened


def list_contents(client):
    return [message["content"] for message in client.messages()]


class Cursor:
    name = "cursor"

    def __init__(self, root, tmp_path):
        self.common = {"cursor_version": "3.20", "workspace_roots": [str(root)]}

    def create_turn(self, session, prompt, reply):
        """Return the payloads of the prompt, of a tool call and of the turn's end."""
        common = self.common | {"conversation_id": session, "generation_id": prompt}
        call = {"tool_name": "Shell", "tool_input": {"command": "make"}, "cwd": ""}
        return [
            common | {"hook_event_name": "beforeSubmitPrompt", "prompt": prompt},
            common | {"hook_event_name": "postToolUse", **call},
            common | {"hook_event_name": "afterAgentResponse", "text": reply},
            common | {"hook_event_name": "stop", "status": "completed", "loop_count": 0},
        ]

    def get_context(self, output):
        assert output["continue"] is True
        return output["additional_context"]


class VsCode:
    name = "copilot"

    def __init__(self, root, tmp_path):
        self.root, self.transcripts, self.turn_count = root, tmp_path / "transcripts", 0
        self.transcripts.mkdir()

    def create_turn(self, session, prompt, reply):
        self.turn_count += 1
        transcript = self.transcripts / f"{session}.jsonl"
        with transcript.open("a") as stream:
            for kind, content in (("user.message", prompt), ("assistant.message", reply)):
                print(json.dumps({"type": kind, "data": {"content": content}}), file=stream)
        common = {"sessionId": session, "cwd": str(self.root), "transcript_path": str(transcript)}
        common["timestamp"] = f"2027-01-01T10:0{self.turn_count}:00.000Z"
        call = {"tool_name": "run_in_terminal", "tool_input": {"command": "make"}}
        return [
            common | {"hookEventName": "UserPromptSubmit", "prompt": prompt},
            common | {"hookEventName": "PostToolUse", **call},
            common | {"hookEventName": "Stop", "stop_hook_active": False},
        ]

    def get_context(self, output):
        return output["hookSpecificOutput"]["additionalContext"]


@pytest.mark.parametrize("editor_type", [Cursor, VsCode])
@pytest.mark.parametrize("installed", ["own", "claude", "both"])
def test_editor_turns_are_recorded_once_and_continue_in_a_new_chat(
    run_hook, root, tmp_path, client, editor_type, installed
):
    editor = editor_type(root, tmp_path)
    agents = {"own": [editor.name], "claude": ["claude"], "both": ["claude", editor.name]}[
        installed
    ]

    def run_turn(session, prompt, reply):
        """Run a turn that writes the file `reply`, and return its prompt's and call's context."""
        first, call, *others = editor.create_turn(session, prompt, reply)
        prompt_output, *repeats = (run_hook(agent, first) for agent in agents)
        (root / reply).touch()
        call_output, *call_repeats = (run_hook(agent, call) for agent in agents)
        assert not any([*repeats, *call_repeats])
        assert not any(run_hook(agent, payload) for payload in others for agent in agents)
        return [editor.get_context(item) if item else "" for item in (prompt_output, call_output)]

    assert run_turn("chat1", "apple", "Apricot") == ["", ""]
    assert run_turn("chat1", "banana", "Blueberry") == ["", ""]
    checkpoints = client.checkpoints()
    assert [(item.kind, item.outcome) for item in checkpoints] == [
        ("turn", "finished"),
        ("step", None),
    ] * 2
    assert list_contents(client) == ["apple", "Apricot", "banana", "Blueberry"]

    result = client.restore(checkpoints[2].seq)
    assert [path.name for path in root.iterdir()] == ["Apricot"]
    assert len(result.commands) == 1
    assert not list(tmp_path.rglob("*-*.jsonl"))
    (note,) = (d for d in result.diagnostics if d.code == TerminalCode.NEW_CHAT_MARKER.id)
    for context in run_turn("chat2", f"{note.arguments['marker']} cherry", "Cake"):
        assert re.findall("apple|Apricot|banana|Blueberry|cherry", context) == ["apple", "Apricot"]
    assert list_contents(client) == ["apple", "Apricot", "cherry", "Cake"]
    assert {item.thread for item in client.checkpoints()} == {f"{editor.name}:chat1"}

    client.restore(checkpoints[0].seq, conversation=False)
    prompt, _, *others = editor.create_turn("chat2", "no tool call", "None")
    assert not any(run_hook(agent, payload) for payload in (prompt, *others) for agent in agents)
    prompt_context, notice = run_turn("chat2", "damson", "Date")
    assert (prompt_context, notice.count("Cake")) == ("", 1)
    assert list_contents(client)[-4:] == ["no tool call", "None", f"damson\n\n{notice}", "Date"]
    assert run_turn("chat2", "elder", "Eggplant") == ["", ""]


@pytest.mark.parametrize(("status", "outcome"), [("aborted", "stopped"), ("error", "failed")])
def test_cursor_reports_how_a_turn_ended(run_hook, root, tmp_path, client, status, outcome):
    prompt, call, _, stop = Cursor(root, tmp_path).create_turn("chat", "apple", "")
    for payload in (prompt, stop | {"status": status}, call):
        run_hook("cursor", payload)
    assert [(item.outcome, item.running) for item in client.checkpoints()] == [(outcome, False)]


def test_cursor_window_without_a_project_records_nothing(run_hook, root, tmp_path):
    prompt = Cursor(root, tmp_path).create_turn("chat", "apple", "")[0]
    files = set(tmp_path.rglob("*"))
    assert run_hook("cursor", prompt | {"workspace_roots": []}) == {}
    assert set(tmp_path.rglob("*")) == files


@pytest.mark.parametrize("events", [("PreToolUse", "PostToolUse"), ("PostToolUse",), ()])
def test_edits_after_another_hook_continues_the_turn_are_that_turns(
    send_claude_event, root, client, events
):
    send_claude_event("UserPromptSubmit", prompt="Write")
    for name, is_continuation in (("a", False), ("b", True), ("c", True)):
        if "PreToolUse" in events:
            send_claude_event("PreToolUse", tool_name="Write")
        (root / name).touch()
        if "PostToolUse" in events:
            send_claude_event("PostToolUse", tool_name="Write")
        send_claude_event("Stop", last_assistant_message=name, stop_hook_active=is_continuation)
    (turn,) = (item for item in client.checkpoints() if item.kind == "turn")
    assert (turn.changed, turn.outcome, turn.running) == ("3 files", "finished", False)
    assert list_contents(client) == ["Write", "a", "b", "c"]
    client.restore(turn.seq)
    assert not list(root.iterdir())


def test_user_edit_before_a_continuation_is_kept(send_claude_event, root, client):
    send_claude_event("UserPromptSubmit", prompt="Write")
    send_claude_event("Stop")
    (root / "mine").touch()
    send_claude_event("PreToolUse", tool_name="Write")
    (root / "agent").touch()
    send_claude_event("Stop", stop_hook_active=True)
    client.restore(client.checkpoints()[0].seq)
    assert [path.name for path in root.iterdir()] == ["mine"]


@pytest.mark.parametrize("fields", [{"agent_id": "background"}, {"prompt_id": "unrecorded"}])
def test_tool_call_of_other_work_does_not_reopen_the_turn(send_claude_event, root, client, fields):
    send_claude_event("UserPromptSubmit", prompt="Write")
    send_claude_event("Stop")
    (root / "mine").touch()
    send_claude_event("PostToolUse", tool_name="Write", **fields)
    assert [(item.changed, item.running) for item in client.checkpoints()] == [("", False)]


@pytest.mark.parametrize(("max_delay", "conflict_count"), [(math.inf, 0), (-math.inf, 1)])
def test_late_tool_call_with_no_turn_id_does_not_claim_earlier_edits(
    run_hook, root, tmp_path, client, monkeypatch, max_delay, conflict_count
):
    monkeypatch.setattr(turn_recorder, "_MAX_CONTINUATION_DELAY_SECONDS", max_delay)
    editor = VsCode(root, tmp_path)
    for payload in editor.create_turn("chat", "apple", "Apricot"):
        run_hook("copilot", payload)
    _, call, stop = editor.create_turn("chat", "not recorded", "Done")
    for name in ("before-call", "between-calls"):
        (root / name).touch()
        run_hook("copilot", call)
    run_hook("copilot", stop)

    result = client.restore(client.checkpoints()[0].seq, conversation=False, dry_run=True)

    assert [conflict.path for conflict in result.conflicts] == ["before-call"] * conflict_count


def test_failed_checkpoint_is_reported_once_in_each_session(send_claude_event, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError("disk full")

    monkeypatch.setattr(SnapshotRecorder, "scan_files", raise_disk_full)
    outputs = [
        send_claude_event("UserPromptSubmit", prompt="Write", session_id=session, prompt_id=key)
        for session, key in (("s1", "p1"), ("s1", "p2"), ("s2", "p3"))
    ]
    assert [list(output) for output in outputs] == [["systemMessage"], [], ["systemMessage"]]
    assert str(TerminalCode.CHECKPOINT_FAILED(error="disk full")) in outputs[0]["systemMessage"]


def test_cursor_warning_waits_for_an_event_whose_output_reaches_the_model(run_hook, tmp_path):
    cursor = Cursor(tmp_path / "missing", tmp_path)
    prompt, call, _, stop = cursor.create_turn("chat", "apple", "")
    assert run_hook("cursor", stop) == {}
    assert str(HookCode.PAYLOAD_CWD_NOT_FOUND()) in cursor.get_context(run_hook("cursor", prompt))
    assert run_hook("cursor", call) == {}
