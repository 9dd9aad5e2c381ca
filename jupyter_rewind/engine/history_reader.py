"""Read access to one workspace's history, which needs no lock."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.engine.annotations import Annotations
from jupyter_rewind.engine.backends import Backends, ChatBackend
from jupyter_rewind.engine.namespace_tracker import NamespaceTracker
from jupyter_rewind.engine.quota import QuotaTracker
from jupyter_rewind.engine.settings import RewindSettings
from jupyter_rewind.engine.terminal_sessions import TerminalSessions
from jupyter_rewind.history.conversation import Conversation
from jupyter_rewind.history.object_store import ObjectStore
from jupyter_rewind.history.record_store import RecordReader
from jupyter_rewind.history.records import Checkpoint, Snapshot, Thread
from jupyter_rewind.history.thread_kind import ThreadKind, get_thread_kind
from jupyter_rewind.storage.chunk_store import ChunkStore

_BUSY_CHECK_INTERVAL_SECONDS = 0.25


@dataclass(eq=False, repr=False)
class HistoryReader:
    """A workspace's records and objects. It cannot change a record, a file or a kernel's state."""

    root: Path
    settings: RewindSettings
    backends: Backends
    is_served: bool
    """Whether a Jupyter server provides the backends."""
    is_network: bool
    """Whether the store is on a network file system."""
    store: ChunkStore
    objects: ObjectStore
    records: RecordReader
    quota: QuotaTracker
    namespaces: NamespaceTracker
    annotations: Annotations
    on_change: Callable[[], None]
    """Notifies front ends that the list of checkpoints changed."""

    def get_chat_backend(self, thread: str) -> ChatBackend | None:
        """Return the backend of a thread's conversation, or None if only the store holds it."""
        kind = get_thread_kind(thread)
        if kind == ThreadKind.CHAT:
            return self.backends.chats
        if kind == ThreadKind.TERMINAL:
            return TerminalSessions(self.settings.stores_directory, self.objects, self.records)
        if kind in (ThreadKind.AI_MAGIC, ThreadKind.NOTEBOOK_INTELLIGENCE):
            return self.backends.histories
        return None

    def read_conversation(self, thread: Thread) -> Conversation:
        """Return the thread's stored conversation, with its chat's current messages."""
        stored = self.objects.get_conversation(thread.conversation)
        backend = self.get_chat_backend(thread.name)
        messages = backend.read_messages([thread.name]).get(thread.name) if backend else None
        return stored if messages is None else replace(stored, messages=messages)

    def read_prompt(self, checkpoint: Checkpoint) -> str | None:
        """Return the whole prompt of a turn's checkpoint."""
        return self.objects.read_text(checkpoint.text) if checkpoint.text else None

    def wait_for_variables(self, snapshot: Snapshot) -> None:
        """Wait for the snapshot's namespaces, except those of kernels that run a cell."""
        while not self.namespaces.wait_for_captures(
            snapshot.id, self.backends.kernels.get_busy_paths, _BUSY_CHECK_INTERVAL_SECONDS
        ):
            pass

    def get_relative_path(self, path: Path) -> str | None:
        """Return `path` relative to the root with `/` separators, or None if it is outside."""
        path = path.expanduser().resolve()
        if not path.is_relative_to(self.root):
            return None
        return "/".join(path.relative_to(self.root).parts)

    def report_failure(self, failure: Diagnostic) -> None:
        """Show a failure that no request can return, and log it for `status`."""
        self.annotations.report_failure(failure)
