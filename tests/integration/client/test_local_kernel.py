"""`%rewind` in a shell that is not registered, as in terminal IPython or a batch job."""

import subprocess
import sys

from tests.support.settings import get_config_path

SCRIPT = """%load_ext jupyter_rewind
count, raw = 1, 1
%rewind save
count, raw = 2, 2
%rewind restore 1
print("values:", count, raw)
"""


def test_variables_are_restored_within_the_configured_limits(root, tmp_path):
    get_config_path("py").write_text("c.RewindKernels.exclude = ['raw']")
    (script := tmp_path / "script.ipy").write_text(SCRIPT)
    command = [sys.executable, "-m", "IPython", script]
    process = subprocess.run(command, cwd=root, input="", capture_output=True, text=True)
    assert "values: 1 2" in process.stdout, process.stdout + process.stderr
