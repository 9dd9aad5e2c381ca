"""An ACP agent on the official SDK: acp_agent.py VARIANT MODEL_URL SESSIONS_DIRECTORY.

`honest` forks at a message, `forkless` cannot fork, and `keeper` accepts the request but keeps
everything. It sends its history to the model, and runs the model's `bash` calls in a terminal.
"""

import asyncio
import json
import os
import sys
import uuid
from pathlib import Path

import acp
import httpx
from acp import schema

VARIANT, MODEL_URL, SESSIONS_DIRECTORY = sys.argv[1], sys.argv[2], Path(sys.argv[3])
MAX_CALL_COUNT = 3
MODES = schema.SessionModeState(
    current_mode_id="bold",
    available_modes=[schema.SessionMode(id=name, name=name) for name in ("bold", "careful")],
)


def load_history(session_id):
    try:
        return json.loads((SESSIONS_DIRECTORY / session_id).read_text())
    except FileNotFoundError:
        raise acp.RequestError.resource_not_found(session_id) from None


def save_history(history, session_id=None):
    session_id = session_id or uuid.uuid4().hex
    (SESSIONS_DIRECTORY / session_id).write_text(json.dumps(history))
    return session_id


class Agent:
    def __init__(self):
        self.turn_tasks = {}
        self.sessions_without_tools = set()
        self.modes = {}
        self.mcp_servers = {}

    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        fork = None if VARIANT == "forkless" else schema.SessionForkCapabilities()
        capabilities = schema.AgentCapabilities(
            load_session=True, session_capabilities=schema.SessionCapabilities(fork=fork)
        )
        return acp.InitializeResponse(
            protocol_version=protocol_version, agent_capabilities=capabilities
        )

    async def new_session(self, cwd, mcp_servers=(), **meta):
        session_id = save_history([])
        self.mcp_servers[session_id] = [server.model_dump() for server in mcp_servers]
        if meta.get("claudeCode", {}).get("options", {}).get("tools") == []:
            self.sessions_without_tools.add(session_id)
        return acp.NewSessionResponse(session_id=session_id, modes=MODES)

    async def fork_session(self, cwd, session_id, **meta):
        history = load_history(session_id)
        if VARIANT == "honest" and "jetbrains" in meta:
            ids = [message["id"] for message in history]
            history = history[: ids.index(meta["jetbrains"]["air"]["fork"]["messageId"]) + 1]
        return schema.ForkSessionResponse(session_id=save_history(history))

    async def load_session(self, cwd, session_id, **_):
        for message in load_history(session_id):
            await self.send_chunk(session_id, message["role"], message["content"], message["id"])
        return acp.LoadSessionResponse(modes=MODES)

    async def set_session_mode(self, mode_id, session_id, **_):
        self.modes[session_id] = mode_id
        return acp.SetSessionModeResponse()

    async def prompt(self, prompt, session_id, **_):
        text = "".join(getattr(block, "text", "") for block in prompt)
        self.append_message(session_id, "user", text)
        self.turn_tasks[session_id] = task = asyncio.ensure_future(self.run_turn(session_id))
        await asyncio.wait([task])
        return acp.PromptResponse(stop_reason="cancelled" if task.cancelled() else task.result())

    async def cancel(self, session_id, **_):
        ignores_cancel = any(
            message["content"] == "Not listening" for message in load_history(session_id)
        )
        if session_id in self.turn_tasks and not ignores_cancel:
            self.turn_tasks[session_id].cancel()

    async def run_turn(self, session_id):
        for _ in range(MAX_CALL_COUNT):
            command = await self.request_completion(session_id)
            if command is None:
                return "end_turn"
            call = uuid.uuid4().hex
            start = acp.start_tool_call(
                call, "bash", kind="execute", raw_input={"command": command}
            )
            await self.client.session_update(session_id=session_id, update=start)
            terminal = await self.client.create_terminal(
                command="sh", args=["-c", command], session_id=session_id
            )
            await self.client.wait_for_terminal_exit(
                session_id=session_id, terminal_id=terminal.terminal_id
            )
            done = acp.update_tool_call(call, status="completed")
            await self.client.session_update(session_id=session_id, update=done)
        return "max_turn_requests"

    async def request_completion(self, session_id):
        body = {
            "messages": load_history(session_id),
            "mcp_servers": self.mcp_servers.get(session_id),
            "recorded": os.environ.get("JUPYTER_REWIND_ACP"),
        }
        body |= {"mode": self.modes.get(session_id), "stream": True}
        if session_id not in self.sessions_without_tools:
            body["tools"] = [{"name": "bash"}]
        command = None
        async with (
            httpx.AsyncClient(timeout=None, trust_env=False) as http,
            http.stream("POST", f"{MODEL_URL}/v1/chat/completions", json=body) as response,
        ):
            response.raise_for_status()
            async for line in response.aiter_lines():
                if line.startswith("data: {"):
                    delta = json.loads(line[6:])["choices"][0]["delta"]
                    if text := delta.get("content"):
                        message_id = self.append_message(session_id, "assistant", text)
                        await self.send_chunk(session_id, "assistant", text, message_id)
                    for call in delta.get("tool_calls", ()):
                        command = json.loads(call["function"]["arguments"])["command"]
        return command

    def append_message(self, session_id, role, text):
        message_id = uuid.uuid4().hex
        save_history(
            [*load_history(session_id), {"id": message_id, "role": role, "content": text}],
            session_id,
        )
        return message_id

    async def send_chunk(self, session_id, role, text, message_id):
        chunk = acp.update_user_message_text if role == "user" else acp.update_agent_message_text
        update = chunk(text).model_copy(update={"message_id": message_id})
        await self.client.session_update(session_id=session_id, update=update)


SESSIONS_DIRECTORY.mkdir(exist_ok=True)
if __name__ == "__main__":
    asyncio.run(acp.run_agent(Agent(), use_unstable_protocol=True))
