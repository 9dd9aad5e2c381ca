"""The names that front ends show for checkpoints and threads."""

from jupyter_rewind.diagnostics.core import Code


class TitleCode(Code):
    """Titles of checkpoints and threads."""

    MANUAL_CHECKPOINT = "Saved checkpoint"
    UNANNOUNCED_TURN = "An agent changed {paths}"
    TIP_AFTER_TURN = 'After "{title}", before {operation}'
    TIP = "Before {operation}"
    DEFAULT_THREAD = "Your checkpoints"
    UNKNOWN_AGENT = "Unidentified agent"
    AGENT_SESSION = "{agent} ({session})"
    AI_MAGIC_THREAD = "%%ai in {notebook}"


class TipOperationCode(Code):
    """The operation that recorded a tip."""

    A_RESTORE = "a rewind"
    A_REVERT = "a revert"
    A_CHERRY_PICK = "a cherry-pick"
    A_SUMMARY = "a summary"
    A_CLEAR = "clearing the conversation"
    AN_UNDO = "an undo"
    AN_UNDO_RUN = "undoing a cell run"
    A_RESUME = "bringing variables back"
    A_CELL_RECOVERY = "bringing unsaved cells back"
    A_ROLLBACK = "the agent's rollback"
    A_RECOVERY = "finishing an interrupted restore"
