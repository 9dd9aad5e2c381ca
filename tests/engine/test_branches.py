import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import asdict

import pytest

from jupyter_rewind import Rewind, RewindError
from jupyter_rewind.api.requests import BranchRequest, ForkRequest, RestoreRequest, SaveRequest
from jupyter_rewind.diagnostics.git import GitCode
from jupyter_rewind.diagnostics.operations import BranchCode, ForgetCode, ForkCode
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.errors import UsageError
from tests.support import notebooks
from tests.support.settings import write_settings
from tests.support.terminal import run_cli


@pytest.fixture
def git(root, tmp_path, monkeypatch):
    config = tmp_path / "gitconfig"
    config.write_text("[user]\nname = Test\nemail = test@example.com\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")

    def run_git(*arguments, cwd=root):
        return subprocess.check_output(["git", *arguments], cwd=cwd, text=True).strip()

    run_git("init", "-q", "-b", "main")
    (root / "a.txt").write_text("0\n")
    (root / ".gitignore").write_text("*.log\n")
    run_git("add", ".")
    run_git("commit", "-qm", "Start")
    return run_git


def run_turn(rewind, root, prompt, **files):
    with rewind.turn(prompt) as turn:
        for name, text in files.items():
            (root / f"{name}.txt").write_text(f"{text}\n")
    return turn.seq


def list_subjects(git, branch="rewind/agent"):
    return git("log", "--reverse", "--format=%s", f"main..{branch}").splitlines()


def read_git_files(root, exclude=("/objects/", "/rewind")):
    return {
        path: content
        for path, content in notebooks.read_directory(root).items()
        if ".git/" in path and not any(pattern in path for pattern in exclude)
    }


def test_checkpoints_and_restores_do_not_modify_git_directories(git, root, rewind):
    (root / "inner").mkdir()
    git("init", "-q", cwd=root / "inner")
    (root / "staged.txt").write_text("staged")
    git("add", "staged.txt")
    before = read_git_files(root, exclude=())
    seq = run_turn(rewind, root, "Change", a=1, **{"inner/b": 1})
    assert read_git_files(root, exclude=()) == before
    git("commit", "-qm", "Later")
    (root / "more.txt").write_text("staged")
    git("add", "more.txt")
    before = read_git_files(root, exclude=())
    rewind.restore(seq)
    assert (root / "a.txt").read_text() == "0\n"
    assert not (root / "inner/b.txt").exists()
    assert read_git_files(root, exclude=()) == before


def test_each_turn_commits_its_own_changes_through_git_filters(git, root, rewind):
    git("config", "filter.strip.clean", f"{sys.executable} -m nbstripout")
    (root / ".git/info/attributes").write_text("*.ipynb filter=strip\n")
    (root / "inner").mkdir()
    git("init", "-q", cwd=root / "inner")
    (root / "staged.txt").write_text("staged")
    git("add", "staged.txt")
    with rewind.turn("Plot it\n\n# in blue"):
        notebooks.write_notebook(
            root / "n.ipynb", [notebooks.create_cell("plot()", "c", ["private"])]
        )
        for name in ("run.log", ".env", "inner/x", ":odd name", "run.sh"):
            (root / name).write_text("text")
        (root / "run.sh").chmod(0o755)
        (root / "link").symlink_to("a.txt")
    (root / "mine.txt").write_text("the user's")
    run_turn(rewind, root, "What does it show?")
    with rewind.turn("Tidy up"):
        (root / "a.txt").unlink()
    before = read_git_files(root)
    expected = BranchCode.BRANCH_WRITTEN(branch="rewind/agent", count="2 commits")
    assert run_cli("branch", cwd=root)["headline"] == asdict(expected)
    assert list_subjects(git) == ["Plot it", "Tidy up"]
    assert git("log", "-1", "--format=%B", "rewind/agent~") == "Plot it\n\n# in blue"
    assert git("ls-tree", "--format=%(objectmode) %(path)", "rewind/agent").splitlines() == [
        *("100644 .gitignore", "100644 :odd name", "120000 link", "100644 n.ipynb", "100755 run.sh")
    ]
    stored = git("show", "rewind/agent:n.ipynb")
    assert ("plot()" in stored, "private" in stored) == (True, False)
    assert read_git_files(root) == before
    tip = git("rev-parse", "rewind/agent")
    git("branch", "-D", "rewind/agent")
    run_cli("branch", cwd=root)
    assert git("rev-parse", "rewind/agent") == tip


def test_git_branch_setting_updates_branch_on_turn_restore_and_undo(git, root):
    write_settings(git_branch=True)
    with Rewind(root, thread="agent") as rewind:
        run_turn(rewind, root, "One", a=1)
        second = run_turn(rewind, root, "Two", a=2, b=2)
        assert list_subjects(git) == ["One", "Two"]
        before, tip = read_git_files(root), git("rev-parse", "rewind/agent")
        expected = BranchCode.BRANCH_REWRITTEN(branch="rewind/agent")
        assert expected in rewind.restore(second).diagnostics
        assert list_subjects(git) == ["One"]
        rewind.undo()
        assert git("rev-parse", "rewind/agent") == tip
        rewind.restore(second, code=False)
        assert git("rev-parse", "rewind/agent") == tip
        rewind.restore(second, only="b.txt")
        assert list_subjects(git) == ["One", "Keep what a rewind left in place"]
        assert git("diff", "--name-only", "rewind/agent~", "rewind/agent") == "a.txt"
        rewind.restore(second)
        run_turn(rewind, root, "Three", c=3)
        assert list_subjects(git) == ["One", "Three"]
        assert read_git_files(root) == before


@pytest.mark.parametrize("strategy", ["merge", "squash", "rebase", "remote"])
def test_restore_of_merged_turns_is_refused_but_fork_succeeds(
    git, root, rewind, tmp_path, strategy
):
    run_turn(rewind, root, "One", a=1)
    second = run_turn(rewind, root, "Two", a=2, b=2)
    run_cli("branch", cwd=root)
    clone = tmp_path / "clone"
    git("clone", "-q", str(root), str(clone))
    (clone / "other.txt").write_text("someone else's")
    merge_command = {
        "merge": "merge -q --no-edit origin/rewind/agent",
        "rebase": "cherry-pick main..origin/rewind/agent",
    }.get(strategy, "merge -q --squash origin/rewind/agent")
    for command in (
        "add .",
        "commit -qm Other",
        merge_command,
        "commit -q --allow-empty -m Merged",
    ):
        git(*command.split(), cwd=clone)
    (clone / "a.txt").write_text("changed since")
    git("commit", "-qam", "Since", cwd=clone)
    git("switch", "-qc", "work")
    git("fetch", "-q", str(clone), f"main:{'refs/remotes/origin/' * (strategy == 'remote')}main")

    rewind.restore(run_turn(rewind, root, "Three", c=3))
    tip = git("rev-parse", "rewind/agent")
    with pytest.raises(RewindError) as raised:
        rewind.restore(second)
    assert raised.value.diagnostic == BranchCode.TURNS_MERGED(seq=second, branch="main")
    assert (root / "a.txt").read_text() == "2\n"
    forked = rewind.fork(second, code=True)
    assert (root / "a.txt").read_text() == "1\n"
    with Rewind(root, thread=forked.thread) as fork:
        run_turn(fork, root, "Other way", d=4)
    for thread in (forked.thread, "agent"):
        run_cli("branch", "--thread", thread, cwd=root)
    assert git("log", "--format=%s", "rewind/agent-fork").split("\n") == [
        "Other way",
        "One",
        "Start",
    ]
    assert git("rev-parse", "rewind/agent") == tip


def test_branch_is_not_moved_if_checked_out_or_extended_by_user(git, root, rewind):
    git("branch", "rewind/agent")
    first = run_turn(rewind, root, "One", a=1)
    expected = BranchCode.BRANCH_WRITTEN(branch="rewind/agent-2", count="1 commit")
    assert run_cli("branch", cwd=root)["headline"] == asdict(expected)
    git("symbolic-ref", "HEAD", "refs/heads/rewind/agent-2")
    head = git("rev-parse", "HEAD")
    error = BranchCode.BRANCH_CHECKED_OUT(branch="rewind/agent-2")
    expected = BranchCode.BRANCH_NOT_UPDATED(thread="agent", error=error)
    assert expected in rewind.restore(first, conflicts="overwrite").diagnostics
    assert git("rev-parse", "HEAD") == head
    git("commit", "-qm", "Mine")
    git("symbolic-ref", "HEAD", "refs/heads/main")
    expected = BranchCode.FOREIGN_COMMITS(branch="rewind/agent-2")
    assert run_cli("branch", cwd=root, check=False)["diagnostic"] == asdict(expected)
    assert list_subjects(git, "rewind/agent-2") == ["One", "Mine"]


def test_fork_to_directory_creates_worktree(git, root, rewind):
    (root / ".npmrc").write_text("tracked, and not covered")
    git("add", ".npmrc")
    git("commit", "-qm", "Configure")
    with rewind.turn("One"):
        (root / "a.txt").write_text("1\n")
        (root / "data.log").write_text("ignored")
    second = run_turn(rewind, root, "Two", a=2)
    index, head = (root / ".git/index").read_bytes(), git("rev-parse", "HEAD")
    assert rewind.fork(second, "try").diagnostics == (ForkCode.WORKTREE_CREATED(branch="fork/try"),)
    assert f"worktree {root / 'try'}" in git("worktree", "list", "--porcelain")
    assert git("status", "--short", cwd=root / "try") == "M a.txt"
    assert (root / "try/a.txt").read_text() == "1\n"
    assert (root / "try/data.log").exists()
    assert ((root / ".git/index").read_bytes(), git("rev-parse", "HEAD")) == (index, head)


def test_branch_and_worktree_keep_prefix_of_workspace(git, root, tmp_path):
    (subdirectory := root / "part").mkdir()
    with Rewind(subdirectory, thread="agent") as rewind:
        run_turn(rewind, subdirectory, "One", b=1)
        second = run_turn(rewind, subdirectory, "Two", b=2)
        run_cli("branch", cwd=subdirectory)
        rewind.fork(second, tmp_path / "copy")
    assert git("show", "rewind/agent:part/b.txt") == "2"
    assert (tmp_path / "copy/part/b.txt").read_text() == "1\n"
    assert git("status", "--short", cwd=tmp_path / "copy") == ""


def test_missing_git_is_reported_and_fails_no_turn(git, root, monkeypatch):
    write_settings(git_branch=True)
    monkeypatch.setenv("PATH", os.devnull)
    with Rewind(root, thread="agent") as rewind:
        seq = run_turn(rewind, root, "One", a=1)
        (failure,) = rewind.status().failures
        (note,) = rewind.fork(seq, "copy").diagnostics
        error = note.arguments["error"]
        assert (note.code, error.code) == (ForkCode.COPIED_GIT_FAILED.id, GitCode.UNAVAILABLE.id)
        assert failure.endswith(str(BranchCode.BRANCH_NOT_UPDATED(thread="agent", error=error)))
        rewind.restore(seq)
    assert (root / "a.txt").read_text() == "0\n"


def test_branch_requires_repository(root, rewind):
    run_turn(rewind, root, "One", a=1)
    expected = BranchCode.NO_REPOSITORY(thread="agent")
    assert run_cli("branch", cwd=root, check=False)["diagnostic"] == asdict(expected)


def test_fork_rejects_nul_in_directory_name(root):
    with closing(Engine.open(root)) as engine, pytest.raises(UsageError) as raised:
        engine.run(ForkRequest(engine.run(SaveRequest()).seq, folder="a\0b"))
    assert raised.value.diagnostic == ForkCode.DIRECTORY_NAME_INVALID()


def test_newly_ignored_directory_stays_on_branch(git, root, rewind):
    (root / "raw").mkdir()
    (root / "raw/a.csv").write_text("1")
    git("add", ".")
    git("commit", "-qm", "Data")
    with rewind.turn("Ignore it"):
        (root / ".rewindignore").write_text("raw/")
    run_cli("branch", cwd=root)
    assert git("diff", "--name-status", "main", "rewind/agent") == "A\t.rewindignore"


def test_renamed_chat_keeps_its_branch(git, root):
    message = {"id": "m", "body": "Edit", "sender": "me", "time": 1, "type": "msg"}
    with closing(Engine.open(root)) as engine:
        turn = engine.begin_turn("old.chat", "Edit", prompt_id="m")
        (root / "old.chat").write_text(json.dumps({"messages": [message]}))
        (root / "a.txt").write_text("edited")
        engine.end_turn("old.chat")
        engine.run(BranchRequest("old.chat"))
        assert list_subjects(git, "rewind/old") == ["Edit"]
        (root / "old.chat").rename(root / "new.chat")
        engine.run(RestoreRequest(turn.seq))
    assert list_subjects(git, "rewind/old") == []


def test_forget_reports_branch_that_contains_prompt(git, root, rewind):
    seq = run_turn(rewind, root, "A secret", a=1)
    run_cli("branch", cwd=root)
    expected = ForgetCode.COPY_ON_BRANCH(branch="rewind/agent")
    assert run_cli("forget", seq, cwd=root)["diagnostics"] == [asdict(expected)]


def test_fork_reuses_path_of_deleted_worktree(git, root, rewind, tmp_path):
    seq = run_turn(rewind, root, "Edit", a=1)
    for _ in range(2):
        rewind.fork(seq, tmp_path / "copy")
        assert (tmp_path / "copy/a.txt").read_text() == "0\n"
        shutil.rmtree(tmp_path / "copy")


def test_revert_adds_a_commit_to_the_branch(git, root, rewind):
    seq = run_turn(rewind, root, "First", first=1)
    run_turn(rewind, root, "Second", second=2)
    run_cli("branch", cwd=root)
    rewind.revert(seq)
    assert list_subjects(git) == ["First", "Second", "Revert a turn"]
    assert git("diff", "--name-only", "main", "rewind/agent") == "second.txt"
