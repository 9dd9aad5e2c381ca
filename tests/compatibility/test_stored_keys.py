"""Table names, JSON fields and enum values keep their stored names.

A renamed field loads as its default without an error. These tests therefore compare raw rows:
those that this release rewrites, and those that it writes, with those of release 0.1.0.
"""

import json
import os
from pathlib import Path

import msgspec
import pytest
from xxhash import xxh3_128_hexdigest

from jupyter_rewind import Rewind
from tests.compatibility.helpers import (
    HOOK_SETTINGS_PATHS,
    assert_includes,
    audit_table,
    execute_sql,
    extract_workspace,
    get_store_path,
    isolate_environment,
    read_content,
    read_table,
    run_released_hook,
    write_notebook,
    write_settings,
)

RECORD_TABLES = (
    *("snapshots", "namespaces", "checkpoints", "threads", "running", "intents", "counters"),
    *("credentials", "branches", "limits", "failures", "outlines", "caches"),
)
COLUMNS = dict.fromkeys(RECORD_TABLES, ("key", "body", "sum")) | {
    "pieces": ("ref", "pack", "start", "length", "data"),
    "sweeps": ("number",),
}


def omit_keys(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


def read_json(workspace, ref):
    return json.loads(read_content(workspace, ref))


def assert_has_keys(record, keys):
    missing_keys = set(keys.split()) - record.keys()
    assert not missing_keys, record


def test_new_store_has_released_tables_and_files(workspace):
    with Rewind() as rewind:
        rewind.save()
    for table, expected_columns in COLUMNS.items():
        columns = execute_sql(workspace, "SELECT name FROM pragma_table_info(?)", table)
        assert set(expected_columns) <= {name for (name,) in columns}, table
    store = get_store_path(workspace)
    assert {"current", "index.sqlite", "workspace.json"} <= set(os.listdir(store))
    metadata = json.loads((store / "workspace.json").read_text())
    assert_has_keys(metadata, "root identity")
    assert metadata["root"] == str(workspace)


def test_fixture_has_rows_in_every_table(tmp_path, monkeypatch):
    populated_tables = set()
    for name in ("history", "variables", "restore-writing"):
        isolate_environment(monkeypatch, tmp_path / name)
        workspace = extract_workspace(name, tmp_path / name)
        for table in COLUMNS:
            if execute_sql(workspace, f"SELECT 1 FROM {table}"):
                populated_tables.add(table)
    assert populated_tables == COLUMNS.keys()


def test_rewritten_checkpoints_keep_every_field(history):
    released = read_table(history, "checkpoints")
    with Rewind() as rewind:
        for seq, record in released.items():
            rewind.pin(seq, not record["pinned"])
    assert_includes(
        read_table(history, "checkpoints"),
        {seq: record | {"pinned": not record["pinned"]} for seq, record in released.items()},
    )


def normalize_snapshot(record):
    """Omit the tree, and sort the lists that represent sets."""
    span = record["span"]
    span["user_files"].sort()
    for turn in span["turns"]:
        turn["named"].sort()
    if span["restore"]:
        span["restore"]["written"].sort()
    return omit_keys(record, "files")


def test_rewritten_snapshots_keep_every_field(history, run_cli):
    # Closing the running turns would change the attribution of their snapshots.
    execute_sql(history, "DELETE FROM running")
    released = read_table(history, "snapshots")
    for path in ("disposable.txt", "inner/inner.txt"):
        run_cli("forget", "--path", path)
    rewritten = read_table(history, "snapshots")
    assert all(rewritten[key]["files"] != record["files"] for key, record in released.items())
    assert_includes(
        {key: normalize_snapshot(record) for key, record in rewritten.items()},
        {key: normalize_snapshot(record) for key, record in released.items()},
    )


def test_rewritten_threads_and_conversations_keep_every_field(history):
    released = read_table(history, "threads")
    conversations = {
        name: read_json(history, record["conversation"]) for name, record in released.items()
    }
    for name in released:
        with Rewind(thread=name) as rewind:
            rewind.save()
    rewritten = read_table(history, "threads")
    for name, record in released.items():
        assert rewritten[name]["updated"] > 0
        assert rewritten[name]["head"] > 47
        assert_includes(rewritten[name], omit_keys(record, "head", "updated", "conversation"))
        assert_includes(read_json(history, rewritten[name]["conversation"]), conversations[name])

    with Rewind(thread="writer") as rewind, rewind.turn("Continue"):
        pass
    conversation = read_json(history, read_table(history, "threads")["writer"]["conversation"])
    assert_includes(conversation["messages"][:-1], conversations["writer"]["messages"])
    assert [message["summary"] for message in conversation["messages"][:2]] == [True, False]


def test_rewritten_running_turns_keep_every_field(history):
    released = read_table(history, "running")
    get_written = audit_table(history, "running")
    with Rewind(thread="writer") as rewind:
        rewind.save()
    # A turn whose process has exited is marked as over, and then deleted.
    rewritten = {record["thread"]: record for record in get_written()}
    for name in ("killed", "replied"):
        assert_includes(rewritten[name], omit_keys(released[name], "doubt") | {"over": True})
        assert rewritten[name]["doubt"]
    assert released["killed"]["busy_files"] == ["jobs/job.log"]
    assert released["replied"]["replied"] is True


def test_rewritten_branch_keeps_every_field(history, run_cli):
    released = read_table(history, "branches")["coder"]
    with Rewind(history / "repository", "coder") as rewind, rewind.turn("Set version 5"):
        (history / "repository/version.txt").write_text("5\n")
    run_cli("branch", "--thread", "coder")
    rewritten = read_table(history, "branches")["coder"]
    assert rewritten["written"] == rewritten["marks"].pop()["commit"] != released["written"]
    assert_includes(rewritten, omit_keys(released, "written"))


def test_journal_entries_have_released_fields(workspace):
    for name in ("a.txt", ".env"):
        (workspace / name).write_text("old\n")
    (workspace / "a.txt").chmod(0o644)
    with Rewind(thread="agent") as rewind:
        with rewind.turn("Edit") as turn:
            (workspace / "a.txt").write_text("newer\n")
            (workspace / ".env").rename(workspace / "moved.env")
        get_written = audit_table(workspace, "intents")
        rewind.restore(turn.seq)
    entries = get_written()
    assert list(dict.fromkeys(entry["phase"] for entry in entries)) == [
        "staging",
        "writing",
        "written",
    ]
    target = read_table(workspace, "checkpoints")[1]["snapshot"]
    for entry in entries:
        assert_has_keys(entry, "token phase swaps after before restoring tips prompt")
        assert_includes(
            entry,
            {
                "before": [{"name": "agent", "head": 1, "undo": []}],
                "after": [{"name": "agent", "head": None, "undo": [2]}],
                "restoring": {"thread": "agent", "target": target, "moves": {"moved.env": ".env"}},
                "tips": [2],
                "prompt": "Edit",
            },
        )
        swaps = {swap["path"]: swap for swap in entry["swaps"]}
        assert swaps[".env"]["origin"] == "moved.env"
        assert swaps["a.txt"]["old"][:3] == ["file", 0o644, 6]
        assert read_content(workspace, swaps["a.txt"]["new"][3]) == b"old\n"


def test_written_enum_values_and_counters(workspace, run_cli):
    with Rewind(thread="agent") as rewind:
        with rewind.turn("Finish") as turn:
            (workspace / "a.txt").touch()
            turn.step("write", "a.txt")
            turn.reply("Done")
        for exception in (ValueError, KeyboardInterrupt):
            with pytest.raises(exception), rewind.turn("Raise"):
                raise exception
        rewind.save()
        rewind.restore(1)
    checkpoints = read_table(workspace, "checkpoints")
    assert [(record["kind"], record["outcome"]) for record in checkpoints.values()] == [
        ("turn", "finished"),
        ("step", None),
        ("turn", "failed"),
        ("turn", "stopped"),
        ("manual", None),
        ("tip", None),
    ]
    messages = read_json(workspace, checkpoints[3]["conversation"])["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant"]
    run_cli("forget", 6)
    run_cli("gc")
    counters = read_table(workspace, "counters")
    assert_has_keys(counters, "seq collected size")
    assert counters["seq"] == 6


def test_written_tree_entries(workspace):
    write_settings(max_file_bytes=100)
    files = {"a.txt": "a", ".env": "", "large": "x" * 101, "a.tmp": "", ".rewindignore": "*.tmp"}
    for name, text in files.items():
        (workspace / name).write_text(text)
    for name in ("directory", ".git", "node_modules", "__pycache__", ".ipynb_checkpoints"):
        (workspace / name).mkdir()
    (workspace / "link").symlink_to("a.txt")
    os.mkfifo(workspace / "pipe")
    with Rewind() as rewind:
        rewind.save()
    ref = list(read_table(workspace, "snapshots").values())[-1]["files"]
    entries = msgspec.msgpack.decode(read_content(workspace, ref))
    assert {
        name.decode(): (kind, ref.split()[0] if kind == "skipped" else ref[0])
        for name, (kind, _mode, _size, ref) in entries
    } == {
        "a.txt": ("file", "p"),
        ".rewindignore": ("file", "p"),
        "link": ("link", "p"),
        "directory": ("folder", "t"),
        ".env": ("skipped", "credential"),
        "large": ("skipped", "large"),
        "a.tmp": ("skipped", "ignored"),
        ".git": ("skipped", "versions"),
        "node_modules": ("skipped", "environment"),
        "__pycache__": ("skipped", "cache"),
        ".ipynb_checkpoints": ("skipped", "jupyter"),
        "pipe": ("skipped", "special"),
    }
    assert list(read_table(workspace, "credentials").values()) == [".env"]


def test_written_session_record_and_position(history):
    directory = history / "terminal"
    payload = {"session_id": "new-5678abcd", "cwd": str(directory), "prompt_id": "turn-1"}
    payload |= {"transcript_path": str(directory / "session.jsonl"), "prompt": "Task"}
    run_released_hook(directory / HOOK_SETTINGS_PATHS["claude"], "UserPromptSubmit", **payload)
    sessions = Path(os.environ["JUPYTER_DATA_DIR"], "rewind/sessions/claude")
    assert_includes(
        json.loads((sessions / xxh3_128_hexdigest(b"new-5678abcd")).read_text()),
        {"thread": "claude:5678abcd", "turn": "turn-1", "made_for": None, "blank": False},
    )
    thread = read_table(history, "threads")["claude:5678abcd"]
    position = {"session": "new-5678abcd", "turn": "turn-1", "after": True, "program": []}
    position |= {"transcript": payload["transcript_path"], "folder": str(directory)}
    assert_includes(
        read_json(history, thread["conversation"])["memory"],
        {"claude": {"messages": [], "session": position | {"summaries": []}}},
    )


def test_written_chat_file_keys(history):
    path = history / "chat/team.chat"
    with Rewind(thread="chat/team.chat") as rewind:
        rewind.summarize(21, "up-to", text="First exchange", confirm=True)
        assert_includes(
            json.loads(path.read_text())["messages"][0],
            {"sender": "jupyter-rewind", "metadata": {"rewind": "summary", "rewind_role": "user"}},
        )
        rewind.restore(21, confirm=True)
    assert_includes(
        json.loads(path.read_text())["metadata"],
        {
            "rewind_draft": "Question 2",
            "rewind_positions": {"jupyter-ai-personas::example::Helper": ""},
        },
    )


def test_written_namespace_manifest_and_limits(workspace, start_server):
    write_notebook(workspace / "work.ipynb")
    with start_server(workspace, "--RewindSettings.max_days=365") as server:
        kernel = server.start_kernel("work.ipynb")
        kernel.run_as_user("class Point: pass\npoint = Point()\ndeleted = 1")
        server.post("save")
        kernel.run_as_user("rows = [1]\nhandle = open('work.ipynb')\ndel deleted")
        seq = server.post("save")["seq"]
    assert_includes(read_table(workspace, "limits"), {"server": {"max_days": 365}})
    snapshot_id = read_table(workspace, "checkpoints")[seq]["snapshot"]
    assert read_table(workspace, "snapshots")[snapshot_id]["kernels"] == ["work.ipynb"]
    [ref] = read_table(workspace, "namespaces")[snapshot_id]
    namespace = read_json(workspace, ref)
    assert_has_keys(namespace, "process variables groups missing late removed")
    assert namespace["removed"] == {"deleted": True}
    variables = namespace["variables"]
    for variable in variables.values():
        assert_has_keys(variable, "value summary group reason live incidental by_user cells rerun")
    assert_includes(
        variables,
        {
            "rows": {"live": False, "incidental": False, "by_user": True, "rerun": False},
            "handle": {"group": None, "live": True},
            "<random state>": {"incidental": True},
            "<working directory>": {"live": False},
            "<sys.path>": {"live": False},
            "<environment>": {"live": False},
        },
    )
    group = variables["point"]["group"]
    assert group in namespace["groups"][group]
    manifest = read_json(workspace, group)
    assert_has_keys(manifest, "format names stream classes imports bytecode")
    assert manifest["names"] == ["point"]
    [definition] = manifest["classes"].values()
    assert_has_keys(definition, "token skeleton state")
