"""Runs a hook's request, and outlives the hook until the kernels' captures are stored.

It reads the request from standard input, and writes one JSON line with the `context` or `error`.
"""

import json
import sys
from contextlib import suppress
lazy from pathlib import Path

from jupyter_rewind.client.hook_payload import is_collection_allowed
from jupyter_rewind.client.startup import configure_interpreter
lazy from jupyter_rewind.api.requests import HookRequest
lazy from jupyter_rewind.engine.dispatcher import Engine
lazy from jupyter_rewind.history.record_store import MAX_KEY

# After a turn or a tool call, the hook waits this long, so that its summary counts variables.
_CAPTURE_TIMEOUT_SECONDS = 2.0


def main() -> None:
    """Answer the request on standard input, which has the `request` and any `root`."""
    message, engine = json.load(sys.stdin.buffer), None
    request, root = HookRequest(**message["request"]), message["root"]
    try:
        engine = Engine.open(Path(root or request.folder), watch=False, find=not root)
        reply = {"context": engine.run(request)}
        if not request.prompt:
            get_busy_paths = engine.backends.kernels.get_busy_paths
            engine.namespaces.wait_for_captures(MAX_KEY, get_busy_paths, _CAPTURE_TIMEOUT_SECONDS)
    except Exception as error:
        reply = {"error": str(error) or repr(error)}
    with suppress(OSError):  # The hook may have timed out.
        print(json.dumps(reply), flush=True)
    if engine:
        # This includes a capture that waits behind a cell.
        engine.namespaces.wait_for_captures(MAX_KEY, tuple, None)
        engine.close(collect=is_collection_allowed(message["request"]))


if __name__ == "__main__":
    configure_interpreter()
    main()
