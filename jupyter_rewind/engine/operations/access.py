"""Locking the workspace with given threads stopped."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.engine.backends import ChatBackend
from jupyter_rewind.engine.capture.turn_recorder import TurnRecorder
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.processes import is_turn_alive
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import BusyError
from jupyter_rewind.history.records import CheckpointKind


@contextmanager
def stop_threads(
    workspace: Workspace, threads: Collection[str], *, confirm: bool
) -> Iterator[tuple[LockedWorkspace, list[str]]]:
    """Lock the workspace with no turn running in `threads`. Yields it and their queued prompts.

    Raises `BusyError` for a turn that cannot be stopped, unless `confirm` declares it ended.
    """
    threads_by_backend: dict[ChatBackend, list[str]] = defaultdict(list)
    for name in threads:
        if backend := workspace.get_chat_backend(name):
            threads_by_backend[backend].append(name)
    with ExitStack() as stack:
        queued_prompts = []
        for backend, names in threads_by_backend.items():
            queued_prompts += stack.enter_context(backend.suspend_threads(names))
        locked = stack.enter_context(workspace.lock())
        turn_recorder = TurnRecorder(workspace)
        for turn in locked.records.running_turns.get_all().values():
            if turn.thread not in threads or not is_turn_alive(turn):
                continue
            is_auto = locked.records.get_checkpoint(turn.seq).kind == CheckpointKind.AUTO
            if not (
                confirm
                or is_auto
                or (turn.replied and not locked.backends.kernels.get_busy_paths())
            ):
                raise BusyError(EngineCode.TURN_RUNNING(seq=turn.seq, thread=turn.thread))
            if turn.replied or is_auto:
                turn_recorder.close_turn(turn.thread)
            else:
                stack.enter_context(turn_recorder.abandon_on_success(turn))
        yield locked, queued_prompts
