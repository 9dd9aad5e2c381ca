"""Messages of the chunk store, its database and its locks."""

from jupyter_rewind.diagnostics.core import Code


class StorageCode(Code):
    """Errors in opening and reading a store."""

    FORMAT_TOO_NEW = (
        "the history in {directory} has format {version}, which is newer than this release reads "
        "(nothing was changed); upgrade jupyter-rewind"
    )
    DATABASE_UNAVAILABLE = (
        "cannot use the history in {directory}: {error}; check that its disk is writable and has "
        "free space"
    )
    DATABASE_DAMAGED = (
        "the history in {directory} is damaged: {error} (no files were changed); move that "
        "directory away to start a new history"
    )
    CHUNK_DAMAGED = (
        "stored chunk {ref} is missing or damaged (nothing was changed); run "
        "`jupyter rewind verify` to see what it affects"
    )
    RECORD_DAMAGED = (
        "record {key} of table '{table}' is damaged (nothing was changed); run "
        "`jupyter rewind verify` to see what it affects"
    )
    LOCK_TIMEOUT = (
        "another process has held the lock on this history for {seconds} seconds (nothing was "
        "changed); try again when it has finished"
    )
