"""The operations that a kernel performs for the engine: capture, apply, query and reload."""

from __future__ import annotations

import gc
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, Callable

from . import modules, process_state
from .activity import ActivityMonitor
from .binding import GroupBinder
from .budget import Budget
from .chunks import HASHES, ChunkSource
from .credentials import CredentialDetector
from .database_base import DatabaseBudget
from .database_names import is_database
from .databases import DatabaseTracker
from .errors import CoverageError, CpuLimitExceeded
from .import_hook import IMPORT_OBSERVER
from .introspection import is_user_class
from .load_check import LoadCheck
from .loader import Loader
from .pack import ChunkSink, PackWriter
from .packages import PACKAGES
from .pickler import PicklingContext
from .queries import QueryContext, run_query
from .registrations import add_registration_adapter
from .rescan import Rescan
from .scan import REDUCERS, Group, Scan, ScanHistory, ScanResult
from .settings_state import SettingsCapture
from .shell import get_variables
from .stdlib_adapters import WARNINGS_ADAPTER

Json = dict[str, Any]

# The CPU time that a `step` checkpoint may spend on variables.
_STEP_CPU_SECONDS = 0.3
_TOO_SLOW_RESULT = {"missing": "reading them takes too long to do after each tool call"}


@cache
def get_service(shell: Any) -> Service:
    """Return the single `Service` of `shell`."""
    return Service(shell)


class Service:
    """Handles the server's requests for one kernel process."""

    def __init__(self, shell: Any) -> None:
        add_registration_adapter(shell.user_ns)
        IMPORT_OBSERVER.install()
        self._shell = shell
        self._process_id = uuid.uuid4().hex
        self._credentials, self._history = CredentialDetector(), ScanHistory()
        self._stored_refs: set[str] = set()
        """The refs of chunks that the store has."""
        self._received: dict[str, str] = {}
        self._environments: dict[frozenset[tuple[str, Any]], str] = {
            frozenset(): "as the kernel started"
        }
        self._restored_values: dict[str, str] = {}
        """Maps a checked group's value to its stored one, since its pickle often differs."""
        self._last_scan: ScanResult | None = None
        self._last_generation: int | None = None
        """`_last_scan` is current while `_activity` has this generation."""
        self._is_last_scan_partial = False
        """Whether `_last_scan` followed a restore, and did not read every variable."""
        self._activity = ActivityMonitor(shell)
        self._databases = DatabaseTracker(shell)
        self._scan_seconds = 0.0
        self._queries = QueryContext(shell.user_ns, self._process_id)
        for event in ("pre_run_cell", "post_run_cell"):
            shell.events.register(event, lambda _: self._queries.cache.clear())

    def invalidate_scan(self) -> None:
        """Discard the last scan's result, because variables may have changed."""
        self._activity.mark_changed()

    def handle_request(self, op: str, args: Json, send: Callable[[bytes], None]) -> Any:
        """Run the operation `op` with `args`. `send` receives pack data if no disk is shared."""
        with _suspend_gc_and_warnings():
            if op == "capture":
                return self._capture_variables(send, **args)
            handlers: dict[str, Callable[..., Any]] = {
                "describe": self._describe_kernel,
                "receive": self._receive_chunks,
                "apply": self._apply_groups,
                "query": self._run_query,
                "reload": self._reload_modules,
            }
            return handlers[op](**args)

    def _capture_variables(
        self,
        send: Callable[[bytes], None],
        limits: Json,
        cheap: bool,
        forget: bool,
        pack: str | None,
        forgotten_texts: list[str],
        after_restore: bool = False,
    ) -> Json:
        if self._credentials.update_forgotten_texts(forgotten_texts) or forget:
            self._stored_refs, self._last_scan = set(), None
        scan_result = self._take_current_scan()
        quiescent = self._last_generation is not None
        if self._is_last_scan_partial and not after_restore:
            scan_result = None
        if not scan_result and cheap and self._scan_seconds > _STEP_CPU_SECONDS:
            return _TOO_SLOW_RESULT
        can_change = not quiescent or self._activity.can_run_concurrently()
        with closing(PackWriter(pack, send, verify_hashes=can_change)) as output:
            if not scan_result:
                self._is_last_scan_partial = False
                try:
                    with output.write_concurrently() as sink:
                        cpu_seconds = _STEP_CPU_SECONDS if cheap else None
                        scan_result = self._scan_variables(limits, cpu_seconds, sink=sink)
                except CpuLimitExceeded:
                    return _TOO_SLOW_RESULT
            variables, groups = self._write_groups(scan_result, output)
            packages = PACKAGES.write_lists(output, self._stored_refs)
        quiescent = quiescent and all(group.id in groups for group in scan_result.groups)
        groups.update({ref: (ref,) for ref in packages})
        for name in variables.keys() & self._queries.take_bound_names():
            variables[name] = {**variables[name], "by_user": True}
        self._stored_refs = {ref for refs in groups.values() for ref in refs}
        self._last_scan = replace(scan_result, new_chunks={}) if quiescent else None
        environment = self._get_environment_id()
        variables[process_state.ENVIRONMENT] = {
            "value": environment,
            "group": environment,
            "summary": process_state.summarize_state(process_state.ENVIRONMENT, os.environ),
        }
        return {
            "process": self._process_id,
            "capabilities": _describe_capabilities(pack),
            "has_background_code": not quiescent and self._activity.has_background_code(),
            "databases": self._databases.describe_connections(),
            "packages": packages,
            "variables": dict(sorted(variables.items())),
            "groups": dict(sorted({**groups, environment: ()}.items())),
            "chunks": [(ref, *location) for ref, location in output.index.items()],
        }

    def _write_groups(self, scan_result: ScanResult, output: PackWriter) -> tuple[Json, Json]:
        """Add new chunks to `output`. Return each variable's fields, and each group's refs."""
        variables, groups, chunks = dict(scan_result.uncovered), {}, scan_result.new_chunks
        for group in scan_result.groups:
            value = self._restored_values.get(group.value, group.value)
            fields: Json = {"value": value, "incidental": group.incidental}
            try:
                new_refs = (r for r in group.refs if r in chunks and r not in output.index)
                output.add_chunks({ref: chunks[ref] for ref in new_refs})
                fields["group"], groups[group.id] = group.id, group.refs
            except CoverageError as error:
                fields["reason"] = str(error)
            for name, summary in group.summaries.items():
                variables[name] = {**fields, "summary": summary}
            for name, own_value in group.own_values.items():
                variables[name]["own_value"] = self._restored_values.get(own_value, own_value)
        return variables, groups

    def _take_current_scan(self) -> ScanResult | None:
        """Remove the last scan's result, and return it if no code has run since."""
        generation = self._activity.get_generation()
        is_current = generation is not None and generation == self._last_generation
        scan_result, self._last_scan = self._last_scan if is_current else None, None
        self._last_generation = generation
        return scan_result

    def _scan_variables(
        self,
        limits: Json,
        cpu_seconds: float | None = None,
        *,
        known: Sequence[Group] = (),
        sink: ChunkSink | None = None,
    ) -> ScanResult:
        """Read all variables but those of the groups `known`, which the result includes."""
        start_time = time.thread_time()
        try:
            variables = get_variables(self._shell)
            credential_names = self._credentials.find_credential_variables(variables)
            for name in (name for group in known for name in group.summaries):
                variables.pop(name, None)
            budget = Budget(limits, self._stored_refs, self._credentials, cpu_seconds)
            scan = Scan(budget, self._shell.user_ns, self._process_id, self._history, sink)
            database_budget = DatabaseBudget(
                limits, self._stored_refs, self._credentials, cpu_seconds
            )
            result = SettingsCapture(self._credentials).run_scan(
                scan,
                {**process_state.read_state(), **variables},
                credential_names,
                limits["exclude"],
            )
            result.groups.extend(known)
            database_budget.used_bytes = budget.used_bytes
            is_quiescent = self._last_generation is not None
            self._databases.extend_scan(
                result, database_budget, limits["exclude"], is_quiescent=is_quiescent
            )
            return result
        finally:
            if not known:
                self._scan_seconds = time.thread_time() - start_time

    def _get_environment_id(self) -> str:
        """Return a random id for the current `os.environ`, which reveals none of its content."""
        changes = frozenset(process_state.read_environment().items())
        return self._environments.setdefault(changes, uuid.uuid4().hex)

    def _describe_kernel(self, probe: str | None) -> Json:
        self._received = {}
        return _describe_capabilities(probe)

    def _receive_chunks(self, chunks: dict[str, str]) -> None:
        self._received.update(chunks)

    def _apply_groups(
        self, groups: Json, remove: list[str], locations: Json, limits: Json
    ) -> dict[str, str]:
        changed_names = {*remove, *(name for group in groups.values() for name in group["names"])}
        rescan = Rescan(self._take_current_scan(), changed_names)
        self.invalidate_scan()
        received, self._received = self._received, {}
        source = ChunkSource(locations, received)
        namespace = self._shell.user_ns
        check = LoadCheck(source, namespace)
        removes_class = any(_is_user_subclass(namespace.get(name)) for name in remove)
        failed = self._databases.write_databases(groups, remove, source)
        pickled = {ref: g for ref, g in groups.items() if not is_database(g["names"][0])}
        binder = self._create_binder(source, limits, check, changed_names)
        failed.update(binder.bind_groups(pickled, remove))
        del binder  # It holds the replaced values.
        if removes_class:
            gc.collect()  # Until then, its base's `__subclasses__` lists it.
        self._stored_refs |= {*locations, *received}
        self._last_generation = self._activity.get_generation()
        spare_bytes = limits["max_bytes"] - source.get_size()
        known = [] if failed else rescan.list_known_groups(check.groups, spare_bytes)
        scan_result = rescan.build_result(known, get_variables(self._shell))
        scan_result = scan_result or self._scan_variables(limits, known=known)
        if altered := check.unbind_altered(scan_result):
            scan_result = self._scan_variables(limits)
        failed = check.list_iterator_holders() | altered | failed
        values = {
            frozenset(requested["names"]): requested["value"] for requested in groups.values()
        }
        for group in scan_result.groups:
            names = frozenset(group.summaries)
            if names in values and names.isdisjoint(failed):
                self._restored_values[group.value] = values[names]
        self._last_scan, self._is_last_scan_partial = scan_result, bool(known and not altered)
        return failed

    def _run_query(self, locations: Json, **query: Any) -> Json:
        # An expression can reach a live object through a module, and a copy gets a name.
        self.invalidate_scan()
        received, self._received = self._received, {}
        return run_query(self._queries, ChunkSource(locations, received), **query)

    def _create_binder(
        self, source: ChunkSource, limits: Json, check: LoadCheck, changed_names: set[str]
    ) -> GroupBinder:
        budget = Budget(limits, self._stored_refs, self._credentials)
        context = PicklingContext(budget, self._shell.user_ns, self._process_id, REDUCERS)
        environments = {name: items for items, name in self._environments.items()}
        loader = Loader(source, context, changed_names)
        return GroupBinder(self._shell, loader, check, environments)

    def _reload_modules(self, files: dict[str, str]) -> dict[str, str | None]:
        outcomes = modules.reload_modules(files, self._shell.user_ns)
        if outcomes:
            self.invalidate_scan()
        return outcomes


def _describe_capabilities(probe: str | None) -> Json:
    return {"shared_disk": bool(probe and os.path.exists(probe)), "hashes": list(HASHES)}


def _is_user_subclass(value: Any) -> bool:
    return issubclass(type(value), type) and any(map(is_user_class, value.__bases__))


@contextmanager
def _suspend_gc_and_warnings() -> Iterator[None]:
    """Suppress warnings, and pause the collector, which would traverse each new object."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        with WARNINGS_ADAPTER.suppress_warnings():
            yield
    finally:
        if was_enabled:
            gc.enable()
