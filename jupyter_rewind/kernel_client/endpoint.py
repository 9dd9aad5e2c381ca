"""The socket on which a kernel that no server manages takes requests. It runs in the kernel.

A client sends the registration's `token` and a JSON request, each on a line, and reads two lines:
an acknowledgement once the request is queued, and the reply. After a capture it sends a line as a
receipt. Only what a kernel's start needs is imported eagerly.
"""

import atexit
import os
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from jupyter_rewind.kernel_client.registration import Registration, choose_unnamed_path
from jupyter_rewind.platform import IS_WINDOWS
lazy from jupyter_rewind.kernel import payload
lazy from jupyter_rewind.kernel_client import recorder_process
lazy from jupyter_rewind.kernel_client.batch_jobs import is_batch_job
lazy from jupyter_rewind.kernel_client.discovery import connect_to_kernel
lazy from jupyter_rewind.kernel_client.request_queue import RequestQueue, serve_connection

ENDPOINT: KernelEndpoint | None = None
"""That of this process, while it is registered."""

# nbclient, which nbconvert and papermill use, adds this to the default kernelspec.
_BATCH_ARGUMENT = "--HistoryManager.hist_file=:memory:"
_SERVER_TRANSPORT_MODULE = "_jupyter_rewind.transport"
_EDITOR_NOTEBOOK_VARIABLE = "__vsc_ipynb_file__"
_MAX_SOCKET_DIRECTORY_LENGTH = 70
_BACKLOG = 128


def register_kernel(shell: Any, on_ai_magic: Callable[[], None] = lambda: None) -> None:
    """Register the kernel of `shell`, unless it is a terminal or a batch job.

    `on_ai_magic` is called before each cell once `%%ai` is loaded.
    """
    global ENDPOINT
    is_kernel = hasattr(shell, "kernel") and "ipykernel.kernelapp" in sys.modules
    if is_kernel and _BATCH_ARGUMENT not in sys.orig_argv:
        with suppress(OSError):  # A read-only runtime directory must not break the kernel.
            ENDPOINT = ENDPOINT or KernelEndpoint(shell, on_ai_magic)


def get_notebook_file(shell: Any) -> str | None:
    """Return the resolved path of the notebook, as the editor gave it to the kernel of `shell`."""
    name = shell.user_ns.get(_EDITOR_NOTEBOOK_VARIABLE) or os.environ.get("JPY_SESSION_NAME")
    return os.path.realpath(name) if isinstance(name, str) and os.path.isabs(name) else None


class KernelEndpoint:
    """Accepts connections, keeps the registration current, and signals the run recorder."""

    def __init__(self, shell: Any, on_ai_magic: Callable[[], None]) -> None:
        self._shell, self._on_ai_magic = shell, on_ai_magic
        path = get_notebook_file(shell) or choose_unnamed_path(os.getcwd())
        self._listener, address = _create_listener()
        self.registration = Registration(
            {
                "pid": os.getpid(),
                "parent_pid": os.environ.get("JPY_PARENT_PID"),
                "host": socket.gethostname(),
                "start_time": time.time(),
                "path": path,
                "address": address,
                "token": os.urandom(16).hex(),
            }
        )
        atexit.register(self.close)
        self.registration.write_file()
        self._environment = dict(os.environ)
        self._editor_notebook: object = None
        self._queue: RequestQueue | None = None
        self._queue_lock = threading.Lock()
        self._recorder: recorder_process.RecorderProcess | None = None
        self._is_closed = self._has_run_cell = self._observes_imports = False
        self._callbacks: dict[str, Callable[..., None]] = {
            "pre_execute": self._on_execution_start,
            "pre_run_cell": self._on_cell_start,
            "post_execute": self._on_execution_end,
            "post_run_cell": self._on_cell_end,
        }
        for event, callback in self._callbacks.items():
            shell.events.register(event, callback)
        threading.Thread(
            target=self._accept_connections, name="rewind-endpoint", daemon=True
        ).start()

    @property
    def queue(self) -> RequestQueue:
        """The kernel's requests and executions."""
        with self._queue_lock:
            self._queue = self._queue or RequestQueue(self._shell)
            return self._queue

    def serve_during[T](self, operation: Callable[[], T]) -> T:
        """Call `operation` in another thread, and serve requests in this one until it ends."""
        return self.queue.serve_during(operation)

    def close(self) -> None:
        """Unregister the kernel, and stop the run recorder."""
        global ENDPOINT
        # A forked child inherits the exit handlers.
        if self.registration.pid != os.getpid():
            return
        atexit.unregister(self.close)
        self._is_closed, ENDPOINT = True, None
        with suppress(OSError):  # A connection wakes the thread that accepts.
            connect_to_kernel(self.registration, timeout=1).close()
        self.registration.delete_files()
        if recorder := getattr(self, "_recorder", None):
            recorder.close()

    def _remove_registration(self) -> None:
        for event, callback in self._callbacks.items():
            self._shell.events.unregister(event, callback)
        self.close()

    def _on_execution_start(self) -> None:
        if not self._observes_imports:
            # The defaults of library settings are recorded as each library is imported.
            self._observes_imports = True
            hook = payload.import_payload("import_hook")
            hook.IMPORT_OBSERVER.install()
        self.queue.on_execution_start()

    def _on_cell_start(self, info: Any) -> None:
        is_managed = _SERVER_TRANSPORT_MODULE in sys.modules
        if "AiMagics" in self._shell.magics_manager.registry and not is_managed:
            self._on_ai_magic()
        if self.queue.on_cell_start(info):
            self._get_recorder().send_event(recorder_process.CELL_STARTED)
        elif info.store_history and not self._has_run_cell and is_batch_job():
            self._remove_registration()
        self._has_run_cell |= bool(info.store_history)

    def _on_cell_end(self, result: Any) -> None:
        if self.queue.on_cell_end(result):
            self._get_recorder().send_event(recorder_process.CELL_ENDED)

    def _get_recorder(self) -> recorder_process.RecorderProcess:
        self._recorder = self._recorder or recorder_process.RecorderProcess(self._environment)
        return self._recorder

    def _on_execution_end(self) -> None:
        self.queue.on_execution_end()
        if _SERVER_TRANSPORT_MODULE in sys.modules:
            # A server has taken the kernel over, and captures it through its own channels.
            self._remove_registration()
            return
        name = self._shell.user_ns.get(_EDITOR_NOTEBOOK_VARIABLE)
        if name is not self._editor_notebook:
            self._editor_notebook = name
            if name and (path := get_notebook_file(self._shell)):
                self.registration.path = path
                with suppress(OSError):
                    self.registration.write_file()
                # An early start gives the first cell a snapshot of the files before it.
                self._get_recorder()

    def _accept_connections(self) -> None:
        with self._listener, suppress(OSError):
            while not self._is_closed:
                connection, _ = self._listener.accept()
                threading.Thread(
                    target=serve_connection,
                    args=[connection, self.registration.token, self.queue],
                    name="rewind-request",
                    daemon=True,
                ).start()


def _create_listener() -> tuple[socket.socket, str | int]:
    if IS_WINDOWS:
        listener = socket.create_server(("127.0.0.1", 0), backlog=_BACKLOG)
        return listener, listener.getsockname()[1]
    # A socket's path is limited to about 100 bytes, which a runtime directory can exceed.
    is_short = len(os.fsencode(tempfile.gettempdir())) <= _MAX_SOCKET_DIRECTORY_LENGTH
    address = os.path.join(
        tempfile.mkdtemp(None, "rewind-", None if is_short else "/tmp"), "socket"
    )
    return socket.create_server(address, family=socket.AF_UNIX, backlog=_BACKLOG), address
