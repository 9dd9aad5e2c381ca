import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.interleaving import crash_during_restore

PROJECT_ROOT = Path(__file__).parents[2]
UNSHARE_MOUNTS = ["unshare", "--map-root-user", "--mount"]


def run_faults(*arguments, prefix=()):
    """Run the fault injector in a subprocess, since it forks, and return its outcome counts."""
    command = [*prefix, sys.executable, "-m", "tests.support.faults", *arguments]
    return json.loads(subprocess.check_output(command, cwd=PROJECT_ROOT))


def test_fifty_kills_each_leave_the_old_or_the_new_state():
    counts = run_faults("kill", "50")
    assert sum(counts.values()) >= 50
    assert {"restore: killed, all old", "restore: killed, all new"} <= counts.keys()


@pytest.mark.timeout(900)
def test_a_failure_of_each_write_leaves_the_old_or_the_new_state():
    assert {"restore: refused, all old", "restore: refused, all new"} <= run_faults("fail").keys()


def test_a_full_disk_leaves_the_old_or_the_new_state():
    if sys.platform != "linux" or subprocess.run([*UNSHARE_MOUNTS, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    counts = run_faults("full", prefix=UNSHARE_MOUNTS)
    assert {"restore: refused, all old", "restore: done, all new"} <= counts.keys()


def test_an_edit_after_a_crash_survives_recovery(root, rewind):
    for name in "abc":
        (root / name).write_text("old")
    with rewind.turn("Overwrite") as turn:
        for name in "abc":
            (root / name).write_text("agent")
    crash_during_restore(root)
    (root / "c").write_text("edited since")
    assert [c.kind for c in rewind.checkpoints()] == ["turn", "tip", "tip"]
    assert {path.name: path.read_text() for path in root.iterdir()} == {
        "a": "old",
        "b": "old",
        "c": "edited since",
    }
    assert (rewind.messages(), turn.seq) == ([], 1)
