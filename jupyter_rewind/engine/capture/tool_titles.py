"""Masking the secrets in the tool calls that a chat's transcript lists by their titles."""

from collections.abc import Iterable
from copy import replace

from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.history.conversation import Message


def mask_tool_titles(workspace: Workspace, transcript: Iterable[Message]) -> tuple[Message, ...]:
    """Return `transcript` without known secrets in its `tool` messages, which quote commands."""
    with workspace.lock() as locked:
        mask = locked.recorder.secrets.mask_secrets
    return tuple(replace(m, content=mask(m.content)) if m.role == "tool" else m for m in transcript)
