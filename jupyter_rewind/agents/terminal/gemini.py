"""Gemini CLI. A session is an append-only file, so a turn's key is its byte offset."""

import os
import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar

from jupyter_rewind.agents.terminal.agent import (
    HookEvent,
    JsonObject,
    ResumableSession,
    SessionError,
    SessionPosition,
    TerminalAgent,
    parse_json_lines,
    write_json_lines,
)
from jupyter_rewind.diagnostics.agents import HookSettingsCode, TerminalCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.history.conversation import Message

_IMPORT_NOTICE_PATTERN = re.compile(rb'"Imported session from [^"]*rewind-([0-9a-f-]{36})\.jsonl"')
_HEAD_BYTES = 1 << 14


class Gemini(TerminalAgent):
    """Forks a session by copying a prefix of its transcript, which the agent then imports."""

    name = "gemini"
    title = "Gemini CLI"
    events: ClassVar[Mapping[str, HookEvent]] = {
        "SessionStart": HookEvent.START,
        "BeforeAgent": HookEvent.PROMPT,
        "AfterTool": HookEvent.TOOL,
        "AfterAgent": HookEvent.FINISHED,
    }
    project_settings_path = ".gemini/settings.json"
    project_markers = (".gemini", "GEMINI.md")
    allows_comments = True
    install_note = HookSettingsCode.GEMINI_NEEDS_TRUST
    automatic_prompt_prefixes = ("System: Please continue.",)

    def get_user_settings_path(self) -> Path:
        return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini", "settings.json")

    def create_hook_entry(self, event: str, command: str) -> JsonObject:
        entry = super().create_hook_entry(event, command)
        entry["hooks"][0]["timeout"] *= 1000  # Its unit is milliseconds.
        return entry

    def find_hook_blocker(self, path: Path, settings: JsonObject) -> Diagnostic | None:
        config = settings.get("hooksConfig")
        is_disabled = isinstance(config, dict) and config.get("enabled") is False
        return HookSettingsCode.HOOKS_DISABLED() if is_disabled else None

    def get_session_key(self, session_id: str, transcript: str) -> str:
        # An imported session changes its id in the middle of a turn, but keeps its file.
        stem = Path(transcript).stem
        return stem if re.fullmatch(r"session-.+-[0-9a-f]{8}", stem) else session_id

    def get_turn_key(self, turn_id: str, transcript: str) -> str:
        with suppress(OSError, ValueError):
            return str(os.stat(transcript).st_size or "")
        return ""

    def find_original_session_id(self, transcript: str) -> str | None:
        with suppress(OSError, ValueError), open(transcript, "rb") as stream:
            if match := _IMPORT_NOTICE_PATTERN.search(stream.read(_HEAD_BYTES)):
                return match[1].decode()
        return None

    def create_session(
        self, position: SessionPosition, directory: Path, messages: Sequence[Message], *, fork: bool
    ) -> ResumableSession:
        session_id, source = str(uuid.uuid4()), Path(position.transcript)
        timestamp = datetime.now(UTC).isoformat()
        header: JsonObject = {"sessionId": session_id, "projectHash": "rewind", "kind": "main"}
        records = _truncate_transcript(source.read_bytes(), position) if fork else [header]
        for message in messages:
            kind = "gemini" if message.role == "assistant" else "user"
            body = {"type": kind, "content": [{"text": message.content}]}
            records.append({"id": str(uuid.uuid4()), "timestamp": timestamp, **body})
        # The agent does not list a file with this name. It imports a copy under a new id.
        path = source.with_name(f"rewind-{session_id}.jsonl")
        write_json_lines(path, records)
        return ResumableSession(session_id, ("--session-file", str(path)))


def _truncate_transcript(data: bytes, position: SessionPosition) -> list[JsonObject]:
    offset = int(position.turn) if position.turn.isdecimal() else 0
    if not offset or data[offset - 1 : offset] != b"\n":
        raise SessionError(TerminalCode.TRANSCRIPT_REWRITTEN())
    records, prompt_ids = parse_json_lines(data[:offset]), set()
    for record in parse_json_lines(data[offset:]) if position.after else ():
        if _is_prompt(record):
            prompt_ids.add(record.get("id"))
        if len(prompt_ids) > 1:
            break
        records.append(record)
    return records


def _is_prompt(record: JsonObject) -> bool:
    # Tool results have the type "user" too.
    parts = record.get("content")
    return record.get("type") == "user" and not (
        isinstance(parts, list) and any("functionResponse" in part for part in parts)
    )


AGENT = Gemini()
