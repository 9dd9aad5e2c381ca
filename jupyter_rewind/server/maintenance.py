"""Background work: the initial scan, periodic full scans and garbage collection."""

import asyncio
import time

from jupyter_rewind.diagnostics.server import ServerCode
from jupyter_rewind.server.engine_host import EngineHost
lazy from jupyter_rewind.engine.dispatcher import Engine

_MIN_INTERVAL_SECONDS = 60
# The interval grows with the duration of a scan, which keeps idle CPU use under this fraction.
_MAX_DUTY_CYCLE = 0.005


async def run_maintenance(host: EngineHost, is_detecting: asyncio.Event) -> None:
    """Scan and collect until cancelled. A failure that repeats is reported once."""
    # The end of the first scan tells clients that the server is ready, turn detection included.
    await is_detecting.wait()
    last_failure, is_initial = None, True
    while True:
        start_time, duration = time.monotonic(), 0.0
        try:
            await host.run_in_worker(_run_initial_scan if is_initial else _run_periodic_scan)
            duration = 0 if is_initial else time.monotonic() - start_time
            last_failure, is_initial = None, False
        except Exception as error:
            if (failure := ServerCode.MAINTENANCE_FAILED(error=error)) != last_failure:
                host.report_failure(failure)
            last_failure = failure
        await asyncio.sleep(max(_MIN_INTERVAL_SECONDS, duration / _MAX_DUTY_CYCLE))


def _run_initial_scan(engine: Engine) -> None:
    with engine.lock() as locked:
        locked.recorder.scan_files()
        locked.recorder.save_stat_cache()
    engine.import_handlers()


def _run_periodic_scan(engine: Engine) -> None:
    if not engine.records.running_turns.count_records():
        # A full scan finds the changes that inotify does not report.
        with engine.lock() as locked:
            locked.recorder.scan_files(full=True)
    engine.collect_if_due()
