"""Adding data diffs to the changes of tables and arrays."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.data import DataCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.kernel_client.transfer import KernelQuery, KernelUnavailableError
from jupyter_rewind.merge.changes import Change, ChangeAction, ChangeKind
from jupyter_rewind.merge.data_diff import DataDiff
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.storage.tree import EntryKind, TreeEntry
lazy from jupyter_rewind.engine import data_files
lazy from jupyter_rewind.kernel import data_diff
lazy from jupyter_rewind.kernel.table_columns import Table
lazy from jupyter_rewind.kernel_client.in_process import InProcessQueries

_CSV_SUFFIXES = (".csv", ".tsv")
_PARQUET_SUFFIXES = (".parquet", ".pq")
# The summary of a variable names its type and shape, so that no other variable is loaded.
_TABLE_SUMMARY = re.compile(
    r"(\w*(Frame|Series|Table|RecordBatch)|ndarray|MaskedArray|recarray|matrix) \d"
)
_MAX_PARQUET_EXPANSION = 2


@dataclass(frozen=True)
class _Limits:
    """Bytes are counted as stored, for both versions together."""

    pair_bytes: int
    total_bytes: int
    pair_count: int


_QUERY_LIMITS = _Limits(pair_bytes=250 * 10**6, total_bytes=500 * 10**6, pair_count=50)
_PREVIEW_LIMITS = _Limits(pair_bytes=4 * 10**6, total_bytes=4 * 10**6, pair_count=10)


def add_data_diffs(
    history: HistoryReader, changes: Sequence[Change], old: Snapshot, new: Snapshot | Plan
) -> list[Change]:
    """Return `changes`, with `data` set on those of tables and arrays.

    `new` is the later snapshot or, for a preview, the plan that starts from `old`. It may query
    kernels, so no store transaction may be open. A failure becomes `DataDiff.omitted`.
    """
    differ = _DataDiffer(history, old, new)
    return [replace(c, data=data) if (data := differ.diff_change(c)) else c for c in changes]


class _DataDiffer:
    def __init__(self, history: HistoryReader, old: Snapshot, new: Snapshot | Plan) -> None:
        self._history, self._old, self._new = history, old, new
        self._limits = _PREVIEW_LIMITS if isinstance(new, Plan) else _QUERY_LIMITS
        self._used_bytes = self._pair_count = 0

    def diff_change(self, change: Change) -> DataDiff | None:
        try:
            if change.kind == ChangeKind.FILE and change.action != ChangeAction.MOVED:
                return self._diff_file(change.path)
            summaries = (change.old or "", change.new or "")
            if change.kind == ChangeKind.VARIABLE and all(map(_TABLE_SUMMARY.match, summaries)):
                return self._diff_variable(change.path, change.name)
        except (RewindError, OSError) as error:
            return DataDiff(omitted=DataCode.UNAVAILABLE(reason=error))
        return None

    def _reserve_bytes(self, byte_count: int) -> Diagnostic | None:
        """Count a pair of versions against the limits, or return why it exceeds them."""
        limits, used_bytes = self._limits, self._used_bytes + byte_count
        if byte_count > limits.pair_bytes:
            return self._describe_too_large()
        if used_bytes > limits.total_bytes or self._pair_count == limits.pair_count:
            is_preview = limits is _PREVIEW_LIMITS
            return DataCode.TOO_LARGE_FOR_PREVIEW() if is_preview else DataCode.BUDGET_EXCEEDED()
        self._used_bytes, self._pair_count = used_bytes, self._pair_count + 1
        return None

    def _describe_too_large(self) -> Diagnostic:
        is_preview = self._limits is _PREVIEW_LIMITS
        return DataCode.TOO_LARGE_FOR_PREVIEW() if is_preview else DataCode.TOO_LARGE()

    def _diff_file(self, path: str) -> DataDiff | None:
        suffix = posixpath.splitext(path)[1].lower()
        if suffix not in (*_CSV_SUFFIXES, *_PARQUET_SUFFIXES):
            return None
        old, new = self._find_entries(path)
        entries = [entry for entry in (old, new) if entry]
        if {e.kind for e in entries} != {EntryKind.FILE} or (old and new and old.ref == new.ref):
            return None
        if reason := self._reserve_bytes(sum(entry.size for entry in entries)):
            return DataDiff(omitted=reason)
        try:
            tables = [table for entry in entries if (table := self._read_table(entry, suffix))]
            if len(tables) < len(entries) or (suffix in _CSV_SUFFIXES and _is_plain_text(tables)):
                return None
            if old and new:
                return msgspec.convert(data_diff.diff_tables(*tables), DataDiff)
        except data_diff.TableTooLargeError:
            return DataDiff(omitted=self._describe_too_large())
        except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
            # A Parquet value can have no equivalent in Python, like the year 10000.
            return DataDiff(omitted=DataCode.UNAVAILABLE(reason=error))
        shape = tables[0].row_count, len(tables[0].columns)
        return DataDiff(old_shape=shape) if old else DataDiff(new_shape=shape)

    def _find_entries(self, path: str) -> tuple[TreeEntry | None, TreeEntry | None]:
        trees = self._history.objects.trees
        if isinstance(self._new, Plan):
            write = self._new.file_writes.get(path)
            return (write.old, write.new) if write else (None, None)
        return trees.find_entry(self._old.files, path), trees.find_entry(self._new.files, path)

    def _read_table(self, entry: TreeEntry, suffix: str) -> Table | None:
        data = self._history.objects.contents.get(entry.ref)
        if suffix in _CSV_SUFFIXES:
            return data_files.read_csv_table(data)
        return data_files.read_parquet_table(data, self._limits.pair_bytes * _MAX_PARQUET_EXPANSION)

    def _diff_variable(self, path: str, name: str) -> DataDiff | None:
        namespaces = [by_path.get(path, Namespace()) for by_path in self._namespaces]
        groups = [v.group if (v := n.variables.get(name)) else None for n in namespaces]
        if not all(groups):
            return None
        refs = (n.groups[group] for n, group in zip(namespaces, groups, strict=True) if group)
        if reason := self._reserve_bytes(sum(map(self._history.store.get_stored_size, refs))):
            return DataDiff(omitted=reason)
        inputs = [(namespace, [name]) for namespace in namespaces]
        reply = self._run_query(
            path, KernelQuery("data_diff.diff_variable", inputs, {"name": name})
        )
        if reply["is_too_large"]:
            return DataDiff(omitted=self._describe_too_large())
        return msgspec.convert(reply["diff"], DataDiff) if reply["diff"] else None

    @cached_property
    def _namespaces(self) -> tuple[Mapping[str, Namespace], Mapping[str, Namespace]]:
        get_namespaces, new = self._history.namespaces.get_namespaces, self._new
        if isinstance(new, Plan):
            return get_namespaces(self._old), {path: n for path, n, _ in new.variable_writes}
        return get_namespaces(self._old), get_namespaces(new)

    def _run_query(self, path: str, query: KernelQuery) -> Any:
        try:
            return self._history.backends.kernels.run_query(path, query)
        except KernelUnavailableError:
            if self._history.is_served:
                raise
        return InProcessQueries(self._history.store).run_query(query)


def _is_plain_text(tables: Sequence[Table]) -> bool:
    """Any text parses as one column, so that counts as a table only with an unchanged header."""
    if all(len(table.columns) > 1 for table in tables):
        return False
    names = [[column.name for column in table.columns] for table in tables]
    return len(names) == 1 or set(names[0]).isdisjoint(names[1])
