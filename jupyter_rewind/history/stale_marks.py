"""What a cell's output was computed from, where an operation has since changed that."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class StaleMark:
    """One output of one cell. It is kept while not stale, since a redo can make it so again."""

    cell_id: str | None
    code: str
    """The digest of the cell's source when it was marked, which identifies a cell with no id."""
    outputs: str
    """The digest of its outputs and execution count."""
    execution_count: int | None
    executed_code: str
    """The digest of the source that produced the output."""
    values: dict[str, str | None] = field(default_factory=dict)
    """By name, the digest that a variable which it reads had before. None is an absent one."""
    changed_names: tuple[str, ...] = ()
    """Those of `values` that differed after the last operation."""

    @property
    def is_stale(self) -> bool:
        """Whether its source or a variable differed after the last operation."""
        return self.code != self.executed_code or bool(self.changed_names)
