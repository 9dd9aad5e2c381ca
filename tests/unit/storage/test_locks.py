"""`ProcessLock`, against filelock, which other releases and a waiting process use."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import filelock
import pytest

from jupyter_rewind.diagnostics.storage import StorageCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.storage import locks
from tests.support.systems import skip_on_windows


@pytest.fixture(params=["new file", "existing file"])
def path(request, tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LOCK_TIMEOUT_SECONDS", 0)
    if request.param == "existing file":
        (tmp_path / "lock").touch()
    return tmp_path / "lock"


def is_locked(path):
    try:
        with filelock.FileLock(path, timeout=0):
            return False
    except filelock.Timeout:
        return True


def assert_timeout(lock):
    with pytest.raises(RewindError) as caught, lock.hold():
        pass
    assert caught.value.diagnostic.code == StorageCode.LOCK_TIMEOUT.id


def test_the_file_is_locked_until_the_outermost_block_ends(path):
    lock = locks.ProcessLock(path, soft=False)
    with pytest.raises(KeyError), lock.hold():
        with lock.hold():
            assert is_locked(path)
        assert is_locked(path)
        raise KeyError
    assert not is_locked(path)


def test_another_thread_times_out(path):
    lock = locks.ProcessLock(path, soft=False)
    with lock.hold(), ThreadPoolExecutor() as executor:
        executor.submit(assert_timeout, lock).result()


def test_a_lock_of_filelock_is_respected(path):
    lock = locks.ProcessLock(path, soft=False)
    with ThreadPoolExecutor() as executor:
        with filelock.FileLock(path):
            executor.submit(assert_timeout, lock).result()
        with lock.hold():
            assert is_locked(path)


@skip_on_windows("Windows has no fork")
def test_a_forked_child_does_not_keep_the_lock_of_a_dead_parent(path):
    script = """import os, pathlib, sys
from jupyter_rewind.storage.locks import ProcessLock
with ProcessLock(pathlib.Path(sys.argv[1]), soft=False).hold():
    if not os.fork():
        os.write(1, b"started")
        os.read(0, 1)
    os._exit(0)"""
    command, pipe = [sys.executable, "-c", script, path], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as parent:
        assert (os.read(parent.stdout.fileno(), 7), parent.wait()) == (b"started", 0)
        assert not is_locked(path)
