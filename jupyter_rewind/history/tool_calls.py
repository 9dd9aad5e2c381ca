"""Classification of tool calls: which only read, and which have effects outside the workspace."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import replace
from typing import Any

from jupyter_rewind.history.conversation import Conversation, Message, ToolCall
from jupyter_rewind.history.redaction import map_strings

MAX_COMMAND_LENGTH = 300
_MAX_SECRET_LENGTH = 20_000
_NATIVE_CALL_NAMES = ("tool_call", "tool_use", "function_call")
_NATIVE_CALL_PATTERN = re.compile(rf"(\w+_)?({'|'.join(_NATIVE_CALL_NAMES)})(_chunk)?s?")
_READ_VERB_PATTERN = re.compile(r"(?i)(?<![a-z])(read|get|list|view|grep|glob|search)(?![a-z])")
# Terminal agents and personas name their tools differently.
_TERMINAL_READ_PATTERN = re.compile(
    r"(?i)read|grep|glob|ls|list_directory|read_(many_)?files?|\w*search\w*"
)
_TERMINAL_EDIT_PATTERN = re.compile(
    r"(?i)(multi)?edit|write(_file)?|replace|apply_patch|\w*(cell|notebook|todo)\w*"
)
# The tools of `jupyter rewind mcp`. Each agent adds a prefix of its own to their names.
_REWIND_TOOL_PATTERN = re.compile(r"rewind_(list|show|diff|blame|read|save|rollback)\b")
_PERSONA_WORKSPACE_PATTERN = re.compile(
    f"cell|notebook|open_file|open_documents|list_all_commands|{_REWIND_TOOL_PATTERN.pattern}"
)
_ACP_WORKSPACE_KINDS = ("read", "edit", "delete", "move", "search", "think", "switch_mode")
# These read, or change only the worktree and the index, on which a result reports separately.
_LOCAL_GIT_COMMANDS = {"add", "diff", "log", "mv", "restore", "rm", "show", "status"}
_OUTSIDE_ARGUMENT_PATTERN = re.compile(r"^(--?[\w-]+=)?[/~]|(^|/)\.\.(/|$)|[$`<>|&;()\n]")


def classify_terminal_call(name: str, arguments: str) -> ToolCall | None:
    """Return a terminal agent's call, or None if the tool cannot write and so needs no step."""
    if _TERMINAL_READ_PATTERN.fullmatch(name) or _REWIND_TOOL_PATTERN.search(name):
        return None
    return ToolCall(name, arguments, outside=not _TERMINAL_EDIT_PATTERN.fullmatch(name))


def classify_persona_call(name: str, arguments: Mapping[str, object]) -> ToolCall:
    """Return a persona's call to one of its own tools, or to one of Jupyter's MCP server."""
    if name == "bash" and "command" in arguments:
        return ToolCall(name, str(arguments["command"]), outside=True)
    return ToolCall(name, format_arguments(arguments), not _PERSONA_WORKSPACE_PATTERN.search(name))


def classify_acp_call(
    title: str, kind: str | None, raw_input: object, paths: Sequence[str]
) -> ToolCall:
    """Return an ACP agent's call. `paths` are the locations that the agent reports for it."""
    command = raw_input.get("command") if isinstance(raw_input, dict) else None
    if kind == "execute" and isinstance(command, str):
        return ToolCall("shell", command, outside=True)
    arguments = " ".join([format_arguments(raw_input), *paths] if raw_input else paths)
    is_inside = kind in _ACP_WORKSPACE_KINDS or _PERSONA_WORKSPACE_PATTERN.search(title)
    return ToolCall(title, arguments, outside=not is_inside)


def is_read_call(call: ToolCall) -> bool:
    """Return whether the tool's name has a read verb, so that it claims no path that it names."""
    return bool(_READ_VERB_PATTERN.search(call.name) or _REWIND_TOOL_PATTERN.search(call.name))


def format_arguments(arguments: object) -> str:
    """Return `arguments` as JSON, unless it is text already."""
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments, ensure_ascii=False, default=str)


def format_call_title(call: ToolCall, mask_secrets: Callable[[str], str] = str) -> str:
    """Return the tool's name, followed by its command line if it has external effects."""
    name = mask_secrets(call.name)
    if not call.outside:
        return name
    command = call.arguments
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        command = str(json.loads(command)["command"])
    # Masked before the cut, which could leave most of a secret.
    command = mask_secrets(command[: MAX_COMMAND_LENGTH + _MAX_SECRET_LENGTH])
    return f"{name}: {command[:MAX_COMMAND_LENGTH]}"


def may_have_native_calls(data: bytes) -> bool:
    """Return whether `data`, the JSON of a conversation, may have a tool call."""
    return any(name.encode() in data for name in _NATIVE_CALL_NAMES)


def mask_native_calls(conversation: Conversation, mask: Callable[[str], str]) -> Conversation:
    """Return `conversation` with `mask` applied to the tool calls of its native records.

    A record can repeat a call, under a key such as `tool_calls` and as a typed content block.
    """

    def mask_record(record: Any, key: object = "") -> Any:
        block_type = record.get("type") if isinstance(record, dict) else None
        names = (name for name in (key, block_type) if isinstance(name, str))
        if any(map(_NATIVE_CALL_PATTERN.fullmatch, names)):
            return map_strings(record, mask, is_foreign=True)
        if isinstance(record, dict):
            return {name: mask_record(item, name) for name, item in record.items()}
        return list(map(mask_record, record)) if isinstance(record, list) else record

    def mask_messages(messages: Iterable[Message]) -> tuple[Message, ...]:
        return tuple(replace(message, native=mask_record(message.native)) for message in messages)

    memories = conversation.memory.items()
    return Conversation(
        mask_messages(conversation.messages),
        {agent: replace(old, messages=mask_messages(old.messages)) for agent, old in memories},
    )


def list_lasting_commands(titles: Iterable[str]) -> tuple[str, ...]:
    """Return the `format_call_title` results whose effects a restore may not take back."""
    return tuple(title for title in titles if not _is_local_git_command(title.partition(": ")[2]))


def _is_local_git_command(command: str) -> bool:
    if len(command) >= MAX_COMMAND_LENGTH:
        return False  # It may have been cut off.
    try:
        commands = [shlex.split(part) for part in re.split(r"&&|;|\n", command.strip())]
    except ValueError:
        return False
    return all(
        words[:1] == ["git"]
        and not _LOCAL_GIT_COMMANDS.isdisjoint(words[1:2])
        and not any(map(_OUTSIDE_ARGUMENT_PATTERN.search, words))
        for words in commands
    )
