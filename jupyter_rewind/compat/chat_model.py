"""Private names of jupyterlab-chat's two models, which have no API that removes a message."""

import json
from collections.abc import Sequence
from typing import Any

from pycrdt import Map

from jupyter_rewind.compat.probes import require_attributes


def is_shared_model(model: Any) -> bool:
    """Return whether `model` is a collaborative document."""
    return hasattr(model, "ymessages")


def save_model(model: Any) -> None:
    """Write the bytes that `save` of an unshared model does, with the faster C encoder."""
    require_attributes(model, "root_dir", "path")
    text = json.dumps(model.to_dict(), indent=2)
    (model.root_dir / model.path).write_text(text, encoding="utf-8")


def replace_messages(model: Any, records: Sequence[dict[str, Any]], start: int) -> None:
    """Make `records` the messages of `model`, which already holds those before index `start`."""
    require_attributes(model, "_indexes_by_id")
    if is_shared_model(model):
        with model.ydoc.transaction():
            del model.ymessages[start:]
            # Without `raw_time` the model would give each message a new timestamp.
            model.ymessages.extend([Map(item | {"raw_time": False}) for item in records[start:]])
    else:
        require_attributes(model, "_messages")
        model._messages[start:] = records[start:]
    model._indexes_by_id = {record["id"]: index for index, record in enumerate(records)}
