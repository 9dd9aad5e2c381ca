"""Benchmark inputs: notebooks with real plots and tables, source files, a CSV."""

import base64
import io
import json
import random
import sysconfig
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure


class CellFactory:
    """Creates distinct cells, deterministically for a seed."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._count = 0

    def create_plot_cell(self) -> dict[str, Any]:
        figure = Figure(figsize=(6.4, 4.8))
        axes = figure.subplots()
        axes.plot(self._random.normal(size=(300, 2)).cumsum(axis=0))
        axes.scatter(range(300), self._random.normal(size=300) * 5, s=6)
        figure.savefig(png := io.BytesIO())
        data = {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": ["<Figure>"]}
        return self._create_cell(
            "df.plot()", {"output_type": "display_data", "data": data, "metadata": {}}
        )

    def create_table_cell(self) -> dict[str, Any]:
        frame = pd.DataFrame(self._random.normal(size=(12, 8)), columns=list("abcdefgh"))
        texts = {"text/html": frame.to_html(), "text/plain": repr(frame)}
        data = {key: text.splitlines(keepends=True) for key, text in texts.items()}
        output = {"output_type": "execute_result", "data": data, "metadata": {}}
        return self._create_cell("df.describe()", output | {"execution_count": self._count + 1})

    def create_stream_cell(self) -> dict[str, Any]:
        lines = [f"epoch {index}: loss {self._random.random():.5f}\n" for index in range(8)]
        return self._create_cell(
            "train()", {"output_type": "stream", "name": "stdout", "text": lines}
        )

    def create_notebook(self, size: int) -> dict[str, Any]:
        factories = [self.create_table_cell, self.create_stream_cell] + [self.create_plot_cell] * (
            size > 200_000
        )
        cells, total_size = [], 0
        for create_cell in cycle(factories):
            cells.append(create_cell())
            total_size += len(json.dumps(cells[-1], indent=4))
            if total_size >= size:
                break
        return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}

    def replace_two_cells(self, notebook: dict[str, Any]) -> None:
        """Replace the source and output of one table and one plot (or a second table)."""
        cells = notebook["cells"]
        for output_type in ("display_data", "execute_result"):
            indexes = [
                index
                for index, cell in enumerate(cells)
                if cell["outputs"][0]["output_type"] == output_type
            ]
            index = int(self._random.choice(indexes or range(len(cells))))
            new_cell = (
                self.create_plot_cell()
                if indexes and output_type == "display_data"
                else self.create_table_cell()
            )
            cells[index] = new_cell | {"id": cells[index]["id"]}

    def _create_cell(self, code: str, output: dict[str, Any]) -> dict[str, Any]:
        self._count += 1
        return {
            "cell_type": "code",
            "execution_count": self._count,
            "id": f"cell-{self._count}",
            "metadata": {},
            "outputs": [output],
            "source": [f"df = load({self._count})\n", code],
        }


def edit_two_cells(notebook: dict[str, Any], rng: random.Random) -> None:
    """Add a line to the source of two cells of any notebook, and to a code cell's outputs."""
    for cell in rng.choices(notebook["cells"], k=2):
        line = f"\nvalue = {rng.random()}"
        cell["source"] = ("".join(cell["source"]) + line).splitlines(keepends=True)
        if "outputs" in cell:
            cell["outputs"].append({"name": "stdout", "output_type": "stream", "text": [line]})


def write_notebook(notebook: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(notebook, indent=1, sort_keys=True) + "\n")


def write_source_files(root: Path, count: int) -> list[Path]:
    """Write `count` files with 4 kB of the standard library each, 50 per directory."""

    def iter_chunks() -> Iterator[bytes]:
        for module in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
            data = module.read_bytes()
            yield from (data[start : start + 4000] for start in range(0, len(data), 4000))

    paths = []
    for index, chunk in enumerate(islice(cycle(iter_chunks()), count)):
        path = root / f"part{index // 2500}" / f"package{index // 50}" / f"module{index}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"# %d\n%s" % (index, chunk))
        paths.append(path)
    return paths


def edit_three_files(paths: list[Path], rng: random.Random) -> None:
    for path in rng.sample(paths, 3):
        with path.open("a") as file:
            file.write(f"\nvalue = {rng.random()}\n")


def write_csv_file(path: Path, size: int, seed: int) -> None:
    import pyarrow as pa
    from pyarrow.csv import WriteOptions, write_csv

    generator, rows = np.random.default_rng(seed), 200_000
    with path.open("wb") as file:
        while file.tell() < size:
            columns = {name: generator.normal(size=rows).round(5) for name in "xyz"}
            columns["id"] = generator.integers(10**9, size=rows)
            columns["city"] = generator.choice(["Lyon", "Osaka", "Quito", "Tartu"], size=rows)
            write_csv(pa.table(columns), file, WriteOptions(include_header=False))


def insert_row(path: Path, rng: random.Random) -> None:
    data = path.read_bytes()
    offset = data.index(b"\n", rng.randrange(len(data) - 100)) + 1
    path.write_bytes(data[:offset] + b'0.1,0.2,0.3,%d,"Lyon"\n' % offset + data[offset:])
