"""Writing stored contents to a bundle, and noting where they hold a credential."""

from collections.abc import Iterable
from functools import lru_cache

from jupyter_rewind.engine.bundles.archive import ArchiveWriter
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.notebook.outline import is_notebook, serialize_json
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.content_store import LIST_KIND
from jupyter_rewind.worktree.credential_search import OVERLAP_BYTES, CredentialSearch


class ContentExporter:
    """Adds each content and chunk to `archive` once. `search` is None to allow credentials."""

    def __init__(
        self, objects: ObjectStore, archive: ArchiveWriter, search: CredentialSearch | None
    ) -> None:
        self._objects, self._archive, self._search = objects, archive, search
        self._read_chunk = lru_cache(2)(objects.store.get)
        self._add_stored_node = lru_cache(4096)(self._read_stored_node)
        self._chunk_indices: dict[Ref, int] = {}
        self._content_indices: dict[Ref, int] = {}
        self._generated_indices: dict[tuple[int, ...], int] = {}
        self._searched_pairs: set[tuple[Ref | None, Ref]] = set()
        self._searched_chunks: set[int] = set()
        self.variable_chunks: dict[Ref, int] = {}
        self.credential_locations: dict[str, str] = {}
        """By file or other object, the first position at which it holds a credential."""

    def add_stored_content(self, ref: Ref, name: str, when: str) -> int:
        """Return the index of the content `ref`. `name` and `when` identify it in a message."""
        if ref not in self._content_indices:
            chunks, _, has_credential = self._add_stored_node(ref, None)
            if has_credential and name not in self.credential_locations:
                self.add_location(name, f"{self._locate_credential(ref, name)} {when}")
            self._content_indices[ref] = self._archive.add_content(chunks)
        return self._content_indices[ref]

    def add_variable_chunks(self, group: Ref, refs: Iterable[Ref], name: str, when: str) -> None:
        """Add the chunks `refs` of a group of variables."""
        # The group's own chunk lists the others, and has a random `token` for each class.
        if group not in self.variable_chunks:
            self.variable_chunks[group] = self._archive.add_chunk(self._read_chunk(group))
        new_refs = [ref for ref in refs if ref not in self.variable_chunks]
        chunks, has_credential = self._add_stored_chunks(new_refs)
        if has_credential:
            self.add_location(name, f"{name} {when}")
        self.variable_chunks |= zip(new_refs, chunks, strict=True)
        self._archive.count_bytes(chunks)

    def add_record(self, data: bytes, name: str) -> int:
        """Return the index of a content that has `data` as its only chunk."""
        return self.add_content([self.add_chunk(data, name)])

    def add_chunk(self, data: bytes, name: str) -> int:
        """Return the index of the chunk `data`, which is part of the object `name`."""
        if (index := self._archive.add_chunk(data)) not in self._searched_chunks:
            self._searched_chunks.add(index)
            self.search_text(data, name)
        return index

    def add_content(self, chunks: list[int]) -> int:
        """Return the index of the content that consists of `chunks`."""
        if (key := tuple(chunks)) not in self._generated_indices:
            self._generated_indices[key] = self._archive.add_content(chunks)
        return self._generated_indices[key]

    def search_text(self, data: bytes, name: str, description: str | None = None) -> None:
        """Note the object `name` if `data` holds a credential."""
        if self._search and self._search.find_offset(data) is not None:
            self.add_location(name, description or name)

    def add_location(self, name: str, description: str) -> None:
        """Note that the object `name` holds a credential, unless credentials are allowed."""
        if self._search:
            self.credential_locations.setdefault(name, description)

    def _read_stored_node(self, ref: Ref, previous: Ref | None) -> tuple[list[int], Ref, bool]:
        """Return what `_add_stored_chunks` does for the content `ref`, and its last chunk between.

        Versions of a file share most list nodes, so `_add_stored_node` caches this.
        """
        children = self._objects.contents.get_children(ref) or [ref]
        if all(child[0] != LIST_KIND for child in children):
            chunks, has_credential = self._add_stored_chunks(children, previous)
            return chunks, children[-1], has_credential
        chunks, has_credential = [], False
        for child in children:
            child_chunks, previous, is_found = self._add_stored_node(child, previous)
            chunks += child_chunks
            has_credential |= is_found
        return chunks, previous or ref, has_credential

    def _add_stored_chunks(
        self, refs: Iterable[Ref], previous: Ref | None = None
    ) -> tuple[list[int], bool]:
        """Return the index of each chunk, and whether a part not seen before has a credential.

        `previous` is the chunk before the first, in which a credential may begin.
        """
        chunks, has_credential = [], False
        for ref in refs:
            if self._search and (previous, ref) not in self._searched_pairs:
                overlap = self._read_chunk(previous)[-OVERLAP_BYTES:] if previous else b""
                if self._search.find_offset(overlap + self._read_chunk(ref)) is None:
                    self._searched_pairs.add((previous, ref))
                else:
                    has_credential = True
            if ref not in self._chunk_indices:
                self._chunk_indices[ref] = self._archive.add_chunk(self._read_chunk(ref))
            chunks.append(self._chunk_indices[ref])
            previous = ref
        return chunks, has_credential

    def _locate_credential(self, ref: Ref, name: str) -> str:
        """Return `name` with the cell or line of a credential in the content `ref`."""
        assert self._search
        find_offset = self._search.find_offset
        if is_notebook(name) and self._objects.get_outline(ref):
            cells = enumerate(self._objects.read_notebook(ref)["cells"], 1)
            numbers = (n for n, cell in cells if find_offset(serialize_json(cell)) is not None)
            return next((f"{name} cell {number}" for number in numbers), name)
        line_number, overlap = 1, b""
        for chunk in self._objects.contents.iter_chunks(ref):
            data = overlap + chunk
            if (offset := find_offset(data)) is not None:
                return f"{name} line {line_number + data.count(b'\n', 0, offset)}"
            line_number += data[:-OVERLAP_BYTES].count(b"\n")
            overlap = data[-OVERLAP_BYTES:]
        return name
