"""Planning the restore of databases that a kernel holds open, which no rename may replace."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.databases import DatabaseCode
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.diagnostics.merge import MergeCode
from jupyter_rewind.engine.capture_intervals import iter_selected_intervals
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.history.database_files import (
    CONTENT_SUFFIXES,
    JOURNAL_SUFFIX,
    RELATED_SUFFIXES,
    DatabaseVersion,
)
from jupyter_rewind.history.namespace import DatabaseFile, Namespace, Variable
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.kernel.database_files import read_file_version
from jupyter_rewind.kernel.database_names import FILE_UNIT
from jupyter_rewind.merge.changes import Change, ChangeAction, ChangeKind
from jupyter_rewind.merge.plan import DatabaseWrite, Plan
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.storage.tree import EntryKind, list_ancestors
from jupyter_rewind.worktree.open_files import OpenFileIndex


class _Holder(NamedTuple):
    notebook: str
    pid: int
    location: str
    file: DatabaseFile


class KernelDatabases:
    """The database files that the kernels of the snapshot `current` hold open."""

    def __init__(self, history: HistoryReader, current: Snapshot) -> None:
        self._history, self._current, self._index = history, current, OpenFileIndex()
        self._namespaces = history.namespaces.get_namespaces(current)
        self._writable_paths: set[str] = set()

    def find_writer(self, path: str) -> Diagnostic | None:
        """Return why `path` cannot be written, either by a rename or through a connection."""
        process = self._index.find_writer(f"{self._history.root}/{path}")
        database = path if path in self._holders else JOURNAL_SUFFIX.sub("", path)
        holder = self._holders.get(database)
        if process and holder and self._is_stored(database):
            other = self._index.find_other_process(holder.location, holder.pid)
            # A kernel on another machine can have a file of its own at the same path.
            if not other and read_file_version(holder.location)[0] == holder.file.version:
                self._writable_paths.add(database)
                return None
            process = other or process
        return MergeCode.FILE_IN_USE(process=process) if process else None

    def redirect_writes(self, plan: Plan) -> None:
        """Move to `plan.database_writes` the files that `find_writer` left to their connection."""
        for path in sorted(self._writable_paths):
            self._redirect_database(plan, path, self._holders[path])
        for notebook, namespace in self._namespaces.items():
            if namespace.databases:
                names = namespace.databases.transactions
                plan.drop_variable_writes(notebook, names, DatabaseCode.TRANSACTION_OPEN())

    def report_unwritten(self, plan: Plan, target: Snapshot, policy: Policy) -> None:
        """Add to `plan` the changes since `target` that no stored file shows."""
        earlier = self._history.namespaces.get_namespaces(target)
        listed = {item.path for item in plan.unrestorable}
        for path, holder in self._holders.items():
            if path in listed or not (
                policy.covers_path(holder.notebook) and policy.is_selected(path)
            ):
                continue
            if path in plan.file_writes:
                plan.notes.append(
                    DatabaseCode.CONNECTION_STALE(path=path, notebook=holder.notebook)
                )
                continue
            old = _get_file(earlier.get(holder.notebook), holder.location)
            if old and old.transaction and path in plan.database_writes:
                plan.notes.append(DatabaseCode.UNCOMMITTED_OMITTED(path=path))
            reason = None
            if holder.file.version and not self._is_stored(path):
                reason = DatabaseCode.NOT_STORED(notebook=holder.notebook)
            elif holder.file.transaction:
                reason = DatabaseCode.TRANSACTION_OPEN()
            if reason and old != holder.file and self._is_written(holder, target, policy):
                plan.add_unrestorable(path, reason)

    @cached_property
    def _holders(self) -> dict[str, _Holder]:
        """By the path in the workspace or, outside it, the absolute path."""
        root, holders = self._history.root, {}
        for notebook, namespace in self._namespaces.items():
            if databases := namespace.databases:
                for location, file in databases.files.items():
                    is_inside = (path := Path(location)).is_relative_to(root)
                    key = path.relative_to(root).as_posix() if is_inside else location
                    holders[key] = _Holder(notebook, databases.pid, location, file)
        return holders

    def _is_stored(self, path: str) -> bool:
        find_entry = self._history.objects.trees.find_entry
        entry = None if os.path.isabs(path) else find_entry(self._current.files, path)
        return entry is not None and entry.kind == EntryKind.FILE

    def _is_written(self, holder: _Holder, target: Snapshot, policy: Policy) -> bool:
        """Return whether the database changed in the turns that `policy` selects."""
        if policy.undoing is not None:
            return False
        for before, after, start_time in iter_selected_intervals(
            self._history, holder.notebook, target, self._current, policy
        ):
            old, new = (_get_file(namespace, holder.location) for namespace in (before, after))
            if new and (old != new if old else new.transaction or new.modified >= start_time):
                return True
        return False

    def _redirect_database(self, plan: Plan, path: str, holder: _Holder) -> None:
        paths = {path + suffix for suffix in ("", *RELATED_SUFFIXES)}
        writes = {p: plan.file_writes.pop(p) for p in paths if p in plan.file_writes}
        if not writes:
            return
        find_entry = self._history.objects.trees.find_entry
        new = DatabaseVersion(
            tuple(
                writes[name].new if name in writes else find_entry(self._current.files, name)
                for name in (path + suffix for suffix in CONTENT_SUFFIXES)
            )
        )
        for directory in list_ancestors(path):
            if (removal := plan.file_writes.get(directory)) and not removal.new:
                del plan.file_writes[directory]
                plan.changes[:] = [change for change in plan.changes if change.path != directory]
        write = DatabaseWrite(holder.notebook, holder.location, holder.file.version, new)
        reason = None
        if holder.file.transaction:
            reason = DatabaseCode.TRANSACTION_OPEN()
        elif any(entry and entry.kind != EntryKind.FILE for entry in new.entries):
            reason = MergeCode.FILE_IN_USE(process=self._index.find_writer(holder.location))
        is_written = not reason and new.source != holder.file.source
        # One change stands for the file and its journals.
        for changes in (plan.changes, plan.conflicts):
            first = next((change for change in changes if change.path in paths), None)
            changes[:] = [change for change in changes if change.path not in paths]
            if first and is_written:
                change = Change(ChangeKind.FILE, path, first.key, ChangeAction.CHANGED)
                changes.append(replace(change, conflict_diagnostic=first.conflict_diagnostic))
        if reason:
            plan.add_unrestorable(path, reason)
        elif is_written:
            plan.database_writes[path] = write
            if not new.get_entry(""):
                plan.notes.append(DatabaseCode.EMPTIED(path=path, notebook=holder.notebook))


def write_database(locked: LockedWorkspace, write: DatabaseWrite) -> Diagnostic | None:
    """Have the kernel write a database through its connection. Return why it did not, or None."""
    try:
        return _send_database(locked, write)
    except Exception as error:  # Other files are already written.
        return RestoreCode.VARIABLE_WRITE_FAILED(error=error)


def _send_database(locked: LockedWorkspace, write: DatabaseWrite) -> Diagnostic | None:
    files = {
        key: list(locked.objects.contents.iter_leaves(ref)) for key, ref in write.new.files.items()
    }
    request = {
        "path": write.location,
        "version": write.version,
        "files": files,
        "source_id": write.new.source,
    }
    ref = locked.store.put(json.dumps(request).encode())
    chunks = (ref, *(chunk for refs in files.values() for chunk in refs))
    namespace = Namespace(variables={FILE_UNIT: Variable(ref, "", ref)}, groups={ref: chunks})
    failures = locked.backends.kernels.restore_variables(write.notebook, namespace, [FILE_UNIT])
    if not failures and (entry := write.new.get_entry("")):
        with suppress(PermissionError):  # A user can write a file that another owns.
            os.chmod(write.location, entry.mode)
    return failures.get(FILE_UNIT)


def _get_file(namespace: Namespace | None, location: str) -> DatabaseFile | None:
    return namespace.databases.files.get(location) if namespace and namespace.databases else None
