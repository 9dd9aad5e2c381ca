"""Queries, `undo-run` and `export` through a server, on a history with variables.

python benchmarks/queries.py [--turns N ...] [--rounds N]

Every turn adds a cell with a table as its output, and edits a 2,000-line module. Ten of them also
replace a 50 MB frame. The API sends REST requests, and so does the shell after starting Python.
"""

import argparse
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

sys.path.insert(0, str(Path(__file__).parents[1]))
from inputs import CellFactory
from scale import measure_call, run_shell_command

from jupyter_rewind import Rewind
from jupyter_rewind.api.requests import BranchRequest
from jupyter_rewind.client.connection import Connection
from tests.support.kernels import Kernel
from tests.support.server import Server, create_jupyter_directories

FRAME_COUNT, MODULE_LINE_COUNT = 10, 2000
CREATE_FRAME = "df = pd.DataFrame({f'c{n}': np.random.rand(625_000) for n in range(10)})"


class Query(NamedTuple):
    call: Callable[[], object]
    line: str | None = None
    """The shell's command for it."""
    setup: Sequence[Callable[[], object]] = ()
    """What runs before each call, and is not timed."""


def record_history(rewind: Rewind, kernel: Kernel, root: Path, turn_count: int) -> list[int]:
    """Run the turns, and return their seqs."""
    generator, factory = random.Random(0), CellFactory(0)
    lines = [f"value_{index} = {index}\n" for index in range(MODULE_LINE_COUNT)]
    (root / "data.bin").write_bytes(generator.randbytes(50 * 10**6))
    (root / "module.py").write_text("".join(lines))
    kernel.run("import numpy as np, pandas as pd")
    cells, seqs, interval = [], [], turn_count // FRAME_COUNT
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    for index in range(turn_count):
        with rewind.turn(f"Prompt {index}") as turn:
            kernel.run(f"step = {index}\n{'' if index % interval else CREATE_FRAME}")
            lines[generator.randrange(len(lines))] = f"edited_{index} = {index}\n"
            (root / "module.py").write_text("".join(lines))
            cells.append(factory.create_table_cell())
            (root / kernel.path).write_bytes(msgspec.json.format(msgspec.json.encode(notebook)))
            turn.reply(f"Reply {index}")
        seqs.append(turn.seq)
    return seqs


def create_repository(root: Path) -> None:
    """Replace the repository, so that `branch` has to commit every turn again."""
    shutil.rmtree(root / ".git", ignore_errors=True)
    subprocess.run(["git", "init", "-q", root], check=True)


def list_queries(rewind: Rewind, kernel: Kernel, seqs: list[int], bundle: Path) -> dict[str, Query]:
    """Return the measured queries by label."""
    interval = len(seqs) // FRAME_COUNT
    traces = {"df.c3.mean()": "10 versions", "step": "each turn", "len(df) + step": "each turn"}
    shown = {"a cell and a file": seqs[-1], "with the frame's data diff": seqs[-interval]}
    return {
        "10 loads of the frame (`load_variable`)": Query(
            lambda: [len(rewind.load_variable(seq, "df")) for seq in seqs[1::interval]]
        ),
        **{
            f"`trace {text}`, {note}": Query(partial(rewind.trace, text), f"trace '{text}'")
            for text, note in traces.items()
        },
        **{
            f"`show`, {note}": Query(partial(rewind.show, seq), f"show {seq}")
            for note, seq in shown.items()
        },
        **{
            f"`cat {path}`": Query(
                partial(rewind.read_bytes, seqs[0], path), f"cat {seqs[0]} {path}"
            )
            for path in ("module.py", "data.bin")
        },
        **{
            f"`blame {target}`": Query(partial(rewind.blame, target), f"blame {target}")
            for target in ("module.py", "work.ipynb", "df")
        },
        "Search with no match": Query(partial(rewind.checkpoints, "absent"), "list absent"),
        "`undo-run --dry-run`": Query(partial(rewind.undo_run, dry_run=True), "undo-run --dry-run"),
        "`export`, without the data": Query(
            partial(
                rewind.export_history, bundle, overwrite=True, variables=False, exclude="data.bin"
            ),
            f"export {shlex.quote(str(bundle))} --force --no-variables --exclude data.bin",
        ),
        "`resume`": Query(rewind.resume, "resume", [kernel.restart, partial(kernel.run, "pass")]),
        "The first `branch`": Query(
            partial(Connection(kernel.server.root).run, BranchRequest(thread="agent")),
            "branch --thread agent",
            [partial(create_repository, kernel.server.root)],
        ),
        "`import` of that export": Query(
            partial(rewind.import_history, bundle), f"import {shlex.quote(str(bundle))}"
        ),
    }


def print_times(turn_count: int, round_count: int) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary).resolve()
        (root := directory / "root").mkdir()
        os.environ.update(create_jupyter_directories(directory))
        options = ["--RewindSettings.max_checkpoints=1000000"]
        with (
            Server(root, directory, options, app="server") as server,
            Rewind(root, "agent") as rewind,
        ):
            kernel = Kernel(server, "work.ipynb")
            seqs = record_history(rewind, kernel, root, turn_count)
            kernel.run_as_user("step = -1")
            assert len({point.value for point in rewind.trace("df.c3.mean()")}) == FRAME_COUNT
            print(
                f"\n| ms, {turn_count} turns | API, first call | API | shell |\n|---|---|---|---|"
            )
            queries = list_queries(rewind, kernel, seqs, directory / "a.rewind")
            for label, (call, line, setup) in queries.items():
                times = [measure_call(call, 1, setup), measure_call(call, round_count, setup)]
                if line:
                    run_command = partial(run_shell_command, root, line)
                    times.append(measure_call(run_command, round_count, setup))
                print(f"| {label} | {' | '.join(f'{t * 1000:,.0f}' for t in times)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for turn_count in options.turns:
        print_times(turn_count, options.rounds)


if __name__ == "__main__":
    main()
