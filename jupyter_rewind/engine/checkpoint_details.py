"""What a front end needs to offer the actions on one checkpoint."""

from jupyter_rewind.api.requests import CheckpointDetailsRequest
from jupyter_rewind.api.results import CheckpointDetails
from jupyter_rewind.diagnostics.formatting import iter_numbered_names
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.operations.summarize import list_summary_directions
from jupyter_rewind.engine.shown_prompts import read_shown_prompt


def get_checkpoint_details(
    history: HistoryReader, request: CheckpointDetailsRequest
) -> CheckpointDetails:
    """Return the whole prompt of a checkpoint, and the arguments that its actions accept."""
    checkpoint = history.records.get_checkpoint(request.seq)
    directories = iter_numbered_names(f"fork-{checkpoint.seq}")
    return CheckpointDetails(
        read_shown_prompt(history, checkpoint),
        list_summary_directions(history, checkpoint),
        next(
            name for name in directories if not (history.root / name).exists(follow_symlinks=False)
        ),
    )
