"""The CPU time of data diffs, export and import. Run it with `python benchmarks/data.py`."""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from jupyter_rewind.api.bundles import ExportRequest, ImportRequest
from jupyter_rewind.api.requests import DiffRequest, RestoreRequest
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.kernel.data_diff import diff_values

RANDOM = np.random.default_rng(0)


def create_frame(row_count: int) -> pd.DataFrame:
    frame = pd.DataFrame({f"x{i}": RANDOM.random(row_count).round(3) for i in range(8)})
    tips = RANDOM.choice([0, 1.5, np.nan], row_count, p=[0.6, 0.35, 0.05])
    return frame.assign(city=RANDOM.choice(["Oslo", "Lima", "Pune"], row_count), tip=tips)


def clean_frame(frame: pd.DataFrame) -> pd.DataFrame:
    dropped = RANDOM.choice(len(frame), 588, replace=False)
    return frame.drop(dropped).fillna(0).reset_index(drop=True)


def report_time(label: str, function: Callable[..., object], *arguments: object) -> None:
    start_time = time.process_time()
    function(*arguments)
    print(f"{time.process_time() - start_time:7.3f} s  {label}", flush=True)


def measure_frames() -> None:
    for row_count in (10_000, 1_000_000):
        frame = create_frame(row_count)
        cleaned = clean_frame(frame)
        versions = {
            "nulls filled, rows dropped": cleaned,
            "also sorted": cleaned.sort_values("x0", ignore_index=True),
            "unrelated": create_frame(row_count),
        }
        for label, version in versions.items():
            report_time(f"frame of {row_count:,} rows: {label}", diff_values, frame, version)


def measure_files(directory: Path) -> None:
    for row_count in (10_000, 200_000):
        root, frame = directory / str(row_count), create_frame(row_count)
        root.mkdir()
        with closing(Engine.open(root)) as engine:
            frame.to_csv(root / "a.csv", index=False)
            seq = engine.begin_turn("agent", "Clean").seq
            clean_frame(frame).to_csv(root / "a.csv", index=False)
            engine.end_turn("agent")
            label = f"CSV file of {(root / 'a.csv').stat().st_size / 1e6:.1f} MB"
            report_time(f"{label}: diff", engine.run, DiffRequest(seq, detail=True))
            for detail in (False, True):
                request = RestoreRequest(seq, dry_run=True, detail=detail)
                report_time(f"{label}: preview, {detail=}", engine.run, request)


def measure_bundles(directory: Path) -> None:
    source, target, bundle = directory / "source", directory / "target", directory / "a.rewind"
    source.mkdir()
    target.mkdir()
    with closing(Engine.open(source)) as engine:
        create_frame(1_000_000).to_csv(source / "raw.csv", index=False)
        for number in range(200):
            engine.begin_turn("agent", f"Turn {number}")
            create_frame(1000).to_csv(source / f"{number % 20}.csv")
            engine.end_turn("agent", replies=("Done. " * 100,))
        report_time("export of 200 turns", engine.run, ExportRequest(str(bundle)))
    with closing(Engine.open(target)) as engine:
        label = f"import of {bundle.stat().st_size / 1e6:.0f} MB"
        report_time(label, engine.run, ImportRequest(str(bundle)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
            os.environ[name] = f"{temporary}/{name}"
        measure_frames()
        measure_files(Path(temporary).resolve())
        measure_bundles(Path(temporary).resolve())
