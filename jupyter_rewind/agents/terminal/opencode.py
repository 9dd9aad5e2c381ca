"""OpenCode 1 and 2, which run a plugin instead of hooks. A turn's key is its message's id."""

import json
import os
import re
import secrets
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from jupyter_rewind.agents.terminal.agent import (
    INTERNAL_RUN_VARIABLE,
    HookEvent,
    JsonObject,
    ResumableSession,
    SessionError,
    SessionPosition,
    TerminalAgent,
    verify_read_back,
)
from jupyter_rewind.diagnostics.agents import TerminalCode
from jupyter_rewind.history.conversation import Message

_COMMAND_TIMEOUT_SECONDS = 60
# Ids sort by their 12 hexadecimal digits of time, which a copy keeps.
_ID_PATTERN = re.compile(r"((?:msg|prt)_[0-9a-f]{12})\w{14}")
_UNCOPIED_KEYS = ("revert", "share", "fork")


class OpenCode(TerminalAgent):
    """Forks a session by importing a prefix of its export under new ids."""

    name = "opencode"
    title = "OpenCode"
    events: ClassVar[Mapping[str, HookEvent]] = {
        "UserPromptSubmit": HookEvent.PROMPT,
        "PostToolUse": HookEvent.TOOL,
        "Stop": HookEvent.FINISHED,
        "StopFailure": HookEvent.FAILED,
        "Interrupt": HookEvent.STOPPED,
    }
    has_turn_ids = True
    project_settings_path = ".opencode/plugins/jupyter-rewind.js"
    project_markers = (".opencode", "opencode.json", "opencode.jsonc")
    plugin_template = Path(__file__).with_name("opencode_plugin.js")
    read_tools = frozenset({"list", "skill", "question"})
    edit_tools = frozenset({"patch"})

    def get_user_settings_path(self) -> Path:
        home = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
        return Path(home, "opencode", "plugins", "jupyter-rewind.js")

    def create_session(
        self, position: SessionPosition, directory: Path, messages: Sequence[Message], *, fork: bool
    ) -> ResumableSession:
        program = _Program(self.resolve_program(position), directory)
        source = program.export_session(position.session)
        items = _truncate_messages(source["messages"], position) if fork else []
        for message in messages:
            create_item = _create_v1_item if program.is_version_1 else _create_v2_item
            items.append(create_item(message, source, len(items), items[-1] if items else None))
        # Sessions sort newest first.
        session_id = _create_id("ses", ~(time.time_ns() // 1_000_000 << 12))
        info = {key: value for key, value in source["info"].items() if key not in _UNCOPIED_KEYS}
        info |= {"directory": str(directory)} if program.is_version_1 else {}
        session = _replace_ids({"info": info, "messages": items}, {position.session: session_id})
        program.import_session(session)
        actual_items = program.export_session(session_id)["messages"]
        verify_read_back(map(_get_id, actual_items), map(_get_id, session["messages"]))
        return ResumableSession(session_id, ("--session", session_id))


class _Program:
    """The command line of either major version, run in the new session's directory."""

    def __init__(self, command: Sequence[str], directory: Path) -> None:
        self._command, self._directory = command, directory
        self.is_version_1 = bool(re.match(r"\D*1\.", self._run_command("--version")))

    def export_session(self, session_id: str) -> JsonObject:
        return dict(json.loads(self._run_session_command("export", session_id)))

    def import_session(self, session: JsonObject) -> None:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "session.json")
            path.write_text(json.dumps(session))
            options = () if self.is_version_1 else ("--directory", str(self._directory))
            self._run_session_command("import", *options, str(path))

    def _run_session_command(self, *arguments: str) -> str:
        # Without `--standalone`, version 2 would start its background service.
        return self._run_command(
            *arguments if self.is_version_1 else ("session", *arguments, "--standalone")
        )

    def _run_command(self, *arguments: str) -> str:
        label = " ".join(["opencode", *arguments])
        # The program can exit before a pipe has taken all of a long output.
        with tempfile.TemporaryFile() as output:
            try:
                subprocess.run(
                    [*self._command, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    cwd=self._directory,
                    env=os.environ | {INTERNAL_RUN_VARIABLE: "1", "PWD": str(self._directory)},
                    timeout=_COMMAND_TIMEOUT_SECONDS,
                    check=True,
                )
            except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
                message = (error.stderr or b"").decode(errors="replace").strip()[-200:] or error
                raise SessionError(
                    TerminalCode.PROGRAM_FAILED(command=label, output=message)
                ) from None
            output.seek(0)
            return output.read().decode(errors="replace")


def _get_id(item: JsonObject) -> str:
    return str(item.get("info", item)["id"])


def _is_prompt(item: JsonObject) -> bool:
    if "info" not in item:
        return bool(item["type"] == "user")
    # Version 1 also uses this role for compaction.
    return item["info"]["role"] == "user" and any(
        part["type"] == "text" and not part.get("synthetic") for part in item["parts"]
    )


def _truncate_messages(items: list[JsonObject], position: SessionPosition) -> list[JsonObject]:
    if position.turn not in (ids := list(map(_get_id, items))):
        raise SessionError(TerminalCode.PROMPT_NOT_IN_SESSION())
    end = ids.index(position.turn)
    if position.after:
        end = next((i for i in range(end + 1, len(items)) if _is_prompt(items[i])), len(items))
    return items[:end]


def _create_id(prefix: str, sort_key: int) -> str:
    return f"{prefix}_{sort_key % (1 << 48):012x}{secrets.token_hex(7)}"


def _replace_ids(value: Any, new_ids: dict[str, str]) -> Any:
    """Return a copy of `value` with new ids, since those of messages are unique across sessions."""
    if isinstance(value, dict):
        return {key: _replace_ids(item, new_ids) for key, item in value.items()}
    if isinstance(value, list):
        return [_replace_ids(item, new_ids) for item in value]
    if not isinstance(value, str):
        return value
    if match := _ID_PATTERN.fullmatch(value):
        return new_ids.setdefault(value, match[1] + secrets.token_hex(7))
    return new_ids.get(value, value)


def _create_header(message: Message, index: int) -> JsonObject:
    """Return the id and times of a message, which sort after those of a lower `index`."""
    now = time.time_ns() // 1_000_000
    times = {"created": now} | ({"completed": now} if message.role == "assistant" else {})
    return {"id": _create_id("msg", (now << 12) + index), "time": times}


def _create_v1_item(
    message: Message, source: JsonObject, index: int, previous: JsonObject | None
) -> JsonObject:
    role = "assistant" if message.role == "assistant" else "user"
    template = {item["info"]["role"]: item["info"] for item in source["messages"]}[role]
    info = {k: v for k, v in template.items() if k not in ("error", "summary", "finish")}
    info |= _create_header(message, index)
    if role == "assistant":
        tokens = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}
        info |= {
            "parentID": _get_id(previous or info),
            "finish": "stop",
            "cost": 0,
            "tokens": tokens,
        }
    ids = {
        "id": info["id"].replace("msg", "prt", 1),
        "messageID": info["id"],
        "sessionID": info["sessionID"],
    }
    return {"info": info, "parts": [{"type": "text", "text": message.content, **ids}]}


def _create_v2_item(
    message: Message, source: JsonObject, index: int, previous: JsonObject | None
) -> JsonObject:
    header = _create_header(message, index)
    if message.role != "assistant":
        return header | {"type": "user", "text": message.content}
    template = {item["type"]: item for item in source["messages"]}["assistant"]
    content = [{"type": "text", "text": message.content}]
    return (
        header
        | {key: template[key] for key in ("type", "agent", "model")}
        | {"content": content, "finish": "stop"}
    )


AGENT = OpenCode()
