"""Tab completion of `jupyter rewind`, through argcomplete."""

import argparse
from typing import Any

import argcomplete
from argcomplete.completers import FilesCompleter

from jupyter_rewind.commands.declaration import Argument, CommandContext
from jupyter_rewind.commands.parser import create_command_parser
from jupyter_rewind.commands.registry import COMMANDS


def complete_command_line() -> None:
    """Answer the shell's completion request in the environment, and exit."""
    context = CommandContext(in_shell=True)
    root = argparse.ArgumentParser()
    root.add_argument("--version", action="store_true", help="show the version")
    subparsers = root.add_subparsers()
    for name, command in COMMANDS.items():
        parser = create_command_parser(command, context)
        for argument, action in parser.actions.items():
            if not action.choices and action.nargs != 0:
                vars(action)["completer"] = _select_completer(argument)
        subparsers.add_parser(name, help=command.summary, parents=[parser], add_help=False)
    argcomplete.autocomplete(root, always_complete_options=False)


def _select_completer(argument: Argument) -> Any:
    if argument.is_path:
        return FilesCompleter()
    if argument.options.get("metavar") == "REV":
        return lambda **_: ["last"]
    return lambda **_: []
