"""Internals of jupyter-server-mcp and jupyterlab-commands-toolkit, which run agents' tools."""

import asyncio
import sys
from contextlib import suppress
from typing import Any

_TOOLKIT_MODULE = "jupyterlab_commands_toolkit.tools"
_FLUSH_TIMEOUT_SECONDS = 2


def add_mcp_middleware(serverapp: Any, middleware: object) -> None:
    """Add `middleware` to Jupyter's MCP server, if that is running and lacks it."""
    for app in serverapp.extension_manager.extension_apps.get("jupyter_server_mcp", ()):
        server = getattr(app, "mcp_server_instance", None)
        if server is not None and middleware not in server.mcp.middleware:
            server.mcp.add_middleware(middleware)


def has_pending_lab_commands() -> bool:
    """Return whether a tab has yet to answer a JupyterLab command that an agent sent."""
    return bool(getattr(sys.modules.get(_TOOLKIT_MODULE), "pending_requests", None))


async def flush_lab_commands() -> None:
    """Wait until the pending commands, which cannot be cancelled, have reached their tab."""
    # Tabs run commands in order, so the reply to a no-op follows all earlier ones.
    with suppress(TimeoutError):
        async with asyncio.timeout(_FLUSH_TIMEOUT_SECONDS):
            await sys.modules[_TOOLKIT_MODULE].list_all_commands("rewind:no-such-command")
