"""Personas get the read-only tools, and other callers of Jupyter's MCP server do not."""

import json

import anyio
from fastmcp.client import Client, StreamableHttpTransport
from mcp import StdioServerParameters

from jupyter_rewind.server.chats.history_tools import SECRET_HEADER
from tests.support.chat import AGENTS
from tests.support.mcp_client import connect_mcp_client
from tests.support.model import Call, Say


def test_jupyternaut_reads_the_history(chat_server):
    chat = chat_server.open_chat("Jupyternaut")
    file = chat.directory / "notes.txt"
    file.write_text("the old text\n")
    chat.run_prompt("whiskey")
    file.unlink()
    path = f"{chat.directory.name}/notes.txt"
    calls = [Call("rewind_read", {"rev": rev, "path": path}) for rev in ("last~1", "last~9")]
    chat_server.model.on("xray", *calls, Say("Read it."))

    seq = chat.run_prompt("xray")["seq"]

    request = chat_server.model.request_for("xray")
    names = {tool["function"]["name"] for tool in request.body["tools"]}
    assert "rewind_blame" in names and not names & {"rewind_save", "rewind_rollback"}
    assert "the old text" in request.text and "is before the first turn" in request.text
    assert chat_server.post_request("show", rev=seq)["commands"] == []


def test_a_caller_without_the_secret_gets_no_history(chat_server):
    chat = chat_server.open_chat("Jupyternaut")
    chat.run_prompt("yankee")
    (port,) = (arg.partition("=")[2] for arg in chat_server.server.command if "mcp_port" in arg)
    headers = {"X-Jupyter-Chat-Id": chat.id, "X-JupyterAI-Persona-Id": AGENTS["Jupyternaut"]}

    async def call_tools(headers):
        transport = StreamableHttpTransport(f"http://localhost:{port}/mcp", headers=headers)
        async with Client(transport) as client:
            return await client.list_tools(), await client.call_tool_mcp("rewind_list", {})

    for secret in ({}, {SECRET_HEADER: ""}, {SECRET_HEADER: "0" * 64}):
        tools, result = anyio.run(call_tools, headers | secret)
        assert tools and not [tool for tool in tools if tool.name.startswith("rewind")]
        assert result.isError and "yankee" not in result.content[0].text


def test_an_acp_agent_gets_a_command_and_no_secret(chat_server):
    chat = chat_server.open_chat("Honest")
    chat.run_prompt("zulu")

    servers = chat_server.model.request_for("zulu").body["mcp_servers"]

    assert SECRET_HEADER not in json.dumps(servers)
    (server,) = (server for server in servers if server["name"] == "rewind")
    env = {variable["name"]: variable["value"] for variable in server["env"]}
    parameters = StdioServerParameters(command=server["command"], args=server["args"], env=env)
    with connect_mcp_client(parameters) as client:
        assert "rewind_rollback" not in client.list_tools()
        assert "zulu" in client.call_tool("rewind_show")
        assert "No match" in client.call_tool("rewind_list", path="absent.txt")
