"""The commands that connect Rewind to agents and to the shell. None of them opens a store."""

from pathlib import Path
from typing import Any, NoReturn

lazy import argcomplete

from jupyter_rewind.api.results import HookStatus
from jupyter_rewind.commands.arguments import create_flag
from jupyter_rewind.commands.declaration import (
    EXIT_DONE,
    EXIT_INCOMPLETE,
    Argument,
    Command,
    Frontend,
    Invocation,
)
from jupyter_rewind.diagnostics.agents import HookSettingsCode
from jupyter_rewind.diagnostics.client import CommandCode
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.thread_kind import TERMINAL_AGENT_NAMES
lazy from jupyter_rewind.agents.terminal import get_agent
lazy from jupyter_rewind.agents.terminal.settings import (
    find_configured_agents,
    get_settings_path,
    install_hooks,
    uninstall_hooks,
)

_AGENT = Argument("agent", choices=TERMINAL_AGENT_NAMES, help="the agent")
_OPTIONAL_AGENT = Argument(
    "agent",
    choices=TERMINAL_AGENT_NAMES,
    nargs="?",
    help="the agent (default: each that this project is configured for)",
)
_USER = create_flag("--user", help="use the user's settings instead of this project's")
_FAILURE_CODES = {HookSettingsCode.SETTINGS_INVALID.id, EngineCode.IO_FAILED.id}


def _update_hooks(invocation: Invocation, _: Frontend) -> HookStatus | list[HookStatus]:
    """Return the status of the named agent or, with no name, that of each configured one."""
    project = None if invocation.options.user else Path.cwd()
    update = install_hooks if invocation.command.name == "install" else uninstall_hooks
    if invocation.options.agent:
        agent = get_agent(invocation.options.agent)
        return update(agent, get_settings_path(agent, project))
    if not (agents := find_configured_agents(Path.cwd(), include_user=not project)):
        choices = ", ".join(TERMINAL_AGENT_NAMES)
        raise UsageError(
            HookSettingsCode.NO_CONFIGURED_AGENT(directory=Path.cwd(), choices=choices)
        )
    statuses = []
    for agent in agents:
        path = get_settings_path(agent, project)
        try:
            statuses.append(update(agent, path))
        except OSError as error:
            statuses.append(
                HookStatus(agent.name, str(path), False, EngineCode.IO_FAILED(error=error))
            )
        except RewindError as error:
            if error.diagnostic.code not in _FAILURE_CODES:
                raise
            statuses.append(HookStatus(agent.name, str(path), False, error.diagnostic))
    return statuses


def _list_statuses(response: HookStatus | list[HookStatus]) -> list[HookStatus]:
    return response if isinstance(response, list) else [response]


def _declare_hooks_command(**fields: Any) -> Command[Any]:
    def get_exit_code(response: HookStatus | list[HookStatus]) -> int:
        codes = {status.diagnostic.code for status in _list_statuses(response)}
        return EXIT_INCOMPLETE if codes & _FAILURE_CODES else EXIT_DONE

    return _declare_setup_command(
        arguments=(_OPTIONAL_AGENT, _USER),
        execute=_update_hooks,
        format_response=lambda response, _: [item.summary for item in _list_statuses(response)],
        get_exit_code=get_exit_code,
        **fields,
    )


def _generate_completion_script(invocation: Invocation, _: Frontend) -> str:
    # `jupyter` forwards a completion request to its subcommand.
    return str(argcomplete.shellcode(["jupyter", "jupyter-rewind"], shell=invocation.options.shell))


def _reject_leading_options(invocation: Invocation, _: Frontend) -> NoReturn:
    """Refuse a command that the CLI dispatches, before any parsing, if it is the first argument."""
    raise UsageError(CommandCode.NOT_FIRST_ARGUMENT(command=invocation.command.name))


def _declare_setup_command(**fields: Any) -> Command[Any]:
    defaults: dict[str, Any] = {"format_response": lambda status, _: [status.summary]}
    return Command(is_shell_only=True, needs_workspace=False, **(defaults | fields))


COMMANDS = (
    _declare_setup_command(
        name="demo",
        summary="Open JupyterLab on a small analysis, with a scripted agent",
        description="Other options go to `jupyter lab`.",
        arguments=(
            Argument(
                "directory",
                metavar="DIRECTORY",
                nargs="?",
                is_path=True,
                help="a new directory for the demo's files (default: rewind-demo)",
            ),
        ),
        examples={"demo": "Try Rewind with no model and no API key"},
        execute=_reject_leading_options,
    ),
    _declare_hooks_command(
        name="install",
        summary="Add Rewind's hooks to an agent's settings",
        examples={
            "install": "Record the turns of each agent that this project is configured for",
            "install claude": "Record the turns of Claude Code in this project",
            "install codex --user": "Record the turns of Codex in every project",
        },
    ),
    _declare_hooks_command(
        name="uninstall",
        summary="Remove Rewind's hooks from an agent's settings",
        examples={"uninstall gemini": "Stop recording Gemini CLI in this project"},
    ),
    _declare_setup_command(
        name="hook",
        summary="Record the agent's event on standard input, as its hooks do",
        description="It always exits with 0, and `status` lists its failures.",
        arguments=(_AGENT,),
        examples={"hook claude": "The command for a hook that you configure yourself"},
        execute=_reject_leading_options,
    ),
    _declare_setup_command(
        name="completion",
        summary="Print the script that enables tab completion in a shell",
        description="Add `source <(jupyter rewind completion bash)` to ~/.bashrc, the same with "
        "`zsh` to ~/.zshrc after compinit, or `jupyter rewind completion fish | source` to "
        "config.fish.",
        arguments=(Argument("shell", choices=("bash", "zsh", "fish"), help="the shell"),),
        examples={"completion bash": "Print the script for bash"},
        execute=_generate_completion_script,
        format_response=lambda script, _: script.splitlines(),
    ),
)
