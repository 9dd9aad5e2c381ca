"""Reading, syncing and deleting many files at less than the cost of one at a time."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from itertools import batched, chain
lazy from concurrent.futures import ThreadPoolExecutor

from jupyter_rewind.errors import DamagedError
from jupyter_rewind.platform.bulk_sync import BulkSync
from jupyter_rewind.platform.files import delete_file
from jupyter_rewind.storage.content_store import LIST_KIND, ContentStore
from jupyter_rewind.storage.durable_io import sync_directory
from jupyter_rewind.storage.tree import EntryKind, TreeEntry

BULK_SYNC_MIN_COUNT = 100
"""Fewer paths are synced one by one, since a bulk sync also waits for other programs' writes."""
_BATCH_SIZE = 64
_DELETE_THREAD_COUNT = 8


def iter_small_contents(
    contents: ContentStore, entries: Iterable[TreeEntry | None]
) -> Iterator[bytes | None]:
    """Yield the content of each file that is one chunk, and None for any other entry.

    A damaged chunk gives None too, so that reading it alone raises the error for that file.
    """
    for batch in batched(entries, _BATCH_SIZE, strict=False):
        refs = [e.ref for e in batch if e and e.kind is EntryKind.FILE and e.ref[0] != LIST_KIND]
        chunks = {}
        with suppress(DamagedError):
            chunks = dict(zip(refs, contents.store.iter_chunks(refs), strict=True))
        yield from (chunks.get(entry.ref) if entry else None for entry in batch)


def sync_directories(directories: Collection[str]) -> None:
    """Make the entries of each of `directories` durable."""
    is_bulk = len(directories) >= BULK_SYNC_MIN_COUNT
    with closing(BulkSync()) as bulk_sync:
        for directory in directories:
            if not (is_bulk and bulk_sync.add_directory(directory)):
                sync_directory(directory)
        bulk_sync.sync_filesystems()


def delete_files(locations: Iterable[str]) -> None:
    """Delete each file. Many are deleted in threads, since freeing blocks waits for the disk."""
    batches = batched(locations, _BATCH_SIZE, strict=False)
    if len(first := next(batches, ())) < _BATCH_SIZE:
        _delete_batch(first)
        return
    with ThreadPoolExecutor(_DELETE_THREAD_COUNT) as executor:
        list(executor.map(_delete_batch, chain([first], batches)))


def _delete_batch(locations: Iterable[str]) -> None:
    for location in locations:
        delete_file(location)


def _iter_tree(location: str) -> Iterator[tuple[str, bool]]:
    """Yield each path at or below `location` and whether it is a directory. Follows no link."""
    is_directory = os.path.isdir(location) and not os.path.islink(location)
    for name in os.listdir(location) if is_directory else ():
        yield from _iter_tree(f"{location}/{name}")
    yield location, is_directory


def delete_trees(locations: Iterable[str]) -> None:
    """Delete each file or directory that exists, with its contents."""
    paths = [path for top in locations if os.path.lexists(top) for path in _iter_tree(top)]
    delete_files([location for location, is_directory in paths if not is_directory])
    for location, is_directory in paths:
        if is_directory:
            os.rmdir(location)
