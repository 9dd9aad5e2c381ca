"""Telling the user that a plan writes a version in which `forget --text` left its mask."""

from collections.abc import Iterator

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.forgetting import ForgetTextCode
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.history.redaction import MASK, TextPattern
from jupyter_rewind.history.text_search import StoredTextSearch
from jupyter_rewind.merge.changes import ChangeKind
from jupyter_rewind.merge.plan import Plan
from jupyter_rewind.storage.tree import EntryKind, TreeEntry


def iter_mask_notes(locked: LockedWorkspace, plan: Plan) -> Iterator[Diagnostic]:
    """Yield a note with the files and notebooks that `plan` gives a mask which they lack now."""
    if not locked.recorder.secrets.forgotten:
        return
    search = StoredTextSearch(locked.objects.contents, TextPattern(MASK))

    def has_mask(entry: TreeEntry | None) -> bool:
        return bool(entry and entry.kind == EntryKind.FILE and search.contains_text([entry.ref]))

    paths = {
        path for path, w in plan.file_writes.items() if has_mask(w.new) and not has_mask(w.old)
    }
    cells = (change for change in plan.changes if change.kind == ChangeKind.CELL)
    paths.update(c.path for c in cells if MASK in (c.new or "") and MASK not in (c.old or ""))
    if paths:
        yield ForgetTextCode.MASK_WRITTEN(mask=MASK, paths=format_list(sorted(paths)))
