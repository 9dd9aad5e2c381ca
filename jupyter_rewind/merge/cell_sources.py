"""Merging the source of a cell by lines."""

from functools import cache, partial
from typing import Any

from jupyter_rewind.history.cell_history import NotebookVersion
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.merge.base import NotebookBase
from jupyter_rewind.merge.hunks import TextMerge, TextMerger
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.merge.unit import UnitMerge
from jupyter_rewind.notebook.outline import get_language_name
from jupyter_rewind.text.syntax import PYTHON, check_merged_text


class SourceMerger:
    """Merges the sources of the notebook `path`. It loads a version only for such a merge."""

    def __init__(self, objects: ObjectStore, path: str, base: NotebookBase, policy: Policy) -> None:
        self._path, self._base, self._policy = path, base, policy
        self._read_notebook = cache(objects.open_notebook)

    def merge_source(self, key: int, change_key: str, unit_merge: UnitMerge) -> TextMerge | None:
        """Return the merge of our cell `key`, or None if the cell is one unit.

        It is one if its type or attachments differ, or if deleting it is in question.
        """
        ours, theirs = self._base.ours, self._base.theirs
        if key in theirs.cells and not self._has_same_type(key, theirs):
            return None
        notebook = self._read_notebook(ours.file.displayed_ref or "")
        is_code = self._read_cell(key, ours).get("cell_type") == "code"
        language = PYTHON if is_code and get_language_name(notebook) == "python" else None
        # These cells stay whatever the merge does, and so do the names that they define.
        context = (
            cell.text
            for other_key, cell in ours.cells.items()
            if other_key != key
            and cell.source == getattr(theirs.cells.get(other_key), "source", None)
        )
        check_text = partial(check_merged_text, language, context=context)
        merger = TextMerger(
            self._path, change_key, self._policy, unit_merge.foreign_edit, check_text
        )
        lines = self._base.get_lines(key)
        merge = merger.merge_texts(lines, [text or "" for text in lines.values])
        is_deletion = key not in theirs.cells and merge.is_whole_deletion(unit_merge.foreign_edit)
        return None if is_deletion else merge

    def find_version(self, key: int, text: str) -> NotebookVersion | None:
        """Return their version if the cell has `text` there, or else the last that has it."""
        for version in (self._base.theirs, *reversed(self._base.versions)):
            cell = version.cells.get(key)
            if cell and cell.text == text and self._has_same_type(key, version):
                return version
        return None

    def _has_same_type(self, key: int, version: NotebookVersion) -> bool:
        """Return whether the cell has our type and attachments in `version`."""
        ours, other = self._read_cell(key, self._base.ours), self._read_cell(key, version)
        names = "cell_type", "attachments"
        return all((ours.get(name) or None) == (other.get(name) or None) for name in names)

    def _read_cell(self, key: int, version: NotebookVersion) -> dict[str, Any]:
        ref = version.get_cell_ref(key)
        cell: dict[str, Any] = self._read_notebook(ref.notebook)["cells"][ref.cell_index]
        return cell
