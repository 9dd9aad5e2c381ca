"""The checks of terminal agents' hooks."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.agents.terminal.probe import probe_hook
from jupyter_rewind.agents.terminal.settings import (
    find_configured_agents,
    get_settings_path,
    list_hook_statuses,
)
from jupyter_rewind.api.health import Check
from jupyter_rewind.api.results import HookStatus
from jupyter_rewind.client.doctor.checks import report_failure, report_success, report_warning
from jupyter_rewind.diagnostics.agents import HookSettingsCode
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.doctor import HookCheckCode

# Their own hint repairs only a settings file of the current directory.
_REINSTALL_CODES = {
    HookSettingsCode.HOOKS_INCOMPLETE.id,
    HookSettingsCode.INTERPRETER_MISSING.id,
    HookSettingsCode.INTERPRETER_BROKEN.id,
}


def check_hooks(root: Path, directory: Path) -> Iterator[Check]:
    """Run each hook that is installed for the user, or in `directory` or a parent up to `root`."""
    projects = [path for path in (directory, *directory.parents) if path.is_relative_to(root)]
    installed = [status for status in list_hook_statuses(projects) if status.file]
    with ThreadPoolExecutor() as executor:
        yield from executor.map(partial(_check_settings_file, projects), installed)
    names = {status.agent for status in installed}
    missing = [agent for agent in find_configured_agents(directory) if agent.name not in names]
    for agent in missing:
        yield report_warning(HookCheckCode.HOOKS_MISSING(agent=agent.title, name=agent.name))
    if not (installed or missing):
        yield report_success(HookCheckCode.NO_HOOKS())


def _check_settings_file(projects: list[Path], status: HookStatus) -> Check:
    agent, file = get_agent(status.agent), Path(status.file)
    project = next((path for path in projects if get_settings_path(agent, path) == file), None)
    if project:
        reinstall = HookCheckCode.REINSTALL_FOR_PROJECT(name=agent.name, directory=project)
    else:
        reinstall = HookCheckCode.REINSTALL_FOR_USER(name=agent.name)
    if not status.active:
        failure, cause = status.diagnostic, status.diagnostic.arguments["reason"]
    elif error := probe_hook(status, project or projects[0]):
        failure, cause = HookCheckCode.HOOKS_FAILED(file=file, error=error), error
    else:
        return report_success(HookCheckCode.HOOKS_WORK(file=file))
    if isinstance(cause, Diagnostic) and cause.code in _REINSTALL_CODES:
        return report_failure(failure, fix=reinstall)
    return report_failure(failure, HookCheckCode.REPAIR_HOOKS(file=file, reinstall=reinstall))
