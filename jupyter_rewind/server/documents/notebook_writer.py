"""Applying a restore or a disk write to open notebooks. For the event loop only."""

import asyncio
import hashlib
from typing import Any

from jupyter_core.utils import ensure_async

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.server import TabCode
from jupyter_rewind.server.documents.open_notebooks import (
    SYNC_TIMEOUT_SECONDS,
    UPDATE_TIMEOUT_SECONDS,
    NotebookTab,
    OpenNotebooks,
)
from jupyter_rewind.server.documents.saved_file import (
    check_saved_file,
    have_equal_cells,
    normalize_notebook,
)
from jupyter_rewind.server.documents.yjs_notebook import YjsNotebook
from jupyter_rewind.server.documents.yjs_values import Json
from jupyter_rewind.server.engine_host import EngineHost


class NotebookWriter:
    """Patches and closes notebooks, keeping the edits that no snapshot holds."""

    def __init__(self, host: EngineHost, contents_manager: Any, notebooks: OpenNotebooks) -> None:
        self._host, self._contents, self._notebooks = host, contents_manager, notebooks

    async def write_notebook(
        self, path: str, before: Json, after: Json, file_bytes: bytes
    ) -> list[Diagnostic]:
        """Patch `path` from `before` to `after`. Return a note for each part that was skipped."""
        with self._notebooks.isolate_errors(path):
            return await self._patch_tabs(path, before, after, file_bytes)
        return [TabCode.UPDATE_FAILED(path=path)]

    async def close_notebook(self, path: str) -> None:
        """Close the tabs of `path`, except those with source text that the last snapshot lacks."""
        notebooks = self._notebooks
        await notebooks.synchronize_tabs()
        if (shared := notebooks.shared.get(path)) and await self._report_edits(path, shared):
            return
        tabs = notebooks.list_tabs(path)
        for index, (tab, replica) in enumerate(notebooks.list_replicas(path)):
            # Any other tab holds only an earlier version of the file.
            may_have_edits = index == 0 or replica.has_user_edits
            if may_have_edits and await self._report_edits(path, replica.notebook):
                tabs.remove(tab)
        # A tab stays open if it has an edit after the clock that was checked.
        reports = [(tab.socket, tab.report) for tab in tabs]
        async with notebooks.rooms.discard_notebook(path):
            for socket, report in reports:
                client, clock = report.client, report.get_clock(report.client)
                notebooks.remove_tab(client)
                request = {"type": "close", "path": path, "client": client, "clock": clock}
                await socket.send_and_wait(request, SYNC_TIMEOUT_SECONDS)

    async def _report_edits(self, path: str, notebook: YjsNotebook) -> bool:
        """Return whether `notebook` has sources that the last snapshot lacks, and tell the user."""
        captured = self._notebooks.last_read.get(path)
        if not captured or _get_sources(await notebook.read()) <= _get_sources(captured.notebook):
            return False
        self._host.report_failure(TabCode.EDITED_DURING_REMOVAL(path=path))
        return True

    async def _patch_tabs(
        self, path: str, before: Json, after: Json, file_bytes: bytes
    ) -> list[Diagnostic]:
        notebooks, notes, kept_numbers = self._notebooks, [], []
        model = await ensure_async(self._contents.get(path, content=False, require_hash=True))
        if path in notebooks.shared:
            notebooks.rooms.set_last_modified(path, model["last_modified"])
        after = await asyncio.to_thread(normalize_notebook, after)
        await notebooks.synchronize_tabs()
        file_hash = hashlib.new(notebooks.hash_algorithm, file_bytes).hexdigest()
        # Jupytext puts the hash of a paired text file before that of the notebook.
        if (model.get("hash") or "").endswith(file_hash):
            file_hash = model["hash"]
        if shared := notebooks.shared.get(path):
            kept_numbers += (await shared.apply_patch(before, after)).kept_cell_numbers
            shared.document.hash = file_hash  # Otherwise a tab's save would find the file changed.

        file = {"hash": file_hash, "last_modified": model["last_modified"].isoformat()}
        patched_tabs = []
        for index, (tab, replica) in enumerate(notebooks.list_replicas(path)):
            base = await replica.notebook.read() if index else before
            if index and replica.has_user_edits and base["cells"] != before["cells"]:
                notes.append(TabCode.OTHER_TAB_KEPT(path=path))
                continue
            update, result = await replica.apply_patch(base, after)
            replica.file_hash, replica.file_bytes = file_hash, file_bytes
            header = {"type": "update", "client": tab.report.client, "file": file}
            tab.socket.send_message(header | {"distrusted": result.distrusted_cell_ids}, update)
            patched_tabs.append(tab)
            kept_numbers += result.kept_cell_numbers

        notary = self._contents.notary
        is_saved, signature = await asyncio.to_thread(check_saved_file, file_bytes, after, notary)
        if signature:
            notary.store.store_signature(signature, notary.algorithm)
        for tab in patched_tabs:
            if not await tab.socket.send_and_wait({"type": "sync"}, UPDATE_TIMEOUT_SECONDS):
                notes.append(TabCode.UNRESPONSIVE(path=path))
            elif is_saved:
                await self._mark_saved(tab, after, file_hash)
        return notes + [TabCode.CELL_KEPT(number=number, path=path) for number in kept_numbers]

    async def _mark_saved(self, tab: NotebookTab, saved: Json, file_hash: str) -> None:
        """Clear the tab's dirty flag if it holds exactly the cells of `saved`."""
        if tab.replica and await self._notebooks.verify_replica(tab):
            current, report = await tab.replica.notebook.read(), tab.report
            if report.file_hash == file_hash and have_equal_cells(current, saved):
                request = {"type": "saved", "client": report.client, "revision": report.revision}
                await tab.socket.send_and_wait(request, SYNC_TIMEOUT_SECONDS)


def _get_sources(notebook: Json) -> set[str]:
    return {cell["source"] for cell in notebook["cells"]}
