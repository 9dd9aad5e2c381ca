"""`jupyter rewind mcp`: an MCP server on standard input and output."""

import asyncio
import io
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
lazy from mcp.types import CallToolResult, ToolAnnotations

from jupyter_rewind.agents.terminal.agent_process import find_agent_process
from jupyter_rewind.client.connection import Connection
from jupyter_rewind.client.terminal import TerminalFrontend
from jupyter_rewind.commands.declaration import Invocation
from jupyter_rewind.commands.tools import history, savepoints
from jupyter_rewind.commands.tools.declaration import (
    ToolCall,
    ToolContext,
    create_handler,
    format_tool_error,
)
from jupyter_rewind.commands.tools.project_runner import ProjectRunner
from jupyter_rewind.compat.mcp_sdk import get_server_class
from jupyter_rewind.errors import RewindError

_INSTRUCTIONS = (
    "Rewind records this project's files, notebook cells, outputs and kernel variables before each "
    "prompt. Use these tools to find out what an earlier turn did, or to read an old version. "
    'Where an answer says "you", it means the user.'
)
# These locate the settings, the store and the server. None of them is a secret.
_LOCATION_VARIABLES = {
    *("JUPYTER_CONFIG_DIR", "JUPYTER_CONFIG_PATH", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"),
    *("JUPYTER_PLATFORM_DIRS", "JUPYTER_PREFER_ENV_PATH", "JPY_PARENT_PID"),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME"),
}


def serve_stdio(invocation: Invocation, frontend: TerminalFrontend) -> None:
    """Serve the tools until standard input ends."""
    frontend.end_progress()
    _inherit_location_variables()
    options = invocation.options
    server = get_server_class()("jupyter-rewind", instructions=_INSTRUCTIONS, log_level="WARNING")
    pids = tuple(process.pid for process in psutil.Process().parents())

    def call_tool(call: ToolCall) -> str:
        # Between two calls, a Jupyter server can start or stop, and a parent directory get history.
        with closing(Connection(options.directory, watch=False)) as connection:
            directory = connection.relative_directory
            runner = connection if options.all_projects else ProjectRunner(connection, directory)
            return call(ToolContext(runner, directory, options.thread, pids))

    async def run_call(call: ToolCall) -> CallToolResult:
        try:
            text, is_error = await asyncio.wrap_future(executor.submit(call_tool, call)), False
        except (RewindError, OSError) as error:
            text, is_error = format_tool_error(error), True
        # Both versions of the SDK accept the protocol's field names.
        content = [{"type": "text", "text": text}]
        return CallToolResult.model_validate({"content": content, "isError": is_error})

    for tool in history.TOOLS + (() if options.read_only else savepoints.TOOLS):
        hints = {
            "readOnlyHint": tool in history.TOOLS,
            "destructiveHint": tool is savepoints.rewind_rollback,
            "openWorldHint": False,
        }
        annotations = ToolAnnotations.model_validate(hints)
        server.add_tool(
            create_handler(tool, run_call), annotations=annotations, structured_output=False
        )
    # One thread runs the calls in the order in which they arrive.
    with ThreadPoolExecutor(1, "rewind-mcp") as executor:
        server.run("stdio")
    # Version 1 of the SDK has closed the stream, to which the caller writes an empty response.
    sys.stdout = io.TextIOWrapper(io.BytesIO())


def _inherit_location_variables() -> None:
    """Copy each unset `_LOCATION_VARIABLES` from the agent, unless it has changed `HOME` for this.

    An MCP client may pass on only a few variables, while its hooks get all of them.
    """
    with suppress(psutil.Error):
        inherited = psutil.Process(find_agent_process(os.getppid(), "").pid).environ()
        if inherited.get("HOME") == os.environ.get("HOME"):
            for name in _LOCATION_VARIABLES & inherited.keys():
                os.environ.setdefault(name, inherited[name])
