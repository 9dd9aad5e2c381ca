"""The server's part of `doctor`."""

import threading

from jupyter_rewind.api.health import HealthRequest, KernelHealth
from jupyter_rewind.diagnostics.runs import EndpointCode
from jupyter_rewind.engine import health


def test_a_suspended_kernel_does_not_block_the_answer(rewind, monkeypatch):
    engine, resumed = rewind._connection.get_local_engine(), threading.Event()
    monkeypatch.setattr(health, "PING_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr(engine.backends.kernels, "run_query", lambda *_: resumed.wait())
    try:
        result = engine.run(HealthRequest(("n.ipynb",)))
    finally:
        resumed.set()
    assert result.kernels == (KernelHealth("n.ipynb", EndpointCode.UNRESPONSIVE()),)
