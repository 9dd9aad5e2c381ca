"""Repositories that git refuses for "dubious ownership"."""

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.diagnostics.git import GitCode
from jupyter_rewind.git.repository import GitError, Repository
from tests.support.notebooks import read_directory
from tests.support.shell import format_lines, read_texts, run_shell, run_turn

LAYOUTS = {
    "plain": ("", "true", "."),
    "sha256": ("--object-format=sha256", "true", "."),
    "packed": ("", "git gc -q", "."),
    "linked worktree": ("", "git worktree add -q ../linked", "../linked"),
    "subdirectory": ("", "true", "inner"),
}


@pytest.fixture(autouse=True)
def different_owner(monkeypatch, tmp_path):
    """Affects Rewind's git commands, and not those of `run_shell`, which stand for the owner's."""
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))


def create_repository(root, options=""):
    """Branch `other` is one commit ahead of `main`."""
    (root / "inner").mkdir()
    (root / "inner/a").write_bytes(format_lines().encode())
    run_shell(root, f"git init -qb main {options}; git add .; git commit -qm one")
    run_shell(root, "git checkout -qb other; sed -i s/line8/upstream/ inner/a; echo new > inner/b")
    run_shell(root, "git add .; git commit -qm two; git checkout -q main")
    with pytest.raises(GitError, match=r"safe\.directory"):
        Repository(root).run("status")


@pytest.mark.parametrize(("options", "command", "path"), LAYOUTS.values(), ids=LAYOUTS)
def test_pulled_files_stay(root, options, command, path):
    create_repository(root, options)
    run_shell(root, command)
    workspace = (root / path).resolve()
    inner = workspace if path == "inner" else workspace / "inner"
    with Rewind(workspace, "agent") as rewind:
        seq = run_turn(rewind, inner, "git merge -q other; sed -i s/line1/agent/ a")
        git_directory = read_directory(root / ".git")
        result = rewind.restore(seq)
    assert read_texts(inner) == {"a": format_lines(line8="upstream"), "b": "new\n"}
    assert GitCode.INCOMING_LEFT.id in {note.code for note in result.diagnostics}
    assert read_directory(root / ".git") == git_directory


def test_the_config_of_the_repository_takes_no_effect(root, rewind, tmp_path):
    create_repository(root)
    seq = run_turn(rewind, root, "git merge -q other; sed -i s/line1/agent/ inner/a")
    run_shell(root, "git commit -qam three")
    marker = tmp_path / "marker"
    (root / ".git/info").mkdir(exist_ok=True)
    (root / ".git/info/attributes").write_text("* filter=mark\n")
    (root / ".gitattributes").write_text("* filter=mark\n")
    run_shell(root, "git config extensions.worktreeConfig true")
    for scope in ("--local", "--worktree"):
        run_shell(root, f"git config {scope} filter.mark.clean 'touch {marker.as_posix()}; cat'")
    # The note needs a hash of the file, for which git applies filters.
    assert GitCode.DIFFERS_FROM_HEAD.id in {note.code for note in rewind.restore(seq).diagnostics}
    assert not marker.exists()
    run_shell(root, "git hash-object inner/a")
    assert marker.exists()


def test_writing_stays_refused(root):
    create_repository(root)
    with pytest.raises(GitError, match=r"safe\.directory"):
        Repository(root).update_branch("rewind", None, Repository(root).query("rev-parse", "HEAD"))
    assert run_shell(root, "git branch --format='%(refname:short)'").split() == ["main", "other"]
