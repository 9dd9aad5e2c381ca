"""Rewriting a timeline, so that a paired notebook also has the edits of its text file."""

from collections.abc import Callable, Iterable, Iterator
from copy import replace
from functools import lru_cache
from typing import NamedTuple

from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.records import Snapshot
from jupyter_rewind.history.state import PathVersion, get_path_version, read_outline
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.history.tree_editor import ScratchObjects, TreeEditor
from jupyter_rewind.notebook.composition import serialize_notebook_file
from jupyter_rewind.notebook.outline import serialize_json
from jupyter_rewind.notebook.pairing import CellInput, Pair, list_inputs, replace_inputs
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.text.clean_merge import merge_texts

# Lines of their own, so that edits of neighboring cells do not touch.
_CELL_START, _CELL_END = "\0start ", "\n\0end\n"

type Inputs = list[CellInput]


class _PairVersion(NamedTuple):
    notebook: PathVersion
    displayed_ref: Ref
    text_ref: Ref


class PairHistory:
    """The cells that the two files of `pair` amount to, when one has edits that the other lacks."""

    def __init__(self, objects: ObjectStore, pair: Pair) -> None:
        self._objects, self._pair = objects, pair
        self._agree = lru_cache(256)(self._compare_inputs)
        self._parse_text = lru_cache(4)(lambda ref: pair.parse_text(read_text(objects, ref)))
        self._list_inputs = lru_cache(4)(lambda ref: list_inputs(objects.read_notebook(ref)))

    def fold_text_edits(
        self, timeline: Timeline, get_previous: Callable[[int], Snapshot | None]
    ) -> Timeline | None:
        """Return `timeline` with the text file's edits in the notebook, under their authors.

        Return None if the notebook cannot hold all edits of both. `get_previous` returns the
        snapshot before an id, which shows which file was ahead when `timeline` starts.
        """
        pair, objects = self._pair, ScratchObjects(timeline.objects)
        if not self._has_notebook_throughout(timeline):
            return None
        earlier = list(self._iter_until_agreement(timeline.snapshots[0], get_previous))[::-1]
        states = list(self._iter_inputs([*earlier, *timeline.snapshots]))[len(earlier) :]
        if not all(is_known for is_known, _, _ in states):
            return None
        snapshots, authors = [], dict(timeline.authors)
        for snapshot, (_, inputs, has_text_edit) in zip(timeline.snapshots, states, strict=True):
            if has_text_edit:
                author = timeline.get_author(snapshot, pair.text_path)
                authors[snapshot.id, pair.notebook_path] = author
            snapshots.append(
                snapshot if inputs is None else self._set_inputs(objects, snapshot, inputs)
            )
        target = next(snapshot for snapshot in snapshots if snapshot.id == timeline.target.id)
        return replace(
            timeline, objects=objects, snapshots=snapshots, target=target, authors=authors
        )

    def _has_notebook_throughout(self, timeline: Timeline) -> bool:
        """Return whether the notebook exists now, and whenever the text file was edited."""
        objects, text_path, snapshots = self._objects, self._pair.text_path, timeline.snapshots
        refs = [get_path_version(objects, s, text_path).disk_ref for s in snapshots]
        edited = [
            s
            for s, old, new in zip(snapshots[1:], refs, refs[1:], strict=False)
            if new not in (old, None)
        ]
        edited += snapshots[-1:] if refs[-1] else []
        return all(map(self._get_version, edited))

    def _get_version(self, snapshot: Snapshot) -> _PairVersion | None:
        """Return None unless `snapshot` has both files, and the notebook parses."""
        path, objects = self._pair.notebook_path, self._objects
        notebook = get_path_version(objects, snapshot, path)
        text_ref = get_path_version(objects, snapshot, self._pair.text_path).disk_ref
        refs = notebook.disk_ref, notebook.displayed_ref
        if not (text_ref and refs[1] and all(read_outline(objects, path, ref) for ref in refs)):
            return None
        return _PairVersion(notebook, refs[1], text_ref)

    def _compare_inputs(self, text_ref: Ref, notebook_ref: Ref) -> bool:
        text = read_text(self._objects, text_ref)
        return self._pair.has_same_inputs(text, self._objects.read_notebook(notebook_ref))

    def _is_in_sync(self, version: _PairVersion) -> bool:
        """Return whether the text is that of the tab, or of what the tab last saved."""
        refs = version.displayed_ref, version.notebook.disk_ref
        return any(self._agree(version.text_ref, ref) for ref in refs)

    def _iter_until_agreement(
        self, snapshot: Snapshot, get_previous: Callable[[int], Snapshot | None]
    ) -> Iterator[Snapshot]:
        while (version := self._get_version(snapshot)) and not self._is_in_sync(version):
            if not (previous := get_previous(snapshot.id)):
                return
            yield (snapshot := previous)

    def _iter_inputs(
        self, snapshots: Iterable[Snapshot]
    ) -> Iterator[tuple[bool, Inputs | None, bool]]:
        """Yield for each snapshot whether its cells are known, the cells unless they are the
        notebook's, and whether the text file contributed an edit since the previous one."""
        old: _PairVersion | None = None
        inputs: Inputs | None = None
        is_known = True
        for snapshot in snapshots:
            new, has_text_edit = self._get_version(snapshot), False
            if not new:
                inputs, is_known = None, True
            elif not (old and is_known):
                is_known = self._is_in_sync(new)
            elif new.text_ref != old.text_ref or (inputs is not None and new != old):
                is_saved = new.text_ref != old.text_ref and new.notebook.entry != old.notebook.entry
                if is_saved and self._is_in_sync(new):
                    inputs = None
                else:
                    inputs = self._merge_changes(old, new, inputs)
                    is_known, has_text_edit = inputs is not None, new.text_ref != old.text_ref
                    if not is_known or inputs == self._list_inputs(new.displayed_ref):
                        # The text file caught up with the notebook, or the reverse.
                        inputs, has_text_edit = None, False
                        is_known = is_known or self._is_in_sync(new)
            old = new
            yield is_known, inputs, has_text_edit

    def _merge_changes(
        self, old: _PairVersion, new: _PairVersion, inputs: Inputs | None
    ) -> Inputs | None:
        """Apply the changes of both files to `inputs`. Return None if they conflict."""
        merged: str | None = _join_inputs(inputs or self._list_inputs(old.displayed_ref))
        for read, old_ref, new_ref in (
            (self._list_inputs, old.displayed_ref, new.displayed_ref),
            (self._parse_text, old.text_ref, new.text_ref),
        ):
            if merged is not None and old_ref != new_ref:
                base, theirs = _join_inputs(read(old_ref)), _join_inputs(read(new_ref))
                merged = merge_texts(base, merged, theirs)
        return None if merged is None else _split_inputs(merged)

    def _set_inputs(self, objects: ScratchObjects, snapshot: Snapshot, inputs: Inputs) -> Snapshot:
        path, version = self._pair.notebook_path, self._get_version(snapshot)
        assert version and version.notebook.entry
        notebook = replace_inputs(objects.read_notebook(version.displayed_ref), inputs)
        if path in snapshot.tabs:
            ref = objects.contents.put(serialize_json(notebook), notebook=True)
            return replace(snapshot, tabs=snapshot.tabs | {path: ref})
        data, editor = serialize_notebook_file(notebook), TreeEditor(objects, snapshot.files)
        ref = objects.contents.put(data, notebook=True)
        editor.set_entry(path, version.notebook.entry._replace(size=len(data), ref=ref))
        return replace(snapshot, files=editor.save())


def read_text(objects: ObjectStore, ref: Ref) -> str:
    """Return a paired text file with LF line ends. Raise `ValueError` if it is not UTF-8."""
    return objects.contents.get(ref).decode("utf-8-sig").replace("\r\n", "\n")


def _join_inputs(inputs: Inputs) -> str:
    return "".join(f"{_CELL_START}{cell.cell_type}\n{cell.source}{_CELL_END}" for cell in inputs)


def _split_inputs(text: str) -> Inputs:
    parts = (part.removesuffix(_CELL_END).partition("\n") for part in text.split(_CELL_START)[1:])
    return [CellInput(cell_type, source) for cell_type, _, source in parts]
