"""Translating each agent's hook payload into the fields of a `HookRequest`.

The hook imports this module on every prompt, so it eagerly imports only what `json` does.
"""

import json
import os
import re
import sys
from typing import Any

from jupyter_rewind.kernel_client.discovery import is_within
lazy from jupyter_rewind.diagnostics.client import HookCode
lazy from jupyter_rewind.errors import RewindError

type JsonObject = dict[str, Any]

_MAX_PAYLOAD_BYTES = 64 << 20
_MAX_ARGUMENT_LENGTH = 100_000
_EVENT_KEYS = ("hook_event_name", "hookEventName")
_SESSION_KEYS = ("conversation_id", "session_id", "sessionId")
_EVENT_BY_CURSOR_STATUS = {"aborted": "Interrupt", "error": "StopFailure"}
# The values of `source` in a `SessionStart` that ends the process's previous session.
_REPLACING_SOURCES = {"claude": ("clear", "resume"), "gemini": ("clear",)}
_REPLACEMENT_EVENT = "SessionReplaced"


def read_payload() -> JsonObject:
    """Return the payload on standard input. PowerShell prefixes it with a byte order mark."""
    data = sys.stdin.buffer.read(_MAX_PAYLOAD_BYTES + 1)
    if len(data) > _MAX_PAYLOAD_BYTES:
        # Unless the input is drained, the agent's write fails with a broken pipe.
        while sys.stdin.buffer.read(1 << 20):
            pass
        raise RewindError(HookCode.PAYLOAD_TOO_LARGE(megabytes=_MAX_PAYLOAD_BYTES >> 20))
    try:
        payload = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise RewindError(HookCode.PAYLOAD_NOT_JSON(error=error)) from None
    if not (isinstance(payload, dict) and get_event(payload) and get_session_id(payload)):
        raise RewindError(HookCode.PAYLOAD_INCOMPLETE())
    return payload


def get_event(payload: JsonObject) -> str:
    """Return the agent's name for the event."""
    return _get_string(payload, *_EVENT_KEYS)


def get_session_id(payload: JsonObject) -> str:
    """Return the id of the session, which an editor calls a chat or conversation."""
    return _get_string(payload, *_SESSION_KEYS)


def identify_agent(installed_agent: str, payload: JsonObject) -> str:
    """Return the agent that sent `payload`. Cursor and Copilot also run Claude Code's hooks.

    Environment variables cannot tell, since an agent inherits those of the editor around it.
    """
    if installed_agent != "claude":
        return installed_agent
    if payload.keys() & {"cursor_version", "conversation_id"}:
        return "cursor"
    has_claude_key = payload.keys() & {"prompt_id", "permission_mode"}
    has_copilot_key = payload.keys() & {"timestamp", "sessionId"}
    return "copilot" if has_copilot_key and not has_claude_key else "claude"


def is_session_replaced(agent: str, payload: JsonObject) -> bool:
    """Return whether `payload` starts a session in place of another, as `/clear` does."""
    is_start = get_event(payload) == "SessionStart"
    return is_start and _get_string(payload, "source") in _REPLACING_SOURCES.get(agent, ())


def resolve_project_directory(agent: str, payload: JsonObject, default: str) -> str | None:
    """Return the directory in which the agent started, or None for an editor with none open."""
    cwd = _get_string(payload, "cwd") or default
    if isinstance(roots := payload.get("workspace_roots"), list):
        if not roots:
            return None
        # On Windows, Cursor sends the path of a URI, such as /c:/project.
        cwd = re.sub(r"^/(?=[a-zA-Z]:/)", "", str(roots[0]))
    if not os.path.isdir(cwd):
        raise RewindError(HookCode.PAYLOAD_CWD_NOT_FOUND())
    directory = os.path.realpath(cwd)
    # Claude Code's `cwd` follows its shell.
    project = os.path.realpath(os.environ.get("CLAUDE_PROJECT_DIR") or directory)
    return project if agent == "claude" and is_within(directory, project) else directory


def build_request(agent: str, directory: str, payload: JsonObject) -> JsonObject:
    """Return the fields of a `HookRequest`."""
    tool_input = payload.get("tool_input", {})
    command = tool_input.get("command") if isinstance(tool_input, dict) else tool_input
    arguments = command if isinstance(command, str) else json.dumps(tool_input, ensure_ascii=False)
    request = {
        "agent": agent,
        "event": _resolve_event(agent, payload),
        "session": get_session_id(payload),
        "folder": directory,
        "pid": os.getppid(),
        "transcript": _get_string(payload, "transcript_path", "transcriptPath"),
        "turn": _get_string(payload, "prompt_id", "turn_id", "generation_id"),
        "prompt": _get_string(payload, "prompt"),
        "reply": _get_string(payload, "last_assistant_message", "prompt_response", "text"),
        "tool": _get_string(payload, "tool_name"),
        "arguments": arguments[:_MAX_ARGUMENT_LENGTH],
        "subagent": bool(_get_string(payload, "agent_id")),
        "origin": os.environ.get("JUPYTER_REWIND_SESSION", ""),
    }
    return request | _get_copilot_fields(request, payload) if agent == "copilot" else request


def is_collection_allowed(request: JsonObject) -> bool:
    """Return whether `request` follows a turn, so that no prompt or tool call waits for it."""
    is_awaited = request["prompt"] or request["tool"] or request["event"] == _REPLACEMENT_EVENT
    return bool(request["reply"] or not is_awaited)


def _resolve_event(agent: str, payload: JsonObject) -> str:
    """Return the event's name or, for a variant that only a field marks, the shared name."""
    if is_session_replaced(agent, payload):
        return _REPLACEMENT_EVENT
    event = get_event(payload)
    if event == "stop" and (variant := _EVENT_BY_CURSOR_STATUS.get(_get_string(payload, "status"))):
        return variant
    is_end = event in ("Stop", "AfterAgent")
    return "StopAfterContinuation" if is_end and payload.get("stop_hook_active") else event


def _get_copilot_fields(request: JsonObject, payload: JsonObject) -> JsonObject:
    session = _get_string(payload, "parent_agent_id") or request["session"]
    fields = {"session": session, "turn": _get_string(payload, "timestamp")}
    # Copilot CLI names its transcript only at the end of a turn.
    if not request["transcript"] and "COPILOT_CLI" in os.environ:
        home = os.environ.get("COPILOT_HOME") or os.path.expanduser("~/.copilot")
        fields["transcript"] = os.path.join(home, "session-state", session, "events.jsonl")
    return fields


def _get_string(payload: JsonObject, *keys: str) -> str:
    return next((payload[key] for key in keys if isinstance(payload.get(key), str)), "")
