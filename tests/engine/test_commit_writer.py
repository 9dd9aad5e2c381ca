import random
import shutil
import subprocess
import sys

import pytest

from jupyter_rewind.git.commit_writer import open_commit_writer
from jupyter_rewind.git.repository import GitError, Repository

PATHS = ["a", "a/b.txt", "a/c.log", "kept.log", "d/é 1.txt", "e.id", "f.bin"]
CONTENTS = [b"", b"1\n", b"1\r\n", b"$Id: 1 $\n", b"\0\r\ndata 3\ndone\n", b"long\n" * 60_000]


@pytest.fixture(params=["sha1", "sha256"])
def repository(root, tmp_path, monkeypatch, request):
    config = tmp_path / "gitconfig"
    config.write_text("[user]\nname = Tést\nemail = test@example.com\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(config))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "@1000 +0000")
    repository = Repository(root)
    repository.run("init", "-q", "-b", "main", f"--object-format={request.param}")
    (root / ".gitignore").write_text("*.log\n")
    (root / ".gitattributes").write_text("* text=auto\n*.id ident\n")
    (root / "kept.log").write_text("tracked")
    repository.run("add", "-f", ".")
    repository.run("commit", "-qm", "Start")
    return repository


def create_blob(data):
    return "100644", lambda: data


def list_files(repository, commit):
    return repository.run("ls-tree", "-rz", "--name-only", commit).split("\0")[:-1]


def read_files(root):
    return {path: (root / path).read_bytes() for path in PATHS if (root / path).is_file()}


def edit_randomly(root, generator):
    file = root / generator.choice(PATHS)
    shutil.rmtree(file) if file.is_dir() else file.unlink() if file.exists() else None
    if file.parent.is_file():
        file.parent.unlink()
    if generator.random() < 0.8:
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(generator.choice(CONTENTS))


@pytest.mark.parametrize("seed", range(2))
def test_commit_ids_equal_those_of_git_add_and_commit(root, repository, seed):
    generator, tip = random.Random(seed), repository.resolve_commit("HEAD")
    with open_commit_writer(repository) as writer:
        for index in range(30):
            before = read_files(root)
            for _ in range(generator.randint(1, 3)):
                edit_randomly(root, generator)
            after = read_files(root)
            files = {
                path: create_blob(after[path]) if path in after else None
                for path in PATHS
                if before.get(path) != after.get(path)
            }
            tip = writer.create_commit(tip, files, f"Turn {index}", 1000.5) or tip
            repository.run("add", "-A")
            repository.run("commit", "-qm", f"Turn {index}", probe=True)
            assert tip == repository.resolve_commit("HEAD")


def test_commits_share_one_process_and_write_no_ref_or_pack(repository, monkeypatch):
    commands, popen, tip = [], subprocess.Popen, None
    monkeypatch.setattr(subprocess, "Popen", lambda c, **kw: commands.append(c) or popen(c, **kw))
    with open_commit_writer(repository) as writer:
        for index in range(50):
            tip = writer.create_commit(tip, {"a": create_blob(b"%d" % index)}, "Edit", 0)
    assert len(commands) == 5
    assert repository.run("rev-list", "--count", tip) == "50"
    assert repository.run("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert not list((repository.root / ".git/objects/pack").iterdir())
    assert not repository.run("fsck", "--strict", "--no-dangling")


def test_case_only_rename_keeps_the_file_where_git_ignores_case(repository):
    repository.run("config", "core.ignoreCase", "true")
    with open_commit_writer(repository) as writer:
        first = writer.create_commit(None, {"a.txt": create_blob(b"1")}, "Add", 0)
        second = writer.create_commit(first, {"A.txt": create_blob(b"1"), "a.txt": None}, "Move", 0)
    assert list_files(repository, second) == ["A.txt"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows none of these names")
def test_names_stay_text_and_reserved_ones_are_omitted(repository):
    names = ['"q', ":colon", "back\\slash", "line\nD a"]
    files = dict.fromkeys([*names, ".GIT/config", "x/git~1/y", ".git /z"], create_blob(b"1"))
    with open_commit_writer(repository) as writer:
        commit = writer.create_commit(None, files, "Add\nreset refs/heads/main", 0)
    assert list_files(repository, commit) == names
    assert repository.run("log", "--format=%s", "main") == "Start"


def test_failure_of_git_is_reported_with_its_reason(repository):
    missing = "1" * len(repository.resolve_commit("HEAD"))
    with pytest.raises(GitError, match=missing), open_commit_writer(repository) as writer:
        writer.create_commit(missing, {"a": create_blob(b"1")}, "Add", 0)
