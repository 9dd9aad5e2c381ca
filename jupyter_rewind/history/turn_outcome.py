"""How a turn ended."""

from enum import StrEnum, auto


class TurnOutcome(StrEnum):
    """The `outcome` of a turn's checkpoint."""

    FINISHED = auto()
    STOPPED = auto()
    FAILED = auto()
    LOOP = auto()
    """The agent reached its limit on steps."""
    UNKNOWN = auto()
    """No end was reported."""
