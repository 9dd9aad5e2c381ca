"""Claude Code. A session is a file of entries, each of which names its parent."""

import json
import os
import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from jupyter_rewind.agents.terminal.agent import (
    HookEvent,
    JsonObject,
    ResumableSession,
    SessionError,
    SessionPosition,
    TerminalAgent,
    format_current_time,
    parse_json_lines,
    write_json_lines,
)
from jupyter_rewind.diagnostics.agents import HookSettingsCode, TerminalCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.history.conversation import Message

# Other types are bookkeeping, some of which quotes prompts that were still queued.
_COPIED_TYPES = {"user", "assistant", "attachment", "system", "progress", "content-replacement"}


class Claude(TerminalAgent):
    """Forks a session by copying a prefix of its transcript."""

    name = "claude"
    title = "Claude Code"
    events: ClassVar[Mapping[str, HookEvent]] = {
        "SessionStart": HookEvent.START,
        "UserPromptSubmit": HookEvent.PROMPT,
        "PreToolUse": HookEvent.BEFORE_TOOL,
        "PostToolUse": HookEvent.TOOL,
        "PostToolUseFailure": HookEvent.TOOL,
        "Stop": HookEvent.FINISHED,
        "StopFailure": HookEvent.FAILED,
    }
    has_turn_ids = True
    has_one_session = True
    # The command names this machine's Python, so it does not belong in the shared settings.
    project_settings_path = ".claude/settings.local.json"
    project_markers = (".claude", "CLAUDE.md", "CLAUDE.local.md")
    automatic_prompt_prefixes = ("<task-notification>", "<teammate-message", "<channel ")
    ask_arguments = ("-p", "--no-session-persistence", "--strict-mcp-config", "--tools", "")

    def get_user_settings_path(self) -> Path:
        return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")

    def find_hook_blocker(self, path: Path, settings: JsonObject) -> Diagnostic | None:
        # The first of the local, project and user settings that has the key decides.
        is_disabled = settings.get("disableAllHooks")
        for other_path in (path.with_name("settings.json"), self.get_user_settings_path()):
            if is_disabled is None:
                with suppress(OSError, ValueError, AttributeError):
                    is_disabled = json.loads(other_path.read_bytes()).get("disableAllHooks")
        return HookSettingsCode.HOOKS_DISABLED() if is_disabled else None

    def find_queued_prompt(self, turn_id: str, transcript: str) -> str | None:
        # A prompt typed during a turn runs the hook at once, with that turn's id, and not again.
        with suppress(OSError, ValueError, LookupError, TypeError):
            for entry in parse_json_lines(Path(transcript).read_bytes()):
                if entry.get("promptId") == turn_id:
                    content = entry["message"]["content"]
                    parts = [{"text": content}] if isinstance(content, str) else content
                    return "\n".join(part["text"] for part in parts if "text" in part)
        return None

    def create_session(
        self, position: SessionPosition, directory: Path, messages: Sequence[Message], *, fork: bool
    ) -> ResumableSession:
        session_id, source = str(uuid.uuid4()), Path(position.transcript)
        entries = _truncate_transcript(source.read_bytes(), position) if fork else []
        for message in messages:
            entries.append(_create_entry(message, entries[-1]["uuid"] if entries else None))
        if not entries:
            return ResumableSession(session_id, ("--session-id", session_id))
        project = source.parent
        if str(directory) != position.folder:
            project = project.with_name(re.sub(r"[^a-zA-Z0-9]", "-", str(directory))[:200])
        copies = [entry | {"sessionId": session_id, "cwd": str(directory)} for entry in entries]
        write_json_lines(project / f"{session_id}.jsonl", copies)
        return ResumableSession(session_id, ("--resume", session_id))


def _truncate_transcript(data: bytes, position: SessionPosition) -> list[JsonObject]:
    """Return the entries up to `position`. The agent resumes from the last of them."""
    entries = [
        entry
        for entry in parse_json_lines(data)
        if entry.get("type") in _COPIED_TYPES and not entry.get("isSidechain")
    ]
    turn_ids = [entry.get("promptId") for entry in entries]
    if position.turn not in turn_ids:
        raise SessionError(TerminalCode.PROMPT_NOT_IN_SESSION())
    end = turn_ids.index(position.turn)
    if position.after:
        while end < len(entries) and turn_ids[end] in (None, position.turn):
            end += 1
    else:
        # The agent's own rewind may have abandoned the entries between a prompt and its parent.
        parent_id, ids = entries[end].get("parentUuid"), [entry.get("uuid") for entry in entries]
        if not parent_id:
            end = 0
        elif parent_id in ids:
            end = ids.index(parent_id) + 1
    while end and "uuid" not in entries[end - 1]:
        end -= 1
    return entries[:end]


def _create_entry(message: Message, parent_id: str | None) -> JsonObject:
    entry_id = str(uuid.uuid4())
    body: JsonObject = {"role": "user", "content": message.content}
    if message.role == "assistant":
        body = {
            "id": f"msg_{entry_id}",
            "type": "message",
            "role": "assistant",
            "model": "<synthetic>",
            "content": [{"type": "text", "text": message.content}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }
    return {
        "parentUuid": parent_id,
        "isSidechain": False,
        "type": body["role"],
        "message": body,
        "uuid": entry_id,
        "timestamp": format_current_time(),
    }


AGENT = Claude()
