"""Converting between JSON values and the values that Yjs can hold."""

import math
from typing import Any

from pycrdt import Map

type Json = dict[str, Any]

_MAX_SAFE_INTEGER = 2**53


def cell_from_yjs(ycell: Map[Any]) -> Json:
    """Return a cell in nbformat, as a tab would serialize it."""
    cell: Json = from_yjs(ycell.to_py())
    cell.pop("execution_state", None)
    if cell["cell_type"] == "code":
        # nbformat requires the key, and allows no transient data.
        cell.setdefault("execution_count", None)
        for output in cell["outputs"]:
            output.pop("transient", None)
    if not cell.get("attachments"):
        cell.pop("attachments", None)
    return cell


def from_yjs(value: Any) -> Any:
    """Return `value` with sorted keys, and with whole numbers as integers, as a tab saves them."""
    if isinstance(value, dict):
        # Yjs keeps no order among keys, and equal content must serialize identically.
        return {key: from_yjs(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [from_yjs(item) for item in value]
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        if value.is_integer() and abs(value) <= _MAX_SAFE_INTEGER:
            return int(value)
    return value


def to_yjs(value: Any) -> Any:
    """Return `value` as a browser holds it. pycrdt panics on lone surrogates and huge integers."""
    if isinstance(value, dict):
        return {to_yjs(key): to_yjs(item) for key, item in value.items()}
    if isinstance(value, list):
        return [to_yjs(item) for item in value]
    if isinstance(value, str):
        if value.isascii():
            return value
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, int) and not isinstance(value, bool):
        value = float(str(value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
