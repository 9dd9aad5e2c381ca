"""The command lines that agents run as hooks, and that users run to resume a session."""

import re
import shlex
from collections.abc import Sequence
lazy import subprocess

from jupyter_rewind.diagnostics.agents import HookSettingsCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.platform import IS_WINDOWS
lazy from jupyter_rewind.agents.terminal.hook_output import format_warning

HOOK_MODULE = "jupyter_rewind.client.hook"


def join_arguments(arguments: Sequence[str]) -> str:
    """Return `arguments` quoted for this system's shell."""
    return subprocess.list2cmdline(arguments) if IS_WINDOWS else shlex.join(arguments)


def format_hook_command(python: str, agent: str, *, reports_failure: bool = False) -> str:
    """Return the command that runs the hook of `agent` with the interpreter `python`.

    If that interpreter is removed, the command blocks nothing, and is silent unless
    `reports_failure`, which suits the one event that starts a session.
    """
    if IS_WINDOWS:
        return format_windows_command(python, agent, reports_failure=reports_failure)
    fallback = "true"
    if reports_failure:
        warning = format_warning(agent, HookSettingsCode.INTERPRETER_BROKEN(name=agent))
        fallback = shlex.join(["echo", warning])
    # -P keeps a module of the project from shadowing this package.
    return f"{shlex.quote(python)} -P -m {HOOK_MODULE} {agent} 2>/dev/null || {fallback}"


def format_windows_command(python: str, agent: str, *, reports_failure: bool = False) -> str:
    """Return `format_hook_command` in a form that PowerShell, cmd and Git Bash all run.

    Agents choose among those at run time. PowerShell takes a line that begins with a quote as a
    string, so only the path's components are quoted. Under cmd, `; exit 0` is three arguments
    that the hook ignores. Without that suffix the agent reports the failure itself.
    """
    if re.search(r"[$%`]", python):
        raise RewindError(HookSettingsCode.INTERPRETER_UNQUOTABLE(path=python))
    components = re.split(r"[\\/]", python)
    path = "/".join(part if re.fullmatch(r"[\w.:-]*", part) else f'"{part}"' for part in components)
    return f"{path} -P -m {HOOK_MODULE} {agent}{'' if reports_failure else ' ; exit 0'}"
