"""Editing a workspace as a shell does, and reading back its text files."""

import ctypes
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.systems import IS_WINDOWS, IS_WINE

_IDENTITY = {
    f"GIT_{role}_{field}": "t@t" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")
}


def run_shell(root, command):
    """Run `command` in a POSIX shell: on Windows that of Git, and under Wine the host's."""
    if re.search(r"\bgit ", command) and not shutil.which("git"):
        pytest.skip("git is not installed")
    if IS_WINE:
        return _run_host_shell(root, command)
    environment = {"PATH": os.environ["PATH"], "HOME": str(root), **_IDENTITY}
    if IS_WINDOWS:
        environment |= {"SYSTEMROOT": os.environ["SYSTEMROOT"], "MSYS": "winsymlinks:nativestrict"}
    arguments = [shutil.which("sh") if IS_WINDOWS else "/bin/sh", "-c", command]
    process = subprocess.run(arguments, cwd=root, env=environment, check=True, capture_output=True)
    return process.stdout.decode().strip()


def get_host_path(path):
    """Return the Linux path of a path under Wine."""
    drive, *names = Path(path).parts
    return "/".join((os.environ["WINEPREFIX"], "dosdevices", drive[:2].lower(), *names))


def _run_host_shell(root, command):
    with tempfile.TemporaryDirectory() as directory:
        host_root, output = (shlex.quote(get_host_path(path)) for path in (root, directory))
        script = f"cd -P {host_root} && exec > {output}/out 2> {output}/err && HOME=$PWD\n{command}"
        variables = (f"{name}={value}" for name, value in _IDENTITY.items())
        words = ("/usr/bin/env", "-i", "PATH=/usr/bin:/bin", *variables, "sh", "-c", script)
        arguments = (ctypes.c_char_p * (len(words) + 1))(*(word.encode() for word in words))
        # `subprocess` cannot wait for a Linux program.
        code = ctypes.CDLL("ntdll")["__wine_unix_spawnvp"](arguments, 1)
        assert code == 0, Path(directory, "err").read_text()
        return Path(directory, "out").read_text().strip()


def run_turn(rewind, root, command):
    """Run `command` as a turn, and return its seq."""
    with rewind.turn(command) as turn:
        run_shell(root, command)
    return turn.seq


def format_lines(**replacements):
    """Return ten lines `line0` to `line9`, with those that `replacements` names replaced."""
    return "".join(replacements.get(f"line{n}", f"line{n}") + "\n" for n in range(10))


def read_texts(root):
    """Return the text of each file by relative path, apart from git's own."""
    paths = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(root).as_posix(): path.read_text() for path in paths}
