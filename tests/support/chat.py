"""A server with real personas on a fake model, and chats in it as a browser sees them."""

import json
import shutil
import sys
import threading
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote

import websocket

from tests.support.browser import get_mode_python
from tests.support.clients import create_isolated_path
from tests.support.model import FakeModel
from tests.support.server import Server, wait_until

_SUPPORT_DIRECTORY = Path(__file__).parent
_FAKE_PERSONAS = ("Honest", "Forkless", "Keeper", "Moved", "Plain", "Exact")
_FAKE_PERSONAS += ("Polling", "Waiting", "Refusing")
AGENTS = {
    "Jupyternaut": "jupyter-ai-personas::jupyter_ai_jupyternaut::JupyternautPersona",
    "Claude": "jupyter-ai-personas::jupyter_ai_acp_client::ClaudeAcpPersona",
    "Codex": "jupyter-ai-personas::jupyter_ai_acp_client::CodexAcpPersona",
    **{name: f"jupyter-ai-personas::fake_personas::{name}" for name in _FAKE_PERSONAS},
}


class ChatServer:
    """The server finds only the agent programs that are in `bin` when it starts."""

    def __init__(self, tmp, mode="default"):
        """`mode` adds the collaboration provider of that environment, which has no agents."""
        self.mode = mode
        self.root, self.bin = (tmp / "project").resolve(), tmp / "bin"
        self.root.mkdir()
        self.model = FakeModel()
        self._sockets = []
        agent = [sys.executable, str(_SUPPORT_DIRECTORY / "acp_agent.py"), None, self.model.url]
        env = {
            "PATH": f"{create_isolated_path(self.bin)}:{Path(sys.executable).parent}",
            "PYTHONPATH": str(_install_personas(tmp / "site")),
            "SDK_AGENT": json.dumps([*agent, str(tmp / "sessions")]),
            "MODEL": self.model.url,
            "OPENAI_API_KEY": "dummy",
            "OPENAI_API_BASE": f"{self.model.url}/v1",
        }
        if mode != "default":
            prefix = get_mode_python(mode).parents[1]
            env["PYTHONPATH"] += f":{next(prefix.glob('lib/*/site-packages'))}"
            env["JUPYTER_CONFIG_PATH"] = str(prefix / "etc/jupyter")
        args = [
            "--JupyternautExtension.initial_language_model=openai/fake",
            "--MCPExtensionApp.mcp_tools=fake_personas:make_directory",
            "--PersonaManagerExtension.persona_manager_class=fake_personas.Manager",
            "--ServerApp.authorizer_class=fake_personas.QueryAuthorizer",
            # A chat that is closed just as its turn ends would otherwise stay open for a minute.
            "--ChatManager.freeable_chat_grace_period=0",
            "--ChatManager.freeable_chat_scan_interval=0.2",
        ]
        self.server = Server(self.root, tmp, args, env, "/base/", "server")

    def __enter__(self):
        self.model.__enter__()
        self.server.start()
        return self

    def __exit__(self, *_):
        self._close_sockets()
        self.server.stop()
        self.model.__exit__()

    def restart(self, kill=False):
        self.server.stop(kill)
        self._close_sockets()
        self.server.start()

    def open_chat(self, agent, path=None, deny="", chat_type=None):
        """Open a chat, by default a new one in a directory of its own.

        `deny` is the permission that the authorizer denies its socket.
        """
        path = path or f"{agent}-{uuid.uuid4().hex[:6]}/talk.chat"
        (self.root / path).parent.mkdir(exist_ok=True)
        (self.root / path).touch()
        return (chat_type or Chat)(self, path, agent, deny)

    def post_request(self, endpoint, **fields):
        return self.server.request("POST", f"api/rewind/{endpoint}", fields)

    def open_socket(self, path, on_message, deny="", parse=json.loads):
        separator = "&" if "?" in path else "?"
        url = f"ws{self.server.url[4:]}{path}{separator}token={self.server.token}&deny={deny}"
        socket = websocket.create_connection(url, http_no_proxy=["127.0.0.1"])
        self._sockets.append(socket)

        def read_frames():
            with suppress(websocket.WebSocketException, OSError):
                while frame := socket.recv():
                    on_message(parse(frame))

        threading.Thread(target=read_frames, daemon=True).start()
        return socket

    def collect_broadcasts(self):
        """Return a list that receives the messages to tabs. Requests are acknowledged."""
        messages = []

        def on_message(message):
            messages.append(message)
            if "question" in message:
                socket.send(json.dumps({"type": "done", "question": message["question"]}))

        socket = self.open_socket("api/rewind/tab", on_message)
        return messages

    def _close_sockets(self):
        for socket in self._sockets:
            socket.abort()
            socket.shutdown()
        self._sockets.clear()


class Chat:
    def __init__(self, chat_server, path, agent, deny=""):
        self.chat_server, self.path, self.agent, self._deny = chat_server, path, agent, deny
        self.directory = (chat_server.root / path).parent
        self.open()

    def open(self):
        self.id, self._messages = None, {}
        self._socket = self.chat_server.open_socket(
            f"api/chat/ws/{quote(self.path, safe='')}", self._on_frame, self._deny
        )
        wait_until(lambda: self.id, what="the chat to open")
        # Jupyter AI drops what is sent before it has attached its personas.
        wait_until(self._has_personas)

    def close(self):
        self._socket.send_close()
        self.wait_until_closed()

    def wait_until_closed(self):
        wait_until(lambda: not self._has_personas(), what="the chat to close")

    @property
    def messages(self):
        return [item for item in list(self._messages.values()) if not item.get("deleted")]

    @property
    def bodies(self):
        """The text of the conversation, without commands and their replies."""
        return [item["body"] for item in self.messages if _get_tag(item) != "aside"]

    @property
    def asides(self):
        return [item["body"] for item in self.messages if _get_tag(item) == "aside"]

    def get_tag(self, message_id):
        return _get_tag(self._messages.get(message_id, {}))

    def send(self, text, agent=None, attachments=None, **metadata):
        message_id, metadata["to_persona"] = uuid.uuid4().hex, AGENTS.get(agent or self.agent)
        self._send_frame(
            action="send", id=message_id, body=text, metadata=metadata, attachments=attachments
        )
        return message_id

    def edit(self, message_id, **fields):
        self._send_frame(action="edit", id=message_id, **fields)

    def run_prompt(self, text, agent=None):
        """Send a prompt, wait for its turn to end, and return the turn's checkpoint."""
        return self.wait_for_turn(self.send(text, agent))

    def wait_for_turn(self, prompt_id):
        def find_ended_turn():
            turns = [item for item in self.list_checkpoints() if item["prompt_id"] == prompt_id]
            return next((item for item in turns if not item["running"]), None)

        return wait_until(find_ended_turn, what=f"the end of a turn in {self.path}")

    def send_probe(self, agent=None):
        """Run one more prompt, and return the agent's request to its model."""
        word = f"probe-{uuid.uuid4().hex[:8]}"
        assert self.run_prompt(word, agent)["outcome"] == "finished", self.bodies
        return self.chat_server.model.request_for(word)

    def run_command(self, line):
        """Send a slash command and return Rewind's reply."""
        previous_ids = set(self._messages)
        self.send(line)

        def get_replies():
            new = [item for item in self.messages if item["id"] not in previous_ids]
            return [
                item["body"]
                for item in new
                if item["sender"] == "jupyter-rewind" and _get_tag(item) == "aside"
            ]

        return wait_until(get_replies, what=f"the reply to {line}")[-1]

    def stop(self):
        return self.chat_server.server.request(
            "POST", f"api/ai/personas/cancel?chat_id={self.id}", {}
        )

    def list_checkpoints(self):
        return [
            item
            for item in self.chat_server.post_request("checkpoints")
            if item["thread"] == self.path
        ]

    def _has_personas(self):
        try:
            return self.stop()
        except HTTPError as error:
            assert error.code == 404
            return False

    def _send_frame(self, **frame):
        self._socket.send(json.dumps({"type": "client", **frame}))

    def _on_frame(self, frame):
        if frame["action"] == "connection":
            self._messages = {item["id"]: item for item in frame["messages"]}
            self.id = frame["id"]
        elif frame["action"] == "message":
            self._messages[frame["message"]["id"]] = frame["message"]
        elif keep := frame.get("metadata", {}).get("rewind_keep"):
            self._messages = {key: m for key, m in self._messages.items() if key in keep["ids"]}


def _get_tag(message):
    return (message.get("metadata") or {}).get("rewind")


def _install_personas(site):
    info = site / "fake_personas-1.dist-info"
    info.mkdir(parents=True)
    shutil.copy(_SUPPORT_DIRECTORY / "personas.py", site / "fake_personas.py")
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: fake-personas\nVersion: 1\n")
    lines = [
        "[jupyter_ai.personas]",
        *(f"{name} = fake_personas:{name}" for name in _FAKE_PERSONAS),
        "[jupyter_rewind.memory]",
        "fake_personas.Exact = fake_personas:ExactMemory",
    ]
    (info / "entry_points.txt").write_text("\n".join(lines))
    return site
