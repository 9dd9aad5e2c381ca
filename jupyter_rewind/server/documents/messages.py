"""The JSON messages on a tab's socket. A class's `tag` is the message's `type`."""

from typing import Any

import msgspec

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.history.edit_log import CellPart
from jupyter_rewind.storage.record_codec import decode_record


class CellEdit(msgspec.Struct):
    """An `EditEvent` without its path."""

    cell: str
    part: CellPart
    by_user: bool
    text: str | None = None
    remote: list[int] | None = None
    """For a change that came from a shared document's server: the Yjs clients that wrote it."""


class NotebookReport(msgspec.Struct, tag="notebook"):
    """An open notebook's state. Unless it is `shared`, its Yjs update follows."""

    client: int
    state: list[tuple[int, int]]
    """The state vector of the tab's document: the clock of each Yjs client."""
    is_full_update: bool = msgspec.field(name="first")
    path: str
    shared: bool
    dirty: bool
    edits: list[CellEdit] = msgspec.field(name="touches")
    revision: int = 0
    """Counts the changes to the notebook's content in the tab."""
    checksum: int | None = None
    """The result of `compute_checksum`. None for a shared document."""
    file_hash: str | None = msgspec.field(default=None, name="hash")
    """The hash of the file as the tab last loaded or saved it."""

    def get_clock(self, client: int) -> int:
        """Return how much of Yjs client `client`'s changes the tab's document holds."""
        return dict(self.state).get(client, 0)


class CloseReport(msgspec.Struct, tag="closed"):
    """The tab closed the notebook with this Yjs client id."""

    client: int


class RunningReport(msgspec.Struct, tag="running"):
    """Whether any cell that the user started is unfinished."""

    running: bool


class ExecuteReport(msgspec.Struct, tag="ran"):
    """The user sent the execute request `msg_id`."""

    msg_id: str


class FilesReport(msgspec.Struct, tag="files"):
    """The user saved, created, renamed or deleted `paths`."""

    paths: list[str]


class SyncNotice(msgspec.Struct, tag="synced"):
    """The tab has reported all its edits without a request, before sending a chat message."""


class Acknowledgement(msgspec.Struct, tag="done"):
    """The tab has handled the server's request `request_id`."""

    request_id: int = msgspec.field(name="question")


type Report = NotebookReport | CloseReport | RunningReport | ExecuteReport | FilesReport


def parse_message(header: bytes) -> Report | SyncNotice | Acknowledgement:
    """Decode a tab's message. Raise `ValueError` or `RecursionError` for an invalid one."""
    message_types: Any = Report | SyncNotice | Acknowledgement
    message: Report | SyncNotice | Acknowledgement = decode_record(header, message_types)
    return message


def create_failure_message(failure: Diagnostic) -> dict[str, Any]:
    """Return the message that makes a tab display `failure`."""
    return {"type": "failure", "text": str(failure), "diagnostic": msgspec.to_builtins(failure)}
