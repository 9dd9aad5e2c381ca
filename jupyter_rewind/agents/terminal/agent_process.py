"""Finding a terminal agent's process from the process that started its hook."""

import os
from dataclasses import dataclass

from jupyter_rewind.platform import IS_WINDOWS
from jupyter_rewind.platform.process_info import Process, open_process, suppress_process_errors

_WRAPPER_PROGRAMS = {
    *("sh", "bash", "dash", "zsh", "fish", "ksh", "tcsh", "nu", "env", "timeout", "uv"),
    *("cmd", "powershell", "pwsh", "jupyter", "jupyter-rewind"),
}
_HOOK_ARGUMENTS = {"jupyter_rewind.client.hook", "hook"}


@dataclass(frozen=True)
class AgentProcess:
    """The process that a hook reports for."""

    pid: int | None = None
    program: tuple[str, ...] = ()
    """The agent's command, or empty if the process was not recognized as that agent."""
    is_chat_agent: bool = False
    """Whether this server runs it for a chat, which has already recorded the prompt."""


def find_agent_process(pid: int, agent: str) -> AgentProcess:
    """Return process `pid` or, if that is a wrapper such as a shell, its nearest other ancestor."""
    with suppress_process_errors():
        process = open_process(pid)
        while _is_wrapper(process) and (parent := process.parent()):
            process = parent
        program, server = _identify_program(process, agent), open_process(os.getpid())
        is_child = bool(program) and process.ppid() == server.pid
        # One of the server's terminals can also run an agent as a direct child.
        is_chat_agent = is_child and not IS_WINDOWS and process.terminal() == server.terminal()
        return AgentProcess(process.pid, program, is_chat_agent)
    return AgentProcess()


def _is_wrapper(process: Process) -> bool:
    name = process.name().lower().removesuffix(".exe")
    # On Windows, a virtual environment's python.exe starts the real interpreter as its child.
    is_launcher = IS_WINDOWS and name == "python" and _HOOK_ARGUMENTS & {*process.cmdline()}
    return bool(is_launcher) or name in _WRAPPER_PROGRAMS


def _identify_program(process: Process, agent: str) -> tuple[str, ...]:
    with suppress_process_errors():
        arguments = [argument for argument in process.cmdline() if not argument.startswith("-")]
        names = [os.path.basename(argument) for argument in arguments[:2]]
        if names[:1] and names[0].startswith(agent):
            return (process.exe(),)
        if names[1:] and names[0] in ("node", "node.exe") and names[1].startswith(agent):
            return process.exe(), arguments[1]
    return ()
