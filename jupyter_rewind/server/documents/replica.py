"""The server's replica of one tab's unshared notebook."""

import asyncio
import hashlib
import json
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from jupyter_ydoc.ynotebook import YNotebook

from jupyter_rewind.history.edit_log import CellPart, EditEvent
from jupyter_rewind.server.documents.consistency import (
    compute_checksum,
    contains_state,
    read_state_vector,
)
from jupyter_rewind.server.documents.messages import NotebookReport
from jupyter_rewind.server.documents.yjs_notebook import PatchResult, YjsNotebook
from jupyter_rewind.server.documents.yjs_values import Json


class Replica:
    """A Yjs document that follows a tab's reports, and the file that the tab last loaded."""

    def __init__(self, report: NotebookReport) -> None:
        self.notebook = _create_notebook()
        self.file_hash: str | None = None
        self.file_bytes = b""
        self.last_edit_time = time.monotonic() if report.dirty else 0.0
        self.has_user_edits = report.dirty
        """Whether the user has changed a cell since the tab last loaded or saved."""
        self._report = report
        self._verified_report: NotebookReport | None = None

    def apply_report(
        self, report: NotebookReport, update: bytes, events: Iterable[EditEvent]
    ) -> None:
        """Apply the tab's Yjs `update`, to a new document if it is a full update."""
        if report.is_full_update and report is not self._report:
            self.notebook.close()
            self.notebook = _create_notebook()
        self._report = report
        self.notebook.document.ydoc.apply_update(update)
        for event in events:
            if event.cell:
                self.last_edit_time = time.monotonic()
                is_content = event.part in (CellPart.SOURCE, CellPart.POSITION)
                self.has_user_edits |= event.by_user and is_content
        self.has_user_edits &= report.dirty

    async def refresh_file_bytes(self, file: Path, hash_algorithm: str) -> None:
        """Update `file_bytes` if the tab has loaded or saved `file` since the previous report."""
        report = self._report
        if self.file_hash == report.file_hash or self._has_unacknowledged_patch():
            return

        def read_matching_file() -> bytes | None:
            with suppress(OSError):
                content = file.read_bytes()
                # Jupytext puts the hash of a paired text file before that of the notebook.
                content_hash = hashlib.new(hash_algorithm, content).hexdigest()
                if (report.file_hash or "").endswith(content_hash):
                    return content
            return None

        content = await asyncio.to_thread(read_matching_file)
        self.file_hash = report.file_hash
        if content is not None:
            self.file_bytes = content
        elif not report.dirty:
            # The file has changed again. The tab holds what it saved, which is the merge base.
            self.file_bytes = json.dumps(await self.notebook.read()).encode()

    async def is_consistent(self) -> bool:
        """Return whether the replica holds all that the tab held at its last report."""
        cells = (await self.notebook.read())["cells"]
        report = self._report
        if report is self._verified_report:
            return True
        if contains_state(self.notebook.document.ydoc, report.state) and (
            self._has_unacknowledged_patch() or compute_checksum(cells) == report.checksum
        ):
            self._verified_report = report
        return report is self._verified_report

    async def apply_patch(self, before: Json, after: Json) -> tuple[bytes, PatchResult]:
        """Patch the replica, and also return the Yjs update that patches the tab."""
        await self.notebook.read()
        doc = self.notebook.document.ydoc
        state = doc.get_state()
        result = await self.notebook.apply_patch(before, after)
        return doc.get_update(state), result

    def _has_unacknowledged_patch(self) -> bool:
        doc = self.notebook.document.ydoc
        reported_clock = self._report.get_clock(doc.client_id)
        return read_state_vector(doc).get(doc.client_id, 0) > reported_clock


def _create_notebook() -> YjsNotebook:
    document = YNotebook()
    # Tracking an unused origin disables undo, whose stack would retain every cleared output.
    document.undo_manager.include_origin("nobody")
    return YjsNotebook(document, is_replica=True)
