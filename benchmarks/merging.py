"""CPU time of planning a restore that merges by lines.

python -m benchmarks.merging [LINE_COUNT]
"""

import random
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.merge.states import merge_states
from jupyter_rewind.storage.chunk_store import ChunkStore
from tests.support.states import create_state, create_timeline

LINE_COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 200_000
RUN_COUNT = 3
GENERATOR = random.Random(0)
FILES = {
    "distinct.txt": lambda index: f"line {index} of the file\n",
    "two-values.txt": lambda _: f"{GENERATOR.randrange(2)}\n",
    "rows.csv": lambda index: f"{index},{index % 7},x\n",
    "code.py": lambda index: f"x{index} = {index % 7}\n",
    "functions.py": lambda index: f"def f{index}(a): return len(a) + {index % 7}\n",
}


def measure_merge(objects: ObjectStore, path: str, edit_count: int) -> float:
    """Return the best time for a file in which a turn and then the user edit `edit_count` lines."""
    lines, step = list(map(FILES[path], range(LINE_COUNT))), LINE_COUNT // edit_count
    states = [create_state(objects, {path: "".join(lines)})]
    for start in (0, step // 2):
        lines[start::step] = GENERATOR.choices(lines, k=edit_count)
        states.append(create_state(objects, {path: "".join(lines)}))
    timeline = create_timeline(objects, states[0], ("agent", states[1]), (None, states[2]))
    times = []
    for _ in range(RUN_COUNT):
        start_time = time.process_time()
        plan = merge_states(objects, timeline, states[2], states[0], Policy("agent"))
        times.append(time.process_time() - start_time)
        assert plan.changes[0].is_merged
    return min(times)


def main() -> None:
    """Print a row for each file."""
    with tempfile.TemporaryDirectory() as directory, closing(ChunkStore(Path(directory))) as store:
        for path in FILES:
            times = (
                measure_merge(ObjectStore(store), path, count) for count in (40, LINE_COUNT // 20)
            )
            print(path, *(f"{seconds:.2f} s" for seconds in times), sep=" | ")


if __name__ == "__main__":
    main()
