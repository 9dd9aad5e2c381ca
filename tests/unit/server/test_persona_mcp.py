"""The extension of personas' MCP settings."""

import asyncio

from jupyter_ai_persona_manager import McpServerStdio, McpSettings

from jupyter_rewind.compat.persona_mcp import extend_mcp_settings

ADDED = McpServerStdio(name="added", command="added", args=[])


class Persona:
    def get_mcp_settings(self):
        return McpSettings(mcp_servers=[])


class Manager:
    def __init__(self):
        self.personas, self.builtin_mcp_servers = {"a": Persona()}, [{}]

    async def refresh_personas(self):
        self.personas = {"a": Persona()}


def test_settings_are_extended_after_a_refresh_and_not_without_builtin_servers():
    manager = Manager()
    extend_mcp_settings(manager, lambda _, servers: [*servers, ADDED])
    asyncio.run(manager.refresh_personas())
    assert manager.personas["a"].get_mcp_settings().mcp_servers == [ADDED]
    manager.builtin_mcp_servers = []
    assert manager.personas["a"].get_mcp_settings().mcp_servers == []
