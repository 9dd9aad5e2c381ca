"""Reading from the reflog how HEAD got from one commit to another."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from jupyter_rewind.git.repository import Repository

_MAX_ENTRY_COUNT = 10_000
# After these, the worktree's changes are the caller's own edits, or there are none.
_LOCAL_SUBJECT = re.compile(r"commit( \((amend|initial)\))?:|reset:|revert:|Branch:")
_CHECKOUT_SUBJECT = re.compile(r"checkout: moving from (\S+) to (\S+)")


class HeadMove(NamedTuple):
    """An entry of HEAD's reflog."""

    old: str | None
    new: str
    timestamp: int
    subject: str

    @property
    def is_incoming(self) -> bool:
        """Whether git wrote other commits' content to the worktree, as a pull or checkout does."""
        return not _LOCAL_SUBJECT.match(self.subject)

    @property
    def branches(self) -> tuple[str, str] | None:
        """For a checkout, the old and the new branch, or a commit if HEAD is detached."""
        match = _CHECKOUT_SUBJECT.match(self.subject)
        return (match[1], match[2]) if match else None


class Reflog:
    """HEAD's reflog, which `take_moves` consumes from the newest entry backwards."""

    def __init__(self, repository: Repository) -> None:
        output = repository.try_run(
            *("log", "--walk-reflogs", "--no-show-signature", f"-n{_MAX_ENTRY_COUNT}"),
            *("--date=unix", "--format=%H %gd %gs", "HEAD", "--"),
        )
        self._moves: list[HeadMove] = []
        for new, seconds, subject in re.findall(r"(?m)^(\w+) \S*@\{(\d+)\} (.*)$", output)[::-1]:
            old = self._moves[-1].new if self._moves else None
            self._moves.append(HeadMove(old, new, int(seconds), subject))
        checkouts = (move.branches for move in reversed(self._moves))
        self.branch = next((branches[1] for branches in checkouts if branches), None)
        """What the last checkout moved to."""

    def take_moves(self, old: str | None, new: str, end_time: float) -> list[HeadMove] | None:
        """Return the last moves from `old` to `new` before `end_time`, or None if not logged.

        Commits identify them, since timestamps have whole seconds and can be set by the user.
        """
        moves = self._moves
        ends = [index for index, move in enumerate(moves) if move.new == new]
        earlier_ends = [index for index in ends if moves[index].timestamp <= end_time]
        if not ends:
            return None
        end = (earlier_ends or ends)[-1]
        start = next((index for index in range(end, -1, -1) if moves[index].old == old), None)
        if start is None:
            return None
        self._moves = moves[:start]
        return moves[start : end + 1]


def list_incoming_runs(moves: Sequence[HeadMove]) -> list[list[HeadMove]]:
    """Return the runs of consecutive incoming moves. A rebase, for one, has several."""
    runs = groupby(moves, lambda move: move.is_incoming)
    return [list(run) for is_incoming, run in runs if is_incoming]
