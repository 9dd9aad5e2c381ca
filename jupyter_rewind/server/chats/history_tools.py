"""Offering the read-only tools to Jupyter AI's personas, and to no other local caller.

Jupyter's MCP server has no authentication, so a persona in this process proves itself with a
secret header. An ACP agent may put its settings on a command line, which other users can read. It
gets `jupyter rewind mcp` instead, which authenticates with the server's token file.
"""

import os
import posixpath
import secrets
import sys
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from jupyter_core.paths import jupyter_config_dir, jupyter_data_dir
from jupyter_server.serverapp import ServerApp
lazy from fastmcp.exceptions import ToolError
lazy from fastmcp.server.dependencies import get_http_headers
lazy from jupyter_ai_persona_manager import McpServerStdio

from jupyter_rewind.compat.persona_mcp import extend_mcp_settings, find_mcp_server, is_acp_persona
from jupyter_rewind.diagnostics.mcp import McpCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.server.engine_host import EngineHost
lazy from jupyter_rewind.commands.tools.declaration import (
    ToolCall,
    ToolContext,
    create_handler,
    format_tool_error,
)
lazy from jupyter_rewind.commands.tools.history import TOOLS

SECRET_HEADER = "x-jupyter-rewind-secret"
_STDIO_SERVER_NAME = "rewind"


class HistoryTools:
    """Adds the tools to Jupyter's MCP server, and the means to call them to each persona."""

    def __init__(self, host: EngineHost, serverapp: ServerApp) -> None:
        self._host, self._serverapp = host, serverapp
        self._secrets: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
        """By persona manager, of which each chat has one."""
        self._is_registered = False

    def attach_manager(self, manager: Any) -> None:
        """Offer the tools to the personas of one chat."""
        self._secrets[manager] = secrets.token_hex(32)
        with self._host.report_errors(McpCode.TOOLS_NOT_OFFERED):
            extend_mcp_settings(manager, partial(self._offer_tools, manager))

    def _offer_tools(self, manager: Any, persona: Any, servers: list[Any]) -> list[Any]:
        """Return the persona's MCP servers. If adding to them fails, it keeps its own."""
        with self._host.report_errors(McpCode.TOOLS_NOT_OFFERED):
            return self._extend_servers(manager, persona, servers)
        return servers

    def _extend_servers(self, manager: Any, persona: Any, servers: list[Any]) -> list[Any]:
        if not (jupyter_mcp := find_mcp_server(self._serverapp)):
            return servers
        if is_acp_persona(persona):
            is_configured = any(server.name == _STDIO_SERVER_NAME for server in servers)
            return servers if is_configured else [*servers, self._describe_stdio_server(manager)]
        self._register_tools(jupyter_mcp.mcp)
        # The secret goes to no other server.
        urls = {f"http://{host}:{jupyter_mcp.port}/mcp" for host in ("localhost", "127.0.0.1")}
        header = {"name": SECRET_HEADER, "value": self._secrets[manager]}
        return [
            server.model_validate({**vars(server), "headers": [*server.headers, header]})
            if getattr(server, "url", None) in urls
            else server
            for server in servers
        ]

    def _describe_stdio_server(self, manager: Any) -> Any:
        thread = manager.chat.get_path()
        directory = self._host.root / posixpath.dirname(thread)
        # An agent passes few of its own variables on to an MCP server.
        environment = {
            "JUPYTER_CONFIG_DIR": jupyter_config_dir(),
            "JUPYTER_DATA_DIR": jupyter_data_dir(),
            "JUPYTER_RUNTIME_DIR": self._serverapp.runtime_dir,
            "JPY_PARENT_PID": str(os.getpid()),
        }
        # Like Jupyter AI's own tools, these reach everything under the server's root.
        options = "--read-only", "--all-projects", f"--thread={thread}", str(directory)
        return McpServerStdio(
            name=_STDIO_SERVER_NAME,
            command=sys.executable,
            args=["-P", "-m", "jupyter_rewind.client.cli", "mcp", *options],
            env=[{"name": name, "value": value} for name, value in environment.items()],
        )

    def _register_tools(self, fastmcp: Any) -> None:
        for tool in () if self._is_registered else TOOLS:
            fastmcp.tool(
                create_handler(tool, self._run_call),
                annotations={"readOnlyHint": True},
                output_schema=None,
                # FastMCP neither lists nor runs the tool for a request that fails this check.
                auth=lambda _: self._find_caller_thread() is not None,
            )
        self._is_registered = True

    def _find_caller_thread(self) -> str | None:
        """Return the chat whose secret the current HTTP request has."""
        received = get_http_headers().get(SECRET_HEADER, "").encode()
        managers = (
            manager
            for manager, secret in self._secrets.items()
            if secrets.compare_digest(secret.encode(), received)
        )
        return next((manager.chat.get_path() for manager in managers), None)

    async def _run_call(self, call: ToolCall) -> str:
        thread = self._find_caller_thread()
        assert thread is not None
        # Like Jupyter AI's own tools, these take paths from the server's root.
        try:
            return await self._host.run_in_worker(
                lambda engine: call(ToolContext(engine, "", thread))
            )
        except RewindError as error:
            raise ToolError(format_tool_error(error)) from None
