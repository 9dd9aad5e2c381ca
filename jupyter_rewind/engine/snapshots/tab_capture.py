"""Reading open notebooks from their tabs, storing them, and merging disk writes into them."""

import time
from collections.abc import Mapping
from copy import replace

from jupyter_rewind.engine.backends import OpenNotebook
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.history.edit_log import EditLog
from jupyter_rewind.history.redaction import encode_text
from jupyter_rewind.history.skipped_entries import create_skipped_entry, get_skip_reason
from jupyter_rewind.notebook.outline import serialize_json
from jupyter_rewind.notebook.tab_writer import TabWriter
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.tree import EntryKind
from jupyter_rewind.worktree.known_secrets import KnownSecrets
lazy from jupyter_rewind.merge.disk_write import merge_disk_write


class TabCapture:
    """The open notebooks as last read, and the edits since the last snapshot."""

    def __init__(self, history: HistoryReader, secrets: KnownSecrets) -> None:
        self.notebooks: Mapping[str, OpenNotebook] = {}
        self.edit_log = EditLog()
        """Accumulates until a snapshot is committed with it."""
        self.read_time = 0.0
        self._history, self._secrets = history, secrets
        self._searched: dict[int, tuple[object, bool]] = {}
        """By `id()`, each part of a notebook, and whether it has a forgotten text."""
        self._searched_epoch = history.store.epoch
        self._writers: dict[str, TabWriter] = {}
        self._base_refs: dict[str, tuple[bytes, int, Ref]] = {}
        """By path: the file as its tab knows it, the store's epoch, and that file's ref."""

    def read_tabs(self, *, at_send: bool = False) -> EditLog:
        """Ask the tabs for their notebooks, and return the edits since the previous read."""
        self.read_time = time.time()
        self.notebooks, new = self._history.backends.tabs.read_notebooks(at_send=at_send)
        old = self.edit_log
        self.edit_log = EditLog(
            old.events + new.events, old.user_runs + new.user_runs, old.user_files | new.user_files
        )
        return new

    def exclude_forgotten(self, tree_ref: Ref) -> Ref:
        """Return the tree with a skipped entry for each notebook whose tab has a forgotten text.

        Such a tab is not stored, so a restore must not write to it.
        """
        forgotten, trees = self._secrets.forgotten, self._history.objects.trees
        if not forgotten:
            return tree_ref
        epoch = self._history.store.epoch
        searched = self._searched if self._searched_epoch == epoch else {}
        self._searched, self._searched_epoch = {}, epoch

        def has_text(part: object) -> bool:
            if not (result := searched.get(id(part))):
                data = part if isinstance(part, bytes) else serialize_json(part)
                result = part, forgotten.contains_match(data)
            self._searched[id(part)] = result
            return result[1]

        for path, document in self.notebooks.items():
            parts = (
                *document.notebook["cells"],
                document.notebook.get("metadata"),
                document.file_bytes,
            )
            entry = trees.find_entry(tree_ref, path)
            if entry and not get_skip_reason(entry) and any(map(has_text, parts)):
                skipped = create_skipped_entry("forgotten", "")
                tree_ref = trees.replace_entry(tree_ref, path, skipped)
        events = self.edit_log.events
        kept = (
            e for e in events if not forgotten.contains_match(encode_text(f"{e.path} {e.text}"))
        )
        self.edit_log = replace(self.edit_log, events=tuple(kept))
        return tree_ref

    def store_notebooks(self, tree_ref: Ref) -> dict[str, Ref]:
        """Store each open notebook whose file is in the tree. Requires a transaction."""
        objects = self._history.objects
        self._writers = {
            path: self._writers.get(path) or TabWriter(objects.contents)
            for path in self.notebooks
            # An excluded notebook stays out of the store when it is open, too.
            if (entry := objects.trees.find_entry(tree_ref, path)) and not get_skip_reason(entry)
        }
        self._base_refs = {p: base for p, base in self._base_refs.items() if p in self._writers}
        return {
            path: writer.write_notebook(self.notebooks[path].notebook)
            for path, writer in self._writers.items()
        }

    def find_disk_write(self, path: str, tree_ref: Ref) -> tuple[Ref, Ref] | None:
        """Return the file that the tab knows and the file in the tree, if they differ."""
        objects, file_bytes = self._history.objects, self.notebooks[path].file_bytes
        entry = objects.trees.find_entry(tree_ref, path)
        if file_bytes is None or not entry or entry.kind != EntryKind.FILE:
            return None
        cached = self._base_refs.get(path)
        if not cached or cached[0] is not file_bytes or cached[1] != objects.store.epoch:
            ref = objects.contents.put(file_bytes, notebook=True)
            cached = self._base_refs[path] = file_bytes, objects.store.epoch, ref
        refs = cached[2], entry.ref
        if len(file_bytes) == entry.size and objects.contents.has_same_bytes(*refs):
            return None
        return refs if refs[0] != refs[1] and all(map(objects.get_outline, refs)) else None

    def apply_disk_write(
        self, path: str, tree_ref: Ref, base_ref: Ref, disk_ref: Ref, tab_ref: Ref
    ) -> None:
        """Merge a write to the file into its tab. Waits for the browser."""
        history, document = self._history, self.notebooks[path]
        merged = merge_disk_write(
            history.objects, path, tree_ref, base_ref, tab_ref, document.notebook
        )
        file_bytes = history.objects.contents.get(disk_ref)
        for failure in history.backends.tabs.write_notebook(path, document, merged, file_bytes):
            history.report_failure(failure)
