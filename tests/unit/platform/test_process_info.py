"""`LinuxProcess` agrees with psutil."""

import os
import shutil
import subprocess

import psutil
import pytest

from jupyter_rewind.platform.process_info import LinuxProcess, open_process, suppress_process_errors
from tests.support.systems import require_linux


@require_linux("only Linux has /proc")
def test_a_process_is_read_as_psutil_reads_it(tmp_path):
    program = shutil.copy(shutil.which("sh"), tmp_path / "a) (b c")
    command = ["sh", "-c", "echo; read line", "", "two words"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, executable=program, **pipes) as child:
        child.stdout.readline()
        os.unlink(program)
        actual, expected = LinuxProcess(child.pid), psutil.Process(child.pid)
        for method in ("name", "ppid", "create_time", "cmdline", "exe"):
            assert getattr(actual, method)() == getattr(expected, method)()
        assert (actual.status(), actual.parent().pid) == ("running", os.getpid())
        assert actual.terminal() == actual.parent().terminal()
        child.stdin.close()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert LinuxProcess(child.pid).status() == expected.status() == "zombie"


@pytest.mark.parametrize("pid", [-1, 2**31 - 1, 2**70])
def test_the_error_for_an_unknown_process_is_suppressed(pid):
    process = None
    with suppress_process_errors():
        process = open_process(pid)
    assert process is None
