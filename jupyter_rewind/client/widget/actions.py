"""The actions of the widget: which of them apply to a checkpoint, and their requests."""

from enum import StrEnum

from jupyter_rewind.api import requests
from jupyter_rewind.api.results import CheckpointDetails, CheckpointInfo, Result, UndoStatus
from jupyter_rewind.client.widget.plan import MergeRequest
from jupyter_rewind.history.summary import SummaryDirection


class Action(StrEnum):
    """An operation that the widget previews and runs. The value is its label."""

    BOTH = "Restore code and conversation"
    CONVERSATION = "Restore conversation"
    CODE = "Restore code"
    REVERT = "Revert this turn"
    CHERRY_PICK = "Cherry-pick this turn"
    SUMMARIZE_FROM = "Summarize from here"
    SUMMARIZE_UP_TO = "Summarize up to here"
    UNDO = "Undo"
    REDO = "Redo"

    @property
    def submit_label(self) -> str:
        """The label of the button that applies its preview."""
        return f"{self} as previewed" if self in (Action.UNDO, Action.REDO) else self.value


SUMMARY_DIRECTIONS: dict[Action, SummaryDirection] = {
    Action.SUMMARIZE_FROM: "from",
    Action.SUMMARIZE_UP_TO: "up-to",
}


def list_actions(
    checkpoint: CheckpointInfo, details: CheckpointDetails, preview: Result, *, has_code: bool
) -> list[Action]:
    """Return the actions that apply to `checkpoint`, the default first.

    `preview` is that of its restore, and `has_code` says whether that lists anything.
    """
    has_conversation = preview.changes_conversation
    is_recorded_turn = bool(checkpoint.kind.is_turn and checkpoint.changed) and not (
        checkpoint.running or checkpoint.failed
    )
    is_in_effect = checkpoint.active and not checkpoint.reverted
    availability = {
        Action.BOTH: has_code and has_conversation,
        Action.CONVERSATION: has_conversation,
        Action.CODE: has_code,
        Action.REVERT: is_recorded_turn and is_in_effect,
        Action.CHERRY_PICK: is_recorded_turn and not is_in_effect,
    }
    for action, direction in SUMMARY_DIRECTIONS.items():
        availability[action] = checkpoint.kind.is_turn and direction in details.summary_directions
    return [action for action, is_available in availability.items() if is_available]


def build_checkpoint_request(
    action: Action, checkpoint: CheckpointInfo, calling_cell: str | None
) -> MergeRequest:
    """Return the request of a restore, a revert or a cherry-pick, which keeps `calling_cell`."""
    seq = checkpoint.seq
    if action == Action.REVERT:
        return requests.RevertRequest(seq, spare=calling_cell)
    if action == Action.CHERRY_PICK:
        return requests.CherryPickRequest(seq, thread=checkpoint.thread, spare=calling_cell)
    code, conversation = action != Action.CONVERSATION, action != Action.CODE
    return requests.RestoreRequest(seq, code, conversation, spare=calling_cell)


def build_undo_request(
    action: Action, status: UndoStatus, calling_cell: str | None
) -> MergeRequest:
    """Return the undo or redo that `status` names, which is refused once another is next."""
    is_undo = action == Action.UNDO
    request_type = requests.UndoRequest if is_undo else requests.RedoRequest
    operation = status.undo if is_undo else status.redo
    return request_type(status.thread, spare=calling_cell, tip=operation.tip if operation else None)
