"""Restores as the work grows, beside a shadow git repository.

python benchmarks/restores.py [--scale FACTOR] [--notebooks DIRECTORY] [CASE ...]
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import inputs
from shadow_git import MB, QUIET_SECONDS, GitTool, create_workspace, hash_files

from jupyter_rewind import Rewind

NOTEBOOK_ROUND_COUNT = 11
GENERATOR = random.Random(1)
KILLED_RESTORE = """
import itertools, os, sys, jupyter_rewind
rewind, counter = jupyter_rewind.Rewind(), itertools.count()
def exit_halfway(event, arguments):
    if event == "os.rename" and os.path.basename(arguments[1]).startswith("module"):
        if next(counter) == int(sys.argv[2]):
            os._exit(9)
sys.addaudithook(exit_halfway)
rewind.restore(int(sys.argv[1]))
"""


def measure_call(function: Callable[[], object]) -> float:
    """Return the seconds that `function` takes, once earlier writes are flushed."""
    os.sync()
    time.sleep(QUIET_SECONDS)
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def print_row(title: str, seconds: float, git_seconds: float) -> None:
    git_column = f"{git_seconds * 1000:,.0f} ms, **{git_seconds / seconds:.1f}x**"
    print(f"| {title} | {seconds * 1000:,.0f} ms | {git_column} |", flush=True)


@contextmanager
def open_tools() -> Iterator[tuple[Path, Rewind, GitTool]]:
    with create_workspace() as root, Rewind(root) as rewind:
        yield root, rewind, GitTool(root, root.parent / "git", 0)


def measure_notebook(title: str, notebook: dict[str, Any], edit: Callable[[], None]) -> None:
    """Each round restores a version that neither tool has restored before."""
    times = defaultdict(list)
    with open_tools() as (root, rewind, git):
        inputs.write_source_files(root, 200)

        def write_version() -> None:
            edit()
            inputs.write_notebook(notebook, root / "analysis.ipynb")

        for _ in range(NOTEBOOK_ROUND_COUNT):
            for tool, save in ((rewind, lambda: rewind.save().seq), (git, git.save)):
                write_version()
                expected, checkpoint = hash_files(root), save()
                write_version()
                times[tool].append(measure_call(partial(tool.restore, checkpoint)))
                assert hash_files(root) == expected
        print_row(title, statistics.median(times[rewind]), statistics.median(times[git]))


def measure_generated_notebook(scale: float) -> None:
    factory = inputs.CellFactory(1)
    notebook = factory.create_notebook(int(5 * MB * scale))
    title = f"Restore of two cells in a {5 * scale:g} MB notebook"
    measure_notebook(title, notebook, partial(factory.replace_two_cells, notebook))


def create_variant(value: Any, key: str = "") -> Any:
    """Return a copy of a cell, or of part of one, whose outputs have other bytes."""
    if isinstance(value, dict):
        return {name: create_variant(item, name) for name, item in value.items()}
    prefix = f"{GENERATOR.getrandbits(48):012x}"
    if isinstance(value, list):
        return [prefix] * key.startswith("text") + [create_variant(item) for item in value]
    return f"{prefix}{value}" if len(str(value)) > 200 else value


def repeat_cells(originals: list[Any], size: float) -> dict[str, Any]:
    """Return a notebook of `size` bytes, with variants of `originals`."""
    cells, total_size = [], 0
    for original in cycle(originals):
        cells.append(create_variant(original) | {"id": f"cell-{len(cells)}"})
        if (total_size := total_size + len(json.dumps(cells[-1], indent=3))) > size:
            break
    return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}


def edit_cells(cells: list[Any]) -> None:
    for cell in cells:
        source = [f"value = {GENERATOR.random()}"]
        cell.update(source=source, outputs=create_variant(cell["outputs"]))


def measure_given_notebooks(directory: Path, scale: float) -> None:
    documents = (json.loads(path.read_bytes()) for path in sorted(directory.rglob("*.ipynb")))
    originals = [cell for document in documents for cell in document.get("cells", ())]
    notebook = repeat_cells(originals, 5 * MB * scale)
    executed = [cell for cell in notebook["cells"] if cell.get("outputs")]
    title = f"The same in {len(notebook['cells']):,} cells of other notebooks"
    measure_notebook(title, notebook, lambda: edit_cells(GENERATOR.sample(executed, 2)))


def measure_operations(scale: float) -> None:
    """Revert each of five turns and pick it again. Git has a commit for each turn."""
    originals = inputs.CellFactory(1).create_notebook(MB // 2)["cells"]
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with open_tools() as (root, rewind, git):
        paths = inputs.write_source_files(root, int(200 * scale))
        notebook, turns = repeat_cells(originals, 5 * MB * scale), []
        for number in range(6):
            with rewind.turn(f"Turn {number}") as turn:
                edit_cells(notebook["cells"][3 * number :][:2])
                inputs.write_notebook(notebook, root / "analysis.ipynb")
                inputs.edit_three_files(paths[3 * number :][:3], GENERATOR)
            git.save()
            git.run_git("commit", "-qm", "Turn")
            turns.append((turn.seq, git.run_git("rev-parse", "HEAD")))
        expected = hash_files(root)
        for seq, _ in turns[1:]:
            for name, function in (
                ("Revert", partial(rewind.revert, seq)),
                ("Undo", rewind.undo),
                ("Redo", rewind.redo),
                ("Cherry-pick", partial(rewind.cherry_pick, seq)),
            ):
                times[name]["rewind"].append(measure_call(function))
            assert hash_files(root) == expected
        git.save()
        for _, commit in turns[1:]:
            for name, *arguments in (
                ("Revert", "revert", "--no-edit", commit),
                ("Undo", "reset", "--keep", "HEAD~"),
                ("Redo", "reset", "--keep", "ORIG_HEAD"),
                ("Cherry-pick", "cherry-pick", commit),
            ):
                times[name]["git"].append(measure_call(partial(git.run_git, *arguments)))
            assert hash_files(root) == expected
    for name, by_tool in times.items():
        title = f"{name}, with {len(paths):,} files and a {5 * scale:g} MB notebook"
        print_row(title, *map(statistics.median, by_tool.values()))


def diff_worktree(git: GitTool, tree: str) -> None:
    git.run_git("diff", "--find-renames", "--name-status", tree, git.save())


def measure_renames(scale: float) -> None:
    for count in (int(100 * scale), int(1000 * scale)):
        with open_tools() as (root, rewind, git):
            paths = inputs.write_source_files(root, count)
            tree = git.save()
            for number in range(20):
                with rewind.turn(f"Turn {number}"):
                    inputs.edit_three_files(paths, GENERATOR)
            git.save()
            for path in paths:
                path.rename(path.with_name(f"renamed_{path.name}"))
            seconds = measure_call(partial(rewind.restore, 1, dry_run=True))
            git_seconds = measure_call(partial(diff_worktree, git, tree))
            print_row(f"Dry run after the user renames {count:,} files", seconds, git_seconds)


def measure_recovery(scale: float) -> None:
    """Git has no recovery, so it repeats the restore with half of the files done."""
    for count in (int(1000 * scale), int(10_000 * scale)):
        with open_tools() as (root, rewind, git):
            paths = inputs.write_source_files(root, count)
            expected, tree = hash_files(root), git.save()

            def edit_files(paths: list[Path]) -> None:
                for path in paths:
                    path.write_bytes(path.read_bytes() + b"\nedited = True\n")

            with rewind.turn("Edit every file") as turn:
                edit_files(paths)
            command = [sys.executable, "-c", KILLED_RESTORE, str(turn.seq), str(count // 2)]
            assert subprocess.run(command, cwd=root).returncode == 9
            seconds = measure_call(rewind.checkpoints)
            assert hash_files(root) == expected
            edit_files(paths[count // 2 :])
            git.save()
            git_seconds = measure_call(partial(git.restore, tree))
            print_row(f"Recovery of a killed restore of {count:,} files", seconds, git_seconds)


def measure_created_files(scale: float) -> None:
    count = int(50_000 * scale)
    with open_tools() as (root, rewind, git):
        empty_tree = git.save()
        with rewind.turn("Create files") as turn:
            inputs.write_source_files(root, count)
        expected, times = hash_files(root), []
        tree = git.save()
        for restore, undo in (
            (partial(rewind.restore, turn.seq), rewind.undo),
            (partial(git.restore, empty_tree), partial(git.restore, tree)),
        ):
            git.save()
            times.append(measure_call(restore))
            assert not any(root.iterdir())
            times.append(measure_call(undo))
            assert hash_files(root) == expected
        print_row(f"Restore of a turn that made {count:,} files", *times[0::2])
        print_row("Undo of that", *times[1::2])


CASES: dict[str, Callable[[float], None]] = {
    "notebook": measure_generated_notebook,
    "operations": measure_operations,
    "renames": measure_renames,
    "recovery": measure_recovery,
    "created": measure_created_files,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--notebooks", type=Path, help="also restore cells of these notebooks")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as config:
        os.environ["JUPYTER_CONFIG_DIR"] = config
        print("| Work | Rewind | git, uncompressed |\n|---|---|---|")
        for case in arguments.cases or CASES:
            CASES[case](arguments.scale)
            if case == "notebook" and arguments.notebooks:
                measure_given_notebooks(arguments.notebooks, arguments.scale)


if __name__ == "__main__":
    main()
