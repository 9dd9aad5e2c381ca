"""The workspace `history` of format-1-complete.tar.xz, read through public calls."""

import fcntl
import json
import re
import shutil
import zlib
from contextlib import suppress
from datetime import datetime

import pytest

from jupyter_rewind import ConflictError, Rewind, RewindError
from tests.compatibility.helpers import (
    HOOK_SETTINGS_PATHS,
    execute_sql,
    get_attributes,
    get_contents,
    get_file_digests,
    read_outputs,
    read_sources,
    read_table,
    run_git,
    run_released_hook,
)

FS_IOC_GETVERSION = 0x80087601


def preview_restore(seq, **options):
    """Return whether each changed file, or cell id, of a restore to `seq` is a conflict."""
    with Rewind() as rewind:
        result = rewind.restore(seq, dry_run=True, confirm=True, **options)
    return {change.key: bool(change.conflict) for change in result.changes}


def get_messages(thread):
    with Rewind(thread=thread) as rewind:
        return get_contents(rewind.messages())


def get_next_notice(thread):
    with Rewind(thread=thread) as rewind, rewind.turn("Continue") as turn:
        return turn.notice


def test_verify_passes_before_and_after_gc(history):
    with Rewind() as rewind:
        assert not rewind.verify().problems
        assert rewind.gc().checkpoints == 0
        assert not rewind.verify().problems


def test_list_has_every_field(expected, run_cli):
    with Rewind() as rewind:
        checkpoints = rewind.checkpoints(all_threads=True)
    for checkpoint, listed, fields in zip(
        checkpoints, run_cli("list"), expected["checkpoints"], strict=True
    ):
        # `time` is in the local time zone of the reader.
        fields = {name: value for name, value in fields.items() if name != "time"}
        assert get_attributes(checkpoint, fields) == fields
        assert {name: listed[name] for name in fields} == fields
    assert [datetime.fromisoformat(item.time) for item in checkpoints] == [
        datetime.fromisoformat(item["time"]) for item in expected["checkpoints"]
    ]


def test_thread_has_its_tree_outcomes_and_pin(history):
    with Rewind(thread="writer") as rewind:
        checkpoints = rewind.checkpoints()
    assert [(c.seq, c.kind, c.parent, c.active, c.outcome) for c in checkpoints] == [
        (3, "turn", None, True, "finished"),
        (4, "step", 3, True, None),
        (5, "step", 3, True, None),
        (6, "turn", 3, True, "stopped"),
        (7, "turn", 6, False, "failed"),
        (8, "tip", 7, False, None),
        (9, "turn", 6, True, "loop"),
        (10, "tip", 9, False, None),
        (11, "turn", 9, True, "finished"),
        (12, "tip", 11, False, None),
        (13, "manual", 11, True, None),
        (14, "turn", 13, False, "finished"),
        (15, "tip", 14, False, None),
    ]
    assert [(c.seq, c.label) for c in checkpoints if c.pinned] == [(6, "First version")]


def omit_credential_files(digests):
    """A restore follows a moved credential file by its inode, which extraction has changed."""
    return {path: digest for path, digest in digests.items() if not path.endswith(".env")}


def test_every_checkpoint_restores(history, expected):
    assert len(expected["states"]) == 46
    for checkpoint in expected["checkpoints"]:
        seq, state = checkpoint["seq"], expected["states"][str(checkpoint["seq"])]
        with Rewind(thread=checkpoint["thread"]) as rewind:
            code = not checkpoint["failed"]
            result = rewind.restore(seq, code=code, everything=True, confirm=True)
            messages = rewind.messages()
        assert result.prompt == state["prompt"], seq
        files = get_file_digests(history)
        assert omit_credential_files(files) == omit_credential_files(state["files"]), seq
        for actual, message in zip(messages, state["messages"], strict=True):
            assert actual["role"] == message["role"], seq
            assert actual["content"].endswith(message["content"]), seq
            # Only a summary has a heading.
            assert (actual["content"] != message["content"]) == message["summary"], seq
    with Rewind() as rewind:
        assert not rewind.verify().problems


def test_files_restore_from_packs_and_bucketed_directories(history):
    content = (history / "large.bin").read_bytes()
    (history / "large.bin").unlink()
    shutil.rmtree(history / "many")
    with Rewind() as rewind:
        rewind.restore(3, everything=True, only=["large.bin", "many"], confirm=True)
    assert (history / "large.bin").read_bytes() == content
    assert len(content) == 2_359_344
    assert {path.name: path.read_text() for path in (history / "many").iterdir()} == {
        f"{number}.txt": f"{number}\n" for number in range(130)
    }


def test_search_finds_whole_prompt_label_and_changed_paths(history):
    with Rewind() as rewind:
        results = {
            text: [checkpoint.seq for checkpoint in rewind.checkpoints(text, all_threads=True)]
            for text in ("in two sections", "first version", "script.txt")
        }
    assert results == {"in two sections": [3], "first version": [6], "script.txt": [23]}


def test_preview_has_prompt_and_shell_commands(history):
    with Rewind() as rewind:
        result = rewind.restore(3, dry_run=True, confirm=True)
    assert result.prompt == "Write the draft\nin two sections"
    assert list(result.commands) == ["shell: chmod +x run.sh"]


def test_undo_reverses_the_stored_restore(history):
    with Rewind(thread="coder") as rewind:
        rewind.undo(confirm=True)
        assert get_contents(rewind.messages())[-1] == "Reply to Set version 4"
    assert (history / "repository/version.txt").read_text() == "4\n"
    assert run_git(history / "repository", "show", "rewind/coder:version.txt") == "4"


def test_restore_rewrites_the_git_branch(history):
    repository = history / "repository"
    first_commit = run_git(repository, "rev-parse", "rewind/coder~")
    with Rewind() as rewind:
        rewind.restore(17, confirm=True)
    assert run_git(repository, "rev-parse", "rewind/coder") == first_commit
    assert run_git(repository, "log", "--format=%s", "rewind/coder") == "Set version 2\nInitial"


def test_conversations_have_summaries_and_forks(history):
    summary, *rest = get_messages("writer")
    assert summary.endswith("\nThe draft was written")
    assert rest == ["Format the draft", "Reply to Format the draft"]
    first_turn = ["Write the draft\nin two sections", "Reply to Write the draft"]
    assert get_messages("writer-fork") == get_messages("writer-fork-2") == first_turn
    assert get_messages("right") == []


def test_pending_lesson_and_fork_notice_are_delivered_once(history):
    assert "Keep both sections" in get_next_notice("writer")
    assert get_next_notice("writer") is None
    assert "notes-copy" in get_next_notice("writer-fork-2")


def test_checkpoint_keeps_its_notice(history):
    with Rewind() as rewind:
        rewind.restore(9, confirm=True)
    assert "Keep the draft" in get_next_notice("writer")


def test_chat_restores_native_records(history):
    path = history / "chat/team.chat"
    records = json.loads(path.read_text())["messages"]
    with Rewind() as rewind:
        rewind.restore(20, confirm=True)
        assert json.loads(path.read_text())["messages"] == []
        rewind.restore(21, confirm=True)
    assert json.loads(path.read_text())["messages"] == records[:2]
    assert [record["id"] for record in records[:2]] == ["question-1", "answer-1"]


def test_tab_snapshot_restores_unsaved_text_and_keeps_user_edits(history):
    with Rewind() as rewind:
        with pytest.raises(ConflictError) as error:
            rewind.restore(22, confirm=True)
        assert [change.path for change in error.value.conflicts] == ["analysis/both.txt"]
        rewind.restore(22, conflicts="overwrite", confirm=True)
    directory = history / "analysis"
    assert read_sources(directory / "report.ipynb") == ["a = 1 # unsaved", "b = 2 # user"]
    assert read_outputs(directory / "report.ipynb") == [["one\n"], []]
    assert {path.name: path.read_text() for path in directory.glob("*.txt")} == {
        "both.txt": "original\n",
        "user.txt": "user\n",
    }


@pytest.mark.parametrize(
    ("seq", "conflicts"),
    [
        pytest.param(1, {"inner/inner.txt": False}, id="adopted store"),
        pytest.param(13, {}, id="manual checkpoint of an unchanged directory"),
        pytest.param(23, {"shared/script.txt": False}, id="auto turn"),
        pytest.param(24, {"shared/left.txt": False, "shared/unnamed.txt": True}, id="overlap"),
        pytest.param(27, {"shared/silent.txt": True}, id="turn with no end"),
        pytest.param(
            44, {"jobs/before-step.txt": False, "jobs/after-step.txt": True}, id="running turn"
        ),
    ],
)
def test_stored_attribution_decides_conflicts(history, seq, conflicts):
    assert preview_restore(seq) == conflicts


def test_manual_checkpoint_covers_its_directory(history):
    for path in ("notes/draft.md", "disposable.txt"):
        (history / path).write_text("edited by the user\n")
    assert list(preview_restore(13)) == ["notes/draft.md"]


def test_turns_of_a_killed_process_are_closed(history):
    with Rewind(thread="writer") as rewind:
        assert rewind.save().seq == 48
        checkpoints = rewind.checkpoints(all_threads=True)
    assert {c.seq: (c.running, c.outcome) for c in checkpoints if c.seq in (44, 46, 47)} == {
        44: (False, "unknown"),
        46: (False, "finished"),
        47: (False, "finished"),
    }


def test_failed_and_forgotten_checkpoints_are_refused(history):
    with Rewind() as rewind:
        for seq in (2, 47):
            with pytest.raises(RewindError):
                rewind.restore(seq, confirm=True)


def test_removed_seq_is_not_used_again(history):
    execute_sql(history, "DELETE FROM running")
    execute_sql(history, "DELETE FROM checkpoints")
    execute_sql(history, "DELETE FROM threads")
    with Rewind() as rewind:
        assert rewind.save().seq == 3


def test_status_has_stored_limits_failures_and_threads(history):
    with Rewind() as rewind:
        status = rewind.status()
    assert (status.quota, status.checkpoints, len(status.threads)) == (123_456_789, 46, 17)
    assert ["simulated capture failure" in failure for failure in status.failures] == [True]
    assert {"notes/.env", "notes/a.tmp"} <= {item.path for item in status.skipped}


def get_file_identity(path):
    """Return the key that release 0.1.0 gives `path` in the table `credentials`."""
    status = path.stat()
    with path.open("rb") as file, suppress(OSError):
        return f"{status.st_ino} {fcntl.ioctl(file, FS_IOC_GETVERSION, bytes(8)).hex()}"
    return f"{status.st_ino} {status.st_mtime_ns}"


def test_renamed_credential_file_stays_excluded(history):
    assert list(read_table(history, "credentials").values()) == ["notes/.env"]
    # Extraction gave the file a new inode, so the row needs a new key and checksum.
    key = json.dumps(get_file_identity(history / "notes/.env"))
    checksum = zlib.crc32(b'"notes/.env"', zlib.crc32(repr(key).encode()))
    execute_sql(history, "UPDATE credentials SET key = ?, sum = ?", key, checksum)
    (history / "notes/.env").rename(history / "notes/settings.txt")
    with Rewind() as rewind:
        assert "notes/settings.txt" in [item.path for item in rewind.status().skipped]


def submit_prompt(history, agent, session_id):
    """Run the stored prompt hook. Return its output and the checkpoint that it records."""
    output = run_released_hook(
        history / "terminal" / HOOK_SETTINGS_PATHS[agent],
        "BeforeAgent" if agent == "gemini" else "UserPromptSubmit",
        session_id=session_id,
        cwd=str(history / "terminal"),
        prompt="Next task",
        prompt_id="turn-3",
    )
    with Rewind() as rewind:
        [checkpoint] = rewind.checkpoints("Next task", all_threads=True)
    return output, checkpoint


def test_stored_session_continues_its_thread(history):
    _, checkpoint = submit_prompt(history, "gemini", "gemini-0000-1234abcd")
    assert (checkpoint.thread, checkpoint.parent) == ("gemini:1234abcd", 42)


def test_session_that_a_restore_created_continues_its_thread(history, expected):
    output, checkpoint = submit_prompt(history, "claude", expected["session_ids"]["claude"])
    assert (checkpoint.thread, checkpoint.parent, output) == ("claude:1234abcd", 30, "")


def test_blank_session_receives_the_conversation(history, expected):
    output, checkpoint = submit_prompt(history, "codex", expected["session_ids"]["codex"])
    assert (checkpoint.thread, checkpoint.parent) == ("codex:1234abcd", 35)
    assert "Task 1 for codex" in json.loads(output)["hookSpecificOutput"]["additionalContext"]


def test_restore_truncates_the_transcript_at_the_stored_position(history, tmp_path):
    with Rewind() as rewind:
        notes = "\n".join(rewind.restore(34, confirm=True).notes)
    session_id = re.search(r"claude --resume (\S+)", notes)[1]
    lines = (tmp_path / f"transcripts/{session_id}.jsonl").read_text().splitlines()
    assert [json.loads(line)["uuid"] for line in lines] == ["entry-1", "entry-2"]
