"""The MCP SDK's own client, connected to `jupyter rewind mcp` over standard input and output."""

import os
import re
import sys
from contextlib import asynccontextmanager, contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


class McpClient:
    def __init__(self, portal, session):
        self._portal, self._session = portal, session

    def list_tools(self):
        return {tool.name: tool for tool in self._portal.call(self._session.list_tools).tools}

    def call_tool(self, name, *, is_error=False, **arguments):
        """Return the answer, which must be one block of text."""
        result = self._portal.call(self._session.call_tool, name, arguments)
        (content,) = result.content
        assert result.isError == is_error, content.text
        return content.text


def parse_saved_seq(answer):
    return int(re.match(r"Saved checkpoint (\d+)\.", answer)[1])


def start_mcp_server(directory, *options, python=sys.executable):
    arguments = ["-m", "jupyter_rewind.client.cli", "mcp", *options]
    return connect_mcp_client(
        StdioServerParameters(
            command=str(python), args=arguments, cwd=directory, env=dict(os.environ)
        )
    )


@contextmanager
def connect_mcp_client(parameters):
    """Start the server as a child of this process, which thereby is the agent."""

    @asynccontextmanager
    async def open_session():
        async with (
            stdio_client(parameters, sys.__stderr__) as streams,
            ClientSession(*streams) as session,
        ):
            await session.initialize()
            yield session

    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(open_session()) as session,
    ):
        yield McpClient(portal, session)
