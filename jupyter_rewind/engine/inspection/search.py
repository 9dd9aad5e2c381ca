"""Finding text in the prompts, changes, replies and outputs of checkpoints.

Replies and outputs are read from the conversations and notebooks themselves. So they are found in
any store, and there is no index that `forget` would have to erase.
"""

from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from typing import Any
from weakref import WeakKeyDictionary

from jupyter_rewind.api.results import SearchMatch
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.inspection.replies import ReplyFinder
from jupyter_rewind.errors import DamagedError
from jupyter_rewind.history.change_index import ChangeIndex
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.records import Checkpoint
from jupyter_rewind.history.state import get_path_version
from jupyter_rewind.notebook.outline import is_notebook
from jupyter_rewind.notebook.output_text import extract_output_text
from jupyter_rewind.storage.chunk_store import Ref

_MAX_CACHED_LENGTH = 20_000_000
_CACHE_ENTRY_OVERHEAD = 150
_EXCERPT_MARGIN = 40


class _TextCache:
    """Texts by the refs or digest that they derive from, up to a total length."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self._length = 0

    def add_text(self, key: str, text: str) -> str:
        """Store `text`, and return it."""
        if self._length > _MAX_CACHED_LENGTH:
            self.texts, self._length = {}, 0
        self.texts[key] = text
        self._length += len(text) + _CACHE_ENTRY_OVERHEAD
        return text


# The panel searches at each keystroke.
_CACHES: WeakKeyDictionary[ObjectStore, _TextCache] = WeakKeyDictionary()


class CheckpointSearch:
    """Finds `text`, ignoring case.

    It is fastest from the newest checkpoint back, whose conversation and notebook hold most of the
    earlier text.
    """

    def __init__(self, history: HistoryReader, text: str) -> None:
        self._history, self._objects, self._query = history, history.objects, text.casefold()
        self._replies, self._index = ReplyFinder(history), ChangeIndex(history.objects)
        self._cache = _CACHES.setdefault(history.objects, _TextCache())

    def find_match(self, checkpoint: Checkpoint) -> SearchMatch | None:
        """Return the first match in `checkpoint`, or None."""
        for field, candidate in self._iter_texts(checkpoint):
            if self._query in candidate.casefold():
                return SearchMatch(field, _extract_excerpt(candidate, self._query))
        return None

    def _iter_texts(self, checkpoint: Checkpoint) -> Iterator[tuple[Any, str]]:
        yield "prompt", checkpoint.prompt
        yield "label", checkpoint.label
        for field, ref in (("prompt", checkpoint.text), ("changes", checkpoint.words)):
            if ref:
                yield field, self._read_text(ref)
        if checkpoint.kind.is_turn:
            # A damaged notebook or conversation must not hide the other matches.
            with suppress(DamagedError):
                yield "reply", self._replies.find_reply(checkpoint)
                for before, after in self._iter_notebook_versions(checkpoint):
                    yield from (("output", text) for text in self._iter_new_outputs(before, after))

    def _read_text(self, ref: Ref) -> str:
        cache = self._cache
        return cache.texts.get(ref) or cache.add_text(ref, self._objects.read_text(ref))

    def _iter_notebook_versions(self, turn: Checkpoint) -> Iterator[tuple[Ref | None, Ref]]:
        """Yield each notebook that `turn` changed, before and after it."""
        if not (paths := list(filter(is_notebook, turn.paths))):
            return
        start, end = map(self._history.records.snapshots.get, (turn.snapshot, turn.end or 0))
        if not (start and end):
            return
        for path in paths:
            before, after = (
                get_path_version(self._objects, snapshot, path).displayed_ref
                for snapshot in (start, end)
            )
            if after and after != before:
                yield before, after

    def _iter_new_outputs(self, before: Ref | None, after: Ref) -> Iterator[str]:
        """Yield the texts of the outputs that `after` has and `before` lacks, if any can match."""
        edited_text = self._read_edited_outputs(before, after) if before else None
        if edited_text is not None and self._query not in edited_text.casefold():
            return
        old_digests = set(self._iter_output_digests(before))
        for digest in self._iter_output_digests(after):
            if digest not in old_digests:
                yield self._read_output(after, digest)

    def _read_edited_outputs(self, before: Ref, after: Ref) -> str | None:
        """Return the outputs of the cells that differ, or None unless the index lists those."""
        if (text := self._cache.texts.get(before + after)) is not None:
            return text
        if not (edits := self._index.load_cell_edits([(before, after)]).get((before, after))):
            return None
        texts = (self._read_output(after, cell.outputs) for _, cell in edits.cells)
        return self._cache.add_text(before + after, "\n".join(texts))

    def _iter_output_digests(self, notebook: Ref | None) -> Iterator[str]:
        outline = self._objects.get_outline(notebook) if notebook else None
        return map(attrgetter("outputs"), outline.cells if outline else ())

    def _read_output(self, notebook: Ref, digest: str) -> str:
        """Return the text of the outputs `digest`, and cache all others that `notebook` has."""
        cache = self._cache
        if (text := cache.texts.get(digest)) is not None:
            return text
        cells = self._objects.open_notebook(notebook)["cells"]
        digests = list(self._iter_output_digests(notebook))
        for index, other in enumerate(digests):
            if other not in cache.texts and other != digest:
                cache.add_text(other, extract_output_text(cells[index]))
        return cache.add_text(digest, extract_output_text(cells[digests.index(digest)]))


def _extract_excerpt(text: str, query: str) -> str:
    """Return the part of a line around the first match of the case-folded `query`."""
    first_line = query.partition("\n")[0]
    line = next((line for line in text.split("\n") if first_line in line.casefold()), "").strip()
    # Folding can lengthen a line, so the position is approximate.
    position = max(line.casefold().find(first_line), 0)
    start = max(min(position, len(line) - len(first_line)) - _EXCERPT_MARGIN, 0)
    end = position + len(first_line) + _EXCERPT_MARGIN
    return f"{'…' if start else ''}{line[start:end]}{'…' if end < len(line) else ''}"
