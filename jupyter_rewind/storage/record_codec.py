"""Typed records as JSON."""

import json
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, cast

import msgspec


def encode_record(record: object) -> bytes:
    """Encode `record` as compact JSON."""
    # Through `json`, since msgspec refuses the lone surrogates of names that are not UTF-8.
    return json.dumps(msgspec.to_builtins(record), separators=(",", ":")).encode()


def decode_record[T](data: bytes | str, record_type: type[T]) -> T:
    """Decode JSON `data`, and validate it as `record_type`."""
    try:
        record: T = _get_decoder(cast(Hashable, record_type))(data)
    except msgspec.DecodeError, UnicodeError:
        # Only `json` reads lone surrogates and NaN.
        return msgspec.convert(json.loads(data), record_type)
    return record


@cache
def _get_decoder(record_type: Hashable) -> Callable[[bytes | str], Any]:
    return msgspec.json.Decoder(record_type).decode
