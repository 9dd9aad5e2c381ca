"""Operation without Linux's system calls, and without working file locks."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.settings import write_settings

FAILING_LOCKS = """
import errno, fcntl, os, sys
from jupyter_rewind import Rewind
def fail_lock(*_):
    raise OSError(errno.ENOLCK, "No locks available")
fcntl.flock = fcntl.lockf = fail_lock
rewind = Rewind(".", sys.argv[1])
"""
NOT_LINUX = """
import jupyter_rewind.platform
jupyter_rewind.platform.IS_LINUX = False
from jupyter_rewind import Rewind
from jupyter_rewind.diagnostics.merge import MergeCode
with Rewind(".", "agent") as rewind:
    assert not rewind.status().watching
    with rewind.turn("Write") as turn:
        open("closed", "w").close()
        log = open("held", "w")
    (skipped,) = rewind.restore(turn.seq).skipped
    assert skipped.diagnostic.code == MergeCode.FILE_IN_USE.id
"""


def test_soft_locks_serialize_processes_and_survive_a_crash(root, tmp_path):
    def start_process(name, script):
        return subprocess.Popen([sys.executable, "-c", FAILING_LOCKS + script, name], cwd=root)

    write_settings(network=True)
    crash_script = "rewind._connection._engine.store.database.before_commit = lambda: os._exit(9)"
    assert (
        start_process("dies", f"rewind.save('kept')\n{crash_script}\nrewind.save('lost')").wait()
        == 9
    )
    (index,) = tmp_path.rglob("index.sqlite")
    assert index.with_name("index.lock").exists()
    save_script = "for n in range(20): open(sys.argv[1], 'w').write(str(n)); rewind.save()"
    assert [process.wait() for process in [start_process(name, save_script) for name in "abc"]] == [
        0,
        0,
        0,
    ]
    check_script = (
        "assert [c.seq for c in rewind.checkpoints(all_threads=True)] == list(range(1, 62))\n"
        "assert rewind.verify().problems == () and not rewind.status().watching\n"
        "rewind.restore(1)"
    )
    assert (start_process("check", check_script).wait(), os.listdir(root)) == (0, [])
    with closing(sqlite3.connect(index)) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("delete",)


@pytest.mark.skipif(sys.platform != "linux", reason="the other tests already cover this platform")
def test_a_restore_works_without_linux_system_calls(root):
    subprocess.run([sys.executable, "-c", NOT_LINUX], cwd=root, check=True)
    assert os.listdir(root) == ["held"]
