"""Restoring in a git repository."""

import pytest

from jupyter_rewind import Rewind
from jupyter_rewind.diagnostics.git import GitCode
from tests.support.notebooks import read_directory, read_sources, set_source, write_notebook
from tests.support.shell import format_lines, read_texts, run_shell, run_turn

UPSTREAM_EDIT = "sed -i s/line8/upstream/ a; mkdir new; echo upstream > new/file; git add ."


def edit_line(number, text, path="a"):
    return f"sed -i s/line{number}/{text}/ {path}"


def get_notes(result, code):
    return [note.arguments for note in result.diagnostics if note.code == code.id]


def get_conflict_codes(rewind, seq):
    conflicts = rewind.restore(seq, dry_run=True).conflicts
    return {change.path: change.conflict_diagnostic.code for change in conflicts}


@pytest.fixture(autouse=True)
def repository(root):
    """Branch `main` is checked out, and `other` is one commit ahead."""
    (root / "a").write_text(format_lines())
    run_shell(root, "git init -qb main; git add .; git commit -qm one; git checkout -qb other")
    run_shell(root, f"{UPSTREAM_EDIT}; git commit -qm two; git checkout -q main")


@pytest.mark.parametrize("command", ["git commit -qam x", "git commit -qam x --amend", "git add ."])
def test_committing_is_no_edit(root, rewind, command):
    seqs = [run_turn(rewind, root, edit_line(number, "agent")) for number in (1, 3, 5)]
    run_shell(root, command)
    git_directory = read_directory(root / ".git")
    result = rewind.restore(seqs[-1])
    assert read_texts(root) == {"a": format_lines(line1="agent", line3="agent")}
    assert get_notes(result, GitCode.DIFFERS_FROM_HEAD) == [{"paths": "a"}]
    assert bool(get_notes(result, GitCode.INDEX_OUTDATED)) == (command == "git add .")
    assert read_directory(root / ".git") == git_directory


def test_files_that_match_head_are_not_said_to_differ(root, rewind):
    seq = run_turn(rewind, root, edit_line(1, "agent"))
    run_shell(root, "git add .")
    assert not get_notes(rewind.restore(seq), GitCode.DIFFERS_FROM_HEAD)
    rewind.undo()
    run_shell(root, "git commit -qm x")
    assert get_notes(rewind.restore(seq), GitCode.DIFFERS_FROM_HEAD)
    assert not get_notes(rewind.undo(), GitCode.DIFFERS_FROM_HEAD)


def test_commit_in_a_turn_is_no_edit(root, rewind):
    seq = run_turn(rewind, root, f"{edit_line(1, 'agent')}; touch b; git add .; git commit -qm x")
    result = rewind.restore(seq)
    assert read_texts(root) == {"a": format_lines()}
    assert get_notes(result, GitCode.DIFFERS_FROM_HEAD) == [{"paths": "a, b"}]


def test_first_commit_in_a_turn_is_no_edit(root, rewind):
    seq = run_turn(rewind, root, "git init -q d; cd d; touch b; git add .; git commit -qm x")
    rewind.restore(seq)
    assert read_texts(root) == {"a": format_lines()}


@pytest.mark.parametrize("in_turn", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        "git pull -q --no-rebase --no-edit . other",
        "git pull -q --rebase . other",
        "git merge -q --no-edit other",
        "git rebase -q other",
        "git cherry-pick other",
    ],
)
def test_what_git_brought_in_stays(root, rewind, command, in_turn):
    with rewind.turn("Edit") as turn:
        run_shell(root, f"{edit_line(1, 'agent')}; git commit -qam x")
        run_shell(root, command if in_turn else "true")
    run_shell(root, "true" if in_turn else command)
    after = read_texts(root)
    result = rewind.restore(turn.seq)
    assert read_texts(root) == {"a": format_lines(line8="upstream"), "new/file": "upstream\n"}
    assert get_notes(result, GitCode.INCOMING_LEFT) == [{"paths": "a, new/file"}] * in_turn
    rewind.undo()
    assert read_texts(root) == after


def test_revert_and_cherry_pick_leave_out_what_the_turn_pulled(root, rewind):
    seq = run_turn(rewind, root, f"git merge -q other; {edit_line(1, 'agent')}")
    rewind.revert(seq)
    assert read_texts(root) == {"a": format_lines(line8="upstream"), "new/file": "upstream\n"}
    rewind.restore(seq)
    run_shell(root, "git reset -q --hard HEAD~")
    rewind.cherry_pick(seq)
    assert read_texts(root) == {"a": format_lines(line1="agent")}


def test_line_that_git_brought_in_is_a_conflict_if_the_restore_would_remove_it(root, rewind):
    seq = run_turn(rewind, root, f"{edit_line(8, 'agent')}; git commit -qam x")
    run_shell(root, "git merge -q --no-edit -X theirs other")
    assert get_conflict_codes(rewind, seq) == {"a": GitCode.BROUGHT_IN.id}
    rewind.restore(seq, conflicts="keep-mine")
    assert (root / "a").read_text() == format_lines(line8="upstream")


def test_merge_that_a_turn_concluded_in_a_later_step_is_guarded(root, rewind):
    with rewind.turn("Merge") as turn:
        run_shell(root, "git merge -q --no-commit --no-ff other")
        turn.step("bash", "git merge")
        run_shell(root, "git commit -qm merged")
    assert get_conflict_codes(rewind, turn.seq) == dict.fromkeys(
        ["a", "new/file"], GitCode.BROUGHT_IN.id
    )


def test_pulled_notebook_cell_stays(root, rewind):
    write_notebook(path := root / "n.ipynb", ["one", "two", "three"])
    run_shell(root, "git add .; git commit -qm notebook; git checkout -qb upstream")
    set_source(path, 2, "upstream")
    run_shell(root, "git commit -qam edit; git checkout -q main")
    with rewind.turn("Merge and edit") as turn:
        run_shell(root, "git merge -q upstream")
        set_source(path, 0, "agent")
    rewind.restore(turn.seq)
    assert read_sources(path) == ["one", "two", "upstream"]


def test_pull_with_line_end_conversion_stays(root, rewind):
    run_shell(root, "git config core.autocrlf true; rm a; git checkout -q a")
    rewind.restore(run_turn(rewind, root, f"git merge -q other; {edit_line(1, 'agent')}"))
    assert (root / "a").read_bytes().decode() == format_lines(line8="upstream").replace(
        "\n", "\r\n"
    )


def test_another_branch_makes_the_files_that_it_changed_conflicts(root, rewind):
    seq = run_turn(rewind, root, f"{edit_line(1, 'agent')}; touch b")
    run_shell(root, "git checkout -q --merge other")
    assert get_conflict_codes(rewind, seq) == {"a": GitCode.OTHER_BRANCH.id}
    run_shell(root, "git checkout -q --merge main")
    rewind.restore(seq)
    assert read_texts(root) == {"a": format_lines()}


def test_new_branch_brings_in_nothing(root, rewind):
    seq = run_turn(rewind, root, edit_line(1, "agent"))
    run_shell(root, "git checkout -qb feature; git commit -qam x")
    rewind.restore(seq)
    assert read_texts(root) == {"a": format_lines()}


@pytest.mark.parametrize(
    ("leave", "come_back"),
    [("git stash -q", "git stash pop -q"), ("git commit -qam x; git switch other", "git switch -")],
)
def test_edit_stays_the_turn_s_when_git_removes_and_returns_it(root, rewind, leave, come_back):
    seq = run_turn(rewind, root, edit_line(1, "agent"))
    run_shell(root, leave)
    rewind.save()
    run_shell(root, come_back)
    rewind.restore(seq)
    assert read_texts(root) == {"a": format_lines()}


@pytest.mark.parametrize("command", ["git stash -q", "git reset -q --hard HEAD~", "git restore a"])
def test_work_that_a_turn_discarded_through_git_returns(root, rewind, command):
    run_shell(root, f"git merge -q other; {edit_line(1, 'user')}")
    before = read_texts(root)
    rewind.restore(run_turn(rewind, root, command))
    assert read_texts(root) == before


def test_git_mv_is_not_reported_as_lasting(root, rewind):
    with rewind.turn("Rename") as turn:
        run_shell(root, "git mv a b")
        turn.step("bash", "git mv a b", outside=True)
    result = rewind.restore(turn.seq)
    assert (read_texts(root), result.commands) == ({"a": format_lines()}, ())
    assert get_notes(result, GitCode.INDEX_OUTDATED) == [{"paths": "a, b"}]
    assert not get_notes(result, GitCode.DIFFERS_FROM_HEAD)


@pytest.mark.parametrize(
    "setup",
    [
        "git worktree add -qb linked nested",
        "git -c protocol.file.allow=always submodule -q add $PWD nested; git commit -qm x; "
        "git -C nested branch -q other origin/other",
    ],
)
def test_nested_worktree_or_submodule_has_its_own_head(root, rewind, setup):
    run_shell(root, setup)
    command = f"cd nested; git merge -q other; {edit_line(1, 'agent')}; git commit -qam x"
    result = rewind.restore(run_turn(rewind, root, command))
    assert (root / "nested/a").read_text() == format_lines(line8="upstream")
    assert get_notes(result, GitCode.DIFFERS_FROM_HEAD) == [{"paths": "nested/a"}]


def test_workspace_below_the_repository_root(root):
    run_shell(root, "git merge -q other")
    with Rewind(root / "new", "agent") as rewind:
        seq = run_turn(rewind, root, "echo agent > new/file; git commit -qam x")
        assert get_notes(rewind.restore(seq), GitCode.DIFFERS_FROM_HEAD) == [{"paths": "file"}]


def test_without_a_reflog_only_a_turn_that_moved_head_conflicts(root, rewind):
    run_shell(root, "git config core.logAllRefUpdates false; rm -r .git/logs")
    merge_seq = run_turn(rewind, root, "git merge -q other")
    edit_seq = run_turn(rewind, root, "touch b")
    run_shell(root, "git add .; git commit -qm x")
    assert get_conflict_codes(rewind, edit_seq) == {}
    assert get_conflict_codes(rewind, merge_seq)["a"] == GitCode.HEAD_MOVED.id


def test_restore_on_a_branch_that_lacks_the_edit_changes_nothing_and_says_so(root, rewind):
    seq = run_turn(rewind, root, edit_line(1, "agent"))
    run_shell(root, "git commit -qam x; git checkout -q other")
    result = rewind.restore(seq, conflicts="keep-mine")
    assert run_shell(root, "git status --porcelain") == ""
    assert get_notes(result, GitCode.BRANCH_CHANGED) == [{"old": "main", "new": "other"}]
