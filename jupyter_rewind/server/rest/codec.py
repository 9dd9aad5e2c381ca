"""Decoding requests from JSON or a query string, and encoding responses."""

import json
from typing import Any

import msgspec

from jupyter_rewind.api.requests import Request
from jupyter_rewind.diagnostics.server import ServerCode
from jupyter_rewind.errors import UsageError


def parse_request(request_type: type[Request[Any]], source: bytes | dict[str, str]) -> Request[Any]:
    """Decode a JSON body or query arguments. Raise `UsageError` if they do not match the type."""
    is_body = isinstance(source, bytes)
    try:
        fields = json.loads(source or b"{}") if isinstance(source, bytes) else source
        request: Request[Any] = msgspec.convert(fields, request_type, strict=is_body)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise UsageError(ServerCode.REQUEST_MALFORMED(error=error)) from None
    if unknown := fields.keys() - vars(request).keys():
        cause = ServerCode.UNKNOWN_FIELD(name=min(unknown))
        raise UsageError(ServerCode.REQUEST_MALFORMED(error=cause))
    return request


def encode_json(value: object) -> bytes:
    """Return strict JSON. NaN and infinities, which a notebook can hold, become null."""
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        # Only `json` writes the lone surrogates of names that are not UTF-8.
        text = json.dumps(msgspec.to_builtins(value))
        return json.dumps(json.loads(text, parse_constant=lambda _: None)).encode()
