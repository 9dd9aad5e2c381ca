"""The extension app, which creates the server's components and connects them."""

import asyncio
from copy import replace
from pathlib import Path

from jupyter_server.extension.application import ExtensionApp
from jupyter_server.serverapp import ServerApp
from traitlets import default

from jupyter_rewind.api.requests import JoinRequest
from jupyter_rewind.compat.jupyter_server import has_file_system
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.server import ServerCode
from jupyter_rewind.engine.backends import Backends
from jupyter_rewind.engine.settings import CONFIG_FILE_STEM
from jupyter_rewind.errors import RewindError
from jupyter_rewind.kernel_client.transfer import RewindKernels
from jupyter_rewind.server.chats.backend import ServerChats
from jupyter_rewind.server.documents.backend import ServerTabs
from jupyter_rewind.server.documents.messages import create_failure_message
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.backend import ServerKernels
from jupyter_rewind.server.kernels.cell_monitor import CellMonitor
from jupyter_rewind.server.kernels.registry import KernelRegistry
from jupyter_rewind.server.local_credentials import publish_credentials
from jupyter_rewind.server.maintenance import run_maintenance
from jupyter_rewind.server.prompts.sources import install_prompt_recorders
from jupyter_rewind.server.rest.handlers import get_routes
from jupyter_rewind.server.run_recording import RunScheduler
from jupyter_rewind.server.turn_detection import run_turn_detection
lazy from jupyter_rewind.engine.dispatcher import Engine
lazy from jupyter_rewind.engine.registered_kernels import CombinedKernels

# At shutdown, an operation that holds the workspace lock may use the event loop for this long.
_SHUTDOWN_GRACE_SECONDS = 10


class RewindApp(ExtensionApp):
    """The Jupyter Server extension."""

    name = "jupyter_rewind"
    serverapp: ServerApp

    @default("config_file_name")
    def _config_file_name_default(self) -> str:
        # The default would prefix `name` with "jupyter_" a second time.
        return CONFIG_FILE_STEM

    def initialize_settings(self) -> None:
        server, limits = self.serverapp, RewindKernels(parent=self).limits
        root = Path(server.root_dir).resolve()
        self.settings["rewind"] = self
        self.host = host = EngineHost(root, self.log, self._open_engine, self._show_failure)
        self._tasks: list[asyncio.Task[None]] = []
        self._tabs = ServerTabs(host, server)
        self._registry = KernelRegistry(host, server, limits, self._tabs.is_user_request)
        self._kernels = ServerKernels(host, server, self._registry, self._tabs.start_kernel)
        self._cells = CellMonitor(self._registry)
        self._runs = RunScheduler(host, self._registry)
        self._chats = ServerChats(host, server, self._cells, self._tabs.broadcast_message)

    def initialize_handlers(self) -> None:
        self.handlers.extend([self._tabs.get_route(), *get_routes(self.host, self._cells)])

    async def _start_jupyter_server_extension(self, serverapp: ServerApp) -> None:
        is_detecting = asyncio.Event()
        detection = run_turn_detection(self.host, serverapp, self._tabs, self._cells, is_detecting)
        maintenance = run_maintenance(self.host, is_detecting)
        coroutines = publish_credentials(serverapp), detection, maintenance
        self._tasks = list(map(asyncio.create_task, coroutines))
        install_prompt_recorders(self.host, self._registry, self._cells)

    async def stop_extension(self) -> None:
        for task in self._tasks:
            task.cancel()
        async with self.host.shut_down(_SHUTDOWN_GRACE_SECONDS):
            for component in (self._runs, self._chats, self._registry, self._tabs):
                await component.stop()

    def _show_failure(self, failure: Diagnostic) -> None:
        self.log.error("%s", failure)
        self._tabs.broadcast_message(create_failure_message(failure))

    def _open_engine(self) -> Engine:
        if not has_file_system(self.serverapp.contents_manager):
            raise RewindError(ServerCode.NO_FILE_SYSTEM())
        backends = Backends(self._tabs, self._chats, self._kernels)
        # The lazy import of `Engine` resolves here, off the event loop.
        engine = Engine.open(self.host.root, backends, server=self.config)
        engine.registered_kernels.get_managed_paths = self._kernels.list_paths
        kernels = CombinedKernels(self._kernels, engine.registered_kernels)
        engine.backends = replace(backends, kernels=kernels)
        engine.annotations.on_failure = self._show_failure
        engine.on_change = lambda: self._tabs.broadcast_message({"type": "changed"})
        self.host.store = engine.store
        try:
            engine.run(JoinRequest())  # Also finishes a restore that a crash interrupted.
        except RewindError as error:
            engine.report_failure(error.diagnostic)
        return engine
