"""Running queries on stored variables in the calling process. The server must never do this."""

from importlib import import_module
from typing import Any

from jupyter_rewind.kernel import payload
from jupyter_rewind.kernel.protocol import PACKAGE
from jupyter_rewind.kernel_client.transfer import (
    CaptureLimits,
    KernelQuery,
    KernelRequest,
    VariableTransfer,
)
from jupyter_rewind.storage.chunk_store import ChunkStore


class InProcessQueries:
    """Runs a `KernelQuery` as a kernel would. Its result can be any object."""

    def __init__(self, store: ChunkStore) -> None:
        self._transfer = VariableTransfer(store, CaptureLimits())
        # Stored pickles import the payload by its name in a kernel.
        self._queries = payload.import_payload("queries")
        self._chunks = import_module(f"{PACKAGE}.chunks")
        self._context = self._queries.PROCESS_CONTEXT

    def run_query(self, query: KernelQuery) -> Any:
        """Return the result of `query`. Raise `KernelError` if its function raises."""
        return self._transfer.run_query(self._send_request, query)

    def _send_request(self, request: KernelRequest) -> Any:
        if request.op == "describe":
            return {"shared_disk": True, "hashes": list(self._chunks.HASHES)}
        args = dict(request.args)
        source = self._chunks.ChunkSource(args.pop("locations"), {})
        return self._queries.run_query(self._context, source, **args)
