"""Arguments and value types that several commands share."""

import argparse
import re
from typing import Any

from jupyter_rewind.commands.declaration import Argument, ExclusiveArguments
from jupyter_rewind.diagnostics.client import CommandCode

REVISION_PATTERN = re.compile(r"[0-9]{1,18}|last-save|last(~[0-9]{1,9})?")
_COUNT_PATTERN = re.compile(r"0*[1-9][0-9]{0,8}")
_DURATION_PATTERN = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([a-z]+)")
# `m` is absent: read as minutes where months were meant, it would make `gc` delete the history.
_SECONDS_BY_UNIT = {
    name: seconds
    for names, seconds in {
        "s second seconds": 1,
        "min minute minutes": 60,
        "h hour hours": 3600,
        "d day days": 86400,
        "w week weeks": 7 * 86400,
        "mo month months": 30 * 86400,
    }.items()
    for name in names.split()
}


class JoinWords(argparse.Action):
    """Joins an argument's values with spaces, so that text needs no quotes."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, values if isinstance(values, str) else " ".join(values))


def parse_revision(value: str) -> int | str:
    """Return a seq as an int, and `last`, `last~N` or `last-save` unchanged."""
    if not REVISION_PATTERN.fullmatch(value):
        raise argparse.ArgumentTypeError(CommandCode.INVALID_REVISION(value=repr(value)))
    return int(value) if value.isdigit() else value


def parse_count(value: str) -> int:
    """Return a positive integer."""
    if not _COUNT_PATTERN.fullmatch(value):
        raise argparse.ArgumentTypeError(CommandCode.INVALID_COUNT(value=repr(value)))
    return int(value.lstrip("0"))


def parse_duration(value: str) -> float:
    """Return a duration such as `90min`, `2d` or `3 weeks` in seconds."""
    match = _DURATION_PATTERN.fullmatch(value)
    if not match or match[2] not in _SECONDS_BY_UNIT:
        raise argparse.ArgumentTypeError(CommandCode.INVALID_DURATION(value=repr(value)))
    return float(match[1]) * _SECONDS_BY_UNIT[match[2]]


def create_flag(*names: str, help: str, **options: Any) -> Argument:
    """Return an option that takes no value, and is false by default."""
    return Argument(*names, action="store_true", help=help, **options)


def create_text_argument(name: str, *, help: str, **options: Any) -> Argument:
    """Return an argument whose words are joined into one string."""
    defaults: dict[str, Any] = {"nargs": "*", "action": JoinWords}
    return Argument(name, help=help, **(defaults | options))


def create_revision_argument(name: str = "revision", **options: Any) -> Argument:
    """Return a positional argument that takes a revision."""
    defaults: dict[str, Any] = {
        "metavar": "REV",
        "help": "a checkpoint's number, `last`, `last~N` or `last-save`",
    }
    return Argument(name, type=parse_revision, **(defaults | options))


def create_choice_flags(
    destination: str, help_by_value: dict[str, str], default: str | None = None
) -> ExclusiveArguments:
    """Return a flag `--VALUE` for each value. Without a `default`, one is required."""
    options: dict[str, Any] = {"dest": destination, "action": "store_const", "default": default}
    flags = (
        Argument(f"--{value}", const=value, help=text, **options)
        for value, text in help_by_value.items()
    )
    return ExclusiveArguments(*flags, required=default is None)


REVISION = create_revision_argument()
DRY_RUN = create_flag("--dry-run", help="show what would change, and change nothing")
CONFIRM = create_flag(
    "--confirm", help="interrupt running cells, and treat a turn that cannot be stopped as ended"
)
CONFLICTS = create_choice_flags(
    "conflicts",
    {
        "keep-mine": "where edits conflict, keep the current version",
        "overwrite": "where edits conflict, replace the current version",
    },
    default="stop",
)
ONLY = Argument(
    "--only",
    action="append",
    default=[],
    metavar="NAME",
    is_path=True,
    help="change only this path, glob, PATH:CELL or variable; can be repeated",
)
