"""`cat`: the stored bytes of a file or a cell, in pages."""

from itertools import islice

from jupyter_rewind.api.inspection import CatRequest, ContentPage
from jupyter_rewind.diagnostics.inspection import ContentCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.inspection.paths import (
    find_cell_index,
    find_former_path,
    find_stored_file,
    resolve_path,
    split_unit_name,
)
from jupyter_rewind.engine.revisions import resolve_revision
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.record_store import MAX_KEY
from jupyter_rewind.history.state import PathVersion, get_path_version, read_outline
from jupyter_rewind.storage.chunk_store import Ref

PAGE_BYTES = 8 << 20
"""A page ends with the chunk that reaches this size."""
_MAX_PAGE_CHUNK_COUNT = 10_000


def read_content_page(history: HistoryReader, request: CatRequest) -> ContentPage:
    """Return the page at `request.cursor`, which is the index of a chunk."""
    objects = history.objects
    checkpoint = resolve_revision(history, request.rev, request.thread, request.notebook)
    snapshot, seq = history.records.get_snapshot(checkpoint), checkpoint.seq
    typed_path, cell = split_unit_name(request.path)
    path = resolve_path(history, typed_path, request.folder)
    stored_path = find_stored_file(objects, snapshot, path) or find_stored_file(
        objects, snapshot, find_former_path(history, snapshot, path)
    )
    if not stored_path:
        raise RewindError(ContentCode.PATH_NOT_FOUND(path=path, seq=seq))
    version = get_path_version(objects, snapshot, stored_path)
    if cell is not None:
        if not (outline := read_outline(objects, stored_path, version.displayed_ref)):
            raise RewindError(ContentCode.NOT_A_NOTEBOOK(path=path, cell=cell))
        text = outline.cells[find_cell_index(outline.cells, path, cell)].text
        data = text.encode(errors="backslashreplace")
        return ContentPage(seq, stored_path, data, len(data))
    ref, size = _select_content(objects, stored_path, version)
    cursor = request.cursor
    leaves = objects.contents.iter_leaves(ref)
    end = cursor + _MAX_PAGE_CHUNK_COUNT + 1
    if not (refs := list(islice(leaves, cursor, end)) if 0 <= cursor < end < MAX_KEY else []):
        raise UsageError(ContentCode.CURSOR_INVALID(cursor=cursor))
    chunks, byte_count = [], 0
    for chunk in objects.store.iter_chunks(refs[:_MAX_PAGE_CHUNK_COUNT]):
        chunks.append(chunk)
        if (byte_count := byte_count + len(chunk)) >= PAGE_BYTES:
            break
    next_cursor = cursor + len(chunks) if len(chunks) < len(refs) else None
    return ContentPage(seq, stored_path, b"".join(chunks), size, next_cursor)


def _select_content(objects: ObjectStore, path: str, version: PathVersion) -> tuple[Ref, int]:
    """Return the ref and size of the file or, if it had unsaved changes, of its tab."""
    assert version.entry
    if version.tab_ref:
        saved, shown = (read_outline(objects, path, r) for r in (version.disk_ref, version.tab_ref))
        if saved and shown and saved.get_content_key() != shown.get_content_key():
            return version.tab_ref, sum(map(len, objects.contents.iter_chunks(version.tab_ref)))
    return version.entry.ref, version.entry.size
