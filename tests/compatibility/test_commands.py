"""The commands, flags, exit codes and `--json` keys of release 0.1.0. Additions are allowed."""

import json
import os
from pathlib import Path

import pytest

from jupyter_rewind import Rewind
from tests.compatibility.helpers import (
    assert_includes,
    get_contents,
    read_sources,
    run_program,
    write_notebook,
)

CHECKPOINT_KEYS = {
    *("seq", "time", "kind", "thread", "parent", "prompt", "active", "changed", "outcome"),
    *("running", "prompt_id", "failed", "pinned", "label"),
}
RESULT_KEYS = {
    *("summary", "thread", "seq", "done", "tip", "prompt", "queued", "changes", "conflicts"),
    *("skipped", "variables", "commands", "notes", "text", "freed", "token"),
}
CHANGE_KEYS = {
    *("kind", "path", "key", "action", "name", "parts", "old", "new", "old_cell", "new_cell"),
    "conflict",
}
STATUS_KEYS = {
    *("workspace", "store", "bytes", "quota", "checkpoints", "threads", "files", "watching"),
    *("reading", "server", "skipped", "failures", "hooks"),
}
GC_KEYS = {"checkpoints", "bytes", "notes"}
HOOK_KEYS = {"agent", "file", "active", "summary"}


@pytest.fixture(autouse=True)
def two_turns(workspace):
    """Turn 1 and turn 2 of the thread `agent` write their number to a.txt and b.txt."""
    with Rewind(workspace, "agent") as rewind:
        for number in (1, 2):
            with rewind.turn(f"Prompt {number}") as turn:
                for name in ("a.txt", "b.txt"):
                    (workspace / name).write_text(str(number))
                turn.reply(f"Reply {number}")


def get_state(thread="agent"):
    """Return the text of a.txt and b.txt, and the number of messages."""
    with Rewind(thread=thread) as rewind:
        return Path("a.txt").read_text(), Path("b.txt").read_text(), len(rewind.messages())


@pytest.mark.parametrize(
    ("command", "state"),
    [
        ("2", ("1", "1", 2)),
        ("2 --code", ("1", "1", 4)),
        ("2 --conversation", ("2", "2", 2)),
        ("2 --global", ("1", "1", 2)),
        ("2 --only a.txt", ("1", "2", 4)),
        ("2 --only a.txt --only b.txt", ("1", "1", 4)),
        ("2 --dry-run", ("2", "2", 4)),
        ("2 --confirm --thread agent", ("1", "1", 2)),
        ("2 --lesson", ("1", "1", 2)),
        ("diff 2", ("2", "2", 4)),
        ("diff 1 2", ("2", "2", 4)),
        ("summarize 1 --from --focus colors --confirm", ("2", "2", 1)),
        ("summarize 2 --up-to --text Short", ("2", "2", 3)),
        ("summarize 2 --from --dry-run", ("2", "2", 4)),
        ("fork 2", ("2", "2", 4)),
        ("fork 2 --code --confirm", ("1", "1", 4)),
        ("clear --confirm --thread agent", ("2", "2", 0)),
    ],
)
def test_command_has_effect_and_result_keys(run_cli, command, state):
    assert run_cli(*command.split()).keys() >= RESULT_KEYS
    assert get_state() == state


@pytest.mark.parametrize("command", ["2", "fork 2 --code"])
@pytest.mark.parametrize(("flag", "text"), [("--keep-mine", "mine"), ("--overwrite", "1")])
def test_conflict_stops_without_a_flag(run_cli, command, flag, text):
    Path("a.txt").write_text("mine")
    refusal = run_cli(*command.split(), exit_code=1)
    assert_includes(refusal, {"error": "ConflictError", "conflicts": [{"path": "a.txt"}]})
    assert refusal["message"]
    assert refusal["conflicts"][0].keys() >= CHANGE_KEYS
    run_cli(*command.split(), flag)
    assert get_state()[:2] == (text, "1")


def test_exit_codes(run_cli):
    assert run_cli("99", exit_code=1)["error"] == "RewindError"
    assert run_cli("2", "--no-such-flag", exit_code=2)["error"] == "UsageError"


def test_undo_and_lesson(run_cli):
    run_cli("2")
    run_cli("undo", "--confirm")
    assert get_state() == ("2", "2", 4)
    run_cli("2", "--lesson", "Use", "three")
    with Rewind(thread="agent") as rewind, rewind.turn("Prompt 3"):
        assert "Use three" in get_contents(rewind.messages())[-1]


@pytest.mark.parametrize(
    ("cell", "sources"),
    [("1", ["a", "b2"]), ("cell-2", ["a2", "b"]), ("was-3", ["a2", "b2", "c"])],
)
def test_only_selects_a_cell(run_cli, workspace, cell, sources):
    path = workspace / "work.ipynb"
    write_notebook(path, "a", "b", "c")
    with Rewind(thread="agent") as rewind, rewind.turn("Edit cells") as turn:
        write_notebook(path, "a2", "b2")
    run_cli(turn.seq, "--only", f"work.ipynb:{cell}")
    assert read_sources(path) == sources


def test_fork_copies_into_a_directory(run_cli, tmp_path):
    assert run_cli("fork", 2, tmp_path / "copy")["thread"] != "agent"
    assert (tmp_path / "copy/a.txt").read_text() == "1"


def test_list_save_and_pin(run_cli):
    assert run_cli("save", "before", "the", "edit", "--thread", "other").keys() >= CHECKPOINT_KEYS
    assert run_cli("pin", 1)["pinned"] is True
    assert run_cli("unpin", 1)["pinned"] is False
    assert run_cli() == run_cli("list")
    assert all(item.keys() >= CHECKPOINT_KEYS for item in run_cli("list"))
    assert [item["seq"] for item in run_cli("list", "--thread", "agent")] == [1, 2]
    assert_includes(run_cli("list", "before the edit"), [{"seq": 3, "kind": "manual"}])


def test_status_verify_and_gc(run_cli):
    Path(".env").touch()
    status = run_cli("status")
    assert status.keys() >= STATUS_KEYS
    assert status["hooks"][0].keys() >= HOOK_KEYS
    assert status["skipped"][0].keys() >= {"path", "reason", "name"}
    verification = run_cli("verify")
    assert verification["checked"] > 0
    assert verification["problems"] == []
    assert run_cli("gc").keys() >= GC_KEYS


@pytest.mark.parametrize(
    ("arguments", "seqs"), [("2 --confirm", [1]), ("--thread agent", []), ("--path a.txt", [1, 2])]
)
def test_forget(run_cli, arguments, seqs):
    assert run_cli("forget", *arguments.split()).keys() >= GC_KEYS
    assert [item["seq"] for item in run_cli("list")] == seqs


@pytest.mark.parametrize(
    ("agent", "project_path", "user_path"),
    [
        ("claude", ".claude/settings.local.json", ".claude/settings.json"),
        ("codex", ".codex/hooks.json", ".codex/hooks.json"),
        ("gemini", ".gemini/settings.json", ".gemini/settings.json"),
    ],
)
def test_install_and_uninstall(run_cli, workspace, agent, project_path, user_path):
    user_settings = Path(os.environ["HOME"], user_path)
    for flags, path in (((), workspace / project_path), (("--user",), user_settings)):
        assert run_cli("install", agent, *flags).keys() >= HOOK_KEYS
        assert json.loads(path.read_text())["hooks"]
        run_cli("uninstall", agent, *flags)
        assert not path.exists()


def test_hook_command_reads_standard_input(run_cli):
    payload = {"session_id": "2531847d", "hook_event_name": "UserPromptSubmit", "prompt": "Task"}
    run_program("jupyter", "rewind", "hook", "claude", input=json.dumps(payload))
    assert_includes(run_cli("list", "Task"), [{"thread": "claude:2531847d", "prompt": "Task"}])
