"""Personas that `ChatServer` installs in its server, as the package `fake_personas`."""

import json
import os

import httpx
from jupyter_ai_acp_client.base_acp_persona import BaseAcpPersona
from jupyter_ai_persona_manager import BasePersona, PersonaDefaults, PersonaManager
from jupyter_server.auth import Authorizer

from jupyter_rewind.agents.memory import PersonaMemory
from jupyter_rewind.history.conversation import as_told


class Manager(PersonaManager):
    def on_chat_message(self, chat_id, message):
        self.send_system_message(f"Nobody took: {message.body}")


class QueryAuthorizer(Authorizer):
    """Denies what a request's `deny` parameter names as `ACTION:RESOURCE`, or fails for `error`."""

    def is_authorized(self, handler, user, action, resource):
        denied = handler.get_query_argument("deny", None)
        if denied == "error" and resource == "rewind":
            raise OSError("no directory service")
        return denied != f"{action}:{resource}"


class Named:
    @property
    def defaults(self):
        name = type(self).__name__
        return PersonaDefaults(name=name, description="", avatar_path="", system_prompt="")


class Honest(Named, BaseAcpPersona):
    def __init__(self, *args, **kwargs):
        variant = type(self).__name__.lower()
        command = [
            variant if argument is None else argument
            for argument in json.loads(os.environ["SDK_AGENT"])
        ]
        super().__init__(*args, executable=command, **kwargs)


class Forkless(Honest):
    pass


class Keeper(Honest):
    pass


class Moved(Forkless):
    """As if a later Jupyter AI had renamed a private name."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self._executable[2] = "forkless"

    @property
    def _record_new_session(self):
        if os.path.exists("upgraded"):
            raise AttributeError("_record_new_session")
        return super()._record_new_session


class Polling(Honest):
    """Like Kiro: it starts once the chat's directory has `.signed-in`, and polls for that."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self._executable[2] = "honest"

    async def is_authed(self):
        return os.path.exists(os.path.join(self.get_chat_dir(), ".signed-in"))

    async def _init_client_session(self):
        await self.auth.assert_auth()
        return await super()._init_client_session()

    async def handle_message_no_auth(self, message=None):
        await super().handle_message_no_auth(message)
        self.send_message("Sign in.")
        self.start_poll()

    def start_poll(self):
        self.auth.start_poll(0.02)


class Waiting(Polling):
    """It notices a sign-in only at its next prompt."""

    def start_poll(self):
        pass


class Refusing(Honest):
    """Like Claude: it has a session, and asks for a sign-in in reply to the prompt `refused`."""

    async def process_message(self, message):
        if message.body.endswith("refused"):
            await self.handle_message_no_auth(message)
        else:
            await super().process_message(message)


class Plain(Named, BasePersona):
    """Keeps its history in the object, and makes the model's calls on Jupyter's MCP server."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.history = []

    async def process_message(self, message):
        self.history.append({"role": "user", "content": message.body})
        async with httpx.AsyncClient(trust_env=False, timeout=None) as http:
            body = {"messages": self.history, "tools": [{"name": "any"}], "stream": True}
            response = await http.post(f"{os.environ['MODEL']}/v1/chat/completions", json=body)
        response.raise_for_status()
        events = [line[6:] for line in response.text.splitlines() if line.startswith("data: {")]
        deltas = [json.loads(event)["choices"][0]["delta"] for event in events]
        for call in deltas[1].get("tool_calls", ()):
            await self.call(**call["function"])
        self.history.append({"role": "assistant", "content": deltas[0]["content"]})
        self.send_message(deltas[0]["content"])

    async def call(self, name, arguments):
        from fastmcp.client import Client, StreamableHttpTransport

        server = self.get_mcp_settings().mcp_servers[0]
        headers = {header.name: header.value for header in server.headers}
        async with Client(StreamableHttpTransport(server.url, headers=headers)) as client:
            await client.call_tool(name, json.loads(arguments))


class Exact(Plain):
    pass


class ExactMemory(PersonaMemory):
    async def write(self, memory):
        self.persona.history = [{"role": m.role, "content": as_told(m)} for m in memory.messages]
        return "Exact was rewound by its author's code."


def make_directory(path: str) -> str:
    """An MCP tool that needs no browser."""
    os.mkdir(path)
    with open(os.path.join(path, "made.txt"), "w") as file:
        file.write("made")
    return path
