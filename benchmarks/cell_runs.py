"""The cost of recording cell runs, beside Kishu 0.3.4.

python benchmarks/cell_runs.py [KISHU_PYTHON] [--server] [--rounds N] [--only TEXT]

KISHU_PYTHON has kishu==0.3.4, ipykernel, numpy, pandas, scikit-learn and matplotlib. Kernels start
as VS Code starts them or, with --server, under a Jupyter server. Each round has a new kernel.

A cell's overhead is its round trip minus the time in its own code. It includes what the kernel
takes without any tool, which the "off" rows show.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))
from jupyter_rewind import Rewind
from tests.support import notebooks
from tests.support.editor_kernel import EditorKernel, wait_for_run
from tests.support.kernels import Kernel, run_server
from tests.support.server import create_jupyter_directories
from tests.support.settings import write_settings

IMPORTS = "import numpy as np, pandas as pd\nrng = np.random.default_rng(0)"
NOTEBOOKS = {
    "Cleaning": [
        IMPORTS,
        "n = 300_000; cities = np.array(['Oslo', 'Lima', 'Pune', 'Kyiv'])",
        "df = pd.DataFrame({'city': rng.choice(cities, n), 'fare': rng.gamma(2, 9, n)})",
        "df['start'] = pd.Timestamp('2024') + pd.to_timedelta(rng.integers(0, 3e7, n), 's')",
        "df.head(50_000).to_csv('rides.csv', index=False)",
        "sample = pd.read_csv('rides.csv', parse_dates=['start'])",
        "print(df.describe())",
        "df = df[df.fare < df.fare.quantile(0.99)]",
        "df = df.sort_values('start').assign(hour=lambda frame: frame.start.dt.hour)",
        "df = df.drop_duplicates()",
        "hourly = df.pivot_table('fare', 'hour', 'city')",
        "df = df.merge(df.groupby('city').fare.mean().rename('mean').reset_index())",
        "hourly.to_csv('hourly.csv')",
    ],
    "Model": [
        IMPORTS,
        "from sklearn import ensemble, metrics, preprocessing; import matplotlib.pyplot as plt",
        "X = rng.normal(size=(20_000, 20)); y = X[:, 0] * X[:, 1] > 0",
        "scaler = preprocessing.StandardScaler(); X = scaler.fit_transform(X)",
        "model = ensemble.RandomForestClassifier(20, random_state=0).fit(X[:5000], y[:5000])",
        "scores = model.predict_proba(X[5000:])[:, 1]",
        "print(metrics.roc_auc_score(y[5000:], scores))",
        "fig, ax = plt.subplots(); ax.hist(scores, 50); fig.savefig('scores.png'); plt.close(fig)",
    ],
    "Text": [
        IMPORTS,
        "import collections, json, re; words = [f'w{n}' for n in range(5000)]",
        "texts = [' '.join(words[i] for i in row) for row in rng.integers(0, 5000, (30_000, 20))]",
        "records = [{'id': n, 'tokens': re.findall(r'\\w+', t)} for n, t in enumerate(texts)]",
        "counts = collections.Counter(w for record in records for w in record['tokens'])",
        "top = dict(counts.most_common(100))",
        "with open('top.json', 'w') as file: json.dump(top, file)",
    ],
}
LARGE_STATES = {
    "a 500 MB frame": f"{IMPORTS}\ndf = pd.DataFrame(rng.random((3_125_000, 20)))",
    "a million dicts": "rows = [{'id': n, 'name': f'row {n}'} for n in range(1_000_000)]",
}
PRINT_TIME = "print(__import__('time').perf_counter())"
# Longer than the delay before a capture starts.
ARRIVAL_DELAYS_SECONDS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6)
MEASURE_REGISTRATION = """
import time
from ipykernel.kernelapp import IPKernelApp
app = IPKernelApp.instance(exec_PYTHONSTARTUP=False)
app._run_startup_files = lambda: None
app.initialize([])
start = time.perf_counter()
import jupyter_rewind
jupyter_rewind._start_in_kernel(app.shell)
open("seconds", "w").write(str(time.perf_counter() - start))
"""


class CellTimes(NamedTuple):
    """The seconds until a cell's own code began, and those that its round trip spent outside it."""

    wait: float
    overhead: float


type CellRunner = Callable[[str], CellTimes]
"""Runs a cell as the user."""


@contextmanager
def open_workspace() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(create_jupyter_directories(Path(name).resolve()))
        yield Path(name).resolve()


@contextmanager
def start_kernel(tool: str, args: argparse.Namespace) -> Iterator[tuple[CellRunner, Path]]:
    """Yield a kernel for `tool`, and its workspace."""
    with open_workspace() as tmp, ExitStack() as stack:
        root, env = tmp / "root", dict(os.environ)
        write_settings(record_runs=tool == "Rewind")
        if args.server and "Kishu" not in tool:
            kernel = Kernel(stack.enter_context(run_server(tmp)), "work.ipynb")
            stack.callback(kernel.close)
            message_ids = [kernel.users_id() for _ in range(20)]
            with Rewind(root) as rewind:
                rewind.save()  # The server has finished starting.
        else:
            (root / ".kishu").mkdir(parents=True)
            (root / ".kishu" / "config.ini").write_text("[JUPYTERINT]\ntest_mode=True\n")
            notebooks.write_notebook(root / "work.ipynb", [])
            env |= {"TEST_NOTEBOOK_PATH": str(root / "work.ipynb"), "KISHU_PATH_ROOT": str(root)}
            env["ENV_KISHU_TEST_MODE"] = "1"
            python = args.kishu_python if "Kishu" in tool else sys.executable
            kernel = stack.enter_context(EditorKernel(root, "work.ipynb", python, env))
            message_ids = []
        if tool == "Kishu":
            kernel.run_silently("from kishu import init_kishu; init_kishu()")

        def run_cell(code: str) -> CellTimes:
            options = {"id": message_ids.pop()} if message_ids else {}
            start = time.perf_counter()
            first, *_, last = kernel.run(f"{PRINT_TIME}\n{code}\n{PRINT_TIME}", **options).split()
            overhead = time.perf_counter() - start - (float(last) - float(first))
            return CellTimes(float(first) - start, overhead)  # Processes share this clock.

        yield run_cell, root


def measure_run_all(title: str, args: argparse.Namespace) -> None:
    """Print the total time and the overheads of cells that are sent one after another."""
    pairs = [("Rewind off", "Rewind"), *([("Kishu off", "Kishu")] if args.kishu_python else [])]
    for pair in pairs:
        totals: dict[str, list[float]] = {tool: [] for tool in pair}
        overheads: dict[str, list[float]] = {tool: [] for tool in pair}
        for index in range(args.rounds if "Rewind" in pair else 2):
            # Kishu takes most of a minute over the text notebook. Its round follows a warm one.
            for tool in pair if "Rewind" in pair else pair[: index + 1]:
                with start_kernel(tool, args) as (run_cell, _):
                    start = time.perf_counter()
                    overheads[tool] += [run_cell(code).overhead for code in NOTEBOOKS[title]]
                    totals[tool].append(time.perf_counter() - start)
        for tool in pair:
            ratio = min(totals[tool]) / min(totals[pair[0]]) - 1
            median, longest = statistics.median(overheads[tool]), max(overheads[tool])
            print(
                f"| {title} | {tool} | {min(totals[tool]):.2f} | {ratio:+.1%} "
                f"| {1000 * median:.1f} | {1000 * longest:.0f} |",
                flush=True,
            )


def measure_single_cells(title: str, args: argparse.Namespace) -> None:
    """Print the overheads, and the delays until each checkpoint, of cells that run one by one."""
    overheads, delays, end_times = [], [], []
    with start_kernel("Rewind", args) as (run_cell, root), Rewind(root) as rewind:

        def run_timed_cell(code: str) -> None:
            overheads.append(run_cell(code).overhead)
            end_times.append(time.perf_counter())

        for code in NOTEBOOKS[title]:
            wait_for_run(rewind, partial(run_timed_cell, code))
            delays.append(time.perf_counter() - end_times[-1])
        size = rewind.status().bytes
    figures = (
        function(values) for values in (overheads, delays) for function in (statistics.median, max)
    )
    columns = " | ".join(f"{1000 * figure:.0f}" for figure in figures)
    print(f"| {title} | {columns} | {size / 1e6:.0f} |", flush=True)


def measure_preemption(title: str, args: argparse.Namespace) -> None:
    """Print how long the cells that arrive during a capture wait to begin."""
    with start_kernel("Rewind", args) as (run_cell, root), Rewind(root) as rewind:
        wait_for_run(rewind, lambda: run_cell("pass"))
        run_cell(LARGE_STATES[title])
        waits = []
        for delay in ARRIVAL_DELAYS_SECONDS:
            time.sleep(delay)
            waits.append(run_cell("pass").wait)
    print(f"With {title}, a cell waits {', '.join(f'{1000 * w:.0f}' for w in waits)} ms.")


def measure_registration() -> None:
    samples = []
    for _ in range(5):
        with open_workspace() as tmp:
            command = [sys.executable, "-c", MEASURE_REGISTRATION]
            subprocess.run(command, cwd=tmp, check=True, capture_output=True)
            samples.append(float((tmp / "seconds").read_text()))
    print(f"Registration adds {1000 * statistics.median(samples):.1f} ms to a kernel's start.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kishu_python", nargs="?")
    parser.add_argument("--server", action="store_true")
    parser.add_argument("--rounds", type=int, default=2, help="Run All reports the fastest")
    parser.add_argument("--only", default="", help="registration, preemption, single or run_all")
    args = parser.parse_args()
    if args.only in measure_registration.__name__:
        measure_registration()
    parts = {
        measure_preemption: (LARGE_STATES, ""),
        measure_single_cells: (
            NOTEBOOKS,
            "Notebook | Overhead, ms | Longest | Until its checkpoint, ms | Longest | Store, MB",
        ),
        measure_run_all: (
            NOTEBOOKS,
            "Notebook | Tool | Run All, s | Added | Overhead of a cell, ms | Longest",
        ),
    }
    for measure, (titles, header) in parts.items():
        if args.only in measure.__name__:
            if header:
                print(f"\n| {header} |\n{'|---' * 6}|")
            for title in titles:
                measure(title, args)


if __name__ == "__main__":
    main()
