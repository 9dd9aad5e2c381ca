"""Jupyter's MCP server, and the MCP settings of Jupyter AI's personas."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from jupyter_rewind.compat.probes import require_attributes


def find_mcp_server(serverapp: Any) -> Any:
    """Return the `MCPServer` of jupyter-server-mcp, or None unless it is running."""
    apps = serverapp.extension_manager.extension_apps.get("jupyter_server_mcp", ())
    return next((getattr(app, "mcp_server_instance", None) for app in apps), None)


def is_acp_persona(persona: Any) -> bool:
    """Return whether `persona` passes its MCP settings to an agent in another process."""
    module = sys.modules.get("jupyter_ai_acp_client.base_acp_persona")
    return module is not None and isinstance(persona, module.BaseAcpPersona)


def extend_mcp_settings(manager: Any, extend: Callable[[Any, list[Any]], list[Any]]) -> None:
    """Let `extend` replace the MCP servers of each persona of `manager`, also after a refresh."""
    require_attributes(manager, "refresh_personas", "builtin_mcp_servers")
    refresh_personas = manager.refresh_personas

    def get_settings(persona: Any) -> Any:
        settings = type(persona).get_mcp_settings(persona)
        # An empty `builtin_mcp_servers` is Jupyter AI's switch for servers that nobody configured.
        if not (settings and manager.builtin_mcp_servers):
            return settings
        return settings.model_copy(update={"mcp_servers": extend(persona, settings.mcp_servers)})

    def wrap_personas() -> None:
        for persona in manager.personas.values():
            persona.get_mcp_settings = partial(get_settings, persona)

    async def refresh_and_wrap() -> None:
        await refresh_personas()
        wrap_personas()

    manager.refresh_personas = refresh_and_wrap
    wrap_personas()
