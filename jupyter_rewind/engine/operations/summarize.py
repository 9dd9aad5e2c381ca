"""Replacing a span of a conversation by a summary."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from copy import replace
from itertools import takewhile
from typing import NamedTuple

from jupyter_rewind.api.requests import SummarizeRequest
from jupyter_rewind.api.results import Result
from jupyter_rewind.diagnostics.formatting import format_count
from jupyter_rewind.diagnostics.operations import ConversationCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.access import stop_threads
from jupyter_rewind.engine.operations.drafts import draft_summary
from jupyter_rewind.engine.operations.pipeline import execute_operation
from jupyter_rewind.engine.operations.prepared import PreparedOperation, ThreadUpdate
from jupyter_rewind.engine.revisions import resolve_revision
from jupyter_rewind.engine.shown_prompts import read_shown_prompt
from jupyter_rewind.engine.threads import find_thread, follow_renamed_chats
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, StalePlanError, UsageError
from jupyter_rewind.history.conversation import Conversation, Message
from jupyter_rewind.history.records import Checkpoint, OperationKind
from jupyter_rewind.history.summary import (
    SummaryDirection,
    apply_summary,
    estimate_token_count,
    find_summary_range,
)
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.plan import Plan


class _Span(NamedTuple):
    """The messages to summarize, and the conversations that delimit them."""

    current: Conversation
    at_checkpoint: Conversation
    messages: Sequence[Message]


def summarize_conversation(workspace: Workspace, request: SummarizeRequest) -> Result:
    """Summarize the messages on one side of a checkpoint or, as a dry run, return the preview."""
    with workspace.lock() as locked:
        follow_renamed_chats(locked)
    checkpoint = resolve_revision(workspace, request.seq, request.thread, request.notebook)
    name, direction = checkpoint.thread, request.direction
    if request.text is not None and not request.text.strip():
        raise UsageError(ConversationCode.EMPTY_SUMMARY())
    # The span is validated first, so that a refused request stops no turn.
    span = _select_span(workspace, checkpoint, direction)
    if not request.dry_run:
        with stop_threads(workspace, [name], confirm=request.confirm) as (locked, queued_before):
            span = _select_span(locked, checkpoint, direction)
    # A model can be slow, so the workspace is not locked meanwhile.
    text = request.text or draft_summary(
        workspace, name, span.messages, _list_turns(workspace, name, span.messages), request.focus
    )
    summary = Message(uuid.uuid4().hex, "user", text, summary=True)
    summarized = apply_summary(span.current, span.at_checkpoint, direction, summary)
    freed = max(0, estimate_token_count(span.current) - estimate_token_count(summarized))
    span_code = ConversationCode.SPAN_FROM if direction == "from" else ConversationCode.SPAN_UP_TO
    description = span_code(count=format_count(len(span.messages), "message"), seq=checkpoint.seq)
    code = ConversationCode.SUMMARY_PREVIEW if request.dry_run else ConversationCode.SUMMARIZED
    if not freed:
        code = (
            ConversationCode.LONG_SUMMARY_PREVIEW
            if request.dry_run
            else ConversationCode.LONG_SUMMARY_APPLIED
        )
    prompt = read_shown_prompt(workspace, checkpoint) if direction == "from" else None
    headline = code(span=description, tokens=f"{freed:,}") if freed else code(span=description)
    result = Result(headline, name, checkpoint.seq, prompt=prompt, text=text, freed=freed)
    if request.dry_run:
        return result
    with stop_threads(workspace, [name], confirm=request.confirm) as (locked, queued_since):
        if locked.read_conversation(find_thread(locked, name)) != span.current:
            raise StalePlanError(ConversationCode.STALE_SUMMARY())
        result = replace(result, queued=(*queued_before, *queued_since))
        title = f"Before summarizing {direction} {checkpoint.seq}"
        return replace_conversation(locked, OperationKind.SUMMARIZE, result, summarized, title)


def list_summary_directions(
    history: HistoryReader, checkpoint: Checkpoint
) -> tuple[SummaryDirection, ...]:
    """Return the sides of the prompt of `checkpoint` that have messages to summarize."""
    # The prompt itself is in this span, unless the checkpoint is not in the conversation.
    with suppress(RewindError):
        span = _select_span(history, checkpoint, "from")
        messages = span.current.messages
        earlier = messages[find_summary_range(messages, span.at_checkpoint.messages, "up-to")]
        return ("from", "up-to") if earlier else ("from",)
    return ()


def replace_conversation(
    locked: LockedWorkspace,
    kind: OperationKind,
    result: Result,
    conversation: Conversation,
    tip_title: str,
) -> Result:
    """Give `result.thread` this conversation through the journal, and complete `result`."""
    old = locked.refresh_thread(find_thread(locked, result.thread))
    new = replace(old, conversation=locked.objects.put(conversation))
    if not conversation.messages:
        new = replace(new, head=None, notice="")
    with locked.recorder.capture() as snapshot:
        pass
    operation = PreparedOperation(
        kind=kind,
        thread=old,
        current=snapshot,
        plan=Plan(),
        target=snapshot.id,
        seq=result.seq,
        tip_title=tip_title,
        format_headline=lambda _changes, _done: result.headline,
        updates=[ThreadUpdate(old, new, result.prompt)],
    )
    written = execute_operation(locked, operation, RestoreOptions(code=False), result.queued)
    return replace(written, text=result.text, freed=result.freed)


def _select_span(
    history: HistoryReader, checkpoint: Checkpoint, direction: SummaryDirection
) -> _Span:
    thread = find_thread(history, checkpoint.thread)
    current = history.read_conversation(thread)
    # A parent has a lower seq than its child.
    later = takewhile(
        lambda c: c.seq >= checkpoint.seq, history.records.iter_ancestors(thread.head)
    )
    has_prompt = checkpoint.prompt_id in (None, *(message.id for message in current.messages))
    if checkpoint.kind.is_code_only or not has_prompt or checkpoint not in later:
        raise RewindError(ConversationCode.NOT_IN_CONVERSATION(seq=checkpoint.seq))
    earlier = history.objects.get_conversation(checkpoint.conversation)
    messages = current.messages[find_summary_range(current.messages, earlier.messages, direction)]
    if not messages:
        raise RewindError(ConversationCode.EMPTY_SPAN(seq=checkpoint.seq))
    return _Span(current, earlier, messages)


def _list_turns(
    history: HistoryReader, thread: str, messages: Sequence[Message]
) -> list[Checkpoint]:
    """Return the turns of the active branch whose prompts are in `messages`, oldest first."""
    ids = {message.id for message in messages}
    branch = history.records.iter_ancestors(find_thread(history, thread).head)
    return [turn for turn in branch if turn.prompt_id in ids][::-1]
