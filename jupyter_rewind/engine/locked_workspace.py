"""Write access to one workspace."""

from dataclasses import dataclass, replace

from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.snapshots.recorder import SnapshotRecorder
from jupyter_rewind.history.record_store import RecordStore
from jupyter_rewind.history.records import Thread


@dataclass(eq=False, repr=False)
class LockedWorkspace(HistoryReader):
    """The only writer. It is valid only inside the `with workspace.lock()` that created it."""

    records: RecordStore
    recorder: SnapshotRecorder
    history: HistoryReader
    """For callbacks that outlive the lock."""

    def refresh_thread(self, thread: Thread) -> Thread:
        """Store the current messages of the thread's chat, and return the thread with them."""
        if not self.get_chat_backend(thread.name):
            return thread
        return replace(thread, conversation=self.objects.put(self.read_conversation(thread)))
