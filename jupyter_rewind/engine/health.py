"""The server's part of `doctor`."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from jupyter_rewind.api.health import VERSION, Health, HealthRequest, KernelHealth
from jupyter_rewind.diagnostics.runs import EndpointCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.kernel_client.transfer import KernelError, KernelQuery

PING_TIMEOUT_SECONDS = 15
_PING = KernelQuery("health.answer_ping", ())


def check_health(history: HistoryReader, request: HealthRequest) -> Health:
    """Return this process's release and store, and whether each requested kernel answers."""
    executor, run_query = ThreadPoolExecutor(), history.backends.kernels.run_query
    pings = {path: executor.submit(run_query, path, _PING) for path in request.notebooks}
    wait(pings.values(), PING_TIMEOUT_SECONDS)
    kernels = tuple(_read_outcome(path, ping) for path, ping in pings.items())
    # The query of a suspended kernel ends only when that kernel resumes or dies.
    executor.shutdown(wait=False, cancel_futures=True)
    return Health(VERSION, str(history.store.directory), kernels)


def _read_outcome(path: str, ping: Future[Any]) -> KernelHealth:
    try:
        ping.result(timeout=0)
    except TimeoutError:
        return KernelHealth(path, EndpointCode.UNRESPONSIVE())
    except KernelError as error:
        return KernelHealth(path, error.diagnostic)
    return KernelHealth(path)
