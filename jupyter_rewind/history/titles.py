"""The titles of checkpoints and threads, which every front end shows instead of stored names."""

import re
from collections.abc import Callable
from functools import lru_cache

from jupyter_rewind.diagnostics.titles import TipOperationCode, TitleCode
from jupyter_rewind.history.records import Checkpoint, CheckpointKind
from jupyter_rewind.history.thread_kind import ThreadKind, get_thread_kind

type CheckpointGetter = Callable[[int], Checkpoint | None]

_SESSION_AGENT_TITLES = {
    "claude": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini CLI",
    "copilot": "Copilot",
    "cursor": "Cursor",
    "opencode": "OpenCode",
    ThreadKind.NOTEBOOK_INTELLIGENCE: "Notebook Intelligence",
}
_KIND_TITLES = {
    CheckpointKind.AUTO: "turn",
    CheckpointKind.MANUAL: "saved",
    CheckpointKind.TIP: "backup",
}
# A checkpoint that has no prompt stores a sentence in its place, and these match those sentences.
_UNANNOUNCED_TURN_PREFIX = "Before an agent changed "
_TIP_VERB = re.compile(r"Before ([\w-]+)")
_TIP_OPERATIONS = {
    "restoring": TipOperationCode.A_RESTORE,
    "reverting": TipOperationCode.A_REVERT,
    "cherry-picking": TipOperationCode.A_CHERRY_PICK,
    "summarizing": TipOperationCode.A_SUMMARY,
    "clearing": TipOperationCode.A_CLEAR,
    "undo": TipOperationCode.AN_UNDO,
    "undo-run": TipOperationCode.AN_UNDO_RUN,
    "resume": TipOperationCode.A_RESUME,
    "recovering": TipOperationCode.A_CELL_RECOVERY,
    "the": TipOperationCode.A_ROLLBACK,
    "finishing": TipOperationCode.A_RECOVERY,
}


@lru_cache(1024)
def format_thread_title(name: str) -> str:
    """Return the agent or chat that the thread `name` belongs to."""
    kind, (prefix, _, suffix) = get_thread_kind(name), name.partition(":")
    if suffix and kind in (ThreadKind.TERMINAL, ThreadKind.NOTEBOOK_INTELLIGENCE):
        return str(TitleCode.AGENT_SESSION(agent=_SESSION_AGENT_TITLES[prefix], session=suffix))
    if suffix and kind == ThreadKind.AI_MAGIC:
        return str(TitleCode.AI_MAGIC_THREAD(notebook=suffix))
    if kind == ThreadKind.AUTO:
        return str(TitleCode.UNKNOWN_AGENT())
    return str(TitleCode.DEFAULT_THREAD()) if name == "default" else name


def format_kind_title(kind: CheckpointKind) -> str:
    """Return the one word that lists show for `kind`."""
    return _KIND_TITLES.get(kind, kind.value)


def format_stored_title(kind: CheckpointKind, prompt: str) -> str:
    """Return the title that follows from a checkpoint's `kind` and stored `prompt` alone."""
    if kind == CheckpointKind.AUTO and prompt.startswith(_UNANNOUNCED_TURN_PREFIX):
        return str(TitleCode.UNANNOUNCED_TURN(paths=prompt.removeprefix(_UNANNOUNCED_TURN_PREFIX)))
    if kind == CheckpointKind.TIP and (operation := _parse_tip_operation(prompt)):
        return str(TitleCode.TIP(operation=operation()))
    return prompt or (str(TitleCode.MANUAL_CHECKPOINT()) if kind == CheckpointKind.MANUAL else "")


def format_checkpoint_title(checkpoint: Checkpoint, get_checkpoint: CheckpointGetter) -> str:
    """Return the title of `checkpoint`. That of a tip names the last turn whose work it holds."""
    operation = checkpoint.kind == CheckpointKind.TIP and _parse_tip_operation(checkpoint.prompt)
    ancestor = checkpoint
    while operation and ancestor.parent and (parent := get_checkpoint(ancestor.parent)):
        if parent.kind.is_turn:
            title = format_stored_title(parent.kind, parent.prompt)
            return str(TitleCode.TIP_AFTER_TURN(title=title, operation=operation()))
        if parent.kind == CheckpointKind.STEP:
            break
        ancestor = parent
    return format_stored_title(checkpoint.kind, checkpoint.prompt)


def _parse_tip_operation(prompt: str) -> TipOperationCode | None:
    match = _TIP_VERB.match(prompt)
    return _TIP_OPERATIONS.get(match[1]) if match else None
