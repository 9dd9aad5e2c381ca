"""Cell runs, and the `%%ai` cells among them that are prompts."""

from dataclasses import dataclass, replace

from jupyter_rewind.history.edit_log import EditEvent, EditLog
from jupyter_rewind.notebook.outline import Outline

_AI_MAGIC = "%%ai"


@dataclass(frozen=True)
class CellRun:
    """A cell that started in a notebook's kernel."""

    path: str
    id: str
    start_time: float
    code: str

    @property
    def prompt(self) -> str | None:
        """The body of a `%%ai` cell."""
        first_line, _, body = self.code.lstrip().partition("\n")
        return body.strip() if first_line.split()[:1] == [_AI_MAGIC] and body.strip() else None


def attribute_reply_to_model(
    edit_log: EditLog, run: CellRun, before: Outline, after: Outline
) -> EditLog:
    """Return `edit_log` with the `%%ai` cell's output, and a new cell below it, as the model's.

    The tab reports both as the user's, since the user ran the cell.
    """
    index = next((i for i, cell in enumerate(after.cells) if cell.text == run.code), None)
    if index is None:
        return edit_log
    added_ids = {cell.id for cell in after.cells[index + 1 : index + 2] if cell.text}
    added_ids -= {cell.id for cell in before.cells}

    def is_reply(event: EditEvent) -> bool:
        is_output = (event.cell, event.part) == (after.cells[index].id, "outputs")
        return event.path == run.path and (is_output or event.cell in added_ids)

    events = (replace(e, by_user=False, text=None) if is_reply(e) else e for e in edit_log.events)
    return replace(edit_log, events=tuple(events))
