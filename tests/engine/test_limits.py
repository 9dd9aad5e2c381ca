"""Oversized input, under limits on memory and CPU time."""

import ast
import subprocess
import sys
from dataclasses import asdict

import pytest

from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.diagnostics.history import SkipCode
from jupyter_rewind.diagnostics.merge import DiffCode

PREAMBLE = """
import os, resource, warnings
from dataclasses import asdict
from jupyter_rewind import Rewind
resource.setrlimit(resource.RLIMIT_DATA, (500 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (90,) * 2)
warnings.simplefilter("error", UserWarning)
rewind = Rewind(".", "agent")
"""
CASES = {
    "a huge file": (
        "open('a', 'w').truncate(1 << 40); rewind.save()\n"
        "(skipped,) = rewind.status().skipped; assert skipped.path == 'a'\n"
        "print(asdict(skipped.diagnostic))",
        SkipCode.LARGE(),
    ),
    "a huge notebook": (
        "with rewind.turn('Write') as turn: open('a.ipynb', 'w').truncate(700 << 20)\n"
        "print(asdict(rewind.diff(turn.seq).diagnostics[0]))\n"
        "rewind.restore(turn.seq); rewind.undo()\n"
        "assert os.path.getsize('a.ipynb') == 700 << 20",
        DiffCode.NEW_NOTEBOOK_INVALID(path="a.ipynb", error="it is over 250 MB", seq=1),
    ),
    "deep nesting": (
        "with rewind.turn('Write') as turn: open('a.ipynb', 'w').close()\n"
        "with open('a.ipynb', 'w') as f: f.write('{\"cells\": ' + '[' * 5_000_000)\n"
        "print(asdict(rewind.diff(turn.seq).diagnostics[0]))",
        DiffCode.NEW_NOTEBOOK_INVALID(path="a.ipynb", error="its JSON is nested too deeply", seq=1),
    ),
    "a huge prompt": (
        "try:\n    with rewind.turn('x' * 50_000_000): pass\n"
        "except Exception as error: print(asdict(error.diagnostic))",
        EngineCode.PROMPT_TOO_LONG(limit="5,000,000"),
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize("case", CASES)
def test_oversized_input_is_refused_or_skipped_with_a_diagnostic(root, case):
    script, expected = CASES[case]
    command = [sys.executable, "-c", PREAMBLE + script]
    assert ast.literal_eval(subprocess.check_output(command, cwd=root, text=True)) == asdict(
        expected
    )
