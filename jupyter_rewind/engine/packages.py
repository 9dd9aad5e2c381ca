"""Finding the packages that turns installed, upgraded or removed."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial

from jupyter_rewind.diagnostics.packages import PackageCode
from jupyter_rewind.engine.capture_intervals import CaptureInterval, iter_selected_intervals
from jupyter_rewind.engine.cycle_collector import pause_cycle_collector
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.errors import DamagedError
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.packages import (
    Distribution,
    Environment,
    PackageKey,
    iter_changed_packages,
    iter_install_commands,
)
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.run_records import Run
from jupyter_rewind.history.run_variables import find_namespace
from jupyter_rewind.merge.package_changes import PackageChange, PackageReport, describe_package
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.storage.record_codec import decode_record

_METADATA_PATH = re.compile(r"(.*?)[^/]+\.(dist|egg)-info(/|$)")
_NO_ENVIRONMENT = Environment("", (), {})


@pause_cycle_collector()
def report_selected_packages(
    history: HistoryReader,
    target: Snapshot,
    current: Snapshot,
    policy: Policy,
    written_paths: Collection[str] = (),
) -> PackageReport:
    """Return the packages that differ by the turns that `policy` selects.

    A package whose metadata is among `written_paths` needs no command.
    """
    if policy.options.only:
        return PackageReport()
    reader = PackageReader(history, written_paths)
    old, new = map(history.namespaces.get_namespaces, (target, current))
    # A kernel that was shut down since has left its environment as it was last captured.
    for path in filter(policy.covers_path, old | new):
        last = new.get(path, Namespace())
        is_equal = old.get(path, Namespace()).packages[-1:] == last.packages[-1:]
        if last.packages and is_equal and policy.picking is None:
            continue
        intervals = list(iter_selected_intervals(history, path, target, current, policy))
        if intervals:
            reader.add_intervals(
                intervals,
                last if last.packages else intervals[-1].after,
                is_forward=policy.picking is not None,
            )
    return reader.build_report()


def report_changed_packages(
    history: HistoryReader, start: Snapshot, end: Snapshot
) -> PackageReport:
    """Return the packages that changed from `start` to `end`, whoever changed them."""
    return report_selected_packages(history, start, end, Policy(scope=""))


def report_run_packages(
    history: HistoryReader,
    runs: Iterable[Run],
    live: Namespace | None,
    written_paths: Collection[str],
) -> PackageReport:
    """Return the packages that `runs` changed, and that differ in the kernel's namespace `live`."""
    find = partial(find_namespace, history.objects, history.records)
    intervals = [
        CaptureInterval(find(run.variables_before, run.process), after, run.before / 1e6)
        for run in runs
        if (after := find(run.end, run.process))
    ]
    reader = PackageReader(history, written_paths)
    if live and live.packages:
        reader.add_intervals(intervals, live)
    return reader.build_report()


class PackageReader:
    """Collects the package changes of several kernels, which may share an environment."""

    def __init__(self, history: HistoryReader, written_paths: Collection[str] = ()) -> None:
        self._history = history
        self._written_directories = {
            os.path.normpath(history.root / match[1])
            for path in written_paths
            if (match := _METADATA_PATH.match(path))
        }
        self._read_environment = cache(self._decode_environment)
        self._changes: dict[PackageKey, PackageChange] = {}
        self._commands: list[str] = []

    def add_intervals(
        self, intervals: Iterable[CaptureInterval], last: Namespace, *, is_forward: bool = False
    ) -> None:
        """Add what `last` has otherwise than before `intervals` or, if `is_forward`, after them."""
        expected: dict[PackageKey, Distribution | None] = {}
        for before, after, start_time in intervals:
            if not after.packages:
                continue
            old_ref = before.packages[-1] if before and before.packages else after.packages[0]
            if old_ref != after.packages[-1]:
                old, new = map(self._read_environment, (old_ref, after.packages[-1]))
                for key in iter_changed_packages(old, new, start_time) if old.python else ():
                    if is_forward or key not in expected:
                        expected[key] = (new if is_forward else old).get_distribution(key)
        if expected:
            self._add_differences(self._read_environment(last.packages[-1]), expected)

    def build_report(self) -> PackageReport:
        """Return the changes by name, and the commands."""
        changes = tuple(self._changes[key] for key in sorted(self._changes))
        return PackageReport(changes, tuple(self._commands))

    def _add_differences(
        self, environment: Environment, expected: Mapping[PackageKey, Distribution | None]
    ) -> None:
        outside = []
        for key, old in sorted(expected.items(), key=lambda item: item[0]):
            new = environment.get_distribution(key)
            if new != old and key.directory in environment.directories and key not in self._changes:
                before, after = (str(each) if each else None for each in (old, new))
                change = describe_package(key.name, before, after, key.directory)
                if key.directory in self._written_directories:
                    diagnostic = PackageCode.WITH_FILES(change=change.diagnostic)
                    change = replace(change, diagnostic=diagnostic)
                else:
                    outside.append((key, old))
                self._changes[key] = change
        self._commands += iter_install_commands(environment, outside)

    def _decode_environment(self, ref: str) -> Environment:
        try:
            return decode_record(self._history.store.get(ref), Environment)
        except DamagedError:  # `verify` reports it, and it must not block a restore.
            return _NO_ENVIRONMENT
