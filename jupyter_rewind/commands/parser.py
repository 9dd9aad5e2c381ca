"""The argparse parser of a command, built from its declaration."""

import argparse
import textwrap
from collections.abc import Iterable
from functools import partial
from typing import Any, NoReturn
lazy from difflib import get_close_matches

from jupyter_rewind.commands.arguments import create_flag
from jupyter_rewind.commands.declaration import (
    Argument,
    Command,
    CommandContext,
    ExclusiveArguments,
)
from jupyter_rewind.diagnostics.client import CommandCode
from jupyter_rewind.errors import UsageError

_HELP_WIDTH = 80
_THREAD = Argument("--thread", metavar="NAME", help="the thread to use instead of the default one")
_JSON = create_flag("--json", help="print the response as JSON")
_HELP = create_flag("-h", "--help", help="show this help")


class CommandParser(argparse.ArgumentParser):
    """An argument parser that raises `UsageError` instead of exiting."""

    def __init__(self, name: str = "", **options: Any) -> None:
        """Create the parser of the command `name`. `options` go to `ArgumentParser`."""
        # argparse checks each argument with a formatter, which would import shutil for its width.
        formatter = partial(argparse.HelpFormatter, width=_HELP_WIDTH)
        super().__init__(add_help=False, allow_abbrev=False, formatter_class=formatter, **options)
        self._help_line = f"{name} --help".strip()
        self._flags: list[str] = []
        self.actions: dict[Argument, argparse.Action] = {}

    def add_arguments(self, arguments: Iterable[Argument | ExclusiveArguments]) -> None:
        """Add each of the declared `arguments`."""
        for entry in arguments:
            if isinstance(entry, Argument):
                self._add_declared_argument(self, entry)
                continue
            group = self.add_mutually_exclusive_group(required=entry.required)
            for argument in entry.arguments:
                self._add_declared_argument(group, argument)

    def parse_arguments(self, argv: list[str], options: argparse.Namespace) -> None:
        """Parse `argv` into `options`, and suggest the nearest flag for an unknown one."""
        _, unknown = self.parse_known_intermixed_args(argv, options)
        for argument in unknown:
            flag = argument.partition("=")[0]
            matches = get_close_matches(flag, self._flags, 1, 0.7) if flag.startswith("-") else []
            if matches and flag not in self._flags:
                raise UsageError(CommandCode.MISSPELLED_FLAG(flag=flag, suggestion=matches[0]))
        if unknown:
            self.error(f"unrecognized arguments: {' '.join(unknown)}")

    def error(self, message: str) -> NoReturn:
        raise UsageError(CommandCode.INVALID_COMMAND(error=message, help=self._help_line))

    def _add_declared_argument(self, container: Any, argument: Argument) -> None:
        self.actions[argument] = container.add_argument(*argument.names, **argument.options)
        self._flags += self.actions[argument].option_strings


def get_common_arguments(context: CommandContext) -> tuple[Argument, ...]:
    """Return the options that every command takes, before or after its name."""
    return (_THREAD, _JSON, _HELP) if context.in_shell else (_THREAD, _HELP)


def create_command_parser(
    command: Command[Any], context: CommandContext, *, color: bool = False
) -> CommandParser:
    """Return the parser of `command`, whose `format_help()` includes the examples."""
    paragraphs = filter(None, [f"{command.summary}.", *command.description.split("\n\n")])
    examples = (
        f"  # {comment}\n  {context.program} {line}" for line, comment in command.examples.items()
    )
    parser = CommandParser(
        command.name,
        prog=f"{context.program} {command.name}",
        description="\n\n".join(textwrap.fill(text, _HELP_WIDTH) for text in paragraphs),
        epilog="examples:\n" + "\n\n".join(examples),
        color=color,
    )
    parser.add_arguments([*command.arguments, *get_common_arguments(context)])
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    return parser
