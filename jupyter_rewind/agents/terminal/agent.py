"""The base class of terminal agent adapters, and helpers for JSON Lines transcripts."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum, auto
from pathlib import Path
from typing import Any, ClassVar

from jupyter_rewind.diagnostics.agents import HookSettingsCode, TerminalCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.conversation import Message, ToolCall
from jupyter_rewind.history.tool_calls import classify_terminal_call
from jupyter_rewind.storage.durable_io import open_private

type JsonObject = dict[str, Any]

INTERNAL_RUN_VARIABLE = "JUPYTER_REWIND_ASIDE"
"""Set for an agent that Rewind itself runs, so that its hooks record nothing."""
HOOK_TIMEOUT_SECONDS = 60
_ASK_TIMEOUT_SECONDS = 300


class HookEvent(StrEnum):
    """What an agent's hook event reports. The last three are values of `TurnOutcome`."""

    START = auto()
    SESSION_REPLACED = auto()
    """The agent's process has left its previous session, whose turn cannot continue."""
    PROMPT = auto()
    BEFORE_TOOL = auto()
    TOOL = auto()
    REPLY = auto()
    FINISHED_AGAIN = auto()
    """The turn has finished after another hook made the agent continue it."""
    FINISHED = auto()
    FAILED = auto()
    STOPPED = auto()


# Any agent can send these, since others run Claude Code's hooks. The last two are not installed:
# the hook derives them from `stop_hook_active` and from the `source` of a session's start.
_SHARED_EVENTS = {
    "UserPromptSubmit": HookEvent.PROMPT,
    "PreToolUse": HookEvent.BEFORE_TOOL,
    "preToolUse": HookEvent.BEFORE_TOOL,
    "PostToolUse": HookEvent.TOOL,
    "Stop": HookEvent.FINISHED,
    "StopFailure": HookEvent.FAILED,
    "Interrupt": HookEvent.STOPPED,
    "StopAfterContinuation": HookEvent.FINISHED_AGAIN,
    "SessionReplaced": HookEvent.SESSION_REPLACED,
}


class SessionError(RewindError):
    """An agent could not create a session, or answer a request."""


@dataclass(frozen=True)
class SessionPosition:
    """The position before or after a turn of a session. The field names are stored keys."""

    session: str
    turn: str
    after: bool
    transcript: str
    folder: str
    program: tuple[str, ...] = ()
    """The command that started the agent, if it was recognized."""
    summaries: tuple[str, ...] = ()
    """The ids of the conversation's summaries at that time. The session holds no later one."""
    continued_until: str = ""
    """A key as of the turn's last end, if a hook continued it with a message like a prompt."""


@dataclass(frozen=True)
class ResumableSession:
    """A session that Rewind created, with the command-line arguments that resume it."""

    id: str
    resume_arguments: tuple[str, ...]


class TerminalAgent:
    """The hook events, settings and session format of one agent."""

    name: ClassVar[str]
    title: ClassVar[str]
    events: ClassVar[Mapping[str, HookEvent]]
    """The events that a hook is installed for."""
    has_turn_ids: ClassVar[bool] = False
    """Whether every event of a turn carries the same id."""
    has_one_session: ClassVar[bool] = False
    """Whether a process of the agent works on only one session at a time."""
    project_settings_path: ClassVar[str]
    project_markers: ClassVar[tuple[str, ...]]
    """The paths that show that a project is configured for the agent."""
    required_settings: ClassVar[Mapping[str, object]] = {}
    """The settings without which the agent ignores a file of hooks."""
    allows_comments: ClassVar[bool] = False
    plugin_template: ClassVar[Path | None] = None
    """The plugin that runs the hook, for an agent whose settings cannot."""
    read_tools: ClassVar[frozenset[str]] = frozenset()
    """The tools that write nothing, beyond those that `classify_terminal_call` knows."""
    edit_tools: ClassVar[frozenset[str]] = frozenset()
    """Likewise, the tools that only edit files."""
    install_note: ClassVar[HookSettingsCode | None] = None
    """Extends the message of a successful installation with a step that the user must take."""
    automatic_prompt_prefixes: ClassVar[tuple[str, ...]] = ()
    """Prefixes of the prompts that the agent sends itself to start work."""
    ignored_prompt_prefixes: ClassVar[tuple[str, ...]] = ()
    """Prefixes of the prompts that start no work, such as the request for a title."""
    ask_arguments: ClassVar[tuple[str, ...]] = ()
    """Arguments that answer standard input with no tools and no saved session, if any do."""

    def get_user_settings_path(self) -> Path:
        """Return the settings file that applies to all projects."""
        raise NotImplementedError

    def create_hook_entry(self, event: str, command: str) -> JsonObject:
        """Return the item of the list `hooks[event]` that runs `command`."""
        return {"hooks": [{"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS}]}

    def classify_event(self, event: str) -> HookEvent | None:
        """Return what the hook event named `event` reports."""
        return self.events.get(event) or _SHARED_EVENTS.get(event)

    def classify_call(self, tool: str, arguments: str) -> ToolCall | None:
        """Return the call, or None if the tool cannot write and so needs no step."""
        if tool in self.edit_tools:
            return ToolCall(tool, arguments, outside=False)
        return None if tool in self.read_tools else classify_terminal_call(tool, arguments)

    def find_hook_blocker(self, path: Path, settings: JsonObject) -> Diagnostic | None:
        """Return why the agent does not run the hooks in the file `path`, if it does not."""
        return None

    def get_session_key(self, session_id: str, transcript: str) -> str:
        """Return a key that is constant throughout the session that a hook calls `session_id`."""
        return session_id

    def find_queued_prompt(self, turn_id: str, transcript: str) -> str | None:
        """Return the prompt of a turn that the agent began without running a hook."""
        return None

    def is_continuation(self, prompt: str, transcript: str) -> bool:
        """Return whether `prompt` is the message with which a hook continues the last turn."""
        return False

    def find_reply(self, turn_id: str, transcript: str) -> str:
        """Return the reply that ends a turn, for an agent whose payload lacks it."""
        return ""

    def is_editor_session(self, position: SessionPosition) -> bool:
        """Return whether the session is a chat in an editor, which no command resumes."""
        return False

    def defers_context(self, transcript: str) -> bool:
        """Return whether the agent documents context for a tool call's hook, but not a prompt's."""
        return False

    def get_turn_key(self, turn_id: str, transcript: str) -> str:
        """Return a key that locates, in its session, the turn that a hook calls `turn_id`."""
        return turn_id

    def find_original_session_id(self, transcript: str) -> str | None:
        """Return the id that `create_session` assigned, if the agent has replaced it."""
        return None

    def create_session(
        self, position: SessionPosition, directory: Path, messages: Sequence[Message], *, fork: bool
    ) -> ResumableSession:
        """Create a verified session: with `fork` the history to `position`, then `messages`."""
        raise NotImplementedError

    def request_reply(self, position: SessionPosition, request: str) -> str | None:
        """Return the answer to `request`, or None if the agent cannot answer without a session."""
        if not (position.program and self.ask_arguments):
            return None
        process = subprocess.run(
            [*self.resolve_program(position), *self.ask_arguments],
            input=request.encode(errors="replace"),
            capture_output=True,
            cwd=position.folder,
            env=os.environ | {INTERNAL_RUN_VARIABLE: "1"},
            timeout=_ASK_TIMEOUT_SECONDS,
        )
        if process.returncode:
            output = (process.stdout.strip() or process.stderr.strip()).decode(errors="replace")
            raise SessionError(TerminalCode.ASK_FAILED(agent=self.title, output=output[-200:]))
        return process.stdout.decode(errors="replace")

    def resolve_program(self, position: SessionPosition) -> Sequence[str]:
        """Return the command that started the agent, or search PATH if an update has moved it."""
        if position.program and all(map(os.path.exists, position.program)):
            return position.program
        if position.program and (path := shutil.which(self.name)):
            return [path]
        raise SessionError(TerminalCode.PROGRAM_NOT_FOUND(program=self.name))


def parse_json_lines(data: bytes) -> list[JsonObject]:
    """Return the objects of a transcript, skipping invalid lines such as a partial last one."""
    records = []
    for line in data.splitlines():
        with suppress(ValueError):
            if isinstance(record := json.loads(line), dict):
                records.append(record)
    return records


def write_json_lines(path: Path, records: Sequence[JsonObject]) -> None:
    """Create a transcript that only its owner can read, and verify it by reading it back."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with open(path, "x", opener=open_private) as stream:
        stream.writelines(f"{json.dumps(record, separators=(',', ':'))}\n" for record in records)
    verify_read_back(parse_json_lines(path.read_bytes()), records)


def format_current_time() -> str:
    """Return the current time as JavaScript's `toISOString` does."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def verify_read_back(actual: Iterable[object], expected: Iterable[object]) -> None:
    """Raise `SessionError` unless a new session holds the expected items."""
    if list(actual) != list(expected):
        raise SessionError(TerminalCode.READ_BACK_MISMATCH())
