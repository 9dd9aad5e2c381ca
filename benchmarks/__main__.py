"""Runs the benchmark suites, one after another, and prints each one's table.

python -m benchmarks [--baseline PYTHON] [SUITE ...]

With no SUITE it runs all of them. PYTHON is an interpreter with Kishu and dill, as variables.py
describes; without it that suite is skipped. Each suite's own module has options for single rows.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

BASELINE = "BASELINE"
SUITES = {
    "files": ["shadow_git.py", "--seed", "11"],
    "files-no-watcher": ["shadow_git.py", "--seed", "11", "--scan", "small", "5mb", "10k", "100k"],
    "restores": ["restores.py"],
    "variables": ["variables.py", BASELINE],
    "cell-runs": ["cell_runs.py", BASELINE],
    "cell-runs-server": ["cell_runs.py", "--server"],
    "browser": ["browser.py"],
    "hooks": ["hooks.py"],
    "overhead": ["overhead.py"],
    "scale": ["scale.py"],
    "queries": ["queries.py"],
    "merging": ["merging.py"],
    "data": ["data.py"],
}


def run_suite(name: str, baseline: str | None) -> bool:
    """Run the suite `name`, and return whether it succeeded."""
    script, *arguments = SUITES[name]
    print(f"\n## {name}\n", flush=True)
    if name == "variables" and not baseline:
        print("Skipped, since it needs --baseline.", flush=True)
        return True
    arguments = [baseline if word == BASELINE else word for word in arguments]
    directory = Path(__file__).parent
    # An installed package has cached bytecode, so the measured processes must too.
    environment = os.environ | {"PYTHONPATH": str(directory.parent), "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, directory / script, *filter(None, arguments)]
    return subprocess.run(command, env=environment).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", choices=SUITES)
    parser.add_argument("--baseline", metavar="PYTHON")
    args = parser.parse_args()
    if failed := [name for name in args.suites or SUITES if not run_suite(name, args.baseline)]:
        sys.exit(f"error: these suites failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
