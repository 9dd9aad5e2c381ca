"""Detects the code that runs in a kernel besides Rewind's, whatever starts it."""

from __future__ import annotations

import asyncio
import signal
import sys
import threading
from collections.abc import Iterator
from functools import partial
from types import FrameType
from typing import Any, Callable

from .protocol import ANSWER, INLINE_REQUEST, PACKAGE, REQUEST

# Their threads, tasks and signal handlers change no variable.
_INFRASTRUCTURE_MODULES = ("ipykernel", "IPython", "tqdm", "zmq", "jupyter_rewind", PACKAGE)
# The outermost frames of a thread's stack. ipykernel 6 wraps every `Thread.run`.
_THREAD_WRAPPER_MODULES = ("threading", "decorator", "ipykernel.ipkernel")
# Any other message can run the user's code: a completion, for example, reads properties.
_PASSIVE_MESSAGE_TYPES = {
    *(REQUEST, INLINE_REQUEST, ANSWER, "comm_info_request", "history_request", "usage_request"),
}


class ActivityMonitor:
    """Counts the occasions on which the variables of `shell` can have changed."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._kernel: Any = getattr(shell, "kernel", None)
        self._generation = 0
        shell.events.register("pre_execute", self.mark_changed)
        shell.events.register("post_execute", self.mark_changed)
        for name in ("shell_handlers", "control_handlers"):
            handlers = getattr(self._kernel, name, {})
            for message_type in handlers.keys() - _PASSIVE_MESSAGE_TYPES:
                handlers[message_type] = partial(self._call_handler, handlers[message_type])

    def mark_changed(self) -> None:
        """Start a new generation."""
        self._generation += 1

    def get_generation(self) -> int | None:
        """Return a number that changes before a variable does, or None if that is not known."""
        generation = self._generation
        try:
            return generation if self._is_quiescent() else None
        except (
            AttributeError,
            KeyError,
            RuntimeError,
        ):  # An event loop of another kind, or in flux.
            return None

    def can_run_concurrently(self) -> bool:
        """Return whether a message can start code while the calling thread reads variables."""
        return bool(_list_subshells())

    def has_background_code(self) -> bool:
        """Return whether a thread or task is inside a function that a cell defined."""
        shell_ids = {thread.ident for thread in (threading.main_thread(), *_list_subshells())}
        stacks = _get_other_stacks().items()
        frames = [f for ident, top in stacks if ident not in shell_ids for f in _iter_stack(top)]
        for loop in self._list_loops():
            frames += filter(None, map(_get_task_frame, asyncio.all_tasks(loop)))
        return any(frame.f_globals is self._shell.user_ns for frame in frames)

    def _call_handler(self, handler: Callable[..., Any], *args: Any) -> Any:
        self.mark_changed()
        return handler(*args)

    def _list_loops(self) -> list[Any]:
        owners = (self._kernel, *_list_subshells())
        return [owner.io_loop.asyncio_loop for owner in owners if hasattr(owner, "io_loop")]

    def _is_quiescent(self) -> bool:
        if getattr(self._kernel, "eventloop", None):
            return False
        if any(thread.asyncio_lock.locked() for thread in _list_subshells()):
            return False
        for top in _get_other_stacks().values():
            # The debugger's threads are among those that make this false.
            frames = list(_iter_stack(top))
            modules = (str(frame.f_globals.get("__name__")) for frame in reversed(frames))
            entry_module = next((m for m in modules if m not in _THREAD_WRAPPER_MODULES), "")
            is_in_cell = any(frame.f_globals is self._shell.user_ns for frame in frames)
            if is_in_cell or not entry_module.startswith(_INFRASTRUCTURE_MODULES):
                return False
        return not _has_signal_handler() and all(map(_is_loop_passive, self._list_loops()))


def _list_subshells() -> list[Any]:
    return [thread for thread in threading.enumerate() if type(thread).__name__ == "SubshellThread"]


def _get_other_stacks() -> dict[int, FrameType]:
    own_id = threading.get_ident()
    return {ident: top for ident, top in sys._current_frames().items() if ident != own_id}


def _iter_stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _get_task_frame(task: asyncio.Task[Any]) -> FrameType | None:
    return getattr(task.get_coro(), "cr_frame", None)


def _has_signal_handler() -> bool:
    handlers = (signal.getsignal(number) for number in range(1, signal.NSIG))
    return any(
        callable(handler)
        and handler is not signal.default_int_handler
        and not str(getattr(handler, "__module__", "")).startswith(_INFRASTRUCTURE_MODULES)
        for handler in handlers
    )


def _is_loop_passive(loop: Any) -> bool:
    """Return whether `loop` has no task, timer or socket but the kernel's own."""
    frames = map(_get_task_frame, asyncio.all_tasks(loop))
    modules = (frame.f_globals.get("__name__", "") if frame else "" for frame in frames)
    if not all(module.startswith(_INFRASTRUCTURE_MODULES) for module in modules):
        return False
    handles = [*loop._scheduled, *loop._ready]
    for key in list(loop._selector.get_map().values()):
        handles += filter(None, key.data)
    return all(handle.cancelled() or _is_callback_passive(handle) for handle in handles)


def _is_callback_passive(handle: Any) -> bool:
    callback, args = handle._callback, handle._args
    name = getattr(callback, "__name__", "")
    if name == "_read_from_self" or isinstance(getattr(callback, "__self__", None), asyncio.Task):
        return True
    # Tornado wraps the handlers of its sockets, and its callbacks.
    if name == "_handle_events":
        callback = callback.__self__.handlers[args[0]][1]
    elif name == "_run_callback":
        callback = args[0]
    while isinstance(callback, partial):
        callback = callback.func
    return str(getattr(callback, "__module__", "")).startswith(_INFRASTRUCTURE_MODULES)
