"""Parsing of the command lines of `%rewind`, `/rewind` and `jupyter rewind`."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
lazy from difflib import get_close_matches

from jupyter_rewind.commands.arguments import REVISION_PATTERN
from jupyter_rewind.commands.declaration import Command, CommandContext, Invocation
from jupyter_rewind.commands.parser import (
    CommandParser,
    create_command_parser,
    get_common_arguments,
)
from jupyter_rewind.commands.registry import COMMANDS
from jupyter_rewind.diagnostics.client import CommandCode
from jupyter_rewind.errors import UsageError
from jupyter_rewind.platform.paths import escape_separators

__all__ = ["CommandContext", "HelpRequest", "parse_command", "parse_line", "split_line"]

_QUOTED_WORD_PATTERN = re.compile(r"""(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|\S)++""")
# The names that these commands have in git and jj.
_SUGGESTIONS = {"log": "list", "ls": "list", "checkout": "restore", "reset": "restore"}


class HelpRequest(Exception):
    """The line asks for the help of `command`, for the overview if that is None, or the version."""

    def __init__(self, command: Command[Any] | None = None, *, is_version: bool = False) -> None:
        super().__init__()
        self.command, self.is_version = command, is_version


def split_line(line: str) -> list[str]:
    """Split `line` as a shell does, but take an unclosed quote inside a word as an apostrophe."""
    for text in (line, re.sub(r"(?<=\w)'", r"\\'", line)):
        with suppress(ValueError):
            return shlex.split(escape_separators(text))
    raise UsageError(CommandCode.UNCLOSED_QUOTE())


def parse_line(line: str, context: CommandContext) -> Invocation:
    """Split and parse a line that was typed in a cell or a chat."""
    command = COMMANDS.get("".join(line.split(maxsplit=1)[:1]))
    if not (command and command.keeps_quotes):
        return parse_command(split_line(line), context)
    name, *words = _QUOTED_WORD_PATTERN.findall(line)
    # Quotes around the whole expression, or around an option's value, are the shell's.
    for index, word in enumerate(words):
        is_value = index > 0 and words[index - 1].startswith("--")
        is_whole = index == 0 and "".join(words[1:2])[:2] in ("", "--")
        if (is_value or is_whole) and re.fullmatch(r""""[^"]*"|'[^']*'""", word):
            words[index] = word[1:-1]
    return parse_command([name, *words], context)


def parse_command(argv: Sequence[str], context: CommandContext) -> Invocation:
    """Parse `argv`, or raise `UsageError` or `HelpRequest`."""
    parser = CommandParser()
    parser.add_arguments(get_common_arguments(context))
    separator_index = argv.index("--") if "--" in argv else len(argv)
    options, words = parser.parse_known_args(argv[:separator_index])
    words += argv[separator_index:]
    if words[:1] in (["--version"], ["-V"]):
        raise HelpRequest(is_version=True)
    if words[:1] == ["help"]:
        options.help, words = True, words[1:]
    if options.help and not words:
        raise HelpRequest
    command, arguments = _select_command(words or ["list"])
    if options.help:
        raise HelpRequest(command)
    if command.is_shell_only and not context.in_shell:
        raise UsageError(CommandCode.SHELL_ONLY(command=command.name))
    create_command_parser(command, context).parse_arguments(arguments, options)
    invocation = Invocation(command, options, context, opens_picker=not words)
    if command.build_request:
        # This rejects a combination of arguments before anything runs.
        command.build_request(invocation)
    return invocation


def _select_command(words: list[str]) -> tuple[Command[Any], list[str]]:
    name = words[0]
    if name in COMMANDS:
        return COMMANDS[name], words[1:]
    has_revision = any(map(REVISION_PATTERN.fullmatch, words))
    if re.match(r"[0-9]|last\b", name) or (name.startswith("-") and has_revision):
        return COMMANDS["restore"], words
    names = [*COMMANDS, "last", "help", "--help", "--version"]
    if suggestion := _SUGGESTIONS.get(name) or "".join(get_close_matches(name, names, 1)):
        raise UsageError(CommandCode.MISSPELLED_COMMAND(command=repr(name), suggestion=suggestion))
    raise UsageError(CommandCode.UNKNOWN_COMMAND(command=repr(name)))
