from contextlib import ExitStack, closing

import pytest

from jupyter_rewind.storage.chunk_store import ChunkStore
from jupyter_rewind.storage.content_store import ContentStore
from jupyter_rewind.storage.tree import TreeStore
from jupyter_rewind.worktree.exclusions import Exclusions
from jupyter_rewind.worktree.reader import FileReader
from jupyter_rewind.worktree.scanner import Scanner


@pytest.fixture
def store(tmp_path):
    with closing(ChunkStore(tmp_path / "store")) as store:
        yield store


@pytest.fixture
def contents(store):
    return ContentStore(store)


@pytest.fixture
def create_scanner(root, store, contents):
    """Return a factory of scanners of `root`, which are closed after the test."""
    with ExitStack() as stack:

        def create_scanner(watch=False, max_entries=1000, max_file_bytes=1000, free_bytes=1 << 30):
            reader = FileReader(contents, max_file_bytes, lambda _: free_bytes)
            rules = Exclusions((), None)
            scanner = Scanner(root, store, reader, rules, max_entries=max_entries, watch=watch)
            return stack.enter_context(closing(scanner))

        yield create_scanner


@pytest.fixture
def scan(store, create_scanner):
    """Return a function that refreshes a scanner, by default a new one, and lists its tree."""

    def scan(scanner=None, full=False):
        with store.transaction():
            return dict(
                TreeStore(store).walk((scanner or create_scanner()).refresh_tree(full=full))
            )

    return scan
