import os
import random
import shutil
import sys

import pytest

from jupyter_rewind.history.skipped_entries import get_skip_reason
from jupyter_rewind.storage.sweep import sweep_chunks
from jupyter_rewind.storage.tree import EntryKind
from tests.support.file_mutations import mutate_tree


def write_files(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(path)


@pytest.mark.parametrize("watch", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_an_incremental_scan_equals_a_fresh_scan(root, create_scanner, scan, watch, seed):
    rng, scanner = random.Random(seed), create_scanner(watch)
    for _ in range(20):
        for _ in range(5):
            mutate_tree(root, rng)
        entries = scan(scanner)
        assert entries == scan()
        assert scanner.entry_count == len(entries) == len(list(root.rglob("*")))


def test_entries_record_kind_mode_and_content(root, contents, scan):
    write_files(root, "directory/file")
    (root / "directory/file").chmod(0o751)
    (root / "link").symlink_to("directory")
    directory, file, link = scan().values()
    assert directory.kind == EntryKind.DIRECTORY
    assert (file.kind, file.mode) == (EntryKind.FILE, 0o751)
    assert (contents.get(file.ref), file.size) == (b"directory/file", 14)
    assert (link.kind, contents.get(link.ref)) == (EntryKind.SYMLINK, b"directory")


def test_skipped_paths_have_reasons_and_only_unexpected_ones_are_listed(root, create_scanner, scan):
    write_files(root, ".env", "env/pyvenv.cfg", "__pycache__/a.pyc", ".~staged")
    (root / "large").write_bytes(bytes(1001))
    (root / "key.txt").write_text("-----BEGIN PRIVATE KEY-----\nMIIE")
    (root / "link").symlink_to(root.parent)
    os.mkfifo(root / "fifo")
    entries = scan(scanner := create_scanner())
    assert scanner.skipped == {
        ".env": "credential",
        "key.txt": "credential",
        "env": "environment",
        "large": "large",
        "link": "outside",
        "fifo": "special",
    }
    assert entries.keys() == {*scanner.skipped, "__pycache__"}
    assert get_skip_reason(entries["__pycache__"]) == "cache"


def test_the_entry_limit_exempts_notebooks_and_stored_files(root, create_scanner, scan):
    write_files(root, "a", "b")
    scan(scanner := create_scanner(max_entries=2))
    write_files(root, "c", "n.ipynb")
    scan(scanner)
    assert scanner.skipped == {"c": "many"}


def test_a_full_store_accepts_only_content_that_it_has(root, contents, create_scanner, scan):
    write_files(root, "known", "new")
    contents.put(b"known")
    scan(scanner := create_scanner(free_bytes=0))
    assert scanner.skipped == {"new": "full"}


def test_nesting_stops_at_the_depth_limit(root, create_scanner, scan):
    root.joinpath(*["d"] * 102).mkdir(parents=True)
    scan(scanner := create_scanner())
    assert scanner.skipped == {"/".join(["d"] * 101): "deep"}


@pytest.mark.parametrize("watch", [True, False])
@pytest.mark.parametrize("marker", [".rewindignore", "pyvenv.cfg"])
def test_adding_and_removing_a_rule_file_rescans_its_directory(
    root, create_scanner, scan, watch, marker
):
    write_files(root, "a/b/file")
    expected = scan(scanner := create_scanner(watch))
    (root / "a" / marker).write_text("b/")
    assert "a/b/file" not in scan(scanner)
    (root / "a" / marker).unlink()
    # A skipped directory is not watched, so only a full scan finds that its marker is gone.
    assert (scan(scanner, full=marker == "pyvenv.cfg"), scanner.skipped) == (expected, {})


def test_repositories_and_chats_follow_the_tree(root, create_scanner, scan):
    write_files(root, "a/.git/HEAD", "a/talk.chat", "a/.claude/settings.json")
    scan(scanner := create_scanner())
    assert (scanner.repositories, scanner.chats) == ({"a"}, {"a/talk.chat"})
    shutil.rmtree(root / "a")
    scan(scanner)
    assert (scanner.repositories, scanner.chats, scanner.agent_directories) == (set(), set(), {"a"})


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_a_watched_refresh_lists_no_unchanged_directory(root, create_scanner, scan, monkeypatch):
    write_files(root, "a/file", "b/file")
    scan(scanner := create_scanner(watch=True))
    (root / "a/file").write_text("new")
    locations, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: locations.append(path) or listdir(path))
    assert scan(scanner)["a/file"].size == 3
    assert [path for path in locations if path.startswith(str(root))] == []


@pytest.mark.parametrize("watch", [True, False])
def test_swept_content_is_stored_again(root, store, contents, create_scanner, scan, watch):
    write_files(root, "file")
    scan(scanner := create_scanner(watch))
    sweep_chunks(store, set())
    assert contents.get(scan(scanner)["file"].ref) == b"file"
