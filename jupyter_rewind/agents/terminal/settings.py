"""Installing, inspecting and removing Rewind's hooks."""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.agents.terminal.agent import HookEvent, TerminalAgent
from jupyter_rewind.agents.terminal.hook_files import read_hook_file
from jupyter_rewind.api.results import HookStatus
from jupyter_rewind.diagnostics.agents import HookSettingsCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.thread_kind import TERMINAL_AGENT_NAMES
from jupyter_rewind.storage.durable_io import replace_file

# Turns are recorded without these, which release 0.1.0 did not install for every agent.
_OPTIONAL_EVENTS = (HookEvent.START, HookEvent.BEFORE_TOOL)


def get_settings_path(agent: TerminalAgent, project: Path | None) -> Path:
    """Return the settings file of `project`, or the user's if that is None."""
    return project / agent.project_settings_path if project else agent.get_user_settings_path()


def find_configured_agents(project: Path, *, include_user: bool = False) -> list[TerminalAgent]:
    """Return the agents that have settings in `project` or, with `include_user`, for the user."""
    return [
        agent
        for agent in map(get_agent, TERMINAL_AGENT_NAMES)
        if any(os.path.exists(project / marker) for marker in agent.project_markers)
        or (
            include_user
            and os.path.exists(_list_own_directories(agent, get_settings_path(agent, None))[-1])
        )
    ]


def install_hooks(agent: TerminalAgent, path: Path) -> HookStatus:
    """Add or repair Rewind's hooks in the file `path`, keeping its other content."""
    file = read_hook_file(agent, path)
    if (text := file.add_hooks()) != file.text:
        _write_text(path, text)
    reason = agent.find_hook_blocker(path, file.settings)
    # Trust is the usual next step, which `install_note` describes.
    if reason and reason != HookSettingsCode.HOOKS_UNTRUSTED():
        diagnostic = HookSettingsCode.HOOKS_INACTIVE(agent=agent.title, file=path, reason=reason)
        return _create_status(agent, path, diagnostic)
    diagnostic = HookSettingsCode.HOOKS_INSTALLED(agent=agent.title, file=path)
    if agent.install_note:
        diagnostic = agent.install_note(installed=diagnostic)
    return _create_status(agent, path, diagnostic, active=True)


def uninstall_hooks(agent: TerminalAgent, path: Path) -> HookStatus:
    """Remove Rewind's hooks from the file `path`, and the file if it holds nothing else."""
    file = read_hook_file(agent, path)
    if not file.get_commands():
        return _create_status(agent, path, HookSettingsCode.NO_HOOKS_TO_REMOVE(file=path))
    if text := file.remove_hooks():
        _write_text(path, text)
    elif path.is_symlink() and not agent.plugin_template:
        _write_text(path, "{}\n")
    else:
        path.unlink()
        with suppress(OSError):
            for directory in _list_own_directories(agent, path):
                directory.rmdir()
    return _create_status(agent, path, HookSettingsCode.HOOKS_REMOVED(file=path))


def list_hook_statuses(projects: list[Path]) -> list[HookStatus]:
    """Return each agent's hooks in `projects` and the user's settings, or that it has none."""
    statuses = []
    for agent in map(get_agent, TERMINAL_AGENT_NAMES):
        paths = dict.fromkeys(get_settings_path(agent, project) for project in (*projects, None))
        installed = [status for path in paths if (status := _inspect_hooks(agent, path))]
        missing = HookSettingsCode.HOOKS_NOT_INSTALLED(agent=agent.title, name=agent.name)
        statuses += installed or [_create_status(agent, "", missing)]
    return statuses


def _list_own_directories(agent: TerminalAgent, path: Path) -> list[Path]:
    """Return the parents of the settings file `path`, up to the agent's own directory."""
    return list(path.parents)[: agent.project_settings_path.count("/")]


def _create_status(
    agent: TerminalAgent, path: Path | str, diagnostic: Diagnostic, *, active: bool = False
) -> HookStatus:
    return HookStatus(agent.name, str(path), active, diagnostic)


def _inspect_hooks(agent: TerminalAgent, path: Path) -> HookStatus | None:
    """Return the status of Rewind's hooks in the file `path`, or None if it has none."""
    try:
        file = read_hook_file(agent, path)
        commands = file.get_commands()
    except RewindError, OSError:
        reason: Diagnostic | None = HookSettingsCode.SETTINGS_UNREADABLE()
    else:
        if not commands:
            return None
        reason = _validate_commands(agent, commands) or agent.find_hook_blocker(path, file.settings)
    if reason:
        diagnostic = HookSettingsCode.HOOKS_INACTIVE(agent=agent.title, file=path, reason=reason)
    else:
        diagnostic = HookSettingsCode.HOOKS_ACTIVE(agent=agent.title, file=path)
    return _create_status(agent, path, diagnostic, active=not reason)


def _validate_commands(agent: TerminalAgent, commands: dict[str, str]) -> Diagnostic | None:
    required_events = {
        event for event, kind in agent.events.items() if kind not in _OPTIONAL_EVENTS
    }
    if required_events - commands.keys():
        return HookSettingsCode.HOOKS_INCOMPLETE(name=agent.name)
    with suppress(ValueError):
        if not all(os.path.exists(shlex.split(command)[0]) for command in commands.values()):
            return HookSettingsCode.INTERPRETER_MISSING(name=agent.name)
    return None


def _write_text(path: Path, text: str) -> None:
    """Replace the file atomically, following a symbolic link and keeping its mode."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, text.encode(errors="backslashreplace"))
