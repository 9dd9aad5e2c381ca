"""Checking an installed hook end to end, without recording anything."""

import json
import subprocess
from pathlib import Path

from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.agents.terminal.agent import HOOK_TIMEOUT_SECONDS, HookEvent, parse_json_lines
from jupyter_rewind.agents.terminal.hook_files import read_hook_file
from jupyter_rewind.api.results import HookStatus
from jupyter_rewind.diagnostics.agents import HookSettingsCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.errors import RewindError


def probe_hook(status: HookStatus, directory: Path) -> Diagnostic | None:
    """Run the command for prompts in `status.file` in `directory`, and return why it fails.

    The hook finds the server and authenticates as for a prompt, with an event that no agent has.
    """
    agent = get_agent(status.agent)
    try:
        commands = read_hook_file(agent, Path(status.file)).get_commands()
    except RewindError, OSError:
        return HookSettingsCode.SETTINGS_UNREADABLE()
    event = next(event for event, kind in agent.events.items() if kind == HookEvent.PROMPT)
    if not (command := commands.get(event)):
        return HookSettingsCode.HOOKS_INCOMPLETE(name=agent.name)
    payload = {"hook_event_name": "RewindProbe", "session_id": "probe", "cwd": str(directory)}
    try:
        process = subprocess.run(
            command,
            shell=True,
            cwd=directory,
            input=json.dumps(payload).encode(),
            capture_output=True,
            timeout=HOOK_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return HookSettingsCode.PROBE_TIMED_OUT(seconds=HOOK_TIMEOUT_SECONDS, command=command)
    for response in parse_json_lines(process.stdout):
        if (failures := response.get("failures")) is not None:
            return HookSettingsCode.PROBE_FAILED(failure=failures[0]) if failures else None
    return HookSettingsCode.INTERPRETER_BROKEN(name=agent.name)
