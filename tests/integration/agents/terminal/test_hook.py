"""What the installed hook does with each kind of payload. The real agents are in test_clients."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from jupyter_rewind import ConflictError, Rewind
from jupyter_rewind.diagnostics.agents import TerminalCode
from jupyter_rewind.diagnostics.client import HookCode
from jupyter_rewind.diagnostics.engine import EngineCode, SessionCode
from jupyter_rewind.engine.capture.turn_recorder import MAX_PROMPT_LENGTH
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.engine.operations.gc import is_gc_due
from jupyter_rewind.history.thread_kind import TERMINAL_AGENT_NAMES
from tests.support import notebooks
from tests.support.kernels import Kernel
from tests.support.server import Server, wait_until
from tests.support.systems import skip_on_windows
from tests.support.terminal import (
    MINIMAL_SERVER_OPTIONS,
    Hooks,
    get_resume_command,
    isolate_from_installed_agents,
    run_cli,
)


@pytest.fixture
def agent(root, tmp_path, monkeypatch):
    isolate_from_installed_agents(tmp_path, monkeypatch)
    return Hooks(root)


@pytest.fixture
def client(root):
    with Rewind(root) as opened:
        yield opened


@pytest.fixture
def server(root, tmp_path):
    with Server(root, tmp_path, MINIMAL_SERVER_OPTIONS, app="server", base_url="/a/b/") as started:
        yield started


def test_turn_records_steps_and_reply(agent, root, client):
    assert agent.prompt("Write it\nplease") == ""
    agent.report_tool_call("Read", file_path="a")
    (root / "a").write_text("new")
    agent.report_tool_call("Bash", command="echo new > a")
    agent.stop("Wrote it.")
    turn, step = client.checkpoints()
    assert (turn.thread, turn.prompt, turn.changed) == (agent.thread, "Write it", "1 file")
    assert (step.kind, turn.outcome) == ("step", "finished")
    assert [message["content"] for message in client.messages()] == [
        "Write it\nplease",
        "Wrote it.",
    ]
    client.restore(turn.seq, conversation=False)
    assert "a." in agent.prompt("Again")
    assert agent.prompt("Once more") == ""


def test_automatic_and_already_recorded_prompts_are_not_turns(agent, client):
    agent.prompt("From a chat", JUPYTER_REWIND_ACP="1")
    agent.prompt("A summary", JUPYTER_REWIND_ASIDE="1")
    agent.run_hook(agent.create_payload("UserPromptSubmit", prompt="For a subagent", agent_id="a1"))
    agent.prompt("Typed", key="k")
    agent.prompt("Joins it", key="k")
    agent.prompt("<task-notification>during it")
    agent.stop()
    agent.prompt("<task-notification>after it")
    agent.stop("Seen.")
    agent.prompt("Typed again")
    checkpoints = client.checkpoints()
    assert [item.kind for item in checkpoints] == ["turn", "auto", "turn"]
    assert {item.thread for item in checkpoints} == {agent.thread}


def test_queued_prompt_becomes_a_turn(agent, root, client):
    agent.prompt("First", key="k1")
    for text in ("Second", "Third"):
        agent.prompt(text, key="k1")
    agent.stop()
    contents = {"k2": "Second", "k3": [{"type": "text", "text": "Third"}]}
    entries = ({"promptId": key, "message": {"content": text}} for key, text in contents.items())
    agent.transcript.parent.mkdir()
    agent.transcript.write_text("\n".join(map(json.dumps, entries)))
    for name in ("a", "b"):
        agent.run_hook(agent.create_payload("PreToolUse", prompt_id="k2", tool_name="Write"))
        (root / name).write_text("new")
    for key in contents:
        agent.run_hook(agent.create_payload("Stop", prompt_id=key))
    assert [(item.prompt, item.changed, item.outcome) for item in client.checkpoints()] == [
        ("First", "", "finished"),
        ("Second", "2 files", "finished"),
        ("Third", "", "finished"),
    ]


def test_gemini_session_is_keyed_by_its_transcript(agent, client):
    agent.command = agent.command.replace(" claude ", " gemini ")
    fields = {"transcript_path": str(agent.transcript.with_name("session-1-0123abcd.jsonl"))}
    agent.run_hook(agent.create_payload("BeforeAgent", prompt="Hello", session_id="one", **fields))
    agent.run_hook(
        agent.create_payload("AfterAgent", prompt_response="Hi", session_id="two", **fields)
    )
    assert [(item.thread, item.outcome) for item in client.checkpoints()] == [
        ("gemini:0123abcd", "finished")
    ]


def test_cancelled_turn_is_closed_and_a_later_edit_is_a_conflict(agent, root, client):
    notebooks.write_notebook(root / "n.ipynb", ["a", "b"])
    agent.prompt("First")
    notebooks.set_source(root / "n.ipynb", 0, "agent")
    agent.report_tool_call("NotebookEdit", notebook_path=str(root / "n.ipynb"))
    notebooks.set_source(root / "n.ipynb", 1, "by hand")
    agent.prompt("Second")
    agent.stop()
    first = client.checkpoints()[0]
    assert (first.running, first.outcome) == (False, "unknown")
    with pytest.raises(ConflictError) as error:
        client.restore(first.seq)
    assert [change.name for change in error.value.conflicts] == ["cell 2"]
    client.restore(first.seq, conflicts="keep-mine")
    assert notebooks.read_sources(root / "n.ipynb") == ["a", "by hand"]


def test_continuing_an_abandoned_session_starts_a_new_thread(agent, root, client):
    for word in ("one", "two"):
        agent.prompt(word)
        (root / word).write_text(word)
        agent.stop()
    result = client.restore(client.checkpoints()[1].seq)
    assert str(SessionCode.REPLAYED(reason="")) in result.notes[0]
    assert "read them again before you rely on them: two." in agent.prompt("three")
    agent.stop()
    agent.prompt("four")
    original_thread, agent.session = agent.thread, get_resume_command(result).split()[-1]
    agent.prompt("two, but better")

    def list_prompts(thread):
        with Rewind(root, thread) as thread_client:
            return [
                message["content"].split("\n")[0]
                for message in thread_client.messages()
                if message["role"] == "user"
            ]

    assert list_prompts(original_thread) == ["one", "two, but better"]
    assert list_prompts(f"{original_thread}-2") == ["one", "two", "three", "four"]


def test_hook_sends_the_transcript_if_no_session_can_be_created(agent, client):
    agent.command = agent.command.replace(" claude ", " codex ")
    for word in ("apple", "banana"):
        agent.prompt(word)
        agent.stop()
    result = client.restore(client.checkpoints()[1].seq)
    assert str(TerminalCode.PROGRAM_NOT_FOUND(program="codex")) in result.notes[0]
    name, value = get_resume_command(result).split()[-2].split("=")
    agent.session = "another"
    context = agent.prompt("cherry", **{name: value})
    assert ("apple" in context, "banana" in context) == (True, False)
    assert agent.prompt("damson", **{name: value}) == ""
    assert len({item.thread for item in client.checkpoints()}) == 1


def test_bad_payloads_are_reported_once_and_show_in_status(agent, root):
    long_prompt = agent.create_payload("UserPromptSubmit", prompt="x" * 6_000_000)
    payloads = {
        HookCode.PAYLOAD_NOT_JSON(error="Expecting value: line 1 column 1 (char 0)"): b"text",
        HookCode.PAYLOAD_INCOMPLETE(): b"[1]",
        HookCode.PAYLOAD_TOO_LARGE(megabytes=64): b" " * (65 << 20),
        HookCode.PAYLOAD_CWD_NOT_FOUND(): agent.create_payload("Stop", cwd=str(root / "missing")),
        EngineCode.PROMPT_TOO_LONG(limit=f"{MAX_PROMPT_LENGTH:,}"): long_prompt,
    }
    for diagnostic, data in payloads.items():
        output = json.loads(agent.run_hook(data))
        assert output.keys() == {"systemMessage"}
        assert str(diagnostic) in output["systemMessage"]
    assert agent.run_hook(b"\xff{") == ""
    command = [sys.executable, "-m", "jupyter_rewind.client.cli", "hook", "emacs"]
    process = subprocess.run(
        command, input=agent.create_payload("Stop"), cwd=root, capture_output=True
    )
    assert (process.returncode, process.stderr) == (0, b"")
    status = run_cli("status", cwd=root)
    assert status["checkpoints"] == 0
    unknown_agent = EngineCode.UNKNOWN_AGENT(agent="emacs", choices=", ".join(TERMINAL_AGENT_NAMES))
    assert len(status["failures"]) == len(payloads) + 2
    for diagnostic in (*payloads, unknown_agent):
        assert any(str(diagnostic) in failure for failure in status["failures"]), diagnostic


def test_without_a_server_due_collection_waits_for_the_end_of_the_turn(agent, root):
    agent.prompt("First")
    agent.stop()
    engine = Engine.open(root, watch=False)
    try:
        with engine.lock() as locked, locked.store.transaction():
            locked.records.counters.put("collected", 1)
        agent.prompt("Second")
        agent.report_tool_call("Bash", command="true")
        assert is_gc_due(engine)
        agent.stop()
        assert not is_gc_due(engine)
    finally:
        engine.close(collect=False)


@pytest.fixture
def notebook(root):
    """List it before `server`: a notebook that appears under a server counts as an agent's."""
    notebooks.write_notebook(root / "n.ipynb", [])
    return "n.ipynb"


def test_with_a_server_a_turn_covers_variables_and_the_hook_imports_no_engine(
    agent, root, notebook, server
):
    kernel = Kernel(server, notebook)
    kernel.run_as_user("x = 1")
    payload = agent.create_payload("UserPromptSubmit", prompt="Change x")
    command = [sys.executable, "-X", "importtime", "-m", "jupyter_rewind.client.hook", "claude"]
    imports = subprocess.run(command, input=payload, capture_output=True).stderr
    for module in (
        b"jupyter_rewind.engine",
        b"msgspec",
        b"http.client",
        b"jupyter_core",
        b"diagnostics",
    ):
        assert module not in imports
    kernel.run("x = 2")
    agent.stop()
    with Rewind(root) as client:
        wait_until(lambda: not client.checkpoints()[0].running)
        client.restore(client.checkpoints()[0].seq, conversation=False)
    assert kernel.evaluate("x") == 1
    assert "variable x in n.ipynb" in agent.prompt("Again")


@skip_on_windows("it sends a POSIX signal")
def test_killed_server_blocks_no_prompt_and_shows_in_status(agent, root, server):
    runtime = Path(os.environ["JUPYTER_RUNTIME_DIR"])
    other = {"url": f"{server.url}mcp", "root_dir": str(root), "pid": server.process.pid}
    (runtime / f"jpserver-mcp-{server.process.pid}.json").write_text(json.dumps(other))
    agent.prompt("With it")
    agent.stop()
    os.kill(server.process.pid, signal.SIGKILL)
    server.process.wait()
    agent.prompt("Without it")
    agent.stop()
    assert [item["prompt"] for item in run_cli("list", cwd=root)] == ["With it", "Without it"]
    (failure,) = run_cli("status", cwd=root)["failures"]
    assert str(HookCode.SERVER_BYPASSED(url=server.url)) in failure


@skip_on_windows("it sends a POSIX signal")
def test_hung_server_blocks_no_prompt_and_shows_in_status(agent, root, server):
    os.kill(server.process.pid, signal.SIGSTOP)
    try:
        output = agent.run_hook(agent.create_payload("UserPromptSubmit", prompt="Anyone there?"))
    finally:
        os.kill(server.process.pid, signal.SIGCONT)
    warning = str(HookCode.SERVER_BYPASSED(url=server.url))
    assert warning in json.loads(output)["systemMessage"]
    assert warning in run_cli("status", cwd=root)["failures"][0]


def test_server_in_a_parent_directory_continues_the_history(agent, root, tmp_path):
    for word in ("one", "two"):
        agent.prompt(word)
        agent.stop()
    thread, agent.session = agent.thread, get_resume_command(run_cli(2, cwd=root)).split()[-1]
    (tmp_path / ".rewindignore").write_text("/*\n!/project\n")
    with Server(tmp_path, tmp_path, MINIMAL_SERVER_OPTIONS, app="server") as parent_server:
        agent.prompt("three")
        checkpoints = parent_server.request("GET", "api/rewind/checkpoints")
    assert [item["prompt"] for item in checkpoints if item["active"]] == ["one", "three"]
    assert {item["thread"] for item in checkpoints} == {thread}
    assert checkpoints[-1]["parent"] == checkpoints[0]["seq"]
