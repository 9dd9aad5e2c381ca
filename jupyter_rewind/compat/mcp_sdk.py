"""The server class of the MCP SDK, which version 2 renamed. Jupyter AI requires version 1."""

import sys
from typing import Any

from jupyter_rewind.diagnostics.mcp import McpCode
from jupyter_rewind.errors import RewindError


def get_server_class() -> Any:
    """Return `MCPServer` or `FastMCP`, or raise `RewindError` if the SDK is not installed."""
    # The SDK imports jsonschema, which works without this checker of IRIs. Jupyter installs it, and
    # building its parser would more than double the server's start-up time.
    modules: dict[str, Any] = sys.modules
    modules.setdefault("rfc3987_syntax", None)
    try:
        import mcp.server
    except ImportError as error:
        raise RewindError(McpCode.SDK_MISSING()) from error
    return getattr(mcp.server, "MCPServer", None) or mcp.server.FastMCP
