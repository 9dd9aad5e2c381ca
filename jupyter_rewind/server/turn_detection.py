"""Scheduling the `TurnDetector`, which records the turns of agents that announce no prompt."""

import asyncio
import os
import time
from contextlib import suppress

from jupyter_server.serverapp import ServerApp

from jupyter_rewind.diagnostics.server import ServerCode
from jupyter_rewind.kernel_client.discovery import has_registrations
from jupyter_rewind.server.documents.backend import ServerTabs
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.cell_monitor import CellMonitor
from jupyter_rewind.storage.stat_key import compute_stat_key
lazy from jupyter_rewind.engine.capture.ai_magic import CellRun
lazy from jupyter_rewind.engine.capture.turn_detector import TurnDetector
lazy from jupyter_rewind.engine.dispatcher import Engine
lazy from jupyter_rewind.engine.idle_snapshots import IdleSnapshotter

_CONTENTS_EVENT_SCHEMA = "https://events.jupyter.org/jupyter_server/contents_service/v1"
_POLL_INTERVAL_SECONDS = 0.2
_RETRY_INTERVAL_SECONDS = 10
# Files are written in place, so an inspection waits for changes to stop, for at most this long.
_MAX_DEBOUNCE_SECONDS = 2.0
_SAVE_REPORT_TIMEOUT_SECONDS = 2.0
_AI_MAGIC_QUIET_SECONDS = 1.0
# Longer than the time by which a detected turn's other files may precede its notebook.
_IDLE_SNAPSHOT_QUIET_SECONDS = 1.2
_REGISTRATION_CHECK_INTERVAL_SECONDS = 2.0
# The delay after an inspection, or after a capture of variables, is a multiple of its duration.
_INSPECTION_BACKOFF_FACTOR, _VARIABLES_BACKOFF_FACTOR = 10, 50
_MAX_INSPECTION_BACKOFF_SECONDS = 5


async def run_turn_detection(
    host: EngineHost,
    serverapp: ServerApp,
    tabs: ServerTabs,
    cells: CellMonitor,
    is_detecting: asyncio.Event,
) -> None:
    """Poll for changes until cancelled, and set `is_detecting` after the first attempt.

    A failure that repeats is reported once.
    """
    poller, last_failure = None, None
    while True:
        delay: float = _POLL_INTERVAL_SECONDS
        try:
            if not poller:
                engine = await host.run_in_worker(lambda engine: engine)
                poller = _ChangePoller(host, serverapp, engine, tabs, cells)
            await poller.poll_changes()
        except Exception as error:
            failure = ServerCode.DETECTION_FAILED(error=error)
            # `run_maintenance` reports an engine that does not open.
            if poller and failure != last_failure:
                host.report_failure(failure)
            last_failure = failure
            delay = _RETRY_INTERVAL_SECONDS
        is_detecting.set()
        await asyncio.sleep(delay)


class _ChangePoller:
    """A poll only compares counters, so an idle server reads no file and queries no tab."""

    def __init__(
        self,
        host: EngineHost,
        serverapp: ServerApp,
        engine: Engine,
        tabs: ServerTabs,
        cells: CellMonitor,
    ) -> None:
        self._host, self._engine, self._tabs, self._cells = host, engine, tabs, cells
        self._detector = TurnDetector(
            engine, tabs.is_user_request, lambda: host.run_on_loop(self._collect_cell_runs())
        )
        self._snapshotter = IdleSnapshotter(engine, _IDLE_SNAPSHOT_QUIET_SECONDS)
        self._next_registration_check_time = 0.0
        self._fingerprint: object = None
        self._first_change_time: float | None = None
        self._cell_count, self._has_stale_variables = 0, False
        self._follows_user_run = False
        self._last_busy_time = self._next_inspection_time = self._next_variables_time = 0.0
        assert serverapp.event_logger
        serverapp.event_logger.add_listener(
            schema_id=_CONTENTS_EVENT_SCHEMA, listener=self._on_event
        )
        serverapp.contents_manager.register_pre_save_hook(self._on_save)

    async def poll_changes(self) -> None:
        detector, settings, now = self._detector, self._engine.settings, time.monotonic()
        if settings.auto_turns:
            if self._fingerprint is None:
                # A snapshot that precedes the first inspection must already set the baseline.
                await self._host.run_in_worker(self._install_detector)
            await self._collect_cell_runs()
        previous, self._fingerprint = self._fingerprint, self._compute_fingerprint()
        if self._fingerprint != previous:
            self._first_change_time = self._first_change_time or now
            if now < self._first_change_time + _MAX_DEBOUNCE_SECONDS:
                return
        if time.time() < detector.save_deadline or now < self._next_inspection_time:
            return
        running_ids, close = self._cells.get_running_cell_ids(), False
        if turn := detector.turn:
            if turn.run_ids & running_ids:
                self._last_busy_time = now
            idle_seconds = now - max(turn.last_activity_time, self._last_busy_time)
            timeout = _AI_MAGIC_QUIET_SECONDS if turn.magic_run else settings.auto_quiet_seconds
            close = not self._first_change_time and idle_seconds > timeout
        variables = (
            self._has_stale_variables and not running_ids and now >= self._next_variables_time
        )
        is_requested = settings.auto_turns and detector.needs_inspection
        if self._first_change_time or close or variables or is_requested:
            self._first_change_time = None
            self._has_stale_variables &= not variables
            await self._host.run_in_worker(lambda _: self._inspect_workspace(variables, close))
        elif not (running_ids or detector.turn) and self._needs_idle_snapshot(now):
            await self._host.run_in_worker(lambda _: self._snapshotter.record_changes())

    def _needs_idle_snapshot(self, now: float) -> bool:
        """Return whether files have changed, and a user may run a cell that starts from them."""
        if not (self._engine.settings.record_runs and self._snapshotter.is_due()):
            return False
        if self._tabs.has_sockets:
            return True
        if now < self._next_registration_check_time:
            return False
        self._next_registration_check_time = now + _REGISTRATION_CHECK_INTERVAL_SECONDS
        return has_registrations(str(self._host.root))

    def _install_detector(self, engine: Engine) -> None:
        with engine.lock() as locked:
            self._detector.install_hooks(locked)

    def _inspect_workspace(self, variables: bool, close: bool) -> None:
        engine = self._engine
        with engine.lock() as locked:
            start_time, is_initial = time.monotonic(), locked.recorder.tree_ref is None
            if engine.settings.auto_turns:
                self._detector.inspect_workspace(
                    locked, variables=variables, close=close, preemptible=self._follows_user_run
                )
            else:
                locked.recorder.inspect_workspace()
        end_time = time.monotonic()
        backoff = 0 if is_initial else _INSPECTION_BACKOFF_FACTOR * (end_time - start_time)
        self._next_inspection_time = end_time + min(backoff, _MAX_INSPECTION_BACKOFF_SECONDS)
        if variables and (snapshot := engine.records.snapshots.get_last()):
            engine.wait_for_variables(snapshot)
            backoff = _VARIABLES_BACKOFF_FACTOR * (time.monotonic() - start_time)
            self._next_variables_time = end_time + backoff

    async def _collect_cell_runs(self) -> None:
        for path, execution, code in await self._cells.drain_new_cells():
            self._detector.cell_runs.append(CellRun(path, execution.id, execution.start_time, code))
            self._snapshotter.reset_backoff()
            # The snapshot of a user's run covers every kernel, and the next cell can preempt it.
            is_recorded = self._engine.settings.record_runs and self._tabs.is_user_request(
                execution.id
            )
            self._has_stale_variables, self._follows_user_run = not is_recorded, is_recorded
            self._cell_count += 1

    def _compute_fingerprint(self) -> list[object]:
        scan = self._engine.get_scan_status()
        parts: list[object] = [self._tabs.edit_count, self._cell_count, scan.notebook_write_count]
        if scan.notebook_write_count is None:
            # Without inotify only open notebooks are polled, and periodic scans find the rest.
            parts.append(scan.tree_ref)
            for path in scan.open_paths:
                with suppress(OSError):
                    status = os.stat(self._host.root / path)
                    parts.append(compute_stat_key(status))
        return parts

    async def _on_event(self, logger: object, schema_id: str, data: dict[str, object]) -> None:
        if data.get("action") != "get":
            self._on_save()

    def _on_save(self, **_: object) -> None:
        # A tab reports its save only after the file is written.
        if self._tabs.has_sockets:
            self._detector.save_deadline = time.time() + _SAVE_REPORT_TIMEOUT_SECONDS
