"""The tab socket, with no browser."""

import json
import threading
from contextlib import suppress
from queue import SimpleQueue

import websocket


def connect_tab_socket(server, token=True, headers=()):
    url = f"ws{server.url.removeprefix('http')}api/rewind/tab"
    headers = [*headers, *([f"Authorization: token {server.token}"] if token else [])]
    return websocket.create_connection(url, header=headers, timeout=90)


def create_notebook_report(path, client):
    """Return the report of a tab that has opened `path` and has unsaved edits."""
    header = {"type": "notebook", "client": client, "state": [], "first": True, "path": path}
    return header | {"shared": False, "dirty": True, "touches": [], "hash": ""}


class FakeTab:
    """Acknowledges every request at once, and does nothing else."""

    def __init__(self, server):
        self.messages = []
        self._socket, self._pongs = connect_tab_socket(server), SimpleQueue()
        self._reader = threading.Thread(target=self._read_frames)

    def __enter__(self):
        self._reader.start()
        return self

    def __exit__(self, *_):
        with suppress(OSError, websocket.WebSocketException):
            self._socket.send_close()
        self._reader.join()
        self._socket.shutdown()

    def send(self, frame):
        self._socket.send_binary(frame)

    def flush(self):
        """Wait until the server has handled every frame sent so far."""
        self._socket.ping()
        assert self._pongs.get(), "The server closed the socket."

    def _read_frames(self):
        with suppress(OSError, websocket.WebSocketException):
            while (frame := self._socket.recv_data(True))[0] != websocket.ABNF.OPCODE_CLOSE:
                if frame[0] == websocket.ABNF.OPCODE_PONG:
                    self._pongs.put(True)
                elif frame[0] != websocket.ABNF.OPCODE_PING:
                    self._on_message(json.loads(frame[1].partition(b"\n")[0]))
        self._pongs.put(False)

    def _on_message(self, message):
        self.messages.append(message)
        if "question" in message:
            self._socket.send(json.dumps({"type": "done", "question": message["question"]}))
