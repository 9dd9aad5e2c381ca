"""Storing the contents of a bundle, as the scanner, a tab or a kernel would have."""

from collections.abc import Iterator
from functools import cache

from jupyter_rewind.diagnostics.bundles import DefectCode, ImportCode
from jupyter_rewind.engine.bundles.archive import ArchiveReader, InvalidBundleError
from jupyter_rewind.engine.bundles.manifest import BundleMessage
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.conversation import Conversation, Message
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.notebook_reader import MAX_NOTEBOOK_BYTES
from jupyter_rewind.notebook.outline import parse_notebook, serialize_json
from jupyter_rewind.storage.chunk_store import KERNEL_KINDS, Ref, compute_ref
from jupyter_rewind.storage.record_codec import decode_record

_UNTRUSTED_NAMESPACE = Namespace(missing="they were imported without --trust")
_UNEXPORTED_NAMESPACE = Namespace(missing="they are not in the bundle that this history came from")


class _ChunkStream:
    """Reads a sequence of chunks as one file."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._pending = filter(None, chunks), memoryview(b"")

    def readinto(self, buffer: memoryview) -> int:
        self._pending = self._pending or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._pending))
        buffer[:count], self._pending = self._pending[:count], self._pending[count:]
        return count


class ContentImporter:
    """Stores each content once, inside the import's transaction, and returns its ref."""

    def __init__(self, locked: LockedWorkspace, archive: ArchiveReader, *, trust: bool) -> None:
        self._objects, self._archive, self._trust = locked.objects, archive, trust
        self._max_added_bytes = locked.store.added_bytes + locked.quota.get_remaining_bytes()
        self._variable_refs: set[Ref] = set()
        self._messages: dict[bytes, Message] = {}
        """By line, those of the last conversation, which the next one mostly repeats."""
        self.store_file = cache(self._store_file)
        self.store_tab = cache(self._store_tab)
        self.store_text = cache(self._store_text)
        self.store_conversation = cache(self._store_conversation)
        self.store_namespace = cache(self._store_namespace)

    def check_quota(self) -> None:
        """Raise `RewindError` if the import has filled the store."""
        if self._objects.store.added_bytes > self._max_added_bytes:
            raise RewindError(ImportCode.OVER_QUOTA())

    def _store_file(self, index: int | None, is_notebook: bool) -> Ref:
        def iter_chunks() -> Iterator[bytes]:
            for chunk in self._archive.iter_content(index):
                self.check_quota()
                yield chunk

        return self._objects.contents.put_file(_ChunkStream(iter_chunks()), notebook=is_notebook)

    def _store_tab(self, index: int) -> Ref:
        """Only a tab's `trusted` flags are honored, so a file keeps its bytes."""
        data = self._archive.read_content(index, MAX_NOTEBOOK_BYTES)
        try:
            notebook = parse_notebook(data)
            metadata = [] if self._trust else [c.get("metadata") or {} for c in notebook["cells"]]
            if sum(bool(fields.pop("trusted", False)) for fields in metadata):
                data = serialize_json(notebook) + b"\n"
        except ValueError, TypeError, AttributeError, RecursionError:
            raise InvalidBundleError(DefectCode.RECORD_MALFORMED(kind="notebook")) from None
        return self._objects.contents.put(data, notebook=True)

    def _store_text(self, index: int) -> Ref:
        return self._objects.put(_decode_record(self._archive.read_content(index), str, "prompt"))

    def _store_conversation(self, index: int) -> Ref:
        lines = self._archive.read_content(index).splitlines()
        previous = self._messages
        self._messages = {line: previous.get(line) or _decode_message(line) for line in lines}
        return self._objects.put(Conversation(tuple(map(self._messages.__getitem__, lines))))

    def _store_namespace(self, index: int | None) -> Ref:
        if index is None or not self._trust:
            return self._objects.put(
                _UNEXPORTED_NAMESPACE if index is None else _UNTRUSTED_NAMESPACE
            )
        namespace = _decode_record(self._archive.read_content(index), Namespace, "namespace")
        if any(v.group and v.group not in namespace.groups for v in namespace.variables.values()):
            raise InvalidBundleError(DefectCode.BROKEN_REFERENCE(kind="variable"))
        for ref in (ref for refs in namespace.groups.values() for ref in refs):
            if ref not in self._variable_refs:
                self._variable_refs.add(ref)
                self._store_variable_chunk(ref)
        return self._objects.put(namespace)

    def _store_variable_chunk(self, ref: Ref) -> None:
        """Store a kernel's chunk under its own ref, which the pickles contain."""
        store, index = self._objects.store, self._archive.manifest.variable_chunks.get(ref)
        if index is None or not ref.startswith(tuple(KERNEL_KINDS)):
            raise InvalidBundleError(DefectCode.BROKEN_REFERENCE(kind="chunk"))
        data = self._archive.read_chunk(index)
        if compute_ref(data, ref[0]) != ref:
            raise InvalidBundleError(DefectCode.HASH_MISMATCH(index=index))
        # xxh3 is not collision resistant, so equal refs do not prove equal bytes.
        if not store.find_missing([ref]) and store.get(ref) != data:
            raise InvalidBundleError(DefectCode.HASH_COLLISION(index=index))
        store.put(data, ref[0])
        self.check_quota()


def _decode_message(line: bytes) -> Message:
    message = _decode_record(line, BundleMessage, "message")
    return Message(message.id, message.role, message.content, message.summary)


def _decode_record[T](data: bytes, record_type: type[T], kind: str) -> T:
    try:
        return decode_record(data, record_type)
    except ValueError, RecursionError:
        raise InvalidBundleError(DefectCode.RECORD_MALFORMED(kind=kind)) from None
