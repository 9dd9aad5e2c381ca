import os
from contextlib import closing

import pytest

from jupyter_rewind.api.requests import StatusRequest
from jupyter_rewind.api.storage_usage import UsageKind
from jupyter_rewind.engine.dispatcher import Engine
from tests.support import notebooks


def test_usage_counts_every_version_and_shared_bytes_once(root, rewind):
    notebooks.write_notebook(root / "n.ipynb", ["a"])
    for _ in range(2):
        with rewind.turn("Write"):
            data = os.urandom(500_000)
            (root / "a.bin").write_bytes(data)
            (root / "copy.bin").write_bytes(data)
    with closing(Engine.open(root)) as engine:
        status = engine.run(StatusRequest(usage=True))
    assert [item.path for item in status.usage.largest] == ["a.bin", "n.ipynb"]
    assert status.usage.bytes_by_kind[UsageKind.FILES] == pytest.approx(1_000_000, rel=0.01)
    assert status.usage.bytes_by_kind[UsageKind.CONVERSATIONS] > 0
    assert sum(status.usage.bytes_by_kind.values()) == status.bytes
