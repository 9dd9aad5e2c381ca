import subprocess
import sys

from tests.support.manual_pages import PROJECT


def test_example_compares_two_approaches_and_keeps_the_second(root):
    command = [sys.executable, PROJECT / "examples/two_approaches.py"]
    output = subprocess.check_output(command, cwd=root, text=True)
    assert " ".join(output.split()) == (
        "report.txt mean: Typical day: 330.4 median: Typical day: 405 Kept: Use the median"
    )
    assert (root / "report.txt").read_text() == "Typical day: 405\n"
