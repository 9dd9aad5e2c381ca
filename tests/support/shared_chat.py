"""A chat that is a shared document, as a browser under collaboration sees it."""

import queue
import time
import uuid
from urllib.parse import quote

import pycrdt

from tests.support.chat import AGENTS, Chat
from tests.support.server import wait_until

_USER = {"username": "tester", "name": "Tester", "display_name": "Tester"}


class SharedChat(Chat):
    """A Yjs client of the chat's room. Frames are applied when its messages are read."""

    def open(self):
        self._doc, self._frames = pycrdt.Doc(), queue.SimpleQueue()
        self._has_answered_sync = False
        self._socket = self.chat_server.open_socket(
            self._find_room(), self._frames.put, parse=bytes
        )
        self._socket.send_binary(pycrdt.create_sync_message(self._doc))
        self.id = wait_until(self._find_synced_id, what="the chat to open")
        wait_until(self._has_personas)
        # Jupyter AI ignores messages while the document is dirty, which it is initially.
        wait_until(lambda: self._get_root("state").get("dirty") is False, what="the first save")

    @property
    def _messages(self):
        return {item["id"]: item for item in self._get_root("messages", pycrdt.Array).to_py()}

    def send(self, text, agent=None):
        record = {"id": uuid.uuid4().hex, "type": "msg", "body": text, "sender": _USER["username"]}
        record |= {"time": time.time(), "raw_time": True}
        record["metadata"] = {"to_persona": AGENTS[agent or self.agent]}
        users, messages = self._get_root("users"), self._get_root("messages", pycrdt.Array)
        state = self._doc.get_state()
        users[_USER["username"]] = _USER
        messages.append(pycrdt.Map(record))
        self._socket.send_binary(pycrdt.create_update_message(self._doc.get_update(state)))
        return record["id"]

    def _find_synced_id(self):
        """A room drops a client that ignores its sync request, which can follow the content."""
        chat_id = self._get_root("metadata").get("id")
        return self._has_answered_sync and chat_id

    def _find_room(self):
        request, path = self.chat_server.server.request, quote(self.path, safe="")
        if self.chat_server.mode == "jupyter-server-documents":
            file_id = request("POST", f"api/fileid/index?path={path}", {})["id"]
            return f"api/collaboration/room/text:chat:{file_id}"
        body = {"format": "text", "type": "chat"}
        session = request("PUT", f"api/collaboration/session/{path}", body)
        return (
            f"api/collaboration/room/text:chat:{session['fileId']}?sessionId={session['sessionId']}"
        )

    def _get_root(self, name, root_type=pycrdt.Map):
        while not self._frames.empty():
            frame = self._frames.get()
            is_sync = frame[0] == pycrdt.YMessageType.SYNC
            if is_sync and (reply := pycrdt.handle_sync_message(frame[1:], self._doc)):
                self._socket.send_binary(reply)
                self._has_answered_sync = True
        return self._doc.get(name, type=root_type)
