"""Threads for the calls of one transaction that release the GIL."""

from collections import deque
from collections.abc import Callable
from functools import partial
lazy from concurrent.futures import ThreadPoolExecutor


class ThreadPool[T]:
    """Returns the results of its tasks in order. It has threads only from a task until `close`."""

    def __init__(self, thread_count: int) -> None:
        self._thread_count = thread_count
        self._executor: ThreadPoolExecutor | None = None
        self._results: deque[Callable[[], T]] = deque()

    @property
    def task_count(self) -> int:
        """The number of tasks whose results have not been taken."""
        return len(self._results)

    def submit_task[Argument](self, function: Callable[[Argument], T], argument: Argument) -> None:
        """Start `function(argument)` in a thread."""
        self._executor = self._executor or ThreadPoolExecutor(self._thread_count, "rewind-store")
        try:
            self._results.append(self._executor.submit(function, argument).result)
        except RuntimeError:
            # No thread starts once the interpreter is exiting, so `take_result` makes the call.
            self._results.append(partial(function, argument))

    def take_result(self) -> T:
        """Wait for the oldest task, and return its result or raise its exception."""
        return self._results.popleft()()

    def close(self) -> None:
        """Wait for the threads to end, and drop the results that were not taken."""
        executor, self._executor = self._executor, None
        self._results.clear()
        if executor:
            executor.shutdown()
