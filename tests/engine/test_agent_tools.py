"""The MCP tools on a real store, in turns of the Python API."""

import base64
import os
import random
from contextlib import closing

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.api.requests import BranchRequest
from jupyter_rewind.api.savepoints import RollbackRequest
from jupyter_rewind.client.connection import Connection
from jupyter_rewind.commands.tools import history
from jupyter_rewind.commands.tools.answers import MAX_PAGE_LENGTH
from jupyter_rewind.commands.tools.declaration import ToolContext
from jupyter_rewind.commands.tools.project_runner import ProjectRunner
from jupyter_rewind.commands.tools.savepoints import rewind_rollback, rewind_save
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.mcp import McpCode, SavepointCode
from jupyter_rewind.diagnostics.revisions import RevisionCode
from tests.support import notebooks
from tests.support.diagnostics import raises_code
from tests.support.mcp_client import parse_saved_seq
from tests.support.shell import format_lines, read_texts, run_shell, run_turn


@pytest.fixture
def context(root):
    with closing(Connection(root, watch=False)) as connection:
        yield ToolContext(connection, pids=(os.getpid(),))


def save(context):
    return parse_saved_seq(rewind_save(context, "before the experiment"))


def run_step(turn, root, command):
    run_shell(root, command)
    turn.step("shell", command, outside=True)


@pytest.fixture
def rolled_back_turn(root, rewind, context):
    """A turn that keeps a change from before a rollback, and one from after it."""
    (root / "a.txt").write_text(format_lines())
    with rewind.turn("Experiment") as turn:
        run_step(turn, root, "sed -i s/line0/first/ a.txt")
        seq = save(context)
        run_step(turn, root, "sed -i s/line4/tried/ a.txt; echo tried > b.txt")
        rewind_rollback(context, seq)
        assert read_texts(root) == {"a.txt": format_lines(line0="first")}
        run_step(turn, root, "sed -i s/line8/second/ a.txt")
        turn.reply("Done.")
    return turn.seq


KEPT_TEXTS = {"a.txt": format_lines(line0="first", line8="second")}


def test_the_turn_and_the_conversation_go_on_after_a_rollback(rewind, rolled_back_turn):
    assert [message["content"] for message in rewind.messages()] == ["Experiment", "Done."]
    details = rewind.show(rolled_back_turn)
    assert (details.outcome, details.changed, details.notes) == ("finished", "1 file", ())
    seqs = [line.seq for line in rewind.blame("a.txt")]
    assert seqs == [rolled_back_turn if index in (0, 8) else None for index in range(10)]
    with rewind.turn("Next") as turn:
        assert not turn.notice


@pytest.mark.parametrize("method", ["restore", "revert"])
def test_the_whole_turn_goes_back_after_a_rollback(root, rewind, rolled_back_turn, method):
    run_shell(root, "sed -i s/line4/mine/ a.txt")
    assert getattr(rewind, method)(rolled_back_turn).complete
    assert read_texts(root) == {"a.txt": format_lines(line4="mine")}
    rewind.cherry_pick(rolled_back_turn)
    assert read_texts(root) == {"a.txt": format_lines(line0="first", line4="mine", line8="second")}


def test_the_user_can_undo_a_rollback_and_the_agent_is_told(root, rewind, rolled_back_turn):
    rewind.undo()
    expected = format_lines(line0="first", line4="tried", line8="second")
    assert read_texts(root) == {"a.txt": expected, "b.txt": "tried\n"}
    assert len(rewind.messages()) == 2
    with rewind.turn("Next") as turn:
        assert "b.txt" in turn.notice
    rewind.redo()
    assert read_texts(root) == KEPT_TEXTS


def test_a_rollback_adds_no_commit_to_the_git_branch(root, rewind, context):
    run_shell(root, "git init -q; git commit -q --allow-empty -m start")
    with rewind.turn("Experiment") as turn:
        run_step(turn, root, "echo kept > a.txt")
        seq = save(context)
        run_step(turn, root, "echo tried | tee a.txt b.txt")
        rewind_rollback(context, seq)
    context.runner.run(BranchRequest("agent"))
    log = run_shell(root, "git log --format=%s --name-only --branches=rewind/*")
    assert log.split() == ["Experiment", "a.txt", "start"]


def test_a_savepoint_serves_several_rollbacks_and_a_dry_run_writes_nothing(root, rewind, context):
    with rewind.turn("Experiment") as turn:
        seq = save(context)
        for name in ("a", "b"):
            (root / name).write_text(name)
            assert name in rewind_rollback(context, seq, dry_run=True).split()
            assert read_texts(root) == {name: name}
            rewind_rollback(context, seq)
            assert read_texts(root) == {}
        expected = SavepointCode.NOTHING_TO_ROLL_BACK(seq=turn.seq)
        assert rewind_rollback(context, turn.seq) == str(expected)


@pytest.mark.parametrize("is_before_tool_call", [False, True])
def test_writes_that_no_tool_call_accounts_for_stay(root, rewind, context, is_before_tool_call):
    (root / "a.txt").write_text(format_lines())
    with rewind.turn("Experiment") as turn:
        seq = save(context)
        run_step(turn, root, "sed -i s/line0/tried/ a.txt")
        if not is_before_tool_call:
            run_shell(root, "mkdir new; echo tried > new/b.txt")
            turn.step("Write", "new/b.txt")
        run_shell(root, "sed -i s/line8/mine/ a.txt; echo mine > notes.md")
        if is_before_tool_call:
            run_shell(root, "mkdir new; echo tried > new/b.txt")
            turn.step("Write", "new/b.txt")
        for _ in range(2):
            assert "notes.md: it may not be this thread's change" in rewind_rollback(context, seq)
            assert read_texts(root) == {"a.txt": format_lines(line8="mine"), "notes.md": "mine\n"}
        assert not (root / "new").exists()


@pytest.mark.parametrize("tool", ["replace_string_in_file", "AskUserQuestion", "TodoWrite"])
def test_a_write_before_a_tool_that_cannot_have_made_it_stays(root, rewind, context, tool):
    with rewind.turn("Experiment") as turn:
        seq = save(context)
        (root / "notes.md").write_text("mine")
        if tool.endswith("file"):
            (root / "a.txt").write_text("tried")
        turn.step(tool, {"filePath": "a.txt"}, outside=tool == "AskUserQuestion")
        rewind_rollback(context, seq)
    assert read_texts(root) == {"notes.md": "mine"}


def test_a_write_after_a_command_that_changed_nothing_stays(root, rewind, context):
    with rewind.turn("Experiment") as turn:
        run_step(turn, root, "true")
        (root / "notes.md").write_text("mine")
        rewind_rollback(context, turn.seq)
    assert read_texts(root) == {"notes.md": "mine"}


def test_the_users_edit_of_the_same_line_stays(root, rewind, context):
    (root / "a.txt").write_text(format_lines())
    with rewind.turn("Experiment") as turn:
        seq = save(context)
        run_step(turn, root, "sed -i 's/line[08]/tried/' a.txt")
        (root / "a.txt").write_text(format_lines(line0="mine", line8="tried"))
        result = context.runner.run(RollbackRequest("agent", seq))
    assert read_texts(root) == {"a.txt": format_lines(line0="mine")}
    assert result.done and not result.complete


def test_another_threads_changes_stay(root, rewind, context):
    with rewind.turn("Experiment") as turn, Rewind(root, thread="other") as other:
        seq = save(context)
        run_step(turn, root, "echo tried > a.txt")
        with other.turn("Meanwhile") as other_turn:
            with raises_code(SavepointCode.SEVERAL_CALLERS):
                rewind_rollback(context, seq)
            (root / "b.txt").write_text("theirs")
            other_turn.step("write_file", "b.txt")
        run_step(turn, root, "echo tried > c.txt")
        with raises_code(SavepointCode.OUTSIDE_TURN):
            rewind_rollback(context, other_turn.seq)
        rewind_rollback(context, seq)
    assert read_texts(root) == {"b.txt": "theirs"}


def test_nothing_outside_the_running_turn_is_a_target(root, rewind, context):
    with rewind.turn("First") as first:
        savepoint = save(context)
        (root / "a.txt").write_text("first")
    with raises_code(SavepointCode.NO_CALLER):
        rewind_rollback(context, savepoint)
    with raises_code(SavepointCode.NO_RUNNING_TURN):
        rewind_save(ToolContext(context.runner, thread="agent"))
    with rewind.turn("Second"):
        # A manual checkpoint is exact, and would take the user's edits too.
        for seq in (first.seq, savepoint, rewind.save().seq):
            with raises_code(SavepointCode.OUTSIDE_TURN):
                rewind_rollback(context, seq)
        with raises_code(SavepointCode.NO_CALLER):
            rewind_save(ToolContext(context.runner, pids=(os.getppid(),)))
    assert read_texts(root) == {"a.txt": "first"}


def test_last_is_the_callers_turn(root, rewind, context):
    with rewind.turn("Mine"), Rewind(root, thread="other") as other:
        run_turn(other, root, "true")
        assert "Mine" in history.rewind_show(context)


def test_no_answer_has_base64_or_exceeds_a_page(root, rewind, context):
    image = base64.b64encode(random.Random(0).randbytes(30_000)).decode()
    plot = {"output_type": "display_data", "metadata": {}, "data": {"image/png": image}}
    source = f"html = 'data:image/png;base64,{image}'"
    with rewind.turn("Plot") as turn:
        cell = notebooks.create_cell(source, "plot", [plot, "printed"])
        notebooks.write_notebook(root / "n.ipynb", [cell])
        (root / "rows.txt").write_text("".join(f"row {n}\n" for n in range(9000)))
    seq = rewind.save().seq
    answers = [
        history.rewind_read(context, seq, "n.ipynb"),
        history.rewind_read(context, seq, "n.ipynb:plot"),
        history.rewind_read(context, seq, "rows.txt", page=2),
        history.rewind_show(context, turn.seq),
        history.rewind_diff(context, turn.seq, seq),
        history.rewind_blame(context, "n.ipynb"),
        history.rewind_blame(context, "rows.txt"),
    ]
    assert "> printed\n> [image/png omitted]" in answers[0]
    assert all("page=" in answers[index] for index in (2, 4, 6))
    for answer in answers:
        assert image[:40] not in answer
        assert len(answer) < MAX_PAGE_LENGTH + 100


def test_arguments_are_never_options_or_revisions(root, rewind, context):
    seq = run_turn(rewind, root, "echo one > ./--help; echo two > 7")
    run_shell(root, "echo mine >> 7")
    assert "one" in history.rewind_blame(context, "--help")
    assert "(the user)" in history.rewind_blame(context, "7")
    assert "--help" in history.rewind_list(context, text="--help")
    assert "No match" in history.rewind_list(context, path="--steps")
    diff = history.rewind_diff(context, seq, paths=("7",))
    assert "+two" in diff and "+one" not in diff
    with raises_code(RevisionCode.MALFORMED):
        history.rewind_diff(context, seq, "a.txt")
    with raises_code(EngineCode.PATH_OUTSIDE_WORKSPACE):
        history.rewind_read(context, seq, "../outside.txt")


def test_the_read_tools_withhold_other_projects(root, rewind, context):
    run_shell(root, "mkdir own other")
    first_seq, seqs = rewind.save().seq, {}
    for name in ("own", "other"):
        with Rewind(root / name, thread=name) as client:
            seqs[name] = run_turn(client, root / name, f"echo {name}-text > a.txt")
    seq = rewind.save().seq
    confined = ToolContext(ProjectRunner(context.runner, "own"), "own")

    for answer in (
        history.rewind_list(confined),
        history.rewind_show(confined, seqs["own"]),
        history.rewind_diff(confined, first_seq),
        history.rewind_read(confined, seq, "a.txt"),
        history.rewind_blame(confined, str(root / "own/a.txt")),
    ):
        assert "own-text" in answer and "other-text" not in answer
    assert "other-text" not in history.rewind_diff(confined, first_seq, paths=("../other",))
    with raises_code(McpCode.OUTSIDE_PROJECT):
        history.rewind_show(confined, seqs["other"])
    for path in ("../other/a.txt", str(root / "other/a.txt")):
        with raises_code(McpCode.OUTSIDE_PROJECT):
            history.rewind_read(confined, seq, path)
        with raises_code(McpCode.OUTSIDE_PROJECT):
            history.rewind_blame(confined, path)
