"""The two kinds of file that hold Rewind's hooks: an agent's JSON settings, and a plugin."""

import copy
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from jupyter_rewind.agents.terminal.agent import HookEvent, JsonObject, TerminalAgent
from jupyter_rewind.agents.terminal.command_line import HOOK_MODULE, format_hook_command
from jupyter_rewind.agents.terminal.json_editor import list_comments, parse_json, update_json
from jupyter_rewind.diagnostics.agents import HookSettingsCode
from jupyter_rewind.errors import RewindError

_PYTHON_PATTERN = re.compile(r'^const PYTHON = (".*");', re.MULTILINE)


class HookFile(Protocol):
    """The parsed content of a file, which need not exist."""

    text: str
    settings: JsonObject

    def get_commands(self) -> dict[str, str]:
        """Return the command of Rewind's hook, by event."""

    def add_hooks(self) -> str:
        """Return the text with Rewind's hooks added or repaired."""

    def remove_hooks(self) -> str:
        """Return the text without Rewind's hooks, which is empty if it held nothing else."""


def read_hook_file(agent: TerminalAgent, path: Path) -> HookFile:
    """Parse `path`, or raise `RewindError` if writing to it could lose its content."""
    try:
        try:
            data = path.read_bytes()
        except FileNotFoundError, NotADirectoryError:
            data = b""
        text = data.decode(json.detect_encoding(data))
        return _PluginFile(agent, text) if agent.plugin_template else _SettingsFile(agent, text)
    except (RewindError, ValueError, RecursionError) as error:
        raise RewindError(HookSettingsCode.SETTINGS_INVALID(file=path, error=error)) from None


class _PluginFile:
    def __init__(self, agent: TerminalAgent, text: str) -> None:
        self._agent, self.text = agent, text
        self.settings: JsonObject = {}
        match = _PYTHON_PATTERN.search(text) if HOOK_MODULE in text else None
        if text.strip() and not match:
            raise RewindError(HookSettingsCode.FOREIGN_PLUGIN())
        self._python: str | None = json.loads(match[1]) if match else None

    def get_commands(self) -> dict[str, str]:
        if self._python is None:
            return {}
        return dict.fromkeys(
            self._agent.events, format_hook_command(self._python, self._agent.name)
        )

    def add_hooks(self) -> str:
        assert self._agent.plugin_template
        template = self._agent.plugin_template.read_text(encoding="utf-8")
        return _PYTHON_PATTERN.sub(
            lambda _: f"const PYTHON = {json.dumps(sys.executable)};", template
        )

    def remove_hooks(self) -> str:
        return ""


class _SettingsFile:
    """`hooks[EVENT]` lists hooks or, as in Claude Code, groups that have their own `hooks`."""

    def __init__(self, agent: TerminalAgent, text: str) -> None:
        self._agent, self.text = agent, text
        self.settings: JsonObject = parse_json(text, allows_comments=agent.allows_comments)
        hooks = self.settings.get("hooks", {}) if isinstance(self.settings, dict) else None
        if not isinstance(hooks, dict):
            raise RewindError(HookSettingsCode.HOOKS_NOT_AN_OBJECT())
        for event in agent.events:
            if not isinstance(hooks.get(event, []), list):
                raise RewindError(HookSettingsCode.EVENT_NOT_A_LIST(event=event))

    def get_commands(self) -> dict[str, str]:
        return {event: hook["command"] for event, _, hook in _iter_rewind_hooks(self.settings)}

    def add_hooks(self) -> str:
        agent, old = self._agent, self.settings
        new = {**agent.required_settings, **_without_rewind_hooks(old)}
        old_events = [event for event, _, _ in _iter_rewind_hooks(old)]
        for event, kind in agent.events.items():
            command = format_hook_command(
                sys.executable, agent.name, reports_failure=kind == HookEvent.START
            )
            entry, old_entries = (
                agent.create_hook_entry(event, command),
                old.get("hooks", {}).get(event, []),
            )
            # A correct hook keeps its index in the list, by which Codex trusts it.
            is_correct = entry in old_entries and old_events.count(event) == 1
            hooks: Any = new.setdefault("hooks", {})
            hooks[event] = old_entries if is_correct else [*hooks.get(event, []), entry]
        return update_json(self.text, new)

    def remove_hooks(self) -> str:
        new = _without_rewind_hooks(self.settings)
        is_empty = new in ({}, self._agent.required_settings) and not list_comments(self.text)
        return "" if is_empty else update_json(self.text, new)


def _iter_rewind_hooks(settings: JsonObject) -> Iterator[tuple[str, JsonObject, JsonObject]]:
    """Yield each of Rewind's hooks with its event and its entry, which is a group or itself."""
    for event, entries in settings.get("hooks", {}).items():
        for entry in entries if isinstance(entries, list) else ():
            hooks = entry.get("hooks") if isinstance(entry, dict) else None
            for hook in hooks if isinstance(hooks, list) else [entry]:
                if isinstance(hook, dict) and f" -m {HOOK_MODULE} " in str(hook.get("command")):
                    yield event, entry, hook


def _without_rewind_hooks(settings: JsonObject) -> JsonObject:
    """Return a copy without Rewind's hooks, or the containers that held only those."""
    new = copy.deepcopy(settings)
    for event, entry, hook in list(_iter_rewind_hooks(new)):
        if entry is not hook:
            entry["hooks"].remove(hook)
        if entry is hook or not entry["hooks"]:
            new["hooks"][event].remove(entry)
        if not new["hooks"][event]:
            del new["hooks"][event]
        if not new["hooks"]:
            del new["hooks"]
    return new
