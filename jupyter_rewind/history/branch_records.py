"""The commits of a thread's git branch, by snapshot."""

from dataclasses import dataclass

import msgspec


@dataclass(frozen=True)
class BranchPosition:
    """The branch's commit after a turn or a restore."""

    start: int
    end: int
    """The ids of the snapshots before and after it."""
    commit: str | None
    paths: tuple[str, ...] = ()


class BranchRecord(msgspec.Struct, frozen=True, rename={"positions": "marks"}):
    """The git branch of one thread, which starts at the commit `base`."""

    branch: str
    base: str | None
    positions: tuple[BranchPosition, ...] = ()
    written: str | None = None
    """The commit that Rewind last set the branch to."""

    @property
    def tip(self) -> str | None:
        """The last commit."""
        return self.positions[-1].commit if self.positions else self.base

    def get_commit_at(self, snapshot_id: int) -> str | None:
        """Return the last commit at the time of a snapshot."""
        return next((p.commit for p in reversed(self.positions) if p.end <= snapshot_id), self.base)
