"""Detecting an agent's edit of a shared document from its content."""

from collections.abc import Collection, Sequence

from jupyter_rewind.history.edit_log import CellPart, EditEvent
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.state import State
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.tree import EntryKind


def has_foreign_edit(
    objects: ObjectStore, baseline: State, path: str, tab_ref: Ref, events: Sequence[EditEvent]
) -> bool:
    """Return whether a shared document's sources differ from `baseline` where no user typed.

    Events do not decide that. It can change with no tab open to report the author, and a tab
    that reconnects reports, at any later time, each of its cells as inserted by the server.
    """
    typed_ids = {event.cell for event in events if event.by_user}
    if old_ref := baseline.tabs.get(path):
        foreign = [event for event in events if not event.by_user]
        new_ids = _list_cell_ids(objects, tab_ref) - _list_cell_ids(objects, old_ref)
        if any(event.cell in new_ids for event in foreign):
            return True
        typed_ids -= {event.cell for event in foreign if event.part == CellPart.SOURCE}
    elif events and all(event.by_user for event in events):
        return False
    else:
        entry = objects.trees.find_entry(baseline.files, path)
        old_ref = entry.ref if entry and entry.kind == EntryKind.FILE else None
    return old_ref is not None and (
        list_sources(objects, old_ref, typed_ids) != list_sources(objects, tab_ref, typed_ids)
    )


def _list_cell_ids(objects: ObjectStore, notebook_ref: Ref) -> set[str | None]:
    outline = objects.get_outline(notebook_ref)
    return {cell.id for cell in outline.cells} if outline else set()


def list_sources(
    objects: ObjectStore, notebook_ref: Ref, excluded_ids: Collection[str]
) -> list[str]:
    """Return each source that is not empty, apart from cells in `excluded_ids`."""
    outline = objects.get_outline(notebook_ref)
    cells = outline.cells if outline else ()
    # JupyterLab gives an empty notebook an empty cell.
    return [cell.text for cell in cells if cell.text and cell.id not in excluded_ids]
