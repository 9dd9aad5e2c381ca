"""Scans with no watcher, which compare listings."""

import os
import random
import sys
import time
from contextlib import closing, nullcontext
from types import SimpleNamespace

import pytest

from jupyter_rewind.history.skipped_entries import get_skip_reason
from jupyter_rewind.platform.directories import find_timestamping_devices
from jupyter_rewind.platform.files import read_status
from jupyter_rewind.storage.stat_key import compute_stat_key
from jupyter_rewind.worktree import listing, listing_pool, reader
from jupyter_rewind.worktree import scanner as scanner_module
from jupyter_rewind.worktree.listing import iter_records, list_names, read_listing
from jupyter_rewind.worktree.listing_pool import ListingPool
from jupyter_rewind.worktree.scanner import Scanner
from jupyter_rewind.worktree.watcher import Watcher
from tests.support.file_mutations import mutate_tree
from tests.support.systems import require_linux, skip_on_windows

PATHS = [f"{directory}/{name}" for directory in ("a", "a/b", "c") for name in "xyz"]


@pytest.fixture(autouse=True)
def files(root):
    for path in PATHS:
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(path)


@pytest.fixture
def past_tick(monkeypatch):
    """Let the stat cache take every file, as if its last write was long ago."""
    monkeypatch.setattr(reader, "time", SimpleNamespace(time_ns=lambda: 1 << 62))


@pytest.fixture
def two_processes(monkeypatch):
    monkeypatch.setattr(listing_pool, "MIN_ENTRIES_PER_PROCESS", 1)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)


@pytest.fixture
def verified_scanner(create_scanner, scan, past_tick):
    scanner = create_scanner()
    for _ in range(2):
        scan(scanner)
    return scanner


@pytest.fixture
def updated_names(monkeypatch):
    names, update_entry = [], Scanner._update_entry

    def record_update(self, directory, name, **options):
        names.append(name)
        update_entry(self, directory, name, **options)

    monkeypatch.setattr(Scanner, "_update_entry", record_update)
    return names


def test_a_rescan_updates_only_what_changed(root, verified_scanner, scan, updated_names):
    (root / "a/b/y").write_text("longer than before")
    assert scan(verified_scanner)["a/b/y"].size == 18
    assert set(updated_names) & set("xyz") == {"y"}


def test_a_first_scan_updates_no_file_that_the_stat_cache_has(
    verified_scanner, create_scanner, scan, updated_names
):
    expected, scanner = scan(verified_scanner), create_scanner()
    scanner._reader.load_cache(verified_scanner._reader.dump_cache())
    assert scan(scanner) == expected
    assert not set(updated_names) & set("xyz")


def test_a_first_scan_updates_each_unread_file_once(scan, updated_names):
    scan()
    assert sum(name in "xyz" for name in updated_names) == len(PATHS)


def test_a_write_in_the_tick_of_a_scan_is_detected(
    root, contents, create_scanner, scan, monkeypatch
):
    """The status of the directory and of the file stay the same, as with a coarse clock."""
    frozen_listings = {f"{root}/c": read_listing(f"{root}/c")}
    status = (root / "c/x").lstat()
    monkeypatch.setattr(reader, "time", SimpleNamespace(time_ns=lambda: status.st_ctime_ns))
    monkeypatch.setattr(
        scanner_module, "read_listing", lambda path: frozen_listings.get(path) or read_listing(path)
    )
    scanner = create_scanner()
    for text in ("one", "two", "six"):
        (root / "c/x").write_text(text)
        assert contents.get(scan(scanner)["c/x"].ref) == text.encode()


def test_an_edit_of_an_ignore_file_applies_to_unchanged_subdirectories(
    root, verified_scanner, scan
):
    for pattern, expected in [("x", {"a/x", "a/b/x"}), ("b/y*", {"a/b/y"}), ("", set())]:
        (root / "a/.rewindignore").write_text(pattern)
        for _ in range(3):
            entries = scan(verified_scanner)
            assert {path for path in entries if get_skip_reason(entries[path])} == expected


def test_a_skipped_file_in_an_unchanged_directory_is_stored_once_it_fits(
    root, create_scanner, scan, past_tick
):
    scanner = create_scanner(free_bytes=0)
    for _ in range(3):
        scan(scanner)
        assert scanner.skipped.keys() == set(PATHS)
    scanner._reader._get_free_bytes = lambda _: 1 << 30
    assert (scan(scanner), scanner.skipped) == (scan(), {})


def test_the_stat_cache_does_not_outgrow_the_tree(root, verified_scanner, scan):
    for size in range(10, 50):
        (root / "c/x").write_bytes(bytes(size))
        scan(verified_scanner)
    assert len(PATHS) <= len(verified_scanner._reader.stat_cache) <= len(PATHS) + 4


@pytest.mark.parametrize("watch", [True, False])
def test_a_parallel_scan_equals_a_fresh_scan(root, create_scanner, scan, two_processes, watch):
    rng, scanner = random.Random(0), create_scanner(watch)
    for _ in range(15):
        scan(scanner, full=True)
        for _ in range(3):
            mutate_tree(root, rng)
        assert scan(scanner, full=True) == scan()
    assert len(scanner._pool._workers) == 1


def test_a_worker_returns_the_listings_of_this_process(root, two_processes):
    (root / "c/é 名").touch()
    locations = [f"{root}/{path}" for path in ("a", "c", "a/b")]
    with closing(ListingPool()) as pool:
        listings = pool.read_listings(dict.fromkeys([*locations, f"{root}/missing"], 1), {})
        process = pool._workers[0]._process
    assert listings.pop(f"{root}/missing") is None
    for path in locations:
        assert list_names(listings[path]) == list_names(expected := read_listing(path))
        assert list(iter_records(listings[path])) == list(iter_records(expected))
    assert process.poll() is not None


@pytest.mark.parametrize(
    ("age_ns", "is_timestamping", "is_same_key", "expected"),
    [
        (10**10, True, True, ["x"]),
        (10**10, True, False, list("xyz")),
        (10**10, False, True, list("xyz")),
        (10**6, True, True, list("xyz")),
    ],
)
def test_names_are_reused_only_if_the_times_prove_them_unchanged(
    root, monkeypatch, age_ns, is_timestamping, is_same_key, expected
):
    status = read_status(root / "c")
    clock = SimpleNamespace(time_ns=lambda: status.st_ctime_ns + age_ns)
    monkeypatch.setattr(listing, "time", clock)
    (_, key), _ = read_listing(f"{root}/c")
    previous = "x", key if is_same_key else compute_stat_key(read_status(root / "a"))
    devices = {status.st_dev} if is_timestamping else ()
    assert sorted(list_names(read_listing(f"{root}/c", previous, devices))) == expected


@skip_on_windows("Windows lists every directory")
@pytest.mark.parametrize(("types", "count"), [("ext4", 1), ("vfat", 0), ("ext4 fuse.s3fs", 0)])
def test_only_known_file_systems_count_as_timestamping(root, monkeypatch, types, count):
    mounts = [(root.anchor, name) for name in types.split()]
    monkeypatch.setattr("jupyter_rewind.platform.mounts._list_mounts", lambda: mounts)
    assert len(find_timestamping_devices()) == count


def test_a_scan_survives_its_worker(root, verified_scanner, scan, two_processes):
    scan(verified_scanner)
    process = verified_scanner._pool._workers[0]._process
    process.kill()
    process.wait()
    for path in PATHS:
        (root / path).write_text("a longer text")
    assert scan(verified_scanner) == scan()


def test_a_scan_needs_no_worker(root, verified_scanner, scan, two_processes, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(root / "missing"))
    (root / "c/x").unlink()
    assert scan(verified_scanner) == scan()


def test_a_worker_with_another_format_is_not_used(root, two_processes, monkeypatch):
    monkeypatch.setattr(listing_pool, "LISTING_FORMAT", "<8s ascii")
    with closing(ListingPool()) as pool:
        assert pool.read_listings({f"{root}/a": 1, f"{root}/c": 1}, {}) == {}


@require_linux("only Linux watches files")
@pytest.mark.parametrize("is_parallel", [False, True])
def test_a_full_scan_does_not_overflow_the_event_queue(
    root, store, create_scanner, monkeypatch, is_parallel
):
    monkeypatch.setattr(Watcher, "_poll_events", lambda _: None)
    monkeypatch.setattr(listing_pool, "MIN_ENTRIES_PER_PROCESS", 1 if is_parallel else 10**6)
    for index in range(4500):
        (root / f"{index}").mkdir()
    scanner = create_scanner(watch=True, max_entries=10_000)
    with store.transaction():
        for _ in range(2):
            scanner.refresh_tree(full=True)
    assert not (scanner.watcher and scanner.watcher.take_events().lost)


def test_a_status_that_does_not_fit_a_record_gets_its_stat_key(root, monkeypatch):
    fields = {"st_dev": 1, "st_size": 2, "st_mtime_ns": 1 << 70, "st_ctime_ns": time.time_ns()}
    status = SimpleNamespace(st_ino=(1 << 100) + 5, st_mode=0o100644, st_nlink=1, **fields)

    def get_status(name):
        if name == "deleted":
            raise FileNotFoundError
        return status

    directory = nullcontext((lambda: ["large", "deleted"], get_status))
    monkeypatch.setattr(listing, "open_directory", lambda _: directory)
    expected = [(compute_stat_key(status), 0o100644, 1), (bytes(40), 0, 0)]
    assert list(iter_records(read_listing(""))) == expected
