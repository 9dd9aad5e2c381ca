"""Finding the running turn of the agent that started a process."""

from jupyter_rewind.api.savepoints import CallerRequest
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.processes import get_process_identity, is_turn_alive
from jupyter_rewind.history.thread_kind import ThreadKind, get_thread_kind


def list_caller_threads(history: HistoryReader, request: CallerRequest) -> list[str]:
    """Return the threads with a running turn of the first of `request.pids` that owns one."""
    # A server owns the turns of its chats, and is also an ancestor of each agent in its terminals.
    turns = [
        turn
        for turn in history.records.running_turns.get_all().values()
        if get_thread_kind(turn.thread) in (ThreadKind.TERMINAL, ThreadKind.OTHER)
        and not (history.is_served and turn.owner == get_process_identity())
        and not turn.replied
        and is_turn_alive(turn)
    ]
    threads_by_pid = ([t.thread for t in turns if t.owner[0] == pid] for pid in request.pids)
    return next(filter(None, threads_by_pid), [])
