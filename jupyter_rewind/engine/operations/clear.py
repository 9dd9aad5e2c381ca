"""Emptying a thread's conversation."""

from jupyter_rewind.api.requests import ClearRequest
from jupyter_rewind.api.results import Result
from jupyter_rewind.diagnostics.operations import ConversationCode
from jupyter_rewind.engine.operations.access import stop_threads
from jupyter_rewind.engine.operations.summarize import replace_conversation
from jupyter_rewind.engine.threads import find_thread
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.history.conversation import Conversation, Memory
from jupyter_rewind.history.records import OperationKind


def clear_conversation(workspace: Workspace, request: ClearRequest) -> Result:
    """Remove every message from the chat and from its agents' memory. `undo` reverts this."""
    name = find_thread(workspace, request.thread, request.notebook).name
    with stop_threads(workspace, [name], confirm=request.confirm) as (locked, queued_prompts):
        current = locked.read_conversation(find_thread(locked, name))
        if not current.messages:
            return Result(ConversationCode.NO_CONVERSATION(thread=name), name)
        result = Result(ConversationCode.CLEARED(thread=name), name, queued=tuple(queued_prompts))
        empty = Conversation((), dict.fromkeys(current.memory, Memory()))
        title = "Before clearing the conversation"
        return replace_conversation(locked, OperationKind.CLEAR, result, empty, title)
