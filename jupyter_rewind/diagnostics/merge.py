"""Messages of diffs and restore plans."""

from jupyter_rewind.diagnostics.core import Code


class DiffCode(Code):
    """The headline and notes of a diff."""

    CHANGED_SINCE = "{changes} changed from checkpoint {seq} to now."
    CHANGED_BETWEEN = "{changes} changed from checkpoint {seq} to {other}."
    UNCHANGED_SINCE = "Nothing changed from checkpoint {seq} to now."
    UNCHANGED_BETWEEN = "Nothing changed from checkpoint {seq} to {other}."
    OLD_NOTEBOOK_INVALID = (
        "{path} did not parse as a notebook ({error}), so its cells cannot be compared; "
        "`rewind {seq} --only {path}` still restores its bytes."
    )
    NEW_NOTEBOOK_INVALID = (
        "{path} does not parse as a notebook ({error}), so its cells cannot be compared; "
        "`rewind {seq} --only {path}` still restores its bytes."
    )


class MergeCode(Code):
    """Why a plan skips a unit, and its notes."""

    FILE_IN_USE = "{process} has it open; close it there and restore again"
    DIRECTORY_NOT_EMPTY = "a directory with other entries is at its path"
    PARENT_NOT_DIRECTORY = "{directory} is no longer a directory"
    DIRECTORY_KEPT = "{path}/ stays, as it holds entries that are not stored."
    POSSIBLY_MOVED = "it may have been moved out of {directory}, which is not stored"
    HARD_LINKS = "{path} has other hard links, and goes back under this name only."
    CELL_RUNNING = (
        "a cell is running in {paths} (nothing was changed); wait for it, or interrupt it by "
        "repeating the command with --confirm"
    )
    CELL_TO_INTERRUPT = "A cell is running in {paths}, and will be interrupted."
    VARIABLES_GROUPED = "{names} share objects, so they go back together."
    VARIABLE_NOT_STORED = "it was not stored"
    VARIABLE_NOT_COVERED = "not covered: {reason}"
    VARIABLE_KEPT_LIVE = "kept live: {reason}"
    VARIABLE_IN_CHECKPOINT = (
        "{reason}; the checkpoint has it, so `del {name}` and restore with --overwrite"
    )
    UNKNOWN_SELECTOR = (
        "'{name}' matches no file, cell or variable (nothing was changed); "
        "`rewind diff` lists what differs"
    )
    MISSPELLED_SELECTOR = (
        "'{name}' matches no file, cell or variable (nothing was changed); "
        "did you mean '{nearest}'?"
    )
    UNENCODABLE_HUNK = (
        "the text for {key} has characters that the file's encoding lacks (nothing was changed); "
        "remove them, or convert the file to UTF-8"
    )


class BrokenMergeCode(Code):
    """Why the merged text of a cell or file is a conflict as a whole."""

    INVALID = "the merged text would not be valid {language}"
    UNEVEN_ROWS = "the merged rows would differ in their number of columns"
    UNDEFINED_NAMES = "the merged code would use {names}, but no longer define it"
    MIXED_ENCODINGS = "the merged text would mix two encodings"
