"""Runs on a real store and directory, with a kernel whose cells and variables are scripted."""

import os
from contextlib import closing
from copy import replace

import pytest

from jupyter_rewind import ConflictError
from jupyter_rewind.api.requests import CheckpointsRequest, CollectRequest, SaveRequest
from jupyter_rewind.api.runs import RecordRunsRequest, RunsRequest, UndoRunRequest
from jupyter_rewind.diagnostics.runs import RunCode
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.engine.offline_backends import OfflineKernels, create_offline_backends
from jupyter_rewind.errors import UsageError
from jupyter_rewind.history.namespace import Namespace, compute_code_digest
from jupyter_rewind.kernel.clock import CellClock
from jupyter_rewind.kernel_client.captures import CaptureFuture, ExecutedCell
from tests.support import notebooks
from tests.support.diagnostics import raises_code
from tests.support.server import wait_until
from tests.support.settings import write_settings

NOTEBOOK = "n.ipynb"
MB = 1_000_000


class ScriptedKernel(OfflineKernels):
    def __init__(self, root):
        self.cells, self._root = [], root
        self.engine = Engine.open(root, create_offline_backends(root, self))

    def capture_namespaces(self, mode=None):
        future = CaptureFuture()
        future.cells = list(self.cells)
        future.set_result(Namespace("process"))
        return {NOTEBOOK: future}

    def run_cell(self, files=(), code="", *, record=True):
        """Write `files` in a cell. None deletes a file."""
        clock, number = CellClock(), len(self.cells) + 1
        start_time = clock.mark_start()
        for name, data in dict(files).items():
            path = self._root / name
            path.unlink() if data is None else path.write_bytes(data)
        times = start_time, clock.mark_end()
        self.cells.append(
            ExecutedCell(number, number, compute_code_digest(code), *times, True, False)
        )
        if record:
            self.record()

    def record(self):
        assert self.engine.run(RecordRunsRequest(NOTEBOOK))

    def list_numbers(self):
        return [run.number for run in self.engine.run(RunsRequest())]

    def close(self):
        self.engine.close()


@pytest.fixture
def settings():
    return {}


@pytest.fixture
def kernel(root, settings):
    write_settings(**settings)
    notebooks.write_notebook(root / NOTEBOOK, [])
    with closing(ScriptedKernel(root)) as started:
        started.record()
        yield started


def test_runs_take_no_seq_and_are_listed_only_on_request(kernel):
    kernel.run_cell({"f": b"1"})
    assert kernel.engine.run(SaveRequest()).seq == 1
    assert [c.kind for c in kernel.engine.run(CheckpointsRequest())] == ["manual"]
    kinds = [c.kind for c in kernel.engine.run(CheckpointsRequest(runs=True))]
    assert sorted(kinds) == ["manual", "run"]


def test_files_written_just_before_and_after_a_cell_stay(root, kernel):
    (root / "before").touch()
    kernel.run_cell({"during": b""}, record=False)
    (root / "after").touch()
    result = kernel.engine.run(UndoRunRequest())
    assert [change.path for change in result.changes] == ["during"]


def test_deleted_file_comes_back(root, kernel):
    kernel.run_cell({"f": b"data"})
    kernel.run_cell({"f": None})
    kernel.engine.run(UndoRunRequest())
    assert (root / "f").read_bytes() == b"data"


def test_edit_between_two_runs_is_a_conflict(root, kernel):
    kernel.run_cell({"f": b"1"})
    (root / "f").write_bytes(b"mine")
    kernel.record()
    kernel.run_cell({"f": b"2"})
    with pytest.raises(ConflictError):
        kernel.engine.run(UndoRunRequest(count=2))
    kernel.engine.run(UndoRunRequest())
    assert (root / "f").read_bytes() == b"mine"


def test_source_file_that_changes_during_a_long_cell_is_a_conflict(root, kernel):
    kernel.run_cell({"utils.py": b"saved from an editor", "out.csv": b""}, record=False)
    kernel.cells[-1] = (cell := kernel.cells[-1])._replace(start_time=cell.start_time - 60)
    with kernel.engine.lock() as locked:
        # The snapshots are made to precede the cell.
        for snapshot in locked.records.snapshots.get_all().values():
            locked.records.snapshots.put(
                snapshot.id - 10**8, replace(snapshot, id=snapshot.id - 10**8)
            )
            locked.records.snapshots.delete(snapshot.id)
        locked.records.kernel_positions.delete("process")
    conflicts = kernel.engine.run(UndoRunRequest(dry_run=True)).conflicts
    assert [(c.path, c.conflict_diagnostic.code) for c in conflicts] == [
        ("utils.py", RunCode.FILE_AMBIGUOUS.id)
    ]


def test_file_written_before_the_first_snapshot_is_not_covered(root):
    (root / "f").write_bytes(b"never stored")
    with closing(ScriptedKernel(root)) as kernel:
        kernel.run_cell({"f": b"new"})
        result = kernel.engine.run(UndoRunRequest())
    assert [(s.path, s.diagnostic.code) for s in result.skipped] == [
        ("f", RunCode.FILE_NOT_READ.id)
    ]
    assert (result.complete, (root / "f").read_bytes()) == (False, b"new")


def test_one_cells_run_goes_back_and_later_runs_stay(root, kernel):
    def save_outputs(*outputs):
        cells = zip("ab", outputs, strict=True)
        notebooks.write_notebook(
            root / NOTEBOOK,
            [notebooks.create_cell(name, name, [str(n)], execution_count=n) for name, n in cells],
        )

    save_outputs(8, 9)
    kernel.record()
    kernel.run_cell({"from-a": b""}, "a")
    kernel.run_cell({"from-b": b""}, "b")
    save_outputs(1, 2)
    kernel.engine.run(UndoRunRequest(cell="a"))
    assert notebooks.read_outputs(root / NOTEBOOK) == [["8"], ["2"]]
    assert sorted(path.name for path in root.iterdir()) == ["from-b", NOTEBOOK]
    with raises_code(RunCode.CELL_HAS_NO_RUN):
        kernel.engine.run(UndoRunRequest(cell="a"))


def test_invalid_count_and_number_are_refused(kernel):
    with raises_code(RunCode.COUNT_INVALID, UsageError):
        kernel.engine.run(UndoRunRequest(count=0))
    with raises_code(RunCode.RUN_NOT_FOUND):
        kernel.engine.run(UndoRunRequest(number=7))


@pytest.mark.parametrize("settings", [{"record_runs": False}])
def test_nothing_is_recorded_with_the_setting_off(root, settings):
    write_settings(**settings)
    with closing(ScriptedKernel(root)) as kernel:
        kernel.run_cell({"f": b""}, record=False)
        with raises_code(RunCode.RECORDING_OFF):
            kernel.engine.run(UndoRunRequest())


@pytest.mark.parametrize("settings", [{"max_runs": 3}])
def test_only_the_last_runs_are_kept_and_survive_a_collection(root, kernel):
    for number in range(1, 6):
        kernel.run_cell({"f": b"%d" % number})
    kernel.engine.run(CollectRequest())
    assert kernel.list_numbers() == [3, 4, 5]
    assert kernel.engine.records.snapshots.count_records() == 4
    kernel.engine.run(UndoRunRequest(count=3))
    assert (root / "f").read_bytes() == b"2"


@pytest.mark.parametrize("settings", [{"quota_bytes": 12 * MB, "min_free_bytes": 0}])
def test_quota_evicts_runs_before_older_checkpoints(kernel):
    seqs = [kernel.engine.run(SaveRequest()).seq for _ in range(2)]
    for _ in range(8):
        kernel.run_cell({"f": os.urandom(MB)})
    kernel.engine.run(CollectRequest())
    assert [c.seq for c in kernel.engine.run(CheckpointsRequest())] == seqs
    assert 1 not in kernel.list_numbers()


def test_runs_continue_after_their_start_has_expired(root, kernel):
    kernel.run_cell({"f": b"1"})
    kernel.engine.run(CollectRequest(older_than=0))
    assert kernel.list_numbers() == []
    kernel.run_cell({"f": b"2"})
    kernel.run_cell({"f": b"3"})
    kernel.engine.run(UndoRunRequest())
    assert (root / "f").read_bytes() == b"2"


def test_run_precedes_a_checkpoint_that_was_recorded_before_its_capture(kernel):
    first_seq = kernel.engine.run(SaveRequest()).seq
    future = CaptureFuture()
    kernel.run_cell({"a.csv": b"new"}, record=False)
    future.cells = list(kernel.cells)
    kernel.capture_namespaces = lambda mode=None: {NOTEBOOK: future}
    assert kernel.engine.begin_turn("agent", "Prompt").seq == first_seq + 1
    future.set_result(Namespace("process"))
    (run,) = wait_until(lambda: kernel.engine.run(RunsRequest()))
    assert run.after_seq == first_seq
