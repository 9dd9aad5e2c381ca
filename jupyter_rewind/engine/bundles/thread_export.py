"""Converting a thread's records to a manifest."""

from bisect import bisect_right
from collections.abc import Sequence

from jupyter_rewind.engine.bundles.archive import ArchiveWriter
from jupyter_rewind.engine.bundles.content_export import ContentExporter
from jupyter_rewind.engine.bundles.manifest import (
    COPIED_CHECKPOINT_FIELDS,
    FORMAT_VERSION,
    BundleCheckpoint,
    BundleMessage,
    Manifest,
)
from jupyter_rewind.engine.bundles.snapshot_export import ExportScope, SnapshotExporter
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.history.conversation import Message
from jupyter_rewind.history.records import Checkpoint, CheckpointKind, Snapshot, Thread
from jupyter_rewind.history.turn_outcome import TurnOutcome
from jupyter_rewind.storage.chunk_store import Ref
from jupyter_rewind.storage.record_codec import encode_record


class ThreadExporter:
    """Writes the contents of `checkpoints` and `snapshots`, and builds their manifest."""

    def __init__(
        self,
        history: HistoryReader,
        contents: ContentExporter,
        scope: ExportScope,
        thread: Thread,
        checkpoints: Sequence[Checkpoint],
        snapshots: Sequence[Snapshot],
    ) -> None:
        self._history, self._contents, self._scope, self._thread = history, contents, scope, thread
        self._checkpoints = {checkpoint.seq: checkpoint for checkpoint in checkpoints}
        self._snapshots, self._snapshot_ids = snapshots, [snapshot.id for snapshot in snapshots]
        self._conversation_indices: dict[Ref | None, int] = {}
        self._message_chunks: dict[tuple[str, str, str, bool], int] = {}
        self._last_turn_seq = checkpoints[0].seq
        self.snapshots = SnapshotExporter(
            history, contents, scope, thread.name, self._checkpoints, self._get_snapshot_index
        )

    def build_manifest(self, archive: ArchiveWriter) -> Manifest:
        """Export every record, and return the manifest of what `archive` then holds."""
        snapshots = list(map(self.snapshots.export_snapshot, self._snapshots))
        checkpoints = list(map(self._export_checkpoint, self._checkpoints.values()))
        conversation = self._export_conversation(self._thread.conversation)
        return Manifest(
            format=FORMAT_VERSION,
            thread=self._thread.name,
            directory=self._scope.directory,
            head=self._find_exported_ancestor(self._thread.head),
            reverted_turns=self._thread.reverted_turns,
            conversation=conversation,
            checkpoints=checkpoints,
            snapshots=snapshots,
            contents=archive.contents,
            chunks=archive.hashes,
            variable_chunks=self._contents.variable_chunks,
        )

    def _export_checkpoint(self, checkpoint: Checkpoint) -> BundleCheckpoint:
        seq, contents = checkpoint.seq, self._contents
        fields = {name: getattr(checkpoint, name) for name in COPIED_CHECKPOINT_FIELDS}
        conversation = self._export_conversation(checkpoint.conversation)
        if checkpoint.kind.is_turn:
            self._last_turn_seq = seq
        if (prompt := self._history.read_prompt(checkpoint)) is not None:
            fields["text"] = contents.add_record(encode_record(prompt), f"the prompt of turn {seq}")
        title = f"the {'title of checkpoint' if prompt is None else 'prompt of turn'} {seq}"
        if checkpoint.kind == CheckpointKind.STEP:
            title = f"a command of turn {checkpoint.parent}"
        contents.search_text(encode_record(checkpoint.prompt), title)
        contents.search_text(encode_record(checkpoint.label), f"the label of checkpoint {seq}")
        contents.search_text(encode_record(checkpoint.commands), f"a command of turn {seq}")
        end = checkpoint.end and self._get_snapshot_index(checkpoint.end)
        if checkpoint.kind.is_turn and end is None:
            end, fields["outcome"] = len(self._snapshots) - 1, TurnOutcome.UNKNOWN
        return BundleCheckpoint(
            seq=seq,
            time=checkpoint.time,
            parent=self._find_exported_ancestor(checkpoint.parent),
            snapshot=self._get_snapshot_index(checkpoint.snapshot),
            end=end,
            conversation=conversation,
            reverted_turns=checkpoint.reverted_turns,
            **fields,
        )

    def _export_conversation(self, ref: Ref | None) -> int:
        if ref not in self._conversation_indices:
            messages = self._history.objects.get_conversation(ref).messages
            chunks = list(map(self._export_message, messages))
            self._conversation_indices[ref] = self._contents.add_content(chunks)
        return self._conversation_indices[ref]

    def _export_message(self, message: Message) -> int:
        """Return the message's chunk. A new message belongs to the last exported turn."""
        key = message.id, message.role, message.content, message.summary
        if (chunk := self._message_chunks.get(key)) is None:
            noun = "prompt" if message.role == "user" else "reply"
            name = f"the {noun} of turn {self._last_turn_seq}"
            data = encode_record(BundleMessage(*key)) + b"\n"
            chunk = self._message_chunks[key] = self._contents.add_chunk(data, name)
        return chunk

    def _find_exported_ancestor(self, seq: int | None) -> int | None:
        ancestors = self._history.records.iter_ancestors(seq)
        return next((c.seq for c in ancestors if c.seq in self._checkpoints), None)

    def _get_snapshot_index(self, snapshot_id: int) -> int:
        return max(0, bisect_right(self._snapshot_ids, snapshot_id) - 1)
