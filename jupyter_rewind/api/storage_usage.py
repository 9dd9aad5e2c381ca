"""What takes the space in a store."""

from dataclasses import dataclass
from enum import StrEnum, auto


class UsageKind(StrEnum):
    """A category of stored data."""

    FILES = auto()
    NOTEBOOKS = auto()
    VARIABLES = auto()
    CONVERSATIONS = auto()
    OTHER = auto()
    """The index, and data that no checkpoint needs and `gc` frees."""


@dataclass(frozen=True)
class UsageItem:
    """The bytes of all stored versions of one file, or of one variable of the notebook `path`."""

    path: str
    bytes: int
    variable: str | None = None


@dataclass(frozen=True)
class StorageUsage:
    """The store's size, divided up. Bytes that several items share count for the first."""

    bytes_by_kind: dict[UsageKind, int]
    """They add up to the store's size."""
    largest: tuple[UsageItem, ...]
    """Largest first."""
