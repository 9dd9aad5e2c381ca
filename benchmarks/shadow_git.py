"""Rewind compared with a shadow git repository, interleaved in one run.

python benchmarks/shadow_git.py [--seed N] [--scan] [CASE | NOTEBOOK.ipynb ...]
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import inputs
from blake3 import blake3

from jupyter_rewind import Rewind

MB = 10**6
# Long enough that neither tool treats a file as still being written.
QUIET_SECONDS = 0.05


def get_directory_size(directory: Path) -> int:
    return sum(
        path.stat().st_size
        for path in directory.rglob("*")
        if path.is_file() and path.name[-4:] != "-shm"
    )


def hash_files(root: Path) -> dict[Path, bytes]:
    return {path: blake3(path.read_bytes()).digest() for path in root.rglob("*") if path.is_file()}


class GitTool:
    def __init__(self, root: Path, directory: Path, compression: int | None) -> None:
        self.directory = directory
        self._environment = {
            "PATH": os.environ["PATH"],
            "GIT_DIR": directory,
            "GIT_WORK_TREE": root,
        }
        self._root = root
        self.run_git("init", "-q")
        settings = {
            "feature.manyFiles": "true",
            "core.untrackedCache": "true",
            "core.fsync": "none",
        }
        settings |= {"gc.auto": "0", "user.name": "a", "user.email": "a@a"}
        settings |= {} if compression is None else {"core.looseCompression": str(compression)}
        for setting in settings.items():
            self.run_git("config", *setting)

    def run_git(self, *arguments: str) -> str:
        run = subprocess.check_output
        return run(["git", *arguments], env=self._environment, cwd=self._root, text=True).strip()

    def save(self) -> str:
        self.run_git("add", "-A")
        return self.run_git("write-tree")

    def restore(self, tree: str) -> None:
        self.save()
        self.run_git("read-tree", "--reset", "-u", tree)

    def get_size(self) -> int:
        return get_directory_size(self.directory / "objects")


class RewindTool:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._rewind: Rewind | None = None

    @property
    def rewind(self) -> Rewind:
        """Opened on first use, so that the first checkpoint's time includes it."""
        self._rewind = self._rewind or Rewind(self._root)
        return self._rewind

    def save(self) -> int:
        return self.rewind.save().seq

    def restore(self, seq: int) -> None:
        self.rewind.restore(seq)

    def get_size(self) -> int:
        """Close the store and return its size, which excludes SQLite's fixed-size WAL."""
        measure_store_size = Path(self.rewind.status().store)
        self.close()
        return get_directory_size(measure_store_size)

    def close(self) -> None:
        if self._rewind:
            self._rewind.close()
            self._rewind = None


class Comparison:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.rewind_tool = RewindTool(root)
        gits = {"git": None, "git, uncompressed": 0}
        self.git_tools = {
            name: GitTool(root, root.parent / name, level) for name, level in gits.items()
        }
        self.tools = {"rewind": self.rewind_tool, **self.git_tools}
        self.times: dict[str, list[float]] = defaultdict(list)

    def measure_call(self, name: str, function: Callable[[], object]) -> object:
        # Flush the other tools' writes outside the measurement.
        os.sync()
        time.sleep(QUIET_SECONDS)
        start = time.perf_counter()
        result = function()
        self.times[name].append(time.perf_counter() - start)
        return result

    def save(self, rotation: int = 0) -> dict[str, object]:
        names = list(self.tools)
        order = names[rotation % 3 :] + names[: rotation % 3]
        return {name: self.measure_call(name, self.tools[name].save) for name in order}

    def get_sizes(self) -> dict[str, int]:
        return {name: tool.get_size() for name, tool in self.tools.items()}

    def measure_edits(self, title: str, edit: Callable[[], None], rounds: int) -> None:
        checkpoints, expected = self.save(), hash_files(self.root)
        before = self.get_sizes()
        self.save()
        self.times.clear()
        for number in range(rounds):
            edit()
            self.save(number)
        print_row(
            title,
            self.times,
            {name: (size - before[name]) / rounds for name, size in self.get_sizes().items()},
        )
        last = hash_files(self.root)
        self.rewind_tool.restore(checkpoints["rewind"])
        assert hash_files(self.root) == expected
        self.rewind_tool.rewind.undo()
        assert hash_files(self.root) == last


@contextmanager
def create_workspace() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as directory:
        os.environ["JUPYTER_DATA_DIR"] = f"{directory}/jupyter"
        (root := Path(directory).resolve() / "project").mkdir()
        yield root


def print_row(title: str, times: dict[str, list[float]], sizes: dict[str, float]) -> None:
    rewind_median, columns = statistics.median(times["rewind"]), []
    for name in ("rewind", "git", "git, uncompressed"):
        median = statistics.median(times[name])
        p95 = statistics.quantiles(times[name], n=20, method="inclusive")[-1]
        ratio = "" if name == "rewind" else f", **{median / rewind_median:.1f}x**"
        stored = f"; {sizes[name] / MB:,.3f} MB"
        columns.append(f"{median * 1000:,.1f} ({p95 * 1000:,.1f}) ms{ratio}{stored}")
    print(f"| {title} | {' | '.join(columns)} |", flush=True)


def create_notebook_project(root: Path, size: int, seed: int) -> Callable[[], None]:
    """Write a notebook of `size` bytes and 200 files, and return a function that edits them."""
    cells, paths, rng = (
        inputs.CellFactory(seed),
        inputs.write_source_files(root, 200),
        random.Random(seed),
    )
    notebook = cells.create_notebook(size)
    inputs.write_notebook(notebook, root / "analysis.ipynb")

    def edit() -> None:
        cells.replace_two_cells(notebook)
        inputs.write_notebook(notebook, root / "analysis.ipynb")
        inputs.edit_three_files(paths, rng)

    return edit


def measure_notebook_edits(size: int, seed: int) -> None:
    with create_workspace() as root:
        edit = create_notebook_project(root, size, seed)
        comparison = Comparison(root)
        comparison.measure_edits(
            f"200 files and a {size / MB:g} MB notebook", edit, 21 if size > 10 * MB else 42
        )
        comparison.rewind_tool.close()


def measure_given_notebook(source: Path, seed: int) -> None:
    notebook, rng = json.loads(source.read_bytes()), random.Random(seed)
    title = f"200 files and {source.name} ({source.stat().st_size / MB:.2f} MB)"
    with create_workspace() as root:
        paths = inputs.write_source_files(root, 200)

        def edit() -> None:
            inputs.edit_two_cells(notebook, rng)
            # The keys keep the order of `source`.
            (root / source.name).write_text(json.dumps(notebook, indent=1) + "\n")
            inputs.edit_three_files(paths, rng)

        edit()
        comparison = Comparison(root)
        comparison.measure_edits(title, edit, 21)
        comparison.rewind_tool.close()


def measure_file_edits(file_count: int, seed: int) -> None:
    with create_workspace() as root:
        edit = partial(
            inputs.edit_three_files,
            inputs.write_source_files(root, file_count),
            random.Random(seed),
        )
        comparison = Comparison(root)
        comparison.measure_edits(f"{file_count:,} files", edit, 21)
        comparison.rewind_tool.close()


def measure_row_insert(seed: int) -> None:
    with create_workspace() as root:
        inputs.write_csv_file(root / "data.csv", 500 * MB, seed)
        comparison = Comparison(root)
        comparison.measure_edits(
            "A row in a 500 MB CSV",
            partial(inputs.insert_row, root / "data.csv", random.Random(seed)),
            3,
        )
        comparison.rewind_tool.close()


def measure_first_checkpoint(title: str, populate: Callable[[Path], object]) -> None:
    with create_workspace() as root:
        populate(root)
        times: dict[str, list[float]] = defaultdict(list)
        for number in range(3):
            comparison = Comparison(root)
            comparison.times = times
            comparison.save(number)
            sizes = comparison.get_sizes()
            for directory in set(root.parent.iterdir()) - {root}:
                shutil.rmtree(directory)
        print_row(f"First checkpoint of {title}", times, sizes)


def measure_store_size(seed: int) -> None:
    with create_workspace() as root:
        edit = create_notebook_project(root, 5 * MB, seed)
        comparison, commits = Comparison(root), []
        git = comparison.git_tools["git"]
        for number in range(100):
            with comparison.rewind_tool.rewind.turn(f"Turn {number}"):
                edit()
            parent = ["-p", commits[-1]] if commits else []
            commits.append(git.run_git("commit-tree", git.save(), "-m", "Turn", *parent))
        store_size, loose = comparison.rewind_tool.get_size(), git.get_size()
        git.run_git("update-ref", "HEAD", commits[-1])
        git.run_git("gc", "-q", "--prune=now")
        packed = git.get_size()
        print(
            f"| Store after 100 turns on a 5 MB notebook | {store_size / MB:.1f} MB | "
            f"{loose / MB:.1f} MB, **{loose / store_size:.1f}x**; "
            f"after `git gc` {packed / MB:.1f} MB, **{packed / store_size:.2f}x** | |"
        )


CASES: dict[str, Callable[[int], None]] = {
    "small": partial(measure_notebook_edits, 50_000),
    "5mb": partial(measure_notebook_edits, 5 * MB),
    "50mb": partial(measure_notebook_edits, 50 * MB),
    "10k": partial(measure_file_edits, 10_000),
    "100k": partial(measure_file_edits, 100_000),
    "row": measure_row_insert,
    "first-10k": lambda _: measure_first_checkpoint(
        "10,000 files", lambda root: inputs.write_source_files(root, 10_000)
    ),
    "first-csv": lambda seed: measure_first_checkpoint(
        "the CSV", lambda root: inputs.write_csv_file(root / "a.csv", 500 * MB, seed)
    ),
    "store": measure_store_size,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}, or the path of a notebook"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--scan", action="store_true", help="as on a network disk: no inotify or WAL"
    )
    arguments = parser.parse_args()
    if unknown := [c for c in arguments.cases if c not in CASES and not os.path.isfile(c)]:
        parser.error(f"{unknown[0]!r} is neither a case nor a file")
    with tempfile.TemporaryDirectory() as config:
        os.environ["JUPYTER_CONFIG_DIR"] = config
        if arguments.scan:
            Path(config, "jupyter_rewind_config.json").write_text(
                '{"RewindSettings": {"network": true}}'
            )
        print(
            "| Work: median (p95); stored | Rewind | git | git, uncompressed |\n|---|---|---|---|"
        )
        for case in arguments.cases or CASES:
            measure = CASES.get(case) or partial(measure_given_notebook, Path(case))
            measure(arguments.seed)


if __name__ == "__main__":
    main()
