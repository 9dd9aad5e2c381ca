"""What a tool receives, and how it becomes a handler for an MCP server."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from jupyter_rewind.api.savepoints import CallerRequest
from jupyter_rewind.commands.declaration import RequestRunner
from jupyter_rewind.commands.refusals import format_error
from jupyter_rewind.commands.text import render_lines
from jupyter_rewind.commands.tools.answers import truncate_answer

type Tool = Callable[..., str]
"""Takes a `ToolContext` and the agent's arguments. The agent sees its name and docstring."""
type ToolCall = Callable[[ToolContext], str]

PROGRAM = "jupyter rewind"


@dataclass(frozen=True)
class ToolContext:
    """The workspace and the agent of one call."""

    runner: RequestRunner
    directory: str = ""
    """The workspace path that relative paths start from."""
    thread: str | None = None
    """The agent's thread, if it is configured."""
    pids: tuple[int, ...] = ()
    """Otherwise the processes that may be the agent, nearest first."""

    def list_threads(self) -> list[str]:
        """Return the threads that the call may come from."""
        return [self.thread] if self.thread else self.runner.run(CallerRequest(self.pids))


def create_handler(
    tool: Tool, run_call: Callable[[ToolCall], Awaitable[Any]]
) -> Callable[..., Awaitable[Any]]:
    """Return a coroutine function with the name, docstring and agent's parameters of `tool`."""

    async def handle_call(**arguments: Any) -> Any:
        return await run_call(partial(tool, **arguments))

    signature = inspect.signature(tool)
    _, *parameters = signature.parameters.values()
    handler: Any = handle_call
    handler.__name__, handler.__doc__ = tool.__name__, inspect.getdoc(tool)
    handler.__signature__ = signature.replace(parameters=parameters)
    handler.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return handle_call


def format_tool_error(error: Exception) -> str:
    """Return the message and hint of `error`, with the bounds of an answer."""
    return truncate_answer(render_lines(format_error(error, PROGRAM)))
