"""Try two approaches from one checkpoint, compare them, and keep the better one.

Run it in an empty directory.
"""

import statistics
from pathlib import Path

from jupyter_rewind import Rewind

RIDES = [410, 395, 430, 12, 405]
report = Path("report.txt")
report.write_text("Typical day: unknown\n")

with Rewind(thread="analysis") as rewind:
    with rewind.turn("Use the mean") as first_turn:
        report.write_text(f"Typical day: {statistics.mean(RIDES)}\n")

    # The tip is a checkpoint of the state before the restore, with the first attempt.
    mean_seq = rewind.restore(first_turn.seq).tip

    with rewind.turn("Use the median"):
        report.write_text(f"Typical day: {statistics.median(RIDES)}\n")
    median_seq = rewind.restore(mean_seq).tip

    for change in rewind.diff(mean_seq, median_seq).changes:
        print(f"{change.path}\n  mean:   {change.old}  median: {change.new}")

    rewind.restore(median_seq)
    print("Kept:", rewind.messages()[-1]["content"])
