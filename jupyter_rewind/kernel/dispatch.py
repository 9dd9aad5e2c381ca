"""Runs one request, whichever connection it arrived on."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

from .preemption import call_preemptibly

INTERRUPTED_REPLY = {"error": "the kernel was interrupted"}


def run_request(
    shell: Any, op: str, args: dict[str, Any], send: Callable[[bytes], None]
) -> dict[str, Any]:
    """Return the `result` or `error` of `op`. With `args["preemptible"]` a message aborts it."""
    args = dict(args)
    try:
        is_preemptible = args.pop("preemptible", False)
        call = partial(_handle_request, shell, op, args, send)
        return {"result": call_preemptibly(shell, call) if is_preemptible else call()}
    except KeyboardInterrupt:
        return INTERRUPTED_REPLY
    except BaseException as error:
        return {"error": f"Rewind failed in the kernel ({type(error).__name__}: {error})"}


def _handle_request(
    shell: Any, op: str, args: dict[str, Any], send: Callable[[bytes], None]
) -> Any:
    # A message can abort the first request between the imports of two modules.
    from .service import get_service

    return get_service(shell).handle_request(op, args, send)
