"""Deleting runs and kernel positions."""

from collections import Counter
from collections.abc import Callable
from copy import replace

from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.history.record_store import RecordReader, RecordStore
from jupyter_rewind.storage.tree import is_within

# `resume` looks past restarts after which nothing was defined.
_MAX_POSITION_COUNT = 4


def list_run_snapshot_ids(records: RecordReader) -> set[int]:
    """Return the snapshots that runs and kernel positions need."""
    positions = records.kernel_positions.get_all().values()
    runs = records.runs.get_all().values()
    return {position.snapshot for position in positions}.union(*(run.snapshot_ids for run in runs))


def expire_runs(records: RecordStore, cutoff_time: float) -> None:
    """Delete what is older than `cutoff_time`, and the oldest positions of each notebook."""
    for number, run in records.runs.get_all().items():
        if run.time < cutoff_time:
            records.runs.delete(number)
    counts: Counter[str] = Counter()
    positions = records.kernel_positions.get_all().items()
    for process, position in sorted(positions, key=lambda item: -item[1].snapshot):
        counts[position.notebook] += 1
        if counts[position.notebook] > _MAX_POSITION_COUNT:
            records.kernel_positions.delete(process)
        elif 0 < position.snapshot < cutoff_time * 1e6:
            # The kernel may still run, and must not be taken for one that has just started.
            records.kernel_positions.put(process, replace(position, snapshot=0, late_paths=()))


def evict_runs(records: RecordStore) -> bool:
    """Delete the older half of the runs, and return whether there was any."""
    numbers = list(records.runs.get_all())
    for number in numbers[: (len(numbers) + 1) // 2]:
        records.runs.delete(number)
    return bool(numbers)


def forget_runs(
    locked: LockedWorkspace, is_forgotten: Callable[[int], bool], path: str | None = None
) -> None:
    """Delete the runs that need a snapshot for which `is_forgotten` holds, and all about `path`."""
    records = locked.records

    def filter_paths(paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(other for other in paths if path is None or not is_within(other, path))

    for number, run in records.runs.get_all().items():
        if any(map(is_forgotten, run.snapshot_ids)) or not filter_paths((run.notebook,)):
            records.runs.delete(number)
        elif path is not None:
            filtered = replace(
                run,
                paths=filter_paths(run.paths),
                ambiguous_paths=filter_paths(run.ambiguous_paths),
                uncovered_paths=filter_paths(run.uncovered_paths),
            )
            records.runs.put(number, filtered)
    for process, position in records.kernel_positions.get_all().items():
        notebook = "".join(filter_paths((position.notebook,)))
        snapshot_id = position.snapshot if notebook and not is_forgotten(position.snapshot) else 0
        late_paths = filter_paths(position.late_paths)
        writes = {p: position.agent_writes[p] for p in filter_paths(tuple(position.agent_writes))}
        position = replace(position, notebook=notebook, snapshot=snapshot_id)
        records.kernel_positions.put(
            process, replace(position, late_paths=late_paths, agent_writes=writes)
        )
