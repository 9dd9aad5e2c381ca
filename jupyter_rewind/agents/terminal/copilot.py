"""Copilot CLI and VS Code. A transcript is a file of events, and a turn's key is its timestamp."""

import os
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from jupyter_rewind.agents.terminal.agent import (
    HOOK_TIMEOUT_SECONDS,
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

_CLI_TRANSCRIPT_NAME = "events.jsonl"
_TAIL_BYTES = 1 << 19
# Copilot CLI flushes its transcript 0.1 seconds after an event.
_FLUSH_TIMEOUT_SECONDS, _POLL_INTERVAL_SECONDS = 5.0, 0.02
# These describe a process, or quote the prompt that follows them.
_UNCOPIED_TYPES = ("session.start", "session.resume", "session.shutdown", "hook.start", "hook.end")
_TRANSCRIPT_ERRORS = (OSError, ValueError, LookupError, TypeError, AttributeError)


class Copilot(TerminalAgent):
    """Forks a session of the CLI by copying a prefix of its transcript."""

    name = "copilot"
    title = "Copilot"
    # With these names Copilot CLI sends the payloads of VS Code. `PreToolUse` is left out, since a
    # hook that fails there denies the tool.
    events: ClassVar[Mapping[str, HookEvent]] = {
        "SessionStart": HookEvent.START,
        "UserPromptSubmit": HookEvent.PROMPT,
        "PostToolUse": HookEvent.TOOL,
        "PostToolUseFailure": HookEvent.TOOL,
        "Stop": HookEvent.FINISHED,
    }
    project_settings_path = ".github/hooks/jupyter-rewind.json"
    project_markers = tuple(
        f".github/{name}"
        for name in (
            "copilot-instructions.md",
            "copilot",
            "hooks",
            "agents",
            "instructions",
            "prompts",
        )
    )
    required_settings: ClassVar[Mapping[str, object]] = {"version": 1}
    install_note = HookSettingsCode.COPILOT_NEEDS_TRUST
    automatic_prompt_prefixes = ("<system_notification>",)
    read_tools = frozenset({"view", "list_dir", "get_errors", "report_intent"})
    edit_tools = frozenset(
        {
            *("create", "create_file", "createFile", "create_directory", "editFiles"),
            *("insert_edit_into_file", "replace_string_in_file", "multi_replace_string_in_file"),
        }
    )

    def get_user_settings_path(self) -> Path:
        home = os.environ.get("COPILOT_HOME") or Path.home() / ".copilot"
        return Path(home, "hooks", "jupyter-rewind.json")

    def create_hook_entry(self, event: str, command: str) -> JsonObject:
        return {"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS}

    def find_hook_blocker(self, path: Path, settings: JsonObject) -> Diagnostic | None:
        if settings.get("disableAllHooks"):
            return HookSettingsCode.HOOKS_DISABLED()
        if path == self.get_user_settings_path():
            return None
        directories = path.parents[self.project_settings_path.count("/") :]
        root = next((item for item in directories if os.path.exists(item / ".git")), directories[0])
        return None if root == directories[0] else HookSettingsCode.NOT_REPOSITORY_ROOT(root=root)

    def is_continuation(self, prompt: str, transcript: str) -> bool:
        def is_flushed(events: list[JsonObject]) -> bool:
            # A prompt follows the end of the `Stop` hooks, which may not be on disk yet.
            return not (events and _is_stop_hook(events[-1], "hook.start"))

        with suppress(*_TRANSCRIPT_ERRORS):
            for event in reversed(_read_last_events(transcript, is_flushed)):
                if _is_prompt(event):
                    break
                if _is_stop_hook(event, "hook.end"):
                    output = event["data"]["output"]
                    return bool(output["decision"] == "block" and output["reason"] == prompt)
        return False

    def find_reply(self, turn_id: str, transcript: str) -> str:
        def is_flushed(events: list[JsonObject]) -> bool:
            return any(_is_stop_hook(e, "hook.start") and e["timestamp"] >= turn_id for e in events)

        with suppress(*_TRANSCRIPT_ERRORS):
            for event in reversed(_read_last_events(transcript, is_flushed)):
                if _is_prompt(event):
                    break
                if event.get("type") == "assistant.message" and "agentId" not in event:
                    return str(event["data"]["content"] or "")
        return ""

    def is_editor_session(self, position: SessionPosition) -> bool:
        return Path(position.transcript).name != _CLI_TRANSCRIPT_NAME

    def defers_context(self, transcript: str) -> bool:
        return Path(transcript).name not in ("", _CLI_TRANSCRIPT_NAME)

    def create_session(
        self, position: SessionPosition, directory: Path, messages: Sequence[Message], *, fork: bool
    ) -> ResumableSession:
        session_id, source = str(uuid.uuid4()), Path(position.transcript)
        header = {"sessionId": session_id, "version": 1, "producer": "jupyter-rewind"}
        header |= {"copilotVersion": "0", "startTime": format_current_time()}
        events = [_create_event("session.start", **header, context={"cwd": str(directory)})]
        if fork:
            events += _truncate_transcript(source.read_bytes(), position)
        for message in messages:
            kind = "assistant.message" if message.role == "assistant" else "user.message"
            events.append(_create_event(kind, messageId=str(uuid.uuid4()), content=message.content))
        parent_ids = [None, *(event["id"] for event in events)]
        events = [
            e | {"parentId": parent_id} for e, parent_id in zip(events, parent_ids, strict=False)
        ]
        write_json_lines(source.parent.with_name(session_id) / _CLI_TRANSCRIPT_NAME, events)
        return ResumableSession(session_id, ("--resume", session_id))


def _read_last_events(
    transcript: str, is_flushed: Callable[[list[JsonObject]], bool]
) -> list[JsonObject]:
    """Return the last events, once `is_flushed`. VS Code flushes before it runs a hook."""
    is_buffered = os.path.basename(transcript) == _CLI_TRANSCRIPT_NAME
    deadline = time.monotonic() + _FLUSH_TIMEOUT_SECONDS * is_buffered
    while True:
        with open(transcript, "rb") as stream:
            stream.seek(max(stream.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            events = parse_json_lines(stream.read())
        if time.monotonic() >= deadline or is_flushed(events):
            return events
        time.sleep(_POLL_INTERVAL_SECONDS)


def _is_stop_hook(event: JsonObject, kind: str) -> bool:
    return bool(event.get("type") == kind and event["data"]["hookType"] == "agentStop")


def _is_prompt(event: JsonObject) -> bool:
    return event.get("type") == "user.message" and "agentId" not in event


def _truncate_transcript(data: bytes, position: SessionPosition) -> list[JsonObject]:
    events = [event for event in parse_json_lines(data) if event.get("type") not in _UNCOPIED_TYPES]
    # The hook's timestamp precedes that of its prompt.
    indexes = [i for i, e in enumerate(events) if _is_prompt(e) and e["timestamp"] >= position.turn]
    if not indexes:
        raise SessionError(TerminalCode.PROMPT_NOT_IN_SESSION())
    if not position.after:
        return events[: indexes[0]]
    later_indexes = (i for i in indexes[1:] if events[i]["timestamp"] > position.continued_until)
    return events[: next(later_indexes, None)]


def _create_event(kind: str, **data: object) -> JsonObject:
    return {"type": kind, "data": data, "id": str(uuid.uuid4()), "timestamp": format_current_time()}


AGENT = Copilot()
