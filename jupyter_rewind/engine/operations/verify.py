"""Checking every record and chunk, and reporting what damage affects."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from jupyter_rewind.api.requests import VerifyRequest
from jupyter_rewind.api.results import VerifyResult
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.formatting import format_count, format_list
from jupyter_rewind.diagnostics.operations import StoreCode
from jupyter_rewind.engine.gc_roots import DamagedPart, iter_gc_roots, mark_root
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import DamagedError
from jupyter_rewind.history.reachability import ReachabilityMarker
from jupyter_rewind.history.record_store import RecordReader
from jupyter_rewind.history.records import Checkpoint, Snapshot, Thread
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.database import Database
from jupyter_rewind.storage.sweep import iter_all_refs
from jupyter_rewind.storage.table import Table, list_table_names


def verify_store(workspace: Workspace, _: VerifyRequest) -> VerifyResult:
    """Check the store, and take the lock only to confirm damage."""
    checked: dict[Ref, bool] = {}
    result = _check_store(workspace, checked)
    if result.diagnostics:
        # A concurrent write or collection can look like damage.
        with suppress(DamagedError), workspace.lock() as locked, locked.store.transaction():
            result = _check_store(locked, {ref: True for ref, intact in checked.items() if intact})
    return result


def _check_store(history: HistoryReader, checked: dict[Ref, bool]) -> VerifyResult:
    """`checked` caches whether each chunk is intact."""

    def is_intact(ref: Ref) -> bool:
        if ref not in checked:
            checked[ref] = False
            with suppress(DamagedError):
                checked[ref] = history.store.get(ref) is not None
        return checked[ref]

    problems: list[Diagnostic] = []
    marker = ReachabilityMarker(history.objects, history.records, is_intact)
    try:
        problems += _check_index(history.store.database)
        problems += _check_roots(history.records, marker)
        garbage = (ref for ref in iter_all_refs(history.store) if ref not in marker.marked)
        if damaged_count := sum(not is_intact(ref) for ref in garbage):
            problems.append(StoreCode.GARBAGE_DAMAGED(count=format_count(damaged_count, "chunk")))
    except DamagedError as error:
        problems.append(error.diagnostic)
    return VerifyResult(len(checked), tuple(problems))


def _check_index(database: Database) -> Iterator[Diagnostic]:
    for (finding,) in database.query("PRAGMA integrity_check(10)"):
        if finding != "ok":
            yield StoreCode.INDEX_DAMAGED(finding=finding)
    for name in list_table_names(database):
        if keys := Table.open_untyped(database, name).find_damaged_keys():
            yield StoreCode.RECORDS_DAMAGED(table=name, keys=format_list(keys))


def _check_roots(records: RecordReader, marker: ReachabilityMarker) -> Iterator[Diagnostic]:
    parts_by_snapshot: dict[int, list[DamagedPart]] = {}
    seqs_by_part: dict[DamagedPart, list[int]] = defaultdict(list)
    for root in iter_gc_roots(records):
        damaged_parts = mark_root(marker, root)
        match root:
            case Snapshot():
                parts_by_snapshot[root.id] = damaged_parts
            case Checkpoint():
                if_missing = [] if root.failed else [StoreCode.MISSING_SNAPSHOT()]
                for part in (*parts_by_snapshot.get(root.snapshot, if_missing), *damaged_parts):
                    seqs_by_part[part].append(root.seq)
            case Thread() if damaged_parts:
                yield StoreCode.CONVERSATION_DAMAGED(thread=root.name)
    for part, seqs in seqs_by_part.items():
        code = StoreCode.DAMAGED_IN_CHECKPOINTS if seqs[1:] else StoreCode.DAMAGED_IN_CHECKPOINT
        yield code(part=part, seqs=format_list(seqs))
    for part in set().union(*parts_by_snapshot.values()) - seqs_by_part.keys():
        yield StoreCode.DAMAGED_BETWEEN_CHECKPOINTS(part=part)
