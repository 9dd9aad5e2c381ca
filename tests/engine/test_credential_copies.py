import json
import shutil
import subprocess
from contextlib import closing

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.api.requests import BranchRequest
from jupyter_rewind.engine.capture.tool_titles import mask_tool_titles
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.history.conversation import Memory, Message
from jupyter_rewind.history.redaction import MASK
from tests.support import notebooks
from tests.support.store import store_contains

TOKEN = "tok-9f8e7d6c5b4a39281706"
ENV = f"REGION=north\nSERVICE_TOKEN={TOKEN}\n"


def save_in_new_process(root):
    """Record a checkpoint with nothing in memory, as a hook does, and return what it skipped."""
    with Rewind(root) as rewind:
        rewind.save()
        return {item.path for item in rewind.status().skipped}


def test_copy_link_target_and_command_leave_no_token_in_the_store(root, rewind, tmp_path):
    (root / "conf").mkdir()
    (root / "conf/local.txt").write_text(ENV)
    (root / ".env").symlink_to("conf/local.txt")
    with rewind.turn("Call the service") as turn:
        shutil.copy(root / ".env", root / "env.bak")
        (root / "notes.txt").write_text("Called")
        turn.step("bash", f"curl -H 'X-Auth: {TOKEN}'", outside=True)
        turn.step("bash", f"echo {'-' * 274} {TOKEN}", outside=True)
    assert rewind.show(turn.seq).commands[0] == f"bash: curl -H 'X-Auth: {MASK}'"
    (root / "conf/new.txt").write_text("SERVICE_TOKEN=rotated")
    (root / "conf/new.txt").replace(root / "conf/local.txt")

    result = rewind.restore(turn.seq, everything=True)

    assert {item.path for item in result.skipped} == {".env", "env.bak", "conf/local.txt"}
    assert (root / "env.bak").read_text() == ENV
    assert (root / ".env").read_text() == "SERVICE_TOKEN=rotated"
    assert not (root / "notes.txt").exists()
    assert not (store_contains(tmp_path, TOKEN[:16]) or store_contains(tmp_path, "=rotated"))


def test_copies_that_are_listed_before_the_original_are_left_out(root, tmp_path):
    copies = {"a.txt", "m/copy", "z/z.txt"}
    for path in (*copies, "m/n/.env"):
        (root / path).parent.mkdir(exist_ok=True, parents=True)
        (root / path).write_text(ENV)
    assert save_in_new_process(root) == {*copies, "m/n/.env"}
    assert not store_contains(tmp_path, TOKEN)


def test_copy_stays_out_after_its_original_is_replaced(root, tmp_path):
    (root / ".env").write_text(ENV)
    save_in_new_process(root)
    shutil.copy(root / ".env", root / "old")
    (root / ".env").write_text("REGION=south\n")
    assert save_in_new_process(root) == {".env", "old"}
    (root / ".env").unlink()
    (root / "old").unlink()
    (root / "edited").write_text(f"# Backup\n{ENV}DEBUG=1\n")
    assert save_in_new_process(root) == {"edited"}
    assert not store_contains(tmp_path, TOKEN)
    (root / "edited").write_text("REGION=north\n")
    (root / "call.py").write_text(f"import service\nservice.call({TOKEN!r})\n")
    assert save_in_new_process(root) == set()


def test_moved_copy_with_a_weak_password_stays_out(root, tmp_path):
    for name in (".env", "copy"):
        (root / name).write_text("DB_PASSWORD=hunter2\n")
    save_in_new_process(root)
    (root / ".env").unlink()
    (root / "copy").rename(root / "moved")
    assert save_in_new_process(root) == {"moved"}
    assert not store_contains(tmp_path, "hunter2")


def test_stored_file_is_left_out_once_it_is_known_as_a_copy(root, rewind):
    (root / "settings.txt").write_text(ENV, newline="")
    seq = rewind.save().seq
    shutil.copy(root / "settings.txt", root / ".env")
    assert "settings.txt" in {item.path for item in rewind.restore(seq).skipped}
    (root / ".rewindignore").write_text("!settings.txt")
    assert rewind.read_bytes(rewind.save().seq, "settings.txt") == ENV.encode()


def test_linked_directory_and_copy_from_it_are_left_out(root, tmp_path):
    (root / "cloud").mkdir()
    for path in ("cloud/config", "backup"):
        (root / path).write_text(f"[default]\naws_secret_access_key = {TOKEN}\n")
    (root / ".aws").symlink_to("cloud")
    (root / "secrets").symlink_to(".")
    (root / "notes.txt").write_text("Notes")
    assert save_in_new_process(root) == {".aws", "cloud", "backup", "secrets"}
    assert not store_contains(tmp_path, TOKEN)


@pytest.mark.parametrize("token", [TOKEN, "ghp_" + "9f8e7d6c5b4a" * 3], ids=["known", "prefixed"])
def test_token_is_masked_in_the_tool_calls_of_an_agents_memory(root, tmp_path, token):
    (root / ".env").write_text(ENV)
    call = {"name": "bash", "args": {"command": f"login {token}"}}
    # The locations at which a LangChain message repeats a call.
    native = {
        "content": [{"type": "tool_call", **call}],
        "additional_kwargs": {"tool_calls": [json.dumps(call)]},
        "tool_calls": [call],
        "invalid_tool_calls": [call],
    }
    with closing(Engine.open(root)) as engine:
        engine.begin_turn("agent", "Log in")
        titles = mask_tool_titles(engine, [Message("2", "tool", f"echo {token}")])
        memory = Memory((Message("1", "assistant", "", native=native), *titles))
        engine.end_turn("agent", memory={"a": memory})
    assert store_contains(tmp_path, f"login {MASK}")
    assert not store_contains(tmp_path, token)


@pytest.mark.parametrize("is_rotated", [False, True])
def test_known_secrets_never_reach_the_branch(root, monkeypatch, is_rotated):
    def run_git(*arguments):
        identity = "-c", "user.name=A", "-c", "user.email=a@example.org"
        return subprocess.check_output(["git", *identity, *arguments], cwd=root)

    monkeypatch.setenv("DB_PASSWORD", password := 'violet"anchor/meadow')
    run_git("init", "-q")
    run_git("commit", "-q", "--allow-empty", "-m", "Start")
    (root / ".env").write_text(ENV)
    notebooks.write_notebook(root / "n.ipynb", ["print(password)"])
    script = "import requests\n" * 20 + "requests.get(URL, auth={!r})\n"
    with Rewind(root, "agent") as rewind, rewind.turn(f"Use {TOKEN}"):
        (root / "call.py").write_text(script.format(TOKEN))
        (root / "cache.bin").write_bytes(bytes(500) + TOKEN.encode() + b" padding" * 50)
        (root / "wide.txt").write_text(script.format(TOKEN), "utf-16")
        (root / f"{TOKEN}.log").write_text("Log")
        notebooks.set_output(root / "n.ipynb", 0, password)
    if is_rotated:
        (root / ".env").write_text("REGION=south\n")
    with closing(Engine.open(root)) as engine:
        engine.run(BranchRequest("agent"))

    objects = run_git("cat-file", "--batch-all-objects", "--batch").replace(b"\0", b"")
    assert TOKEN.encode() not in objects and b"meadow" not in objects
    assert run_git("log", "-1", "--format=%s", "rewind/agent").decode() == f"Use {MASK}\n"
    assert run_git("show", "rewind/agent:call.py").decode() == script.format(MASK)
    assert MASK in str(json.loads(run_git("show", "rewind/agent:n.ipynb"))["cells"][0]["outputs"])
    assert (root / "call.py").read_text() == script.format(TOKEN)
