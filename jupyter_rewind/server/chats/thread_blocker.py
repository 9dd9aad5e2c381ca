"""Keeping turns from starting in a thread while an operation rewrites it."""

import asyncio
from collections import Counter
from collections.abc import Collection


class ThreadBlocker:
    """Counts the operations that block each thread."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._unblocked = asyncio.Event()

    def is_blocked(self, thread: str) -> bool:
        """Return whether any operation blocks `thread`."""
        return self._counts[thread] > 0

    def block_threads(self, threads: Collection[str]) -> None:
        """Block `threads` until a matching `unblock_threads`."""
        self._counts.update(threads)

    def unblock_threads(self, threads: Collection[str]) -> None:
        """Undo one `block_threads` of `threads`."""
        self._counts.subtract(threads)
        self._unblocked.set()

    async def wait_until_unblocked(self, thread: str) -> None:
        """Return once no operation blocks `thread`."""
        while self.is_blocked(thread):
            self._unblocked.clear()
            await self._unblocked.wait()
