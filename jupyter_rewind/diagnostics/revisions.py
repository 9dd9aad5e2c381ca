"""Messages of revisions such as `last~2`."""

from jupyter_rewind.diagnostics.core import Code


class RevisionCode(Code):
    """Why a revision names no checkpoint."""

    MALFORMED = (
        "'{revision}' is not a revision; give a checkpoint's number, `last`, `last~2` or "
        "`last-save`"
    )
    NO_SAVED_CHECKPOINT = "{scope} has no saved checkpoint; record one with `rewind save`"
    NO_TURNS = "thread {thread} has no turn on its active branch; `rewind list` shows checkpoints"
    TOO_FAR_BACK = (
        "'{revision}' is before the first turn, as thread {thread} has {count} on its active branch"
    )
