"""The workspace lock, and what may happen inside a store transaction."""

import inspect
from contextlib import closing
from dataclasses import replace

import pytest

from jupyter_rewind.api.endpoints import REQUEST_TYPES
from jupyter_rewind.api.requests import SaveRequest
from jupyter_rewind.engine.backends import OpenNotebook
from jupyter_rewind.engine.dispatcher import Engine
from jupyter_rewind.engine.offline_backends import (
    OfflineKernels,
    OfflineTabs,
    create_offline_backends,
)
from jupyter_rewind.engine.operation_table import OPERATIONS
from jupyter_rewind.history.edit_log import EditLog
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.kernel_client.captures import CaptureFuture
from tests.support import notebooks


class RecordingTabs(OfflineTabs):
    """One open notebook. Records whether a transaction is open at each call."""

    def __init__(self, file):
        self.document = OpenNotebook(notebooks.read_notebook(file), file.read_bytes())
        self.calls = []

    def read_notebooks(self, *, at_send=False):
        self.calls.append(("read", self.database.in_transaction))
        return {"n.ipynb": self.document}, EditLog()

    def write_notebook(self, path, before, after, disk):
        self.calls.append(("write", self.database.in_transaction))
        self.document = OpenNotebook(after, disk)
        return []


def test_no_transaction_is_open_while_a_tab_answers(root):
    notebooks.write_notebook(file := root / "n.ipynb", ["a", "b"])
    tabs = RecordingTabs(file)
    with closing(Engine.open(root, replace(create_offline_backends(root), tabs=tabs))) as engine:
        tabs.database = engine.store.database
        notebooks.set_source(file, 0, "written")
        checkpoint = engine.records.get_checkpoint(engine.run(SaveRequest()).seq)
        tab_ref = engine.records.get_snapshot(checkpoint).tabs["n.ipynb"]
        assert [cell.text for cell in engine.objects.get_outline(tab_ref).cells] == ["written", "b"]
    assert tabs.calls == [("read", False), ("write", False), ("read", False)]


def test_a_locked_workspace_exists_only_inside_its_block(root):
    with closing(Engine.open(root)) as engine:
        with engine.lock() as locked:
            with engine.lock() as inner:
                assert inner is locked
            locked.recorder.scan_files()
        with pytest.raises(AttributeError):
            locked.recorder.scan_files()


def test_every_request_type_has_an_operation():
    assert set(OPERATIONS) == set(REQUEST_TYPES)


@pytest.mark.parametrize("may_write", [True, False])
def test_every_operation_loads_its_handler(may_write):
    for operation in OPERATIONS.values():
        inspect.signature(operation.load_handler(may_write=may_write)).bind("workspace", "request")


@pytest.mark.parametrize(("thread", "expected_count"), [("a.chat", 1), ("agent", 0)])
def test_only_a_chat_prompt_commits_before_its_capture_begins(root, thread, expected_count):
    future, kernels, counts = CaptureFuture(), OfflineKernels(), []
    future.set_result(Namespace(missing="unused"))
    kernels.capture_namespaces = lambda mode: {"n.ipynb": future}
    with closing(Engine.open(root, create_offline_backends(root, kernels))) as engine:
        future.wait_for_start = lambda: counts.append(engine.records.checkpoints.count_records())
        engine.begin_turn(thread, "Prompt")
        assert counts == [expected_count]
