"""Each example in the docs of release 0.1.0 still works. `released/` has verbatim copies."""

import json
import os
import re
import shlex
import shutil
import sys
import tomllib
import uuid
from contextlib import closing
from importlib.metadata import metadata
from pathlib import Path
from urllib.error import HTTPError

import pytest
import websocket

from jupyter_rewind import Rewind
from tests.compatibility.helpers import (
    RELEASED,
    assert_includes,
    create_repository,
    get_config_path,
    isolate_environment,
    read_sources,
    run_git,
    run_program,
    wait_until,
    write_notebook,
)

# Stands in for the `openai` package. It calls the shell tool for a prompt that starts with "$",
# and otherwise replies with the contents of the messages that it received.
OPENAI_STUB = """
import json
from types import SimpleNamespace as Object

def create(model, messages, tools):
    last_message = messages[-1]
    if last_message["role"] == "tool":
        message = Object(tool_calls=None, content="Ran it")
    elif last_message["content"].startswith("$"):
        arguments = json.dumps({"command": last_message["content"][1:]})
        message = Object(tool_calls=[Object(id="1", function=Object(arguments=arguments))])
    else:
        message = Object(tool_calls=None, content="+".join(item["content"] for item in messages))
    return Object(choices=[Object(message=message)])

def OpenAI():
    return Object(chat=Object(completions=Object(create=create)))
"""
# The persona of the example in docs/agents.md. It replies with its history.
PERSONA = """
import json
from jupyter_ai_persona_manager import BasePersona, PersonaDefaults

class MyPersona(BasePersona):
    history = ()

    @property
    def defaults(self):
        return PersonaDefaults(name="Mine", description="", avatar_path="", system_prompt="")

    async def process_message(self, message):
        self.send_message(json.dumps(self.history))
"""


def run_shell_example(name):
    return run_program("sh", "-e", RELEASED / name)


def test_commands_shell_example(workspace):
    output = run_shell_example("commands.sh")
    assert re.search(r"-first\n\s*\+second", output)
    assert (workspace / "notes.txt").read_text() == "first\n"
    listed = json.loads(output.partition("\nfirst\n")[2])
    assert_includes(listed, [{"kind": "manual", "prompt": "before the edit"}, {"kind": "tip"}])


def test_commands_python_example(workspace):
    assert run_program(sys.executable, RELEASED / "commands.py") == "report.md\n"
    assert (workspace / "report.md").read_text() == "Draft, edited by hand"


def test_configuration_example():
    # 50 GB exceeds the default quota, unless `quota_share` of a small disk is the lower limit.
    example = (RELEASED / "configuration.py").read_text()
    get_config_path("py").write_text(f"{example}c.RewindSettings.quota_share = 1000\n")
    with Rewind() as rewind:
        assert rewind.status().quota == 50 * 10**9


def test_rewindignore_example(workspace):
    shutil.copy(RELEASED / "rewindignore", workspace / ".rewindignore")
    (workspace / "raw").mkdir()
    for name in ("raw/a.csv", "a.parquet", "slides.key", "server.key"):
        (workspace / name).touch()
    with Rewind() as rewind:
        rewind.save()
        skipped_paths = {item.path for item in rewind.status().skipped}
    assert skipped_paths == {"a.parquet", "raw", "server.key"}


def test_git_example(workspace, tmp_path):
    create_repository(workspace)
    run_git(tmp_path, "init", "--bare", "origin.git")
    run_git(workspace, "remote", "add", "origin", tmp_path / "origin.git")
    with Rewind(thread="analysis") as rewind, rewind.turn("Add a report"):
        (workspace / "report.md").write_text("Report")
    run_shell_example("git.sh")
    log = run_git(tmp_path / "origin.git", "log", "--format=%s", "rewind/analysis")
    assert log.splitlines() == ["Add a report", "Initial"]


def test_git_branch_setting_and_worktree_fork(workspace, tmp_path, run_cli):
    create_repository(workspace)
    get_config_path("py").write_text("c.RewindSettings.git_branch = True")
    with Rewind(thread="analysis") as rewind, rewind.turn("Add a report"):
        (workspace / "report.md").write_text("Report")
    assert run_git(workspace, "show", "rewind/analysis:report.md") == "Report"
    run_cli("fork", 1, tmp_path / "retry")
    assert run_git(tmp_path / "retry", "branch", "--show-current") == "fork/retry"


def test_install_example(workspace, run_cli):
    *commands, uninstall = (RELEASED / "terminal_agents.sh").read_text().splitlines()
    run_program("sh", "-ec", "\n".join(commands))
    assert [hook["agent"] for hook in run_cli("status")["hooks"] if hook["active"]] == ["claude"]
    run_program("sh", "-ec", uninstall)
    assert not (workspace / ".claude/settings.local.json").exists()


def test_terminal_restore_example(workspace, tmp_path):
    notebook, transcript = workspace / "rides.ipynb", tmp_path / "session.jsonl"
    write_notebook(notebook, "a = 1")
    with Rewind() as rewind:
        rewind.save()

    def run_hook(event, number):
        payload = {"session_id": "2531847d", "hook_event_name": event, "prompt": f"Task {number}"}
        payload |= {"prompt_id": f"turn-{number}", "transcript_path": str(transcript)}
        run_program("jupyter-rewind", "hook", "claude", input=json.dumps(payload))

    entries = [
        {"type": "user", "uuid": "first", "promptId": "turn-1", "parentUuid": None},
        {"type": "user", "uuid": "second", "promptId": "turn-2", "parentUuid": "first"},
    ]
    transcript.write_text("".join(f"{json.dumps(entry)}\n" for entry in entries))
    run_hook("UserPromptSubmit", 1)
    run_hook("UserPromptSubmit", 2)
    write_notebook(notebook, "a = 2")
    (workspace / "rides.csv").touch()
    run_hook("Stop", 2)

    command = (RELEASED / "terminal_agents.console").read_text().splitlines()[0]
    output = run_program("sh", "-c", command.removeprefix("$ "))
    assert read_sources(notebook) == ["a = 1"]
    assert not (workspace / "rides.csv").exists()
    resume_command = f"cd {shlex.quote(str(workspace))} && claude --resume "
    session_id = output.partition(resume_command)[2].split()[0]
    assert json.loads((tmp_path / f"{session_id}.jsonl").read_text())["uuid"] == "first"


def test_two_approaches_example(workspace):
    assert run_program(sys.executable, RELEASED / "two_approaches.py").splitlines() == [
        "report.txt",
        "  mean:   Typical day: 330.4",
        "  median: Typical day: 405",
        "",
        "Kept: Use the median",
    ]
    assert (workspace / "report.txt").read_text() == "Typical day: 405\n"


def test_agent_loop_example(workspace, tmp_path):
    (tmp_path / "stubs").mkdir()
    (tmp_path / "stubs/openai.py").write_text(OPENAI_STUB)
    (workspace / "data.csv").write_text("rows")
    output = run_program(
        *(sys.executable, RELEASED / "agent_loop.py", "model"),
        input="apple\n$rm data.csv\n/rewind 99\n/rewind 2\ncherry\n",
        env=os.environ | {"PYTHONPATH": str(tmp_path / "stubs")},
    )
    # Checkpoint 3 is the step of the shell command, and 4 is the tip of the restore.
    replies = re.findall(r"^\[\d+\] .*", output, re.MULTILINE)
    assert replies == ["[1] apple", "[2] Ran it", "[5] apple+apple+cherry"]
    assert (workspace / "data.csv").read_text() == "rows"


def test_tour_example(workspace, start_server):
    notebook = json.loads(Path(shutil.copy(RELEASED / "tour.ipynb", workspace)).read_text())
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    states, outputs = [], {}
    with start_server(workspace) as server:
        kernel = server.start_kernel("tour.ipynb")
        for cell in cells:
            source = "".join(cell["source"])
            outputs[source] = kernel.run_as_user(source, cell["id"])
            states.append(kernel.evaluate("len(prices), 'discount' in dir()"))
        kernel.run_as_user("%rewind 1 --only prices")
        assert kernel.evaluate("len(prices), discount") == [2, 0.5]
    original, changed = [2, False], [0, True]
    assert states == [original] * 2 + [changed] * 2 + [original] * 2 + [changed] * 3
    assert "prices" in outputs["%rewind diff 1"]
    assert "discount" in outputs["%rewind diff 1"]


def install_persona(directory):
    """Install `my_package` in `directory`, with the memory class and entry point of the docs."""
    (package := directory / "my_package").mkdir(parents=True)
    (package / "__init__.py").write_text(PERSONA)
    shutil.copy(RELEASED / "persona_memory.py", package / "rewind.py")
    project = tomllib.loads((RELEASED / "persona_entry_point.toml").read_text())["project"]
    groups = project["entry-points"] | {"jupyter_ai.personas": {"mine": "my_package:MyPersona"}}
    (distribution := directory / "my_package-1.dist-info").mkdir()
    (distribution / "METADATA").write_text("Metadata-Version: 2.1\nName: my-package\nVersion: 1\n")
    with (distribution / "entry_points.txt").open("w") as file:
        for group, entries in groups.items():
            print(f"[{group}]", *map(" = ".join, entries.items()), sep="\n", file=file)


class ChatClient:
    """The WebSocket of the chat `path`, with `MyPersona` as the recipient of each message."""

    persona = "jupyter-ai-personas::my_package::MyPersona"

    def __init__(self, server, path):
        self._server, self._path = server, path
        url = f"ws{server.url.removeprefix('http')}api/chat/ws/{path}?token={server.token}"
        self._socket = websocket.create_connection(url, timeout=90, http_no_proxy=["127.0.0.1"])
        self._id = self._receive(lambda frame: frame["action"] == "connection")["id"]
        self._seen_ids = set()
        # Jupyter AI drops messages until it has attached the personas.
        wait_until(self._has_personas)

    def close(self):
        self._socket.close()

    def send_prompt(self, text):
        """Return the seq of the turn, and the history that the persona had."""
        history = json.loads(self._exchange(text, self.persona))

        def find_ended_turn():
            checkpoints = self._server.post("checkpoints", thread=self._path)
            ended = (item for item in checkpoints if not item["running"])
            return next((item for item in ended if item["prompt"] == text), None)

        return wait_until(find_ended_turn)["seq"], history

    def send_command(self, line):
        return self._exchange(line, "jupyter-rewind")

    def _exchange(self, text, sender):
        """Send `text`, and return the body of the next new message of `sender`."""
        message = {"id": uuid.uuid4().hex, "body": text, "metadata": {"to_persona": self.persona}}
        self._socket.send(json.dumps({"type": "client", "action": "send"} | message))
        self._receive(lambda frame: frame.get("message", {}).get("id") == message["id"])

        def is_reply(frame):
            reply = frame.get("message", {})
            is_summary = (reply.get("metadata") or {}).get("rewind") == "summary"
            is_new = reply.get("id") not in self._seen_ids and not reply.get("deleted")
            return reply.get("sender") == sender and is_new and not is_summary

        reply = self._receive(is_reply)["message"]
        self._seen_ids.add(reply["id"])
        return reply["body"]

    def _receive(self, predicate):
        while not predicate(frame := json.loads(self._socket.recv())):
            pass
        return frame

    def _has_personas(self):
        try:
            self._server.request("POST", f"api/ai/personas/cancel?chat_id={self._id}", {})
        except HTTPError as error:
            assert error.code == 404
            return False
        return True


@pytest.fixture(scope="module")
def demo_server(tmp_path_factory, start_server):
    """`jupyter rewind demo`, with `my_package` installed."""
    directory = tmp_path_factory.mktemp("demo").resolve()
    install_persona(directory / "site")
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate_environment(monkeypatch, directory)
        with start_server(
            directory / "demo", demo=True, PYTHONPATH=str(directory / "site")
        ) as server:
            yield server


def test_readme_example(demo_server):
    # The test environment stands in for the `pip install` of the example.
    extra = re.search(
        r'pip install "\.\[(\w+)\]" && jupyter rewind demo', (RELEASED / "readme.sh").read_text()
    )[1]
    assert extra in metadata("jupyter-rewind").get_all("Provides-Extra")
    assert {path.suffix for path in demo_server.root.iterdir()} >= {".ipynb", ".csv", ".chat"}
    assert demo_server.post("status")["workspace"] == str(demo_server.root)


@pytest.mark.parametrize("command", ["/rewind", "/checkpoint", "/undo"])
def test_persona_memory_example(demo_server, command):
    path = f"{command[1:]}.chat"
    (demo_server.root / path).touch()
    with closing(ChatClient(demo_server, path)) as chat:
        _, first_history = chat.send_prompt("First")
        seq, _ = chat.send_prompt("Second")
        assert "Mine's memory matches the chat exactly." in chat.send_command(f"{command} {seq}")
        seq, history = chat.send_prompt("Third")
        assert history == [["user", "First"], ["assistant", json.dumps(first_history)]]

        demo_server.post("summarize", seq=seq, direction="up-to", text="One exchange")
        _, [(_, summary), *_] = chat.send_prompt("Fourth")
    # `as_told` marks a summary, so that a model does not take it for a prompt.
    assert "One exchange" in summary
    assert summary != "One exchange"
