"""Capturing and restoring variables through the server, beside Kishu 0.3.4 and dill.

python benchmarks/variables.py BASELINE_PYTHON [--rounds N] [--only TEXT]... [--quick]

BASELINE_PYTHON has kishu==0.3.4, dill, ipykernel, and the numpy, pandas, pyarrow, scikit-learn and
matplotlib of this environment, under Python 3.14 or older, since dill fails on 3.15.
Each figure is the median of its rounds, each in a new kernel.
The million dicts get one round, since Kishu takes minutes over them. `--quick` leaves Kishu out
of that round. `--only` selects the parts whose title or function name has one of the texts.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from jupyter_rewind import Rewind
from tests.support import notebooks
from tests.support.kernels import Kernel
from tests.support.server import Server, create_jupyter_directories

IMPORTS = """
import time, numpy as np, pandas as pd, matplotlib.pyplot as plt
from sklearn.ensemble import RandomForestClassifier
settings = {"columns": ["a", "b"]}
"""
PRINT_TIME = "print(time.perf_counter())"
FRAME = "df = pd.DataFrame({f'c{n}': np.random.rand(3_125_000) for n in range(20)})"
ARRAYS = "arrays = [np.random.rand(12_500_000) for _ in range(5)]"
ANALYSIS = """
df = pd.DataFrame(np.random.rand(200_000, 12), columns=list("abcdefghijkl"))
df["city"] = np.random.choice(["Oslo", "Lima", "Pune"], len(df))
X, y = df[list("abcdef")].head(5000), df["g"].head(5000) > 0.5
model = RandomForestClassifier(50, random_state=0).fit(X, y)
fig, ax = plt.subplots(); ax.hist(df["a"], 50); plt.close(fig)
"""
ANALYSIS_EDIT = """
df = df[df["a"] < 0.95].assign(m=lambda frame: frame["a"] * 2)
model.fit(X, ~y); ax.set_title("Trimmed");
"""
# Each value is the setup code, the edit, and an expression that is true after the restore.
WORKLOADS = {
    "500 MB frame, one column changed": (FRAME, "df['c7'] = df['c7'] + 1", "df['c7'].max() < 1"),
    "A million dicts, one edit": (
        "rows = [{'id': n, 'name': f'row {n}', 'score': n / 7} for n in range(1_000_000)]",
        "rows[500_000]['score'] = -1.0",
        "rows[500_000]['score'] > 0",
    ),
    "Frame, model and figure": (ANALYSIS, ANALYSIS_EDIT, "len(df) == 200_000"),
    "500 MB untouched, one number changed": (f"{FRAME}; n = 1", "n = 2", "n == 1"),
}


def measure_call(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def get_directory_size(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def measure_in_kernel(kernel: Kernel, code: str) -> float:
    """Return the duration of `code` without the round trip, which favors the baselines."""
    start_time, *_, end_time = kernel.run(
        f"{PRINT_TIME}\n{code}\n{PRINT_TIME}", silent=True
    ).split()
    return float(end_time) - float(start_time)


class RewindTool:
    """A capture is a manual checkpoint over HTTP, which is on disk, synced, when it returns."""

    name, spec = "Rewind", "python3"

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.directory = Path(kernel.server.env["JUPYTER_DATA_DIR"], "rewind")
        self.rewind = Rewind(kernel.server.root, thread="benchmark")

    def capture(self, code: str) -> tuple[float, str]:
        """Run a cell, and return the duration and the ID of its capture."""
        self.kernel.run(code)
        start = time.perf_counter()
        seq = self.rewind.save().seq
        return time.perf_counter() - start, str(seq)

    def restore(self, capture: str) -> float:
        return measure_call(lambda: self.rewind.restore(int(capture)))


class KishuTool:
    """Kishu commits in pre- and post-cell hooks, so their duration is the capture time."""

    name = spec = "kishu"

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.directory = kernel, kernel.server.tmp / "baselines"
        kernel.run("from kishu import init_kishu; init_kishu()", silent=True)

    def capture(self, code: str) -> tuple[float, str]:
        cells = [
            (PRINT_TIME, True),
            (f"{PRINT_TIME}\n{code}\n{PRINT_TIME}", False),
            (PRINT_TIME, True),
        ]
        message_ids = [self.kernel.send_cell(cell, silent=silent) for cell, silent in cells]
        printed = " ".join(self.kernel.wait_for_result(cell).text for cell in message_ids)
        before, start_time, end_time, after = map(float, printed.split())
        head = self.kernel.run("print(_kishu._kishu_branch.get_head().commit_id)", silent=True)
        return (after - before) - (end_time - start_time), head.strip()

    def restore(self, capture: str) -> float:
        return measure_in_kernel(self.kernel, f"_kishu.checkout({capture!r})")


class DillTool:
    """The whole session in one file, which is not synced."""

    name = spec = "dill"

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.directory = kernel, kernel.server.tmp / "baselines"

    def capture(self, code: str) -> tuple[float, str]:
        self.kernel.run(code)
        file = str(self.directory / f"{time.time()}.pkl")
        return measure_in_kernel(self.kernel, f"__import__('dill').dump_module({file!r})"), file

    def restore(self, capture: str) -> float:
        return measure_in_kernel(self.kernel, f"__import__('dill').load_module({capture!r})")


@contextmanager
def start_server(baseline_python: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as name:
        tmp = Path(name).resolve()
        os.environ.update(create_jupyter_directories(tmp))
        (tmp / "root").mkdir()
        env = {
            "TEST_NOTEBOOK_PATH": str(tmp / "baselines" / "work.ipynb"),
            "KISHU_PATH_ROOT": str(tmp / "baselines"),
            "ENV_KISHU_TEST_MODE": "1",
        }
        for spec in (KishuTool.spec, DillTool.spec):
            directory = Path(os.environ["JUPYTER_DATA_DIR"], "kernels", spec)
            directory.mkdir(parents=True)
            argv = [baseline_python, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
            fields = {"argv": argv, "env": env, "display_name": spec, "language": "python"}
            (directory / "kernel.json").write_text(json.dumps(fields))
        with Server(tmp / "root", tmp, app="server") as server:
            yield server


@contextmanager
def start_kernel(server: Server, spec: str) -> Iterator[Kernel]:
    shutil.rmtree(server.tmp / "baselines", ignore_errors=True)
    (server.root / "work.ipynb").unlink(missing_ok=True)
    (config := server.tmp / "baselines" / ".kishu").mkdir(parents=True)
    (config / "config.ini").write_text("[JUPYTERINT]\ntest_mode=True\n")
    notebooks.write_notebook(config.with_name("work.ipynb"), [])
    os.sync()  # Flush the previous round's writes outside the measurement.
    kernel = Kernel(server, "work.ipynb", spec)
    try:
        kernel.run(IMPORTS)
        yield kernel
    finally:
        kernel.close()


def compare_tools(baseline_python: str, title: str, rounds: int, *, has_kishu: bool) -> None:
    setup, edit, check = WORKLOADS[title]
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    tools = (RewindTool, KishuTool, DillTool)
    for _ in range(rounds):
        with start_server(baseline_python) as server:
            for tool_type in tools if has_kishu else (RewindTool, DillTool):
                with start_kernel(server, tool_type.spec) as kernel:
                    tool = tool_type(kernel)
                    tool.capture("pass")
                    first, before = tool.capture(setup)
                    size = get_directory_size(tool.directory)
                    second, _ = tool.capture(edit)
                    metrics = {"first capture, s": first, "capture, s": second}
                    metrics["stored, MB"] = (get_directory_size(tool.directory) - size) / 1e6
                    metrics["restore, s"] = tool.restore(before)
                    kernel.run(f"assert {check}", silent=True)
                    if tool_type is not KishuTool:
                        kernel.restart()
                        kernel.run(IMPORTS)
                        metrics["full load, s"] = tool.restore(before)
                        kernel.run(f"assert {check}")
                for metric, value in metrics.items():
                    samples[metric, tool_type.name].append(value)
    for metric in dict.fromkeys(metric for metric, _ in samples):
        rewind_median, *baseline_medians = (
            statistics.median(samples[metric, tool_type.name] or [0]) for tool_type in tools
        )
        columns = [
            f"{median:.3g} ({median / rewind_median:.3g}x)" if median and rewind_median else ""
            for median in baseline_medians
        ]
        print(f"| {title} | {metric} | {rewind_median:.3g} | {' | '.join(columns)} |", flush=True)


def measure_prompt_latency(rewind: Rewind, kernel: Kernel | None) -> tuple[float, float]:
    """Return the milliseconds until the agent starts, and from then until its first cell."""
    latencies = []
    for _ in range(15):
        if kernel:
            kernel.run("pass")
        start = time.perf_counter()
        with rewind.turn("Go"):
            released = time.perf_counter()
            start_time = float(kernel.run(PRINT_TIME)) if kernel else released
            latencies.append((released - start, start_time - released))
        rewind.save()
    prompt, cell = (1000 * statistics.median(column) for column in zip(*latencies, strict=True))
    return prompt, cell


def measure_waits(server: Server, rewind: Rewind) -> None:
    baseline_ms, _ = measure_prompt_latency(rewind, None)
    print(f"A prompt with no kernel waits {baseline_ms:.1f} ms.")
    sizes = {
        "nothing": "pass",
        "a 500 MB frame": FRAME,
        "a million dicts": WORKLOADS["A million dicts, one edit"][0],
        "a 20 GB array and a 500 MB frame": f"huge = np.zeros(2_500_000_000); {FRAME}",
    }
    for title, code in sizes.items():
        with start_kernel(server, RewindTool.spec) as kernel:
            kernel.run(code)
            prompt, cell = measure_prompt_latency(rewind, kernel)
        print(
            f"With {title}: {prompt - baseline_ms:+.1f} ms, then {cell:.0f} ms for the first cell."
        )


def measure_scan(server: Server, rewind: Rewind) -> None:
    with start_kernel(server, RewindTool.spec) as kernel:
        peak = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1000"
        rewind.save()
        kernel.run(f"{ARRAYS}; open('/proc/self/clear_refs', 'w').write('5')")
        before = kernel.evaluate(peak)
        rewind.save()
        print(
            f"Capturing 500 MB of arrays takes {kernel.evaluate(peak) - before:.1f} MB more memory."
        )
        rounds = []
        for _ in range(15):
            read = measure_in_kernel(kernel, "for a in arrays: a.view('u8').max()")
            rounds.append((read, measure_call(rewind.save), measure_call(rewind.save)))
    read, scanned, idle = (1000 * statistics.median(column) for column in zip(*rounds, strict=True))
    print(
        f"A checkpoint takes {idle:.1f} ms while no cell runs, and {scanned:.1f} ms after one: "
        f"the scan is {(scanned - idle) / read:.2f}x the {read:.1f} ms that numpy takes to read."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline_python")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", action="append")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()

    def is_selected(name: str) -> bool:
        return any(text in name for text in args.only or [""])

    for part in (measure_waits, measure_scan):
        if is_selected(part.__name__):
            with start_server(args.baseline_python) as server, Rewind(server.root) as rewind:
                part(server, rewind)
    print("\n| Work | Measure | Rewind | Kishu | dill |\n|---|---|---|---|---|")
    for title in filter(is_selected, WORKLOADS):
        is_slow = "million" in title
        rounds, has_kishu = 1 if is_slow else args.rounds, not (is_slow and args.quick)
        compare_tools(args.baseline_python, title, rounds, has_kishu=has_kishu)


if __name__ == "__main__":
    main()
