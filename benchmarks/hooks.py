"""The duration of the installed hook and of `list`, as multiples of Python's own start.

python benchmarks/hooks.py
"""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
import jupyter_rewind
from tests.support import notebooks
from tests.support.kernels import Kernel
from tests.support.server import Server, create_jupyter_directories
from tests.support.terminal import Hooks

ROUNDS = 30
FILE_COUNT = 1000
CELL_COUNT = 100
THINK_SECONDS = 0.5
BASELINE = '`python -c "import json, sqlite3"`'


def measure_duration(action: Callable[[], object]) -> float:
    """Return the milliseconds that `action` takes."""
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def run_program(root: Path, program: str, *arguments: str) -> None:
    """Run `program` of this environment in `root`."""
    path = shutil.which(program, path=sysconfig.get_path("scripts"))
    subprocess.run([path, *arguments], cwd=root, check=True, stdout=subprocess.DEVNULL)


def measure_commands(title: str, root: Path) -> None:
    """Print each process's duration. They take turns, and one cell changes in each round."""
    agent, durations = Hooks(root), defaultdict(list)
    actions = {
        BASELINE: lambda: run_program(root, "python", "-c", "import json, sqlite3"),
        "A prompt's hook": lambda: agent.prompt("Change a cell"),
        "`jupyter-rewind list`": lambda: run_program(root, "jupyter-rewind", "list"),
        "`jupyter rewind list`": lambda: run_program(root, "jupyter", "rewind", "list"),
    }
    for number in range(ROUNDS + 1):
        for name, action in actions.items():
            durations[name].append(measure_duration(action))
        notebooks.set_source(root / "n.ipynb", 0, f"x = {number}")
        agent.stop()
        time.sleep(THINK_SECONDS)
    baseline = statistics.median(durations[BASELINE][1:])
    for name, (first, *rest) in durations.items():
        median = statistics.median(rest)
        print(
            f"| {title} | {name} | {median:.0f} ms | {median / baseline:.1f}x "
            f"| {max(rest):.0f} ms | {first:.0f} ms |"
        )


def main() -> None:
    # Precompiled, as in an installation from a wheel.
    compileall.compile_dir(Path(jupyter_rewind.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as directory:
        tmp = Path(directory).resolve()
        os.environ.update(create_jupyter_directories(tmp))
        root = tmp / "project"
        for number in range(FILE_COUNT):
            (root / f"d{number % 20}").mkdir(parents=True, exist_ok=True)
            (root / f"d{number % 20}/f{number}.py").write_text(f"value = {number}\n" * 100)
        notebooks.write_notebook(root / "n.ipynb", [f"c{number}" for number in range(CELL_COUNT)])
        print("| | Process | Median | Multiple | Longest | First |\n|---|---|---|---|---|---|")
        measure_commands("No server", root)
        with Server(root, tmp, app="server") as server:
            Kernel(server, "n.ipynb").run("data = list(range(1000))")
            time.sleep(3)
            measure_commands("With a server and a kernel", root)


if __name__ == "__main__":
    main()
