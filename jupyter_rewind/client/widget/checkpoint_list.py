"""The rows of the widget's list, and its search."""

from dataclasses import replace
from typing import NamedTuple

from jupyter_rewind.api.requests import CheckpointsRequest
from jupyter_rewind.api.results import CheckpointInfo, SearchMatch
from jupyter_rewind.commands import log
from jupyter_rewind.commands.declaration import RequestRunner
from jupyter_rewind.commands.text import render_line, to_single_line

_MAX_INDENT_DEPTH = 4


class Row(NamedTuple):
    """An option of the list."""

    label: str
    seq: int


class CheckpointList:
    """The checkpoints that `query` lists, and the rows of those that match the search."""

    def __init__(self, runner: RequestRunner, query: CheckpointsRequest) -> None:
        self._runner, self._query = runner, query
        self.checkpoints: dict[int, CheckpointInfo] = {}
        self.rows: list[Row] = []
        self.search_text = ""
        self.shows_steps = False
        self.has_steps = False

    def load_checkpoints(self) -> None:
        """Fetch the checkpoints, and update `rows`."""
        checkpoints = self._runner.run(self._query)
        self.checkpoints = {checkpoint.seq: checkpoint for checkpoint in checkpoints}
        self.has_steps = len(log.fold_steps(checkpoints)) < len(checkpoints)
        self.update_rows()

    def update_rows(self) -> None:
        """Apply `search_text` and `shows_steps` to the checkpoints that were fetched."""
        checkpoints, text = list(self.checkpoints.values()), self.search_text.strip()
        listed = checkpoints if self.shows_steps else log.fold_steps(checkpoints)
        depths = log.compute_tree_depths(listed)
        names_threads = len({checkpoint.thread for checkpoint in listed}) > 1
        found = self._runner.run(replace(self._query, text=text)) if text else []
        matches = {checkpoint.seq: checkpoint.match for checkpoint in found}
        self.rows = []
        for checkpoint in log.sort_newest_first(listed):
            seq = checkpoint.seq
            label = _format_label(checkpoint, depths[seq], matches.get(seq), names_threads)
            if seq in matches or _matches_text(checkpoint, text):
                self.rows.append(Row(label, seq))


def _matches_text(checkpoint: CheckpointInfo, text: str) -> bool:
    """Return whether `text` is the number of `checkpoint`, or in a name that its row shows."""
    pin = "pinned" if checkpoint.pinned else ""
    names = checkpoint.title, checkpoint.thread_title, checkpoint.notebook or "", pin
    is_named = any(text.casefold() in name.casefold() for name in names)
    return is_named or text.removeprefix("#") == str(checkpoint.seq)


def _format_label(
    checkpoint: CheckpointInfo, depth: int, match: SearchMatch | None, names_thread: bool
) -> str:
    """Return the log's row with the title first, since a narrow list cuts off the rest."""
    row = log.format_checkpoint_row(checkpoint, 0, "| " * min(depth, _MAX_INDENT_DEPTH))
    assert isinstance(row, tuple)
    seq, time_and_kind, title, annotations = (render_line(part).strip() for part in row)
    is_visible = not match or match.excerpt in (checkpoint.prompt, checkpoint.label)
    parts = (
        f"{title} {annotations}".strip(),
        f"{match.field}: {to_single_line(match.excerpt)}" if match and not is_visible else "",
        to_single_line(checkpoint.notebook or "") if checkpoint.kind.is_turn else "",
        to_single_line(checkpoint.thread_title) if names_thread else "",
        checkpoint.kind_title if not checkpoint.kind.is_turn else "",
        " ".join(time_and_kind.removesuffix(checkpoint.kind_title).split()),
    )
    return f"{seq:>3}  {' · '.join(filter(None, parts))}"
