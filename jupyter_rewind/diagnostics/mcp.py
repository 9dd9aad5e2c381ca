"""Messages of the MCP server, most of which an agent reads."""

from jupyter_rewind.diagnostics.core import Code


class McpCode(Code):
    """The server and its read-only tools."""

    SDK_MISSING = (
        'the MCP server needs the package mcp, 1.30 or later; run pip install "jupyter-rewind[mcp]"'
    )
    TOOLS_NOT_OFFERED = "cannot offer the history tools to personas: {error}"
    PAGE_NOT_FOUND = "page {page} does not exist; the pages are 1 to {count}"
    MORE_PAGES = "[Page {page}, lines {first} to {last}. Call again with page={next} for more.]"
    LAST_PAGE = "[Page {page}, lines {first} to {last}. It is the last.]"
    ANSWER_TRUNCATED = "[The rest is omitted.]"
    BASE64_OMITTED = "[{count} characters of base64 omitted]"
    OUTPUT_OMITTED = "[{types} omitted]"
    OUTPUT_TRUNCATED = "[The rest of the output is omitted.]"
    EMPTY_ANSWER = "[Empty.]"
    BINARY_FILE = (
        "'{path}' is binary, with {size} bytes. To get them, redirect `jupyter rewind cat` to a "
        "file."
    )
    NOTEBOOK_TOO_LARGE = (
        "'{path}' has {size}, which is too large to read whole; name one cell, as in '{path}:1'"
    )
    OUTSIDE_PROJECT = (
        "{name} is outside the project '{project}'; the user can start the MCP server with "
        "--all-projects"
    )
    CHANGES_OMITTED = "[{count} outside the project '{project}' omitted]"
    USER_AUTHOR = "(the user)"


class SavepointCode(Code):
    """An agent's savepoints and rollbacks."""

    NO_CALLER = (
        "no running turn belongs to this agent, so its changes cannot be told from the user's "
        "(nothing was changed); ask the user to run `jupyter rewind install`, then "
        "`jupyter rewind doctor`, and to restart the agent"
    )
    SEVERAL_CALLERS = (
        "this agent's process has running turns in the threads {threads}, and the call may come "
        "from any of them (nothing was changed); try again when the others have ended"
    )
    NO_RUNNING_TURN = "thread {thread} has no running turn (nothing was changed)"
    OUTSIDE_TURN = (
        "checkpoint {seq} is not part of the running turn {turn} (nothing was changed); only the "
        "user can restore it"
    )
    KERNEL_BUSY = (
        "a cell is running in {paths} (nothing was changed); try again when it has finished"
    )
    SAVED = "Saved checkpoint {seq}. Until this turn ends, rewind_rollback can go back to it."
    VARIABLES_NOT_SAVED = "The variables of {path} are not saved: {reason}."
    KERNEL_BUSY_AT_SAVE = (
        "A cell is running in {path}, so the checkpoint gets its variables as they are afterwards."
    )
    ROLLED_BACK = "Rolled back to checkpoint {seq}: restored {changes}."
    ROLLBACK_PREVIEW = "A rollback to checkpoint {seq} would restore {changes}."
    NOTHING_TO_ROLL_BACK = "No change since checkpoint {seq} is certainly this turn's."
    KEPT_BECAUSE = "{name}: {reason}."
    ROLLBACK_OPERATION = "the agent's rollback to {target}"
