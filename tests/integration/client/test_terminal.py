"""`jupyter rewind` on a pseudoterminal, and its completion in a real shell."""

import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

SEARCH_PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture
def run_on_terminal(root):
    def run_command(line, typed="", **variables):
        """Return the exit code and the output of `line`, with `typed` as its input."""
        master, slave = pty.openpty()
        environment = (
            os.environ | {"PATH": SEARCH_PATH, "TERM": "xterm", "NO_COLOR": ""} | variables
        )
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        command, output = ["jupyter-rewind", *line.split()], b""
        with subprocess.Popen(command, cwd=root, env=environment, **streams) as process:
            os.close(slave)
            os.write(master, typed.encode())
            # Linux reports the end of a terminal's output as EIO.
            with suppress(OSError):
                while data := os.read(master, 65536):
                    output += data
        os.close(master)
        return process.returncode, output.decode()

    return run_command


def test_color_and_pager_follow_the_terminal(rewind, run_on_terminal):
    for label in ("first", "second", "third"):
        rewind.save(label)
    pager = "sed s/^/paged:/"
    _, output = run_on_terminal("list", PAGER=pager, LINES="24")
    assert ("\x1b[35m" in output, "paged:" in output) == (True, False)
    _, output = run_on_terminal("list", PAGER=pager, LINES="3", NO_COLOR="1")
    assert ("\x1b[35m" in output, output.count("paged:")) == (False, 4)


def test_forget_shows_what_it_removes_and_asks(rewind, run_on_terminal):
    with rewind.turn("My password"):
        pass
    code, output = run_on_terminal("forget last", typed="\n")
    assert (code, len(rewind.checkpoints())) == (1, 1)
    assert output.index("My password") < output.index("[y/N]")
    assert run_on_terminal("forget last", typed="y\n")[0] == 0
    assert rewind.checkpoints() == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("jupyter rewind cher", "cherry-pick"),
        ("jupyter-rewind revert last --keep", "--keep-mine"),
        ("jupyter rewind diff last da", "data.csv"),
    ],
)
def test_bash_completes_commands_flags_and_paths(root, line, expected):
    (root / "data.csv").touch()
    script = f"""
        source <(jupyter-rewind completion bash)
        COMP_LINE='{line}' COMP_POINT={len(line)} _python_argcomplete {line.split()[0]}
        echo "${{COMPREPLY[@]}}"
    """
    environment = os.environ | {"PATH": SEARCH_PATH}
    output = subprocess.check_output(["bash", "-c", script], cwd=root, env=environment, text=True)
    assert output.split() == [expected]


def test_hook_imports_no_command(root):
    code = """import sys
from jupyter_rewind.client.cli import main
main(["hook", "claude"])
print(*sys.modules)"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=root, input="{}", text=True)
    assert not {"argparse", "jupyter_rewind.commands"} & set(output.split())
