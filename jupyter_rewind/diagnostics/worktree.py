"""Messages of scanning and writing the workspace's files."""

from jupyter_rewind.diagnostics.core import Code


class WorktreeCode(Code):
    """Errors, and the reasons why a path was not restored."""

    IGNORE_FILE_INVALID = "cannot parse '{path}': {error} (nothing was recorded); correct the file"
    IGNORE_FILE_NOT_UTF8 = "'{path}' is not UTF-8 (nothing was recorded); save it as UTF-8"
    STORED_COPY_DAMAGED = (
        "the stored copy of '{path}' is damaged (nothing was changed); choose another checkpoint, "
        "or name the other paths with --only"
    )
    CHANGED = "it was changed during the restore, and that change was kept"
    OPENED = "{process} opened it during the restore; close it there and restore again"
    UNVERIFIABLE = "the stored copy of its current content is damaged; run `jupyter rewind verify`"
    PARENT_CHANGED = "'{parent}' was changed during the restore, and is not a directory"
    DIRECTORY_NOT_EMPTY = "it contains files that were written during the restore"
    RELATED_FILE_SKIPPED = "it is only valid together with '{path}', which was not restored"
    CONFLICT_COPY_KEPT = "{reason}; another version is in '{name}'"


class ProcessCode(Code):
    """The process that has a file open."""

    CURRENT_PROCESS = "this process"
    UNKNOWN_PROCESS = "a process"
    OTHER_PROCESS = "{name} (process {pid})"
