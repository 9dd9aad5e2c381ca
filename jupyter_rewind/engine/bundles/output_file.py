"""Creating a bundle's file, so that it is either complete or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from jupyter_rewind.diagnostics.bundles import ExportCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.storage.durable_io import sync_directory
from jupyter_rewind.worktree.atomic_rename import rename_exclusive


def check_export_target(path: Path, *, overwrite: bool) -> None:
    """Raise `RewindError` if an export must not write `path`."""
    if os.path.lexists(path) and not path.is_file():
        raise RewindError(ExportCode.NOT_A_FILE(path=path))
    if os.path.lexists(path) and not overwrite:
        raise RewindError(ExportCode.FILE_EXISTS(path=path))


@contextmanager
def create_file(path: Path, *, overwrite: bool) -> Iterator[IO[bytes]]:
    """Yield a temporary file, and rename it to `path` if the block succeeds."""
    # Snapshots ignore a name that starts with `.~`.
    staged = path.with_name(f".~{uuid.uuid4().hex}")
    try:
        with staged.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        (os.replace if overwrite else rename_exclusive)(staged, path)
        sync_directory(path.parent)
    except FileExistsError:
        raise RewindError(ExportCode.FILE_EXISTS(path=path)) from None
    except OSError as error:
        raise RewindError(
            ExportCode.CANNOT_WRITE(path=path, error=error.strerror or error)
        ) from error
    finally:
        with suppress(OSError):
            staged.unlink()
