"""Trees, notebooks, conversations and namespaces, by ref."""

from collections import deque
from collections.abc import Callable
from functools import lru_cache
from itertools import chain

from jupyter_rewind.history.conversation import Conversation
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.notebook_reader import NotebookReader
from jupyter_rewind.notebook.outline import CellOutline, Notebook, Outline, parse_notebook
from jupyter_rewind.storage.chunk_store import ChunkStore, Ref
from jupyter_rewind.storage.content_store import LIST_KIND, ContentStore
from jupyter_rewind.storage.record_codec import decode_record, encode_record
from jupyter_rewind.storage.table import Table
from jupyter_rewind.storage.tree import TreeStore

_ERROR_PREFIX = "!"


class ObjectStore:
    """The immutable objects of a chunk store, with caches of their decoded forms."""

    def __init__(self, store: ChunkStore) -> None:
        self.store = store
        self.contents = ContentStore(store)
        self.trees = TreeStore(store)
        self.notebooks = NotebookReader(self.contents)
        self.outlines = Table(store.database, "outlines", str, str)
        """By notebook ref, the ref of its outline, or `!` and the parse error."""
        self.mask_calls: Callable[[Conversation, bytes], Conversation] = lambda record, _: record
        """Gets a conversation and its JSON, and returns it without secrets in its tool calls."""
        self.get_outline = lru_cache(64)(self._read_outline)
        self.get_namespace = lru_cache(32)(self._read_namespace)
        self._recent_conversations: deque[tuple[Ref, Conversation, int]] = deque(maxlen=4)
        self._get_cells = lru_cache(20_000)(self._read_cells)
        self._put_cell = lru_cache(20_000)(lambda cell, _epoch: store.put(encode_record(cell)))

    def read_notebook(self, ref: Ref) -> Notebook:
        """Return the notebook as nbformat, or raise `ValueError`."""
        return parse_notebook(self.contents.get(ref))

    def open_notebook(self, ref: Ref) -> Notebook:
        """Like `read_notebook`, for a caller that reads few cells. Each is parsed on access."""
        return self.notebooks.open_notebook(ref)

    def get_parse_error(self, ref: Ref) -> str:
        """Return why `get_outline` returned None for `ref`."""
        return (self.outlines.get(ref) or "").removeprefix(_ERROR_PREFIX)

    def get_conversation(self, ref: Ref | None) -> Conversation:
        """Return the conversation `ref`, or an empty one for None."""
        if not ref:
            return Conversation()
        for cached_ref, conversation, _ in self._recent_conversations.copy():
            if cached_ref == ref:
                return conversation
        conversation = decode_record(self.contents.get(ref), Conversation)
        self._recent_conversations.append((ref, conversation, self.store.epoch))
        return conversation

    def read_text(self, ref: Ref) -> str:
        """Return a string that `put` stored."""
        return decode_record(self.contents.get(ref), str)

    def put(self, record: Conversation | Namespace | str) -> Ref:
        """Store `record` as JSON, and return its ref."""
        if not isinstance(record, Conversation):
            return self.contents.put(encode_record(record))
        # A long conversation is stored several times in a turn, mostly unchanged.
        with self.store.transaction():
            for ref, conversation, epoch in self._recent_conversations.copy():
                if (conversation, epoch) == (record, self.store.epoch):
                    return ref
            data = encode_record(record)
            if (masked := self.mask_calls(record, data)) is not record:
                record, data = masked, encode_record(masked)
            ref = self.contents.put(data)
            self._recent_conversations.append((ref, record, self.store.epoch))
            return ref

    def _read_namespace(self, ref: Ref) -> Namespace:
        return decode_record(self.contents.get(ref), Namespace)

    def _read_outline(self, ref: Ref) -> Outline | None:
        """Return the outline of `ref`, or None if that is not a notebook.

        Outlines are stored with one chunk for each cell, so storing or loading a version costs
        only the cells that changed.
        """
        if not (stored := self.outlines.get(ref)):
            return self._derive_outline(ref)
        if stored.startswith(_ERROR_PREFIX):
            return None
        header, *cells = self._get_cells(stored)
        return Outline(header.metadata, tuple(cells))

    def _derive_outline(self, ref: Ref) -> Outline | None:
        try:
            outline = self.notebooks.parse_outline(ref)
        except ValueError as error:
            self.outlines.put(ref, f"{_ERROR_PREFIX}{error}")
            return None
        header = CellOutline(None, "", "", "", outline.metadata)
        with self.store.database.cache_transaction():
            cell_refs = [
                self._put_cell(cell, self.store.epoch) for cell in (header, *outline.cells)
            ]
            self.outlines.put(ref, self.contents.concatenate_refs(cell_refs))
        return outline

    def _read_cells(self, ref: Ref) -> tuple[CellOutline, ...]:
        children = self.contents.get_children(ref) or [ref]
        if children[0][0] == LIST_KIND:
            return tuple(chain.from_iterable(map(self._get_cells, children)))
        return tuple(decode_record(data, CellOutline) for data in self.store.iter_chunks(children))
