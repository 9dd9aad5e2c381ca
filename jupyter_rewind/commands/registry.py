"""Every command by name."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from jupyter_rewind.commands import log
from jupyter_rewind.commands.declaration import Command
lazy from jupyter_rewind.commands.sections import SECTIONS

__all__ = ["COMMANDS", "SECTIONS"]


class _CommandIndex(Mapping[str, Command[Any]]):
    """Finds `list`, which is also the default command, without importing the others."""

    def __getitem__(self, name: str) -> Command[Any]:
        command = next((command for command in log.COMMANDS if command.name == name), None)
        return command or _index_commands()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(_index_commands())

    def __len__(self) -> int:
        return len(_index_commands())


@cache
def _index_commands() -> dict[str, Command[Any]]:
    return {command.name: command for commands in SECTIONS.values() for command in commands}


COMMANDS = _CommandIndex()
