"""Messages of the command grammar, the clients, the hook and the demo."""

from jupyter_rewind.diagnostics.core import Code


class CommandCode(Code):
    """Parsing a command line."""

    INVALID_COMMAND = "{error} (nothing was changed); see `rewind {help}`"
    UNKNOWN_COMMAND = "unknown command {command}; see `rewind --help`"
    MISSPELLED_COMMAND = "unknown command {command}; did you mean '{suggestion}'?"
    MISSPELLED_FLAG = "unknown option '{flag}' (nothing was changed); did you mean '{suggestion}'?"
    NOT_FIRST_ARGUMENT = "'{command}' must be the first argument; see `rewind {command} --help`"
    INVALID_REVISION = "{value} is not a checkpoint number, last, last~N or last-save"
    INVALID_COUNT = "{value} is not a positive integer"
    INVALID_DURATION = "{value} is not a duration such as 30min, 12h, 7d, 2w or 6mo"
    INVALID_TIME = (
        "{value} is not a duration such as 30min or 2d, today, yesterday or an ISO 8601 date"
    )
    NO_MATCH = "No match for {filters}"
    NO_CHECKPOINTS = "No checkpoints. Prompt an agent, or record one with `{program} save`."
    FORGET_DECLINED = "not confirmed (nothing was changed); answer y, or add --yes"
    FORGET_OUTDATED = "the history changed during the question (nothing was changed); try again"
    NO_STALE_CELLS = "No cell is stale."
    STALE_CELLS_ELSEWHERE = "'{path}' has no stale cell; omit it to run {cells}"
    STALE_CELLS_STARTED = "Asked the notebook's tab to run {cells}."
    STALE_CELLS_NOT_OPEN = (
        "cannot run {cells}, as no JupyterLab tab has the notebook open; open it there, or run "
        "those cells in your editor"
    )
    BINARY_OUTPUT = "Binary data of {size} bytes. In a shell, redirect the output to a file."
    OUTPUT_TRUNCATED = "… and {size} more bytes. In a shell, the output is complete."
    UNCLOSED_QUOTE = "a quote is not closed (nothing was changed)"
    SHELL_ONLY = "'{command}' needs a shell (nothing was changed); run `jupyter rewind {command}`"
    CODE_AND_CONVERSATION = (
        "--code and --conversation exclude each other (nothing was changed); omit both to restore "
        "both"
    )


class ClientCode(Code):
    """The Python API, the magic and the connection to a server."""

    PATH_NOT_FOUND = "'{path}' does not exist"
    WORKING_DIRECTORY_NOT_FOUND = "the current directory does not exist; change to one that does"
    INVALID_ARGUMENT = "invalid argument: {error} (nothing was changed)"
    EMPTY_ONLY = "`only` is empty (nothing was changed); name a path or a variable, or pass None"
    THREAD_IS_CHAT = "thread '{thread}' is a chat, which records its own turns; use another name"
    TURN_NOT_RECORDED = "this turn has no checkpoint: {error}"
    STEP_NOT_RECORDED = "a step was not recorded: {error}"
    TURN_END_NOT_RECORDED = "the end of this turn was not recorded: {error}"
    SERVER_FORBIDDEN = (
        "the Jupyter server at {url} denied access (HTTP {status}); set JUPYTER_TOKEN, or use "
        "Rewind from JupyterLab"
    )
    SERVER_LACKS_REWIND = (
        "the Jupyter server at {url} has no Rewind extension (HTTP {status}); install "
        "jupyter-rewind in its environment and restart it"
    )
    SERVER_FAILED = "the Jupyter server at {url} failed (HTTP {status}); see its log"
    SERVER_UNRESPONSIVE = (
        "the Jupyter server at {url} does not answer (nothing was changed); restart or stop it"
    )
    CERTIFICATE_REJECTED = (
        "cannot verify the certificate of the Jupyter server at {url}: {reason} (nothing was "
        "changed); restart it with a valid certificate"
    )
    SERVER_LOST = (
        "the Jupyter server at {url} stopped answering; restart it, and check with `rewind list` "
        "whether the request completed"
    )
    KERNEL_UNREACHABLE = "its kernel cannot be reached without a Jupyter server"
    UNATTENDED = "%rewind changes nothing while a notebook is run unattended."


class WidgetCode(Code):
    """The progress, hints and notes of the widget."""

    COMPARING = "Comparing…"
    LOADING = "Loading…"
    WORKING = "Working…"
    DRAFTING = "Writing a draft…"
    WAITING = "Waiting for the kernel. A cell that is running has to finish first."
    SELECT_CHECKPOINT = "Select a checkpoint to preview going back to it."
    CONFLICTS_UNRESOLVED = "Choose what to do about each conflict first."
    NOTHING_SELECTED = "Select at least one change."
    SUMMARY_EMPTY = "Write the summary below, or ask for a draft."
    SUMMARY_FROM = "The summary replaces this prompt and all later messages."
    SUMMARY_UP_TO = "The summary replaces all messages before this prompt."
    OUTPUTS_LOOK_EQUAL = (
        "The outputs differ in what is not shown here, such as the execution count."
    )
    PREVIEW_FAILED = "The preview is outdated. Press Refresh."
    PREVIEW_REFRESHED = "{reason}. Check the new preview below."
    CODE_UNAVAILABLE = "The code cannot be restored: {error}"


class HookCode(Code):
    """Failures of the hook, which it shows once in the agent, and which `status` lists."""

    HOOK_FAILED = "a hook of {agent} recorded nothing: {error}"
    DEADLINE_EXCEEDED = "it took over {seconds} seconds, and the agent continued"
    PAYLOAD_TOO_LARGE = "its payload is over {megabytes} MB"
    PAYLOAD_NOT_JSON = "its payload is not JSON ({error})"
    PAYLOAD_INCOMPLETE = "its payload lacks session_id or hook_event_name"
    PAYLOAD_CWD_NOT_FOUND = "the cwd in its payload does not exist"
    SERVER_BYPASSED = (
        "the Jupyter server at {url} does not answer, so hooks run without it; restart it to cover "
        "tabs and variables"
    )
    CERTIFICATE_BYPASSED = (
        "cannot verify the certificate of the Jupyter server at {url}: {reason}; hooks run without "
        "it, and cover no tabs or variables"
    )
    SERVER_REFUSED = "the Jupyter server answered HTTP {status}: {message}"
    SERVER_DISCONNECTED = "the Jupyter server closed the connection"


class DemoCode(Code):
    """`jupyter rewind demo`."""

    DEPENDENCY_MISSING = 'the demo needs {module}; run pip install "jupyter-rewind[demo]"'
    DIRECTORY_NOT_EMPTY = (
        "'{directory}' holds other files (nothing was copied); name a new directory, as in "
        "`jupyter rewind demo my-demo`"
    )
    COPY_FAILED = "cannot copy the demo to '{directory}': {error}; name another directory"
