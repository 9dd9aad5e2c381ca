"""REST under `api/rewind/`: one endpoint for each request type."""

from typing import Any

from jupyter_server.base.handlers import APIHandler
from tornado import web

from jupyter_rewind.api.endpoints import REQUEST_TYPES
from jupyter_rewind.api.errors import ErrorResponse
from jupyter_rewind.api.openapi import build_openapi_schema
from jupyter_rewind.api.requests import EndTurnRequest, HookRequest
from jupyter_rewind.diagnostics.server import ServerCode
from jupyter_rewind.errors import DamagedError, RewindError, UsageError
from jupyter_rewind.server.engine_host import EngineHost
from jupyter_rewind.server.kernels.cell_monitor import CellMonitor
from jupyter_rewind.server.permissions import (
    READ_PERMISSIONS,
    WRITE_PERMISSIONS,
    find_missing_permission,
    require_permissions,
)
from jupyter_rewind.server.rest.codec import encode_json, parse_request
from jupyter_rewind.server.rest.turn_end import defer_turn_end
lazy from jupyter_rewind.engine.capture.hooks import get_end_request

MAX_REQUEST_BYTES = 32 << 20
_STATUS_BY_ERROR_TYPE = {UsageError: 400, DamagedError: 500}


def get_routes(host: EngineHost, cells: CellMonitor) -> list[tuple[Any, ...]]:
    """Return the Tornado routes of the REST API."""
    dependencies = {"host": host, "cells": cells}
    return [
        (r"/api/rewind/openapi\.json", OpenApiHandler),
        (f"/api/rewind/({'|'.join(REQUEST_TYPES)})", RequestHandler, dependencies),
    ]


class OpenApiHandler(APIHandler):
    """Serves the OpenAPI schema."""

    @web.authenticated
    async def get(self) -> None:
        await require_permissions(self, READ_PERMISSIONS)
        self.finish(encode_json(build_openapi_schema()))


@web.stream_request_body
class RequestHandler(APIHandler):
    """Runs a request: any by POST, and a read-only one by GET too."""

    def initialize(self, host: EngineHost, cells: CellMonitor) -> None:
        self._host, self._cells = host, cells
        self._body_chunks: list[bytes] = []

    async def prepare(self) -> None:  # type: ignore[override]
        await super().prepare()
        if int(self.request.headers.get("Content-Length", 0)) > MAX_REQUEST_BYTES:
            reason = ServerCode.REQUEST_TOO_LARGE(megabytes=MAX_REQUEST_BYTES >> 20)
            raise web.HTTPError(413, str(reason))
        self.request.connection.set_max_body_size(MAX_REQUEST_BYTES)  # type: ignore[union-attr]

    def data_received(self, chunk: bytes) -> None:
        self._body_chunks.append(chunk)

    @web.authenticated
    async def get(self, name: str) -> None:
        if not REQUEST_TYPES[name].is_read_only:
            raise web.HTTPError(405)
        keys = self.request.query_arguments.keys() - {"token", "_xsrf"}
        # JupyterLab adds a bare timestamp to every query.
        query = {key: self.get_query_argument(key) for key in keys if not key.isdigit()}
        await self._handle_request(name, query)

    @web.authenticated
    async def post(self, name: str) -> None:
        await self._handle_request(name, b"".join(self._body_chunks))

    async def _handle_request(self, name: str, source: bytes | dict[str, str]) -> None:
        request_type, host = REQUEST_TYPES[name], self._host
        is_read_only = request_type.is_read_only
        await require_permissions(self, READ_PERMISSIONS if is_read_only else WRITE_PERMISSIONS)
        may_write = not (is_read_only and await find_missing_permission(self, WRITE_PERMISSIONS))
        try:
            request = parse_request(request_type, source)
            if isinstance(hook := request, HookRequest):
                end_request = await host.run_in_worker(lambda engine: get_end_request(engine, hook))
                request = end_request or hook
            if isinstance(request, EndTurnRequest):
                request = await defer_turn_end(host, self._cells, request)
            body = await host.run_in_worker(
                lambda engine: encode_json(engine.run(request, may_write=may_write))
            )
        except RewindError as error:
            self.set_status(_STATUS_BY_ERROR_TYPE.get(type(error), 409))
            body = encode_json(ErrorResponse.from_exception(error))
        self.finish(body)
