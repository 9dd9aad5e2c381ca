"""Messages of the server extension."""

from jupyter_rewind.diagnostics.core import Code


class ServerCode(Code):
    """The extension app, REST and background tasks."""

    SHUTTING_DOWN = "the Jupyter server is shutting down; try again once it has restarted"
    NO_FILE_SYSTEM = (
        "this server's contents manager does not use a file system, so Rewind covers none of its "
        "cells, files, variables or conversations; use a file-based contents manager"
    )
    UNSUPPORTED_VERSION = (
        "unsupported version of {package}: {owner} has no attribute {name}; update jupyter-rewind"
    )
    PERMISSION_DENIED = "you may not {action} {resource} on this server"
    REQUEST_TOO_LARGE = "the request exceeds {megabytes} MB"
    REQUEST_MALFORMED = "malformed request: {error}; see api/rewind/openapi.json"
    UNKNOWN_FIELD = "unknown field '{name}'"
    MAINTENANCE_FAILED = "cannot maintain the history: {error}"
    DETECTION_FAILED = "cannot track changes made outside the tabs: {error}"
    PROMPT_NOT_RECORDED = "cannot record a prompt to Notebook Intelligence: {error}"


class TabCode(Code):
    """Open notebooks."""

    INVALID_MESSAGE = (
        "cannot parse a message from this tab: {error}; its unsaved edits are not covered, so save "
        "and reload it"
    )
    NOTEBOOK_NOT_TRACKED = "unsaved edits to {path} are not covered: {error}; save and reopen it"
    REPLICA_DIVERGED = "the server's replica differs from the tab"
    EDITED_DURING_REMOVAL = (
        "{path} was removed, but a tab has text that no checkpoint holds, so it stays open; save "
        "it to keep that text"
    )
    UPDATE_FAILED = "The tab of {path} could not be updated; reload the notebook from disk."
    OTHER_TAB_KEPT = "Another tab has its own unsaved edits to {path}, and keeps them."
    UNRESPONSIVE = "A tab with {path} is not responding, and will update when it resumes."
    CELL_KEPT = "Cell {number} of {path} was edited during the restore, and was kept."


class ChatTurnCode(Code):
    """Chats and their turns."""

    NOT_OPEN = "the server does not list this chat as open; reopen it"
    ATTACH_FAILED = "Rewind records no checkpoints in this chat: {error}"
    SESSION_FAILED = "cannot process a message in {path}: {error}"
    SENDER_UNKNOWN = (
        "cannot tell which user sent this command (nothing was changed); use the Rewind panel"
    )
    AUTHORIZER_FAILED = "the server's authorizer failed (nothing was changed): {error}"
    SIGNED_IN_PROMPT = "I have signed in."
    WAITING_STATUS = "is waiting for a checkpoint..."
    QUEUE_NOT_SENT = "The server stopped before the queued prompts were sent; send them again."
    AGENT_TIMEOUT = "the agent did not answer within {seconds} s"
    TURN_NOT_STOPPED = (
        "the turn in {path} may still be running after a stop request (nothing was changed); "
        "make sure that it has ended, then try again"
    )
    BEGIN_FAILED = "this prompt in {path} has no checkpoint: {error}"
    STEP_FAILED = "cannot record a step in {path}: {error}"
    END_FAILED = "cannot record the end of the turn in {path}: {error}"
    STOP_FAILED = "cannot stop the turn in {path}: {error}"
    CELL_WAIT_FAILED = "cannot wait for the cells of the turn in {path}: {error}"
    MEMORY_CHECK_FAILED = "cannot check the agent's memory in {path}: {error}"
    MEMORY_READ_FAILED = "cannot read the memory of {agent} in {path}: {error}"
    MEMORY_NOT_REWOUND = "{agent}'s memory was NOT rewound: {error}."


class KernelStateCode(Code):
    """Why a kernel serves no request, and the state of its cells."""

    RUNNING_CELL = "the kernel is running a cell"
    WAS_BUSY = "the kernel was busy"
    SHUT_DOWN = "the kernel was shut down"
    RESTARTED = "the kernel was restarted"
    DIED = "the kernel died"
    GATEWAY_CLOSED = "the gateway closed the connection to the kernel"
    CONNECTION_LOST = "the connection to the kernel failed: {error}"
    SERVER_STOPPED = "the server stopped"
    NOT_PYTHON = "the kernel's language is {language}, not Python"
    NOT_IPYKERNEL = "the kernel is not ipykernel"
    BOOTSTRAP_FAILED = "Rewind needs Python 3.9 and ipykernel 6 or later ({name}: {value})"
    STORE_FAILED = "they could not be stored: {error}"
    MAGIC_FAILED = "%rewind failed: {error}; see the server's log"
    CELL_NOT_INTERRUPTED = (
        "cannot interrupt the cell that is running in {path} (nothing was changed); wait for it or "
        "restart the kernel"
    )
    AGENT_CELL_NOT_INTERRUPTED = (
        "cannot interrupt a cell that the agent started; restart its kernel"
    )
    MODULES_NOT_RELOADED = (
        "If the kernel of {path} has imported {files}, it does not use the restored code; reload "
        "it or restart the kernel."
    )
    LATE_CAPTURE = (
        "The kernel of {path} was busy, so its variables were captured late, after {cells}."
    )
    USER_CELLS = "{count} that you ran"
    OTHER_CELLS = "{count} that you did not run"
    MIXED_CELLS = "{user} and {other}"
