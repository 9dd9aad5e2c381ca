"""Try two approaches from one checkpoint, compare them, and keep the better one.

Run it in an empty folder.
"""

import statistics
from pathlib import Path

from jupyter_rewind import Rewind

RIDES = [410, 395, 430, 12, 405]
report = Path("report.txt")
report.write_text("Typical day: unknown\n")

with Rewind(thread="analysis") as rewind:
    with rewind.turn("Use the mean") as first:
        report.write_text(f"Typical day: {statistics.mean(RIDES)}\n")

    # The tip keeps the first attempt as it was left.
    by_mean = rewind.restore(first.seq).tip

    with rewind.turn("Use the median"):
        report.write_text(f"Typical day: {statistics.median(RIDES)}\n")
    by_median = rewind.restore(by_mean).tip

    for change in rewind.diff(by_mean, by_median).changes:
        print(f"{change.path}\n  mean:   {change.old}  median: {change.new}")

    rewind.restore(by_median)
    print("Kept:", rewind.messages()[-1]["content"])
