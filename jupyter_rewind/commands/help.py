"""The overview of all commands, and the help of one."""

from collections.abc import Iterator
lazy from importlib.metadata import version

from jupyter_rewind.commands.declaration import CommandContext
from jupyter_rewind.commands.grammar import HelpRequest
from jupyter_rewind.commands.parser import create_command_parser
from jupyter_rewind.commands.registry import COMMANDS, SECTIONS
from jupyter_rewind.commands.text import Line, Style, render_lines


def format_help(request: HelpRequest, context: CommandContext, *, color: bool = False) -> str:
    """Return the text that `request` asks for, with the examples as typed in `context`."""
    if request.is_version:
        return f"jupyter-rewind {version('jupyter-rewind')}"
    if not request.command:
        return render_lines(_format_overview(context), color=color)
    if request.command.is_shell_only:
        context = CommandContext(in_shell=True)
    return create_command_parser(request.command, context, color=color).format_help().rstrip()


def _format_overview(context: CommandContext) -> Iterator[Line]:
    program = context.program
    yield "Rewind cells, outputs, files, variables and the conversation to before any prompt."
    yield ""
    yield Style.BOLD("usage: "), f"{program} [COMMAND] [OPTIONS]"
    yield f"       {program} REV [OPTIONS]   (short for `restore REV`)"
    width = max(map(len, COMMANDS)) + 2
    for title, commands in SECTIONS.items():
        if available := [c for c in commands if context.in_shell or not c.is_shell_only]:
            yield ""
            yield Style.BOLD(f"{title}:")
            yield from (("  ", Style.COMMAND(c.name.ljust(width)), c.summary) for c in available)
    yield ""
    yield "REV is a checkpoint's number, `last` (the newest turn) or `last~2` (two before it)."
    yield "It can also be `last-save`: the newest saved checkpoint or, in a cell, its notebook's."
    yield f"`{program} COMMAND --help` shows options and examples, and `--version` the version."
    if context.in_shell:
        yield "Exit codes: 0 done, 1 refused or failed, 2 bad usage, 3 done in part."
    else:
        yield "`jupyter rewind --help`, in a shell, lists more commands."
