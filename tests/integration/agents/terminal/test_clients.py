"""The real command-line agents, which also pins the formats of their hooks and sessions."""

import json
import shlex
from pathlib import Path

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.diagnostics.client import HookCode
from jupyter_rewind.diagnostics.engine import SessionCode
from tests.support import notebooks
from tests.support.model import FakeModel, Say
from tests.support.terminal import AgentClient


@pytest.fixture(params=["claude", "codex", "gemini"])
def client(request, root, tmp_path):
    with FakeModel() as model:
        yield AgentClient(request.param, root, tmp_path, model)


def get_turns(client):
    return {item["prompt"]: item for item in client.run_cli("list") if item["kind"] == "turn"}


def find_words(request, *words):
    return [word for word in words if word in request.text]


def test_edits_are_rewound_and_the_resumed_session_lacks_the_later_turns(client, root):
    def list_active_flags():
        hooks = client.run_cli("status")["hooks"]
        return [status["active"] for status in hooks if status["agent"] == client.name]

    assert list_active_flags() == [False]
    client.install_hooks()
    assert list_active_flags() == [client.name != "codex"]
    client.trust_hooks()
    assert list_active_flags() == [True]
    notebooks.write_notebook(root / "a.ipynb", [notebooks.create_cell("x = 1", "c1")])
    (root / "data.csv").write_text("rows")
    client.model.on("apple", client.create_shell_call("echo aspic > first.txt"), Say("Apricot."))
    edits = client.create_edit_calls("a.ipynb", "c1", "x = 1", "x = 2")
    client.model.on("banana", *edits, client.create_shell_call("rm data.csv"), Say("Blueberry."))
    client.send_prompt("apple")
    before = notebooks.read_directory(root)
    client.send_prompt("banana")
    client.send_prompt("cherry")
    assert notebooks.read_sources(root / "a.ipynb") == ["x = 2"]
    assert not (root / "data.csv").exists()
    checkpoints = client.run_cli("list")
    assert [item["kind"] for item in checkpoints] == [
        "turn",
        "step",
        "turn",
        "step",
        "step",
        "turn",
    ]
    assert get_turns(client)["banana"]["changed"] == "1 cell, 1 file"

    originals = client.read_transcripts()
    result = client.run_cli(get_turns(client)["banana"]["seq"])
    assert notebooks.read_directory(root) == before
    assert result["prompt"] == "banana"
    assert any("rm data.csv" in command for command in result["commands"])
    assert str(SessionCode.FORKED()) in result["notes"][0]
    words = ("apple", "aspic", "Apricot", "banana", "Blueberry", "cherry", "damson")
    request = client.send_prompt("damson", resume=result)
    assert find_words(request, *words) == ["apple", "aspic", "Apricot", "damson"]
    assert client.read_transcripts().items() >= originals.items()
    assert len({item["thread"] for item in client.run_cli("list")}) == 1
    assert {turn["outcome"] for turn in get_turns(client).values()} == {"finished"}
    assert get_turns(client)["damson"]["parent"] == get_turns(client)["apple"]["seq"]

    tip_result = client.run_cli(result["tip"])
    assert find_words(client.send_prompt("elder", resume=tip_result), *words) == list(words[:-1])
    assert notebooks.read_sources(root / "a.ipynb") == ["x = 2"]

    client.run_cli(get_turns(client)["banana"]["seq"], "--code")
    notice = client.send_prompt("fennel").text.rpartition("elder")[2]
    assert find_words(client.model.request_for("fennel"), "Blueberry")
    assert "a.ipynb cell 1, data.csv" in notice


def test_summaries_forks_and_an_emptied_conversation_get_new_sessions(client, root):
    client.install_hooks("--user").trust_hooks()
    client.model.on("apple", client.create_shell_call("echo aspic > first.txt"), Say("Apricot."))
    client.send_prompt("apple")
    client.send_prompt("banana")
    first, second = (get_turns(client)[word] for word in ("apple", "banana"))
    words = ("apple", "aspic", "Apricot", "banana", "Gist", "cherry", "damson")

    client.model.on("Summarize the conversation", Say("Gist."), tools=None)
    text_options = ["--text", "Gist."] if client.name == "gemini" else []
    result = client.run_cli("summarize", second["seq"], "--from", *text_options)
    request = client.send_prompt("cherry", resume=result)
    assert find_words(request, *words) == ["apple", "aspic", "Apricot", "Gist", "cherry"]
    assert list(get_turns(client)) == ["apple", "banana", "cherry"]

    result = client.run_cli(
        "summarize", get_turns(client)["cherry"]["seq"], "--up-to", "--text", "Lead."
    )
    assert str(SessionCode.REPLAYED(reason=SessionCode.NO_FORK_POINT())) in result["notes"][0]
    request = client.send_prompt("damson", resume=result)
    assert find_words(request, "Lead", "Noted", *words) == ["Lead", "Noted", "cherry", "damson"]

    result = client.run_cli("fork", second["seq"], "copy")
    client.model.on("elder", client.create_shell_call("echo e > here.txt"))
    request = client.send_prompt("elder", resume=result)
    assert find_words(request, *words) == ["apple", "aspic", "Apricot"]
    assert (root / "copy/here.txt").exists()
    assert get_turns(client)["elder"]["thread"] == f"{first['thread']}-fork"

    result = client.run_cli(first["seq"], "--conversation")
    assert find_words(client.send_prompt("fennel", resume=result), "elder", *words) == []
    assert get_turns(client)["fennel"]["thread"] == first["thread"]

    # An agent that Jupyter AI starts has this variable, since the chat records its prompts.
    client.env["JUPYTER_REWIND_ACP"] = "1"
    client.send_prompt("grape")
    assert "grape" not in get_turns(client)


@pytest.mark.parametrize("client", ["copilot", "opencode", "opencode-2"], indirect=True)
def test_new_session_has_the_kept_turns_a_summary_and_the_notice(client, root):
    client.install_hooks()
    client.model.on("apple", client.create_shell_call("echo aspic > first.txt"), Say("Apricot."))
    client.model.on("banana", client.create_shell_call("rm first.txt"), Say("Blueberry."))
    client.send_prompt("apple")
    client.send_prompt("banana")
    checkpoints = client.run_cli("list")
    assert [(item["kind"], item["changed"], item["outcome"]) for item in checkpoints] == [
        ("turn", "1 file", "finished"),
        ("step", "1 file", None),
    ] * 2
    with Rewind(root) as rewind:
        contents = [message["content"] for message in rewind.messages()]
        assert contents == ["apple", "Apricot.", "banana", "Blueberry."]
        rewind.restore(checkpoints[2]["seq"], conversation=False)
    assert (root / "first.txt").read_text() == "aspic\n"

    result = client.run_cli("summarize", checkpoints[2]["seq"], "--from", "--text", "Gist.")
    assert str(SessionCode.FORKED()) in result["notes"][0]
    request = client.send_prompt("cherry", resume=result)
    words = ("apple", "aspic", "Apricot", "Blueberry", "Gist", "cherry")
    assert find_words(request, *words) == ["apple", "aspic", "Apricot", "Gist", "cherry"]
    assert "first.txt" in request.text.rpartition("Gist")[2]
    threads = {item["thread"] for item in client.run_cli("list")}
    assert threads == {checkpoints[0]["thread"]}
    assert checkpoints[0]["thread"].startswith(f"{client.name}:")


@pytest.mark.parametrize("client", ["copilot"], indirect=True)
def test_fork_replays_the_messages_after_a_summary_in_another_directory(client, root):
    client.install_hooks("--user")
    client.model.on("banana", Say("Blueberry."))
    client.send_prompt("apple")
    client.send_prompt("banana")
    seq = get_turns(client)["banana"]["seq"]
    result = client.run_cli("summarize", seq, "--up-to", "--text", "Lead.")
    assert str(SessionCode.REPLAYED(reason=SessionCode.NO_FORK_POINT())) in result["notes"][0]
    request = client.send_prompt("cherry", resume=result)
    assert find_words(request, "apple", "Lead", "Blueberry") == ["Lead", "Blueberry"]

    result = client.run_cli("fork", seq, "copy")
    client.model.on("damson", client.create_shell_call("echo d > here.txt"))
    request = client.send_prompt("damson", resume=result)
    assert find_words(request, "apple", "banana", "Lead") == ["apple"]
    assert (root / "copy/here.txt").exists()


@pytest.mark.parametrize("client", ["claude", "codex", "copilot"], indirect=True)
def test_edits_after_another_hook_continues_the_turn_are_that_turns(client, root, tmp_path):
    marker, output = tmp_path / "has-blocked", json.dumps({"decision": "block", "reason": "kiwi"})
    client.install_hooks().add_hook(
        "Stop",
        f"cat > /dev/null; [ -e {marker} ] || {{ touch {marker}; echo {shlex.quote(output)}; }}",
    )
    client.trust_hooks()
    client.model.on("kiwi", client.create_shell_call("echo k > later.txt"), Say("Kumquat."))
    client.send_prompt("apple")
    (turn,) = get_turns(client).values()
    assert (turn["prompt"], turn["changed"], turn["outcome"]) == ("apple", "1 file", "finished")

    result = client.run_cli(turn["seq"])
    assert not (root / "later.txt").exists()
    request = client.send_prompt("banana", resume=client.run_cli(result["tip"]))
    assert find_words(request, "apple", "Kumquat") == ["apple", "Kumquat"]


@pytest.mark.parametrize("client", ["copilot"], indirect=True)
def test_copilot_runs_claude_codes_hooks_under_its_own_name(client, root):
    client.run_cli("install", "claude")
    client.model.on("apple", client.create_shell_call("echo a > a.txt"), Say("Apricot."))
    client.send_prompt("apple")
    client.install_hooks()
    client.model.on("banana", client.create_shell_call("echo b > b.txt"))
    client.send_prompt("banana")
    checkpoints = client.run_cli("list")
    assert [item["kind"] for item in checkpoints] == ["turn", "step"] * 2
    assert {item["thread"].partition(":")[0] for item in checkpoints} == {"copilot"}
    result = client.run_cli(checkpoints[2]["seq"])
    assert result["commands"] == ["Bash: echo b > b.txt"]
    assert str(SessionCode.FORKED()) in result["notes"][0]
    assert not list(root.rglob("*.jsonl"))

    store = Path(client.run_cli("status")["store"])
    store.rename(store.with_name("moved"))
    store.touch()
    warning = str(HookCode.HOOK_FAILED(agent="copilot", error=""))
    client.send_prompt("cherry")
    assert client.output.count(warning) == 1


@pytest.mark.parametrize("client", ["codex"], indirect=True)
def test_codex_gets_a_notice_of_over_2500_tokens(client):
    client.install_hooks().trust_hooks()
    client.send_prompt("apple")
    lesson = " ".join(f"word{number}" for number in range(3000))
    result = client.run_cli(get_turns(client)["apple"]["seq"], "--lesson", lesson)
    assert lesson in client.send_prompt("banana", resume=result).text
