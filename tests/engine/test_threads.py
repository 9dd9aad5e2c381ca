"""Threads through the Python API: branches, notices, summaries, forks and turn states."""

import os
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from jupyter_rewind import ConflictError, Rewind
from jupyter_rewind.api.requests import CheckpointsRequest
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.history import AmbiguityCode
from jupyter_rewind.diagnostics.operations import ConversationCode, ForkCode
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.engine.queries import list_checkpoints
from jupyter_rewind.errors import BusyError, UsageError
from tests.support import notebooks
from tests.support.diagnostics import list_codes, raises_code
from tests.support.settings import get_config_path


def run_turn(root, rewind, name):
    with rewind.turn(f"prompt {name}") as turn:
        (root / "file").write_text(name)
        turn.reply(f"reply {name}")
    return turn.seq


def list_messages(rewind):
    return [message["content"] for message in rewind.messages()]


def test_an_abandoned_branch_is_reachable_after_reopening(root):
    with Rewind(root, "agent") as rewind:
        a, b, c = (run_turn(root, rewind, name) for name in "ABC")
        result = rewind.restore(b)
        assert (result.prompt, list_messages(rewind)) == ("prompt B", ["prompt A", "reply A"])
        d = run_turn(root, rewind, "D")
        tree = {
            checkpoint.seq: (checkpoint.parent, checkpoint.active)
            for checkpoint in rewind.checkpoints()
        }
        assert tree == {
            a: (None, True),
            b: (a, False),
            c: (b, False),
            result.tip: (c, False),
            d: (a, True),
        }
    with Rewind(root, "agent") as rewind:
        after_d = rewind.restore(result.tip).tip
        assert (
            (root / "file").read_text(),
            list_messages(rewind)[-1],
            len(list_messages(rewind)),
        ) == (
            "C",
            "reply C",
            6,
        )
        rewind.restore(after_d)
        assert ((root / "file").read_text(), list_messages(rewind)[2:]) == (
            "D",
            ["prompt D", "reply D"],
        )


@pytest.mark.parametrize("side", [{"code": False}, {"conversation": False}])
def test_a_one_sided_restore_notifies_the_next_prompt_once(root, rewind, side):
    rewind.restore(run_turn(root, rewind, "A"), **side)
    with rewind.turn("Next") as turn:
        assert "not as you remember" in turn.notice
        assert list_messages(rewind)[-1].endswith(": file.")
    with rewind.turn("Then") as turn:
        assert (turn.notice, list_messages(rewind)[-1]) == (None, "Then")


def test_no_notice_remains_once_both_sides_are_restored(root, rewind):
    seq = run_turn(root, rewind, "A")
    rewind.restore(seq, conversation=False)
    rewind.restore(seq, code=False)
    with rewind.turn("Next") as turn:
        assert turn.notice is None


def test_a_thread_whose_work_was_overwritten_is_notified(root, rewind):
    seq = run_turn(root, rewind, "A")
    with Rewind(root, "other") as other:
        run_turn(root, other, "B")
        rewind.restore(seq, conflicts="overwrite")
        with other.turn("Next") as turn:
            assert "file" in turn.notice


@pytest.mark.parametrize(
    ("lesson", "expected"), [("Use the median", "Use the median"), ("", "prompt A")]
)
def test_a_lesson_reaches_the_next_prompt(root, rewind, lesson, expected):
    assert expected in rewind.restore(run_turn(root, rewind, "A"), lesson=lesson).text
    with rewind.turn("Again"):
        assert len(list_messages(rewind)) == 1
        assert expected in list_messages(rewind)[0]


def test_summaries_replace_their_range_and_the_originals_stay(root, rewind):
    seqs = [run_turn(root, rewind, str(number)) for number in range(1, 11)]
    original = list_messages(rewind)
    result = rewind.summarize(seqs[3], "up-to")
    assert "without a model" in list_messages(rewind)[0]
    assert (list_messages(rewind)[1:], result.prompt) == (original[6:], None)
    assert rewind.summarize(seqs[8], "from").prompt == "prompt 9"
    assert list_messages(rewind)[1:-1] == original[6:16]
    assert "Last reply: reply 10" in list_messages(rewind)[-1]
    assert (root / "file").read_text() == "10"
    rewind.undo()
    assert list_messages(rewind)[1:] == original[6:]
    with raises_code(ConversationCode.NOT_IN_CONVERSATION):
        rewind.summarize(seqs[1], "from")
    rewind.restore(seqs[7])
    assert list_messages(rewind) == original[:14]


def test_the_digest_names_cells_files_and_errors(root, rewind):
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    error = {"output_type": "error", "ename": "KeyError", "evalue": "'price'", "traceback": []}
    with rewind.turn("Plot prices") as turn:
        notebooks.write_notebook(
            root / "n.ipynb", [notebooks.create_cell("df.price", "a", [error])]
        )
        (root / "out.csv").write_text("x")
        turn.reply("The median is 4.\nIt failed.")
    text = rewind.summarize(turn.seq, "from", "the median").text
    for part in (
        "Plot prices",
        "n.ipynb cell 1, out.csv",
        "KeyError: 'price'",
        "focus: The median is 4.",
    ):
        assert part in text


def test_a_configured_summarizer_gets_no_images_and_its_failure_changes_nothing(root):
    get_config_path("py").write_text(
        "def summarize(request):\n"
        "    assert 'AAAA' not in request and '[image]' in request\n"
        "    return {'good': 'Short.', 'none': ' '}[request.split('Focus on: ')[1][:4]]\n"
        "c.RewindSettings.summarizer = summarize\n"
    )
    with Rewind(root, "agent") as rewind:
        with rewind.turn("Look at data:image/png;base64," + "A" * 4000) as turn:
            turn.reply("Seen.")
        before = list_messages(rewind)
        for focus, code in (
            ("none", ConversationCode.EMPTY_DRAFT),
            ("fail", ConversationCode.DRAFT_FAILED),
        ):
            with raises_code(code):
                rewind.summarize(turn.seq, "from", focus)
            assert (list_messages(rewind), len(rewind.checkpoints())) == (before, 1)
        draft = rewind.summarize(turn.seq, "from", "good", dry_run=True)
        assert (draft.text, draft.freed > 900, list_messages(rewind)) == ("Short.", True, before)
        rewind.summarize(turn.seq, "from", text="Edited.")
        assert list_messages(rewind) == ["Summary of part of this conversation:\nEdited."]


def test_clear_leaves_the_conversation_in_the_tree(root, rewind):
    run_turn(root, rewind, "A")
    tip = rewind.clear().tip
    assert (list_messages(rewind), (root / "file").read_text()) == ([], "A")
    rewind.restore(tip)
    assert list_messages(rewind) == ["prompt A", "reply A"]


def test_steps_restore_code_to_the_middle_of_a_turn(root, rewind):
    with rewind.turn("Long") as turn:
        (root / "one").write_text("1")
        step = turn.step("bash", "echo 1 > one; git push", outside=True)
        assert turn.step("read", "one") is None
        (root / "two").write_text("2")
    assert (step.kind, step.parent, step.changed) == ("step", turn.seq, "1 file")
    rewind.restore(step.seq)
    assert (os.listdir(root), list_messages(rewind)) == (["one"], ["Long"])
    assert rewind.restore(turn.seq, dry_run=True).commands == ("bash: echo 1 > one; git push",)


def test_a_fork_leaves_the_original_as_it_is(root, rewind):
    _, b = (run_turn(root, rewind, name) for name in "AB")
    result = rewind.fork(b)
    with Rewind(root, result.thread) as fork:
        assert list_messages(fork) == ["prompt A", "reply A"]
        with fork.turn("Other way") as turn:
            assert "file" in turn.notice
    assert (len(list_messages(rewind)), (root / "file").read_text()) == (4, "B")
    assert rewind.fork(b, code=True).thread != result.thread
    assert (len(list_messages(rewind)), (root / "file").read_text()) == (4, "A")


@pytest.mark.parametrize("directory", ["inside", "../outside"])
def test_a_fork_to_a_directory_has_its_own_files(root, rewind, directory):
    _, b = (run_turn(root, rewind, name) for name in "AB")
    result = rewind.fork(b, directory)
    with Rewind(root / directory, result.thread) as fork:
        assert (list_messages(fork), (root / directory / "file").read_text()) == (
            ["prompt A", "reply A"],
            "A",
        )
        with fork.turn("Go on") as turn:
            assert re.search(
                rf"own copy of the project, in \S*[/\\]{Path(directory).name}\.", turn.notice
            )
        fork.restore(run_turn(root / directory, fork, "F"))
    assert [(path / "file").read_text() for path in (root, root / directory)] == ["B", "A"]
    with raises_code(ForkCode.DIRECTORY_NOT_EMPTY):
        rewind.fork(b, directory)


def test_a_global_preview_names_the_other_conversations_that_it_restores(root, rewind):
    with Rewind(root, "earlier") as earlier, Rewind(root, "later") as later:
        run_turn(root, earlier, "E")
        seq = run_turn(root, rewind, "A")
        run_turn(root, later, "L")
    notes = rewind.restore(seq, everything=True, dry_run=True).diagnostics
    assert notes == (RestoreCode.OTHER_THREADS_RESTORED(threads="later"),)


def test_a_turn_that_cannot_be_stopped_needs_confirmation(root, rewind):
    with rewind.turn("Running") as turn:
        (root / "file").write_text("x")
        with pytest.raises(BusyError, match="confirm=True"):
            rewind.restore(turn.seq)
        with raises_code(ConversationCode.EMPTY_SPAN):
            rewind.summarize(turn.seq, "up-to", confirm=True)
        with pytest.raises(ConflictError):
            rewind.restore(turn.seq, confirm=True)
        assert rewind.checkpoints()[-1].running
        rewind.restore(turn.seq, confirm=True, conflicts="overwrite")
        turn.reply("Too late")
    assert (os.listdir(root), list_messages(rewind)) == ([], [])


def test_changes_after_the_last_step_of_an_abandoned_turn_are_ambiguous(root, rewind):
    script = """
import os, pathlib, jupyter_rewind
with jupyter_rewind.Rewind(".", "agent").turn("Dies") as turn:
    pathlib.Path("sure").write_text("x")
    turn.step("write")
    os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], cwd=root, check=True)
    (root / "unsure").write_text("by hand")
    with pytest.raises(ConflictError) as error:
        rewind.restore(1)
    assert [change.path for change in error.value.conflicts] == ["unsure"]
    assert AmbiguityCode.TURN_NOT_ENDED.id in list_codes(
        error.value.conflicts[0].conflict_diagnostic
    )
    assert rewind.checkpoints()[0].outcome == "unknown"


def test_overlapping_turns_are_ambiguous(root, rewind):
    with Rewind(root, "other") as other, rewind.turn("A") as turn, other.turn("B"):
        (root / "named").write_text("x")
        turn.step("write", "named")
        (root / "unnamed").write_text("x")
    with pytest.raises(ConflictError) as error:
        rewind.restore(turn.seq)
    assert [change.path for change in error.value.conflicts] == ["unnamed"]
    assert AmbiguityCode.TURNS_OVERLAPPED.id in list_codes(
        error.value.conflicts[0].conflict_diagnostic
    )


def test_a_turn_records_how_it_ended(rewind):
    for error in (ValueError, KeyboardInterrupt):
        with pytest.raises(error), rewind.turn("x" * 200 + "\nsecond line"):
            raise error
    assert [(c.outcome, c.prompt) for c in rewind.checkpoints()] == [
        ("failed", "x" * 80),
        ("stopped", "x" * 80),
    ]


def test_a_manual_checkpoint_restores_all_in_its_directory_and_nothing_else(root, rewind):
    (root / "sub").mkdir()
    rewind.save()
    with Rewind(root / "sub") as inner:
        saved = inner.save("before")
        for path in (root / "outside", root / "sub/inside"):
            path.write_text("by hand")
        inner.restore(saved.seq)
    assert sorted(path.name for path in root.rglob("*")) == ["outside", "sub"]


def test_search_finds_prompts_cell_text_and_files(root, rewind):
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    with rewind.turn("First\nwith a Needle"):
        pass
    with rewind.turn("Second"):
        notebooks.set_source(root / "n.ipynb", 0, "df.dropna()")
    with rewind.turn("Third"):
        (root / "Report.md").write_text("findings")
    for text, prompt in {
        "needle": "First",
        "DROPNA": "Second",
        "report": "Third",
        "findings": "Third",
    }.items():
        assert [c.prompt for c in rewind.checkpoints(text)] == [prompt]


def test_a_manual_restore_notifies_other_threads_and_its_tip_has_the_same_scope(root, rewind):
    saved = rewind.save()
    with Rewind(root, "other") as other:
        run_turn(root, other, "B")
        tip = rewind.restore(saved.seq).tip
        with other.turn("Next") as turn:
            assert "file" in turn.notice
    (root / "mine").write_text("x")
    rewind.restore(tip)
    assert sorted(os.listdir(root)) == ["file", "mine"]


def test_after_a_turn_whose_end_was_not_captured_edits_are_ambiguous(root, rewind):
    with pytest.warns(UserWarning, match="end of this turn"), rewind.turn("A") as turn:
        (root / ".rewindignore").write_text("!")
    (root / ".rewindignore").unlink()
    (root / "mine").write_text("x")
    with pytest.raises(ConflictError):
        rewind.restore(turn.seq)


def test_invalid_arguments_are_refused_and_change_nothing(root, rewind):
    with rewind.turn("A") as turn:
        turn.reply(None)
        (root / "file").write_text("x")
    for call in (
        lambda: rewind.restore(turn),
        lambda: rewind.restore(turn.seq, only=[]),
        lambda: rewind.restore(turn.seq, only=""),
        lambda: rewind.restore(turn.seq, conflicts="mine"),
        lambda: rewind.summarize(turn.seq, "sideways"),
        lambda: rewind.save(None),
        lambda: rewind.turn(None).__enter__(),
    ):
        with pytest.raises(UsageError, match="nothing was changed"):
            call()
    assert list_messages(rewind) == ["A"]
    rewind.restore(turn.seq, only=root / "file")
    assert os.listdir(root) == []


def test_queries_create_no_history(root, rewind, tmp_path):
    (root / "private").write_text("never asked for")
    (root / "inner").mkdir()
    assert (rewind.checkpoints(), rewind.status().files) == ([], 0)
    with Rewind(root / "inner") as inner:
        assert inner.status().workspace == str(root / "inner")
    rewind.save()
    with Rewind(root / "inner") as inner:
        assert inner.status().workspace == str(root)


def test_a_memory_that_cannot_be_restored_is_reported(root):
    with Rewind(root, "notebook-intelligence:chat") as rewind:
        notes = rewind.restore(run_turn(root, rewind, "A")).diagnostics
    assert RestoreCode.MEMORY_NOT_RESTORED.id in [note.code for note in notes]


def test_a_fork_that_restored_the_files_can_be_undone_with_no_thread_named(root, rewind):
    (root / "file").write_text("before")
    seq = run_turn(root, rewind, "A")
    (root / "file").write_text("mine")
    rewind.fork(seq, code=True, conflicts="overwrite")
    assert (root / "file").read_text() == "before"
    with Rewind(root) as other:
        other.undo()
    assert (root / "file").read_text() == "mine"


def test_a_fork_under_the_home_directory_has_the_mode_of_its_project(
    root, rewind, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    root.chmod(0o750)
    rewind.fork(run_turn(root, rewind, "A"), "~/copy")
    assert (tmp_path / "copy").stat().st_mode & 0o777 == 0o750


def test_a_step_accepts_structured_arguments(root, rewind):
    with rewind.turn("Write") as turn:
        (root / "file").write_text("x")
        turn.step("bash", {"command": "touch file", "cwd": root}, outside=True)
    assert rewind.restore(turn.seq).commands == ("bash: touch file",)


def test_a_turn_that_ends_while_the_list_is_read_is_listed_with_its_outcome(root, monkeypatch):
    with closing(Engine.open(root)) as engine:
        engine.begin_turn("agent", "Go")

        def end_first():
            monkeypatch.delattr(engine.records.running_turns, "get_all")
            engine.end_turn("agent")
            return engine.records.running_turns.get_all()

        monkeypatch.setattr(engine.records.running_turns, "get_all", end_first)
        (turn,) = list_checkpoints(engine, CheckpointsRequest())
    assert (turn.running, turn.outcome) == (False, "finished")
