"""Messages of `show`, `cat`, `load`, `blame` and `trace`."""

from jupyter_rewind.diagnostics.core import Code


class ShowCode(Code):
    """Notes on one turn."""

    STILL_RUNNING = "The turn is still running, so these are its changes so far."
    CHANGES_UNKNOWN = "Its changes are unknown, as a capture failed or has expired."
    NOT_A_TURN = "This checkpoint is not a turn. `rewind diff {seq}` shows what changed since."
    CHANGED_BY_OTHERS = "Changed meanwhile by you or another thread: {names}."
    CHANGED_BY_BOTH = "These may include edits by you or another thread: {names}."


class ContentCode(Code):
    """Reading stored files and cells."""

    PATH_NOT_FOUND = (
        "'{path}' did not exist at checkpoint {seq}; a revision names the state before that turn"
    )
    PATH_NOT_STORED = "'{path}' is not stored: {reason}"
    OUTSIDE_SNAPSHOT = "it lies outside the directory that the checkpoint covers"
    IS_DIRECTORY = "'{path}' is a directory; name a file"
    LINK_LOOP = "'{path}' is a loop of symbolic links"
    ABSOLUTE_LINK = "'{path}' is a symbolic link to '{target}'; name that file"
    NOT_A_NOTEBOOK = "'{path}' is not a valid notebook, so it has no cell '{cell}'"
    CURSOR_INVALID = "cursor {cursor} is out of range; start with 0"
    TOO_LARGE_TO_SHOW = (
        "'{path}' has {size}, which is too much to show; redirect `jupyter rewind cat` to a file"
    )


class BlameCode(Code):
    """Attributing lines and variables."""

    NO_HISTORY = "this directory has no history yet; prompt an agent, or run `rewind save`"
    TARGET_NOT_FOUND = (
        "'{name}' is not a file or a captured variable; name a PATH, a PATH:CELL or a variable"
    )
    UNIT_NOT_FOUND = "'{path}' has no cell or captured variable '{name}'"
    NOT_TEXT = "cannot blame '{path}', as it is binary"
    TOO_LARGE = "cannot blame '{path}', as it is over {megabytes} MB"
    VARIABLE_NOT_STORED = "cannot blame {name}, as {reason}"


class VariableCode(Code):
    """Finding, loading and tracing stored variables."""

    NAME_INVALID = "{name} is not a variable's name"
    NOT_FOUND = (
        "no variable {name} was captured at checkpoint {seq}; "
        "a revision names the state before that turn"
    )
    NOT_CAPTURED = "the variables of {notebook} are not stored here, as {reason}"
    NO_KERNEL = "it had no kernel"
    NOT_STORED = "cannot load {name}: {reason}"
    AMBIGUOUS_NOTEBOOK = "several notebooks have {name}: {notebooks}; choose one with --notebook"
    AMBIGUOUS_VARIABLE = "several notebooks have {name}: {notebooks}; name it as NOTEBOOK:{name}"
    ALIAS_IN_USE = (
        "{alias} already has another value (nothing was changed); choose a name with --as"
    )
    LOAD_NEEDS_KERNEL = (
        "cannot load {name} into the kernel of {notebook}, as {reason}; "
        "try again when that kernel is running and idle, or use Rewind.load_variable in Python"
    )
    EXPRESSION_INVALID = "cannot trace {expression}: {error}; give one Python expression"
    EXPRESSION_TOO_LONG = "the expression is longer than {limit} characters"
    NO_TURNS = "thread {thread} has no finished turn to trace; choose another with --thread"
    NO_VARIABLES = "no turn of thread {thread} has captured variables of {notebook}"
    ANY_NOTEBOOK = "any notebook"
    TRACE_NEEDS_KERNEL = (
        "cannot trace in the kernel of {notebook}, as {reason}; "
        "try again when it is idle, or run `jupyter rewind trace` in a shell"
    )
    TRACE_FAILED = "the trace stopped at turn {seq}: {reason}"
    LOADED = "{alias} is a copy of {name} from before turn {seq}: {summary}"
