"""Codex, whose app server forks and reads sessions over JSON-RPC."""

import json
import os
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import ClassVar
lazy import tomllib

from jupyter_rewind.agents.terminal.agent import (
    INTERNAL_RUN_VARIABLE,
    HookEvent,
    JsonObject,
    ResumableSession,
    SessionError,
    SessionPosition,
    TerminalAgent,
    parse_json_lines,
    verify_read_back,
)
from jupyter_rewind.diagnostics.agents import HookSettingsCode, TerminalCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.history.conversation import Message
from jupyter_rewind.platform import IS_WINDOWS

type RpcCall = Callable[..., JsonObject]
_APP_SERVER_TIMEOUT_SECONDS = 60
_HOOK_OPTIONS = {
    # By default Codex replaces a context of over 2,500 tokens with an excerpt and a file's path.
    "UserPromptSubmit": {"additionalContextLimit": 0},
    # Codex allows this event no longer timeout.
    "Interrupt": {"timeout": 3},
}
# Codex does not save an empty session.
_PLACEHOLDER_MESSAGE = Message("", "system", "This session was started by Jupyter Rewind.")


class Codex(TerminalAgent):
    """Forks a session through `codex app-server`."""

    name = "codex"
    title = "Codex"
    events: ClassVar[Mapping[str, HookEvent]] = {
        "SessionStart": HookEvent.START,
        "UserPromptSubmit": HookEvent.PROMPT,
        "PreToolUse": HookEvent.BEFORE_TOOL,
        "PostToolUse": HookEvent.TOOL,
        "Stop": HookEvent.FINISHED,
        "Interrupt": HookEvent.STOPPED,
    }
    has_turn_ids = True
    project_settings_path = ".codex/hooks.json"
    project_markers = (".codex",)
    install_note = HookSettingsCode.CODEX_NEEDS_TRUST
    automatic_prompt_prefixes = (
        "<subagent_notification>",
        "<goal_context>",
        "<codex_internal_context",
    )
    ignored_prompt_prefixes = ("Generate a concise, single-line task title",)
    ask_arguments = (
        *("exec", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"),
        *("--disable", "shell_tool", "-"),
    )

    def get_user_settings_path(self) -> Path:
        return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "hooks.json")

    def create_hook_entry(self, event: str, command: str) -> JsonObject:
        entry = super().create_hook_entry(event, command)
        entry["hooks"][0] |= _HOOK_OPTIONS.get(event, {})
        if IS_WINDOWS:
            entry["hooks"][0]["commandWindows"] = command.replace("/", "\\")
        return entry

    def find_hook_blocker(self, path: Path, settings: JsonObject) -> Diagnostic | None:
        config_path = self.get_user_settings_path().with_name("config.toml")
        with suppress(OSError, ValueError, KeyError, TypeError):
            trusted = tomllib.loads(config_path.read_text(encoding="utf-8"))["hooks"]["state"]
            if any(key.startswith(f"{path}:user_prompt_submit:") for key in trusted):
                return None
        return HookSettingsCode.HOOKS_UNTRUSTED()

    def create_session(
        self, position: SessionPosition, directory: Path, messages: Sequence[Message], *, fork: bool
    ) -> ResumableSession:
        with self._start_app_server(position) as call:
            if turn_ids := _list_retained_turn_ids(call, position) if fork else []:
                fork_point = {"threadId": position.session, "lastTurnId": turn_ids[-1]}
                session = call("thread/fork", **fork_point, cwd=str(directory))["thread"]
                verify_read_back(_list_turn_ids(call, session["id"]), turn_ids)
            else:
                session = call("thread/start", cwd=str(directory))["thread"]
                messages = messages or [_PLACEHOLDER_MESSAGE]
            if items := [_to_response_item(message) for message in messages]:
                call("thread/inject_items", threadId=session["id"], items=items)
        if messages:
            texts = _read_message_texts(Path(session["path"]))[-len(messages) :]
            verify_read_back(texts, [message.content for message in messages])
        return ResumableSession(session["id"], ("resume", session["id"]))

    @contextmanager
    def _start_app_server(self, position: SessionPosition) -> Iterator[RpcCall]:
        """Run the app server. It must exit before the user can resume a session that it created."""
        environment = os.environ | {INTERNAL_RUN_VARIABLE: "1"}
        parents = Path(position.transcript).parents
        if homes := [parent.parent for parent in parents if parent.name == "sessions"]:
            environment["CODEX_HOME"] = str(homes[0])
        pipe, command = subprocess.PIPE, [*self.resolve_program(position), "app-server"]
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
        ) as process:

            def call(method: str, **params: object) -> JsonObject:
                assert process.stdin and process.stdout
                request = {"id": method, "method": method, "params": params}
                process.stdin.write(f"{json.dumps(request)}\n".encode())
                process.stdin.flush()
                for response in chain.from_iterable(map(parse_json_lines, process.stdout)):
                    if response.get("id") != method:
                        continue
                    if "error" in response:
                        error = response["error"].get("message")
                        raise SessionError(TerminalCode.APP_SERVER_ERROR(error=error))
                    return dict(response["result"])
                raise SessionError(TerminalCode.APP_SERVER_EXITED())

            kill_timer = threading.Timer(_APP_SERVER_TIMEOUT_SECONDS, process.kill)
            kill_timer.start()
            try:
                call("initialize", clientInfo={"name": "jupyter_rewind", "version": "1"})
                yield call
            finally:
                with suppress(OSError):
                    process.communicate()
                kill_timer.cancel()


def _list_turn_ids(call: RpcCall, session_id: str) -> list[str]:
    session = call("thread/read", threadId=session_id, includeTurns=True)["thread"]
    return [turn["id"] for turn in session["turns"]]


def _list_retained_turn_ids(call: RpcCall, position: SessionPosition) -> list[str]:
    turn_ids = _list_turn_ids(call, position.session)
    if position.turn not in turn_ids:
        raise SessionError(TerminalCode.PROMPT_NOT_IN_SESSION())
    return turn_ids[: turn_ids.index(position.turn) + position.after]


def _to_response_item(message: Message) -> JsonObject:
    role = "developer" if message.role == "system" else message.role
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": message.content}]}


def _read_message_texts(transcript: Path) -> list[str]:
    records = parse_json_lines(transcript.read_bytes())
    items = (record["payload"] for record in records if record.get("type") == "response_item")
    return [item["content"][0].get("text") for item in items if item["type"] == "message"]


AGENT = Codex()
