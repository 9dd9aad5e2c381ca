"""`mcp`."""

from importlib import import_module

from jupyter_rewind.commands.arguments import create_flag
from jupyter_rewind.commands.declaration import Argument, Command

COMMANDS = (
    Command[None](
        name="mcp",
        summary="Serve the history, savepoints and rollbacks to an agent over MCP",
        description="It uses standard input and output, and needs the extra `mcp`. Saving and "
        "rolling back need a running turn: that of the agent which started the server, or that "
        "of --thread.",
        arguments=(
            Argument(
                "directory",
                metavar="DIRECTORY",
                nargs="?",
                default=".",
                is_path=True,
                help="the agent's project (default: the current directory)",
            ),
            create_flag("--read-only", help="offer no tool that saves or rolls back"),
            create_flag("--all-projects", help="let the tools read the whole workspace"),
        ),
        examples={
            "mcp": "The command for an agent's MCP settings",
            "mcp --read-only": "The same, with only the tools that read the history",
        },
        # The server opens connections, which are a layer above this package.
        execute=lambda *args: import_module("jupyter_rewind.client.mcp_server").serve_stdio(*args),
        format_response=lambda *_: [],
        is_shell_only=True,
        needs_workspace=False,
    ),
)
