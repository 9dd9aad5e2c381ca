"""Cursor, whose chats are in a private database and continue in a new chat."""

from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from jupyter_rewind.agents.terminal.agent import (
    HOOK_TIMEOUT_SECONDS,
    HookEvent,
    JsonObject,
    SessionPosition,
    TerminalAgent,
)


class Cursor(TerminalAgent):
    """The agent of the editor, and of its command line."""

    name = "cursor"
    title = "Cursor"
    events: ClassVar[Mapping[str, HookEvent]] = {
        "sessionStart": HookEvent.START,
        "beforeSubmitPrompt": HookEvent.PROMPT,
        "postToolUse": HookEvent.TOOL,
        "postToolUseFailure": HookEvent.TOOL,
        "afterAgentResponse": HookEvent.REPLY,
        "stop": HookEvent.FINISHED,
    }
    project_settings_path = ".cursor/hooks.json"
    project_markers = (".cursor", ".cursorrules")
    required_settings: ClassVar[Mapping[str, object]] = {"version": 1}
    read_tools = frozenset({"List", "ReadLints"})
    edit_tools = frozenset({"Delete", "StrReplace"})

    def get_user_settings_path(self) -> Path:
        return Path.home() / self.project_settings_path

    def create_hook_entry(self, event: str, command: str) -> JsonObject:
        return {"command": command, "timeout": HOOK_TIMEOUT_SECONDS}

    def is_editor_session(self, position: SessionPosition) -> bool:
        return True

    def defers_context(self, transcript: str) -> bool:
        return True


AGENT = Cursor()
