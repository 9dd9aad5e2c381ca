"""Drafting a summary or lesson with the thread's agent, else the `summarizer`, else a digest."""

from collections.abc import Callable, Iterator, Sequence

from jupyter_rewind.diagnostics.operations import ConversationCode
from jupyter_rewind.engine.diffs import diff_snapshots
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.operations.digest import TurnDigest, format_digest, format_model_request
from jupyter_rewind.engine.threads import find_thread
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.conversation import Message
from jupyter_rewind.history.records import Checkpoint, Snapshot
from jupyter_rewind.history.state import read_displayed_outline

_SUMMARY_INSTRUCTIONS = (
    "Summarize the conversation below, to stand in its place. Keep what was asked, decided and "
    "found, the names of cells, files and variables, and what is still open. Answer with the "
    "summary alone."
)
_LESSON_INSTRUCTIONS = (
    "The user is abandoning the attempt below. In at most three sentences, say what was tried, "
    "what went wrong and what to do differently. Answer with that note alone."
)


def draft_summary(
    history: HistoryReader,
    thread: str,
    messages: Sequence[Message],
    turns: Sequence[Checkpoint],
    focus: str | None,
) -> str:
    """Return a summary of `messages`, whose recorded turns are `turns`."""
    instructions = _SUMMARY_INSTRUCTIONS + (f" Focus on: {focus}" if focus else "")
    response = _query_model(history, thread, format_model_request(instructions, messages))
    return response or format_digest(messages, [_digest_turn(history, t) for t in turns], focus)


def draft_lesson(history: HistoryReader, turns: Sequence[Checkpoint]) -> str | None:
    """Return a note on what the abandoned `turns` tried, or None if there are none."""
    if not turns:
        return None
    thread = find_thread(history, turns[0].thread)
    kept_ids = {m.id for m in history.objects.get_conversation(turns[0].conversation).messages}
    messages = [m for m in history.read_conversation(thread).messages if m.id not in kept_ids]
    request = format_model_request(_LESSON_INSTRUCTIONS, messages)
    response = _query_model(history, thread.name, request)
    return response or format_digest(messages, [_digest_turn(history, turn) for turn in turns])


def _query_model(history: HistoryReader, thread: str, request: str) -> str | None:
    """Return the response to `request`, or None if no model is available."""
    backend = history.get_chat_backend(thread)
    summarizer: Callable[[str], str | None] | None = history.settings.summarizer
    try:
        response = backend.ask_agent(thread, request) if backend else None
        if response is None and summarizer:
            response = summarizer(request) or ""
    except Exception as error:
        raise RewindError(ConversationCode.DRAFT_FAILED(error=error)) from error
    if response is not None and not response.strip():
        raise RewindError(ConversationCode.EMPTY_DRAFT())
    return response and response.strip()


def _digest_turn(history: HistoryReader, turn: Checkpoint) -> TurnDigest:
    prompt = history.read_prompt(turn) or turn.prompt
    start, end = map(history.records.snapshots.get, (turn.snapshot, turn.end or 0))
    if not (start and end):
        return TurnDigest(turn.prompt_id, prompt)
    changes = diff_snapshots(history, start, end).changes
    errors = list(_iter_new_errors(history, start, end, {change.path for change in changes}))
    # A name in angle brackets is kernel state, such as the random seed.
    listed_changes = [change for change in changes if not change.name.startswith("<")]
    return TurnDigest(turn.prompt_id, prompt, listed_changes, errors)


def _iter_new_errors(
    history: HistoryReader, start: Snapshot, end: Snapshot, paths: set[str]
) -> Iterator[str]:
    for path in sorted(paths):
        before, after = (read_displayed_outline(history.objects, s, path) for s in (start, end))
        old_outputs = {cell.outputs for cell in before.cells} if before else set()
        for number, cell in enumerate(after.cells if after else (), 1):
            if cell.error and cell.outputs not in old_outputs:
                yield f"{path} cell {number}, {cell.error}"
