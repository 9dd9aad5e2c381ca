"""The manifest of a bundle. docs/reference/export.md describes the format.

A bundle holds no ref of the store: objects are numbered, and an import stores each anew.
"""

from collections.abc import Callable, Mapping
from typing import Annotated, Literal

import msgspec

from jupyter_rewind.history.edit_log import EditEvent
from jupyter_rewind.history.records import ActiveTurn, Attribution, CheckpointKind, RestoreRecord
from jupyter_rewind.history.turn_outcome import TurnOutcome
from jupyter_rewind.storage.tree import EntryKind

FORMAT_VERSION = 1
MAX_RECORD_COUNT = 50_000
"""The limit on snapshots, and that on checkpoints."""
_OTHER_THREAD_NAME = "(not exported)"

type Index = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]
"""A position in one of the manifest's lists."""
type Seq = Annotated[int, msgspec.Meta(gt=0, lt=1 << 31)]


class BundleEntry(msgspec.Struct, frozen=True, omit_defaults=True):
    """A file, link or directory, or a path that was not stored."""

    kind: EntryKind
    mode: Annotated[int, msgspec.Meta(ge=0, le=0o777)] = 0
    content: Index | None = None
    """A file's bytes, or a link's target."""
    reason: str = ""
    """Why a skipped path was not stored."""


class BundleSnapshot(msgspec.Struct, frozen=True, omit_defaults=True):
    """One state of the exported directory."""

    time: Annotated[int, msgspec.Meta(ge=0)]
    """Microseconds since 1970."""
    changes: dict[str, BundleEntry | None]
    """The paths that differ from the previous snapshot. None is a removed path."""
    tabs: dict[str, Index] = msgspec.field(default_factory=dict)
    namespaces: dict[str, Index | None] = msgspec.field(default_factory=dict)
    """By notebook, the content that holds its `Namespace`, or None if that was left out."""
    attribution: Attribution = msgspec.field(default_factory=Attribution)
    base: str = ""


class BundleMessage(msgspec.Struct, frozen=True, omit_defaults=True):
    """A message of the conversation, as text. Agents' own records are never exported."""

    id: str
    role: Literal["user", "assistant", "tool", "system"]
    content: str
    summary: bool = False


class BundleCheckpoint(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The fields of a `Checkpoint` that are meaningful in another workspace."""

    seq: Seq
    time: Annotated[float, msgspec.Meta(ge=0)]
    kind: CheckpointKind
    parent: Seq | None
    prompt: str
    snapshot: Index
    end: Index | None
    conversation: Index
    """A content with one `BundleMessage` on each line."""
    text: Index | None = None
    prompt_id: str | None = None
    outcome: TurnOutcome | None = None
    commands: tuple[str, ...] = ()
    failed: str | None = None
    label: str = ""
    reverted_turns: tuple[Seq, ...] = ()


COPIED_CHECKPOINT_FIELDS = (
    "kind",
    "prompt",
    "prompt_id",
    "outcome",
    "commands",
    "failed",
    "label",
)
"""The fields that are the same in a `Checkpoint` and a `BundleCheckpoint`."""


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """One thread. Its last snapshot is the state at the export."""

    format: int
    thread: str
    directory: str
    """The path, in the exporting workspace, that all other paths are relative to."""
    head: Seq | None
    reverted_turns: tuple[Seq, ...] = ()
    conversation: Index
    checkpoints: Annotated[
        list[BundleCheckpoint], msgspec.Meta(min_length=1, max_length=MAX_RECORD_COUNT)
    ]
    snapshots: Annotated[
        list[BundleSnapshot], msgspec.Meta(min_length=1, max_length=MAX_RECORD_COUNT)
    ]
    contents: list[list[Index]]
    """The chunks of each content, in order."""
    chunks: list[str]
    """The SHA-256 of each chunk, in hex."""
    variable_chunks: dict[str, Index]
    """The chunk of each ref that a `Namespace` names."""


def translate_attribution(
    attribution: Attribution,
    *,
    threads: tuple[str, str],
    project: str,
    seqs: Mapping[int, int],
    translate_path: Callable[[str], str | None],
    translate_snapshot: Callable[[int], int],
) -> Attribution:
    """Return the portable fields of `attribution`, for a bundle or from one.

    `threads` is the thread's old and new name. A path that translates to None is dropped.
    """

    def translate_thread(name: str) -> str:
        return threads[1] if name == threads[0] else _OTHER_THREAD_NAME

    def translate_paths(paths: frozenset[str]) -> frozenset[str]:
        return frozenset(filter(None, map(translate_path, paths)))

    turns = tuple(
        ActiveTurn(
            translate_thread(turn.thread),
            seqs.get(turn.seq, 0),
            project,
            translate_paths(turn.named_paths),
            turn.ambiguity,
        )
        for turn in attribution.turns
    )
    if restore := attribution.restore:
        restore = RestoreRecord(
            translate_thread(restore.thread),
            translate_snapshot(restore.target),
            translate_paths(restore.written),
            kind=restore.kind,
            keeps_later_turns=restore.keeps_later_turns,
        )
    events = tuple(
        EditEvent(path, event.cell, event.part, event.by_user, event.text)
        for event in attribution.edit_events
        if (path := translate_path(event.path))
    )
    ambiguities = {
        path: reason
        for key, reason in attribution.ambiguities.items()
        if (path := translate_path(key))
    }
    return Attribution(turns, restore, events, translate_paths(attribution.user_files), ambiguities)
