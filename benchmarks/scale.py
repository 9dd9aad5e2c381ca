"""Every operation through every interface, at the usual size and at ten times it.

python benchmarks/scale.py [--cache DIRECTORY] [--sizes ...] [--interfaces ...] [--rows ...]

`tenfold` has ten times the checkpoints, cells and messages of `usual`. `history` has ten times the
checkpoints alone. Each interface starts from a fresh copy of the recorded history.
"""

import argparse
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import inputs
import msgspec
import psutil

from jupyter_rewind import Rewind
from jupyter_rewind.api.requests import CheckpointsRequest
from jupyter_rewind.client.connection import Connection
from jupyter_rewind.commands.grammar import CommandContext, parse_command
from jupyter_rewind.commands.tools import history as tools
from jupyter_rewind.commands.tools.declaration import ToolContext
from jupyter_rewind.commands.tools.project_runner import ProjectRunner

sys.path.insert(0, str(Path(__file__).parents[1]))
lazy from scale_panel import measure_panel

from tests.support.browser import build_extensions_option
from tests.support.kernels import Kernel
from tests.support.server import Server, create_jupyter_directories


class Size(NamedTuple):
    turn_count: int
    cell_count: int
    turns_per_conversation: int


class Turns(NamedTuple):
    recent_seq: int
    """That of the tenth turn from the end."""
    first_seq: int


STEPS_PER_TURN = 3
SIZES = {
    "usual": Size(250, 300, 250),
    "tenfold": Size(2500, 3000, 2500),
    "history": Size(2500, 300, 250),
}
INTERFACES = ("API", "shell", "REST", "magic", "MCP", "panel")
MODULE_PATH = "part0/package1/module70.py"
COMMANDS = {
    "page": "list -n 20",
    "list": "list",
    "search": "list step(77)",
    "diff": "diff {recent_seq}",
    "preview": "{recent_seq} --dry-run",
    "preview-first": "{first_seq} --dry-run",
    "show": "show {recent_seq}",
    "cat": f"cat {{first_seq}} {MODULE_PATH}",
    "blame-file": f"blame {MODULE_PATH}",
    "blame-notebook": "blame n.ipynb",
    "restore": "{recent_seq}",
    "revert": "revert {recent_seq} --overwrite",
    "cherry-pick": "cherry-pick {recent_seq} --overwrite --thread agent",
    "undo": "undo --thread agent",
    "redo": "redo --thread agent",
    "summarize": "summarize {recent_seq} --from",
    "fork": "fork {recent_seq}",
    "gc": "gc",
    "verify": "verify",
}
# The untimed rows before a row's call, and those that then return to the recorded state.
UNTIMED_ROWS = {
    "restore": ((), ("undo",)),
    "revert": ((), ("undo",)),
    "cherry-pick": (("restore",), ("undo", "undo")),
    "undo": (("restore",), ()),
    "redo": (("restore", "undo"), ("undo",)),
    "summarize": ((), ("undo",)),
}
TOOL_CALLS: dict[str, Callable[[ToolContext, Turns], str]] = {
    "list": lambda context, _: tools.rewind_list(context),
    "search": lambda context, _: tools.rewind_list(context, "step(77)"),
    "diff": lambda context, turns: tools.rewind_diff(context, turns.recent_seq),
    "show": lambda context, turns: tools.rewind_show(context, turns.recent_seq),
    "cat": lambda context, turns: tools.rewind_read(context, turns.first_seq, MODULE_PATH),
    "blame-file": lambda context, _: tools.rewind_blame(context, MODULE_PATH),
    "blame-notebook": lambda context, _: tools.rewind_blame(context, "n.ipynb"),
}


def record_history(root: Path, size: Size) -> None:
    """Record turns that each edit one cell, and three files in as many steps."""
    factory = inputs.CellFactory(1)
    cells = [factory.create_stream_cell() for _ in range(size.cell_count)]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    inputs.write_notebook(notebook, root / "n.ipynb")
    paths = inputs.write_source_files(root, 200)
    with Rewind(root, "agent") as rewind:
        for number in range(size.turn_count):
            if number and not number % size.turns_per_conversation:
                rewind.clear(confirm=True)
            with rewind.turn(f"Prompt {number}: " + "look into the data " * 10) as turn:
                cells[number % size.cell_count]["source"] = f"result = step({number})"
                (root / "n.ipynb").write_bytes(msgspec.json.format(msgspec.json.encode(notebook)))
                for step in range(STEPS_PER_TURN):
                    paths[(number + step) % 200].write_text(f"value = {number}.{step}")
                    turn.step("write")
                turn.reply("Here is what I found. " * 40)


@contextmanager
def open_copy(cache: Path, size_name: str) -> Iterator[tuple[Path, Turns]]:
    """Yield the root of a copy of a history, which is recorded unless `cache` has it."""
    # A store belongs to a path, so each copy is made where the history was recorded.
    original, directory = cache / size_name, cache / "run" / size_name
    root = directory / "project"
    shutil.rmtree(directory, ignore_errors=True)
    os.environ.update(create_jupyter_directories(directory))
    if original.exists():
        shutil.copytree(original, directory, dirs_exist_ok=True)
    else:
        (config := Path(os.environ["JUPYTER_CONFIG_DIR"])).mkdir()
        (config / "jupyter_rewind_config.py").write_text("c.RewindSettings.max_checkpoints = 10**6")
        root.mkdir()
        record_history(root, SIZES[size_name])
        shutil.copytree(directory, cache / "partial", dirs_exist_ok=True).rename(original)
    with closing(Connection(root)) as connection:
        seqs = [c.seq for c in connection.run(CheckpointsRequest()) if c.kind.is_turn]
    yield root, Turns(seqs[-10], seqs[0])
    shutil.rmtree(directory)


def run_request(connection: Connection, line: str) -> None:
    request = parse_command(line.split(), CommandContext(in_shell=True)).request
    assert request
    connection.run(request)


def run_shell_command(root: Path, line: str) -> None:
    command = [sys.executable, "-m", "jupyter_rewind.client.cli", *shlex.split(line)]
    subprocess.run(command, cwd=root, check=True, stdout=subprocess.DEVNULL)


def call_tool(root: Path, turns: Turns, row: str) -> None:
    """Call a tool as the stdio server does, which opens the store for each call."""
    with closing(Connection(root, watch=False)) as connection:
        TOOL_CALLS[row](ToolContext(ProjectRunner(connection, ""), thread="agent"), turns)


def measure_call(
    call: Callable[[], object],
    round_count: int,
    setup: Sequence[Callable[[], object]] = (),
    reset: Sequence[Callable[[], object]] = (),
) -> float:
    """Return the median of the seconds that `call` takes. `setup` and `reset` are not timed."""
    times = []
    for _ in range(round_count):
        for function in setup:
            function()
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
        for function in reset:
            function()
    return statistics.median(times)


def measure_row(run_row: Callable[[str], object], row: str, round_count: int) -> float:
    untimed = ([partial(run_row, name) for name in names] for names in UNTIMED_ROWS.get(row, ()))
    return measure_call(partial(run_row, row), round_count, *untimed)


def measure_interface(
    interface: str, root: Path, turns: Turns, rows: list[str], round_count: int
) -> dict[str, float]:
    """Return the seconds of each of `rows` that `interface` has."""
    if interface == "MCP":
        call = partial(call_tool, root, turns)
        return {row: measure_row(call, row, round_count) for row in rows if row in TOOL_CALLS}
    with ExitStack() as stack:
        run: Callable[[str], object] = partial(run_shell_command, root)
        if interface in ("REST", "magic", "panel"):
            options = [build_extensions_option(root.parent, "jupyter-rewind")]
            server = stack.enter_context(Server(root, root.parent, options))
            stack.callback(print_server_memory, server, f"{interface}, {root.parent.name}")
        if interface == "panel":
            return measure_panel(server, *turns, round_count)
        if interface == "magic":
            kernel, rows = Kernel(server, "n.ipynb"), [r for r in rows if r not in ("gc", "verify")]
            run = lambda line: kernel.run(f"%rewind {line}")  # noqa: E731
        elif interface != "shell":
            run = partial(run_request, stack.enter_context(closing(Connection(root))))
        lines = {row: command.format(**turns._asdict()) for row, command in COMMANDS.items()}
        return {row: measure_row(lambda name: run(lines[name]), row, round_count) for row in rows}


def print_server_memory(server: Server, label: str) -> None:
    megabytes = psutil.Process(server.process.pid).memory_info().rss / 1e6
    print(f"The server's memory afterwards ({label}): {megabytes:.0f} MB")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="keep the recorded histories here for reuse")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--rows", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--rounds", type=int, default=3)
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    times: dict[str, list[dict[str, float]]] = {interface: [] for interface in options.interfaces}
    with tempfile.TemporaryDirectory() as temporary:
        cache = (options.cache or Path(temporary)).resolve()
        for interface, results in times.items():
            for size_name in options.sizes:
                with open_copy(cache, size_name) as (root, turns):
                    rows, round_count = options.rows, options.rounds
                    results.append(measure_interface(interface, root, turns, rows, round_count))
    print(f"\n| ms: {', '.join(options.sizes)} | {' | '.join(times)} |")
    print(f"|{'---|' * (len(times) + 1)}")
    for row in options.rows:
        cells = (
            ", ".join(f"{result[row] * 1000:.1f}" for result in results if row in result)
            for results in times.values()
        )
        print(f"| {row} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
