"""Listing many directories on several cores.

A status call is too short for threads, which would spend their time passing the GIL. The workers
are processes and not subinterpreters, since a process that has one cannot fork safely.
"""

import marshal
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import cast
lazy import subprocess

from jupyter_rewind.platform.directories import find_timestamping_devices
from jupyter_rewind.worktree.listing import LISTING_FORMAT, Listing, NameList
from jupyter_rewind.worktree.listing_worker import (
    ListingRequest,
    read_listings,
    read_message,
    write_message,
)

MIN_ENTRIES_PER_PROCESS = 2500
_MAX_PROCESS_COUNT = 4
_MAX_FAILURE_COUNT = 3
# Opening and listing a directory costs about as much as this many entries.
_DIRECTORY_COST = 4
_WORKER_SOURCE = (
    "import sys; sys.path.append(sys.argv[1]);"
    "from jupyter_rewind.worktree.listing_worker import serve_requests;"
    "serve_requests(sys.argv[2])"
)


class _Worker:
    def __init__(self) -> None:
        # Nothing in the workspace or the environment can be imported, and Ctrl+C does not reach it.
        options = "-I", "-S", "-B", "-X", f"utf8={sys.flags.utf8_mode}"
        arguments = str(Path(__file__).parents[2]), LISTING_FORMAT
        self._process = subprocess.Popen(
            [sys.executable, *options, "-c", _WORKER_SOURCE, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=os.sep,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.requests = cast(BufferedIOBase, self._process.stdin)
        self.responses = cast(BufferedIOBase, self._process.stdout)

    def close(self) -> None:
        self._process.kill()
        # Closing flushes what a dead process has not read.
        with suppress(OSError):
            self.requests.close()
        self.responses.close()
        self._process.wait()


class ListingPool:
    """Worker processes, which start with the first request that needs them."""

    def __init__(self) -> None:
        self._workers: list[_Worker] = []
        self._failure_count = 0

    def read_listings(
        self, entry_counts: Mapping[str, int], previous_names: Mapping[str, NameList]
    ) -> dict[str, Listing | None]:
        """List directories, given the expected number of entries at each location.

        The caller must list those that are missing from the result, as all are if they are few
        or if a worker fails.
        """
        can_start = sys.executable and self._failure_count < _MAX_FAILURE_COUNT
        process_count = min(
            sum(entry_counts.values()) // MIN_ENTRIES_PER_PROCESS,
            os.process_cpu_count() or 1,
            _MAX_PROCESS_COUNT if can_start else 1,
            len(entry_counts),
        )
        if not process_count:
            return {}
        devices = find_timestamping_devices()
        requests = [
            ({location: previous_names.get(location) for location in partition}, devices)
            for partition in _partition_locations(entry_counts, process_count)
        ]
        try:
            return self._run_requests(requests)
        except BaseException as error:
            # A response that was not read would be taken for that of the next request.
            self.close()
            if not isinstance(error, OSError | EOFError | ValueError):
                raise
            self._failure_count += 1
            return {}

    def close(self) -> None:
        """End the workers."""
        while self._workers:
            self._workers.pop().close()

    def _run_requests(self, requests: list[ListingRequest]) -> dict[str, Listing | None]:
        own_request, *other_requests = requests
        while len(self._workers) < len(other_requests):
            self._workers.append(_Worker())
        assignments = list(zip(self._workers, other_requests, strict=False))
        for worker, request in assignments:
            write_message(worker.requests, request)
        listings = dict(zip(own_request[0], read_listings(own_request), strict=True))
        for worker, (locations, _) in assignments:
            response = marshal.loads(read_message(worker.responses))
            listings.update(zip(locations, response, strict=True))
        return listings


def _partition_locations(entry_counts: Mapping[str, int], count: int) -> list[list[str]]:
    """Return `count` lists of locations with about the same number of entries."""
    partitions: list[list[str]] = [[] for _ in range(count)]
    costs = [0] * count
    for location in sorted(entry_counts, key=entry_counts.__getitem__, reverse=True):
        index = costs.index(min(costs))
        partitions[index].append(location)
        costs[index] += entry_counts[location] + _DIRECTORY_COST
    return partitions
