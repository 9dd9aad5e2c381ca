"""Messages about checkpoints, attribution and paths that are not stored."""

from jupyter_rewind.diagnostics.core import Code


class HistoryCode(Code):
    """Looking up checkpoints and cells."""

    CHECKPOINT_NOT_FOUND = (
        "checkpoint {seq} does not exist (nothing was changed); `rewind list` shows the checkpoints"
    )
    CHECKPOINT_REMOVED = (
        "checkpoint {seq} has expired or was forgotten (nothing was changed); "
        "`rewind list` shows the checkpoints"
    )
    CHECKPOINT_FAILED = (
        "checkpoint {seq} holds no code, as its capture failed (nothing was changed); "
        "choose another, or restore only its conversation with --conversation"
    )
    CELL_NOT_FOUND = "'{path}' has no cell '{cell}'; name a cell by its id or number"
    LIMIT_INVALID = "limit must be at least 1, not {limit}"


class ConflictCode(Code):
    """Why restoring a unit would discard an edit."""

    CHANGED_BY_USER = "you changed it too"
    CHANGED_BY_THREAD = "{thread} changed it too"
    DIFFERS_FROM_TURN = "it differs from what that turn started from"
    AMBIGUOUS_AUTHOR = "it may not be this thread's change, as {reason}"


class AmbiguityCode(Code):
    """Why a change during a turn may not be the turn's."""

    SAVED_BY_USER = "you also saved it during the turn"
    ALREADY_OPEN = "it was already being written before the prompt"
    USER_CELL_RUNNING = "it changed while a cell of yours was running"
    TURN_NOT_ENDED = "the turn gave no sign of ending, and this came after its last step"
    CAPTURE_FAILED = "the checkpoint before that turn failed"
    HISTORY_EXPIRED = "the history of that time has expired"
    TURNS_OVERLAPPED = "turns of two threads overlapped"
    OUTSIDE_PROJECT = "it lies outside the thread's project and no tool call named it"
    TYPED_DURING_TURN = "you also typed in this cell during the turn"
    NO_TOOL_CALL = "no tool call of the turn accounts for it"
    SHARED_KERNEL = "you ran cells in this kernel during the turn"


class SkipCode(Code):
    """Why a path is not stored. A tree entry holds the member's name in lower case."""

    CACHE = "a cache"
    CREDENTIAL = "it holds credentials, which are never stored"
    DEEP = "it is nested too deeply"
    ENVIRONMENT = "an environment of installed packages"
    FORGOTTEN = "its history was forgotten, or it holds a forgotten text"
    FULL = "the store has no room for it"
    HOME = "a hidden directory of the home directory"
    IGNORED = "it is named in .rewindignore"
    JUPYTER = "Jupyter's own state"
    LARGE = "it is over the size limit"
    MANY = "the workspace is over the limit on files"
    OUTSIDE = "the target of this link is outside the workspace"
    SPECIAL = "it is not a regular file"
    UNEXPORTED = "it was left out of the bundle that this history came from"
    UNREADABLE = "it could not be read"
    VERSIONS = "a version-control directory"


class StoredObjectCode(Code):
    """The name of a damaged object, other than a file."""

    FILE_TREE = "the list of files"
    TAB = "the tab of {path}"
    NAMESPACE = "the variables of {path}"
    CONVERSATION = "the conversation"
    PROMPT = "the prompt"
    SEARCH_TEXT = "the search text"


class NotebookCode(Code):
    """Why a file is not read as a notebook."""

    NESTED_TOO_DEEPLY = "its JSON is nested too deeply"
    NO_CELL_LIST = "it has no list of cells"
    MALFORMED_CELLS = "its cells are malformed"
    MALFORMED_OLD_FORMAT = "it is in an old format, and malformed"
    TOO_LARGE = "it is over {megabytes} MB"
