"""Diagnostics as each front end words them. Only templates are rewritten, never arguments."""

import re
from collections.abc import Callable
from functools import partial

from jupyter_rewind.diagnostics.core import Diagnostic

_PYTHON_ARGUMENTS = {
    "--keep-mine": 'conflicts="keep-mine"',
    "--overwrite": 'conflicts="overwrite"',
    "--confirm": "confirm=True",
    "--dry-run": "dry_run=True",
    "--force": "overwrite=True",
    "--no-variables": "variables=False",
    "--allow-credentials": "allow_credentials=True",
    "--exclude": "`exclude`",
    "--only": "`only`",
    "--trust": "trust=True",
}


def format_diagnostic(diagnostic: Diagnostic, program: str) -> str:
    """Return the message, with each suggested command starting with `program`."""
    return _format_template(diagnostic, partial(_insert_program, program=program))


def format_for_python(diagnostic: Diagnostic) -> str:
    """Return the message, with keyword arguments instead of command-line flags."""

    def replace_flags(template: str) -> str:
        # A flag between backticks is part of a complete command line.
        return re.sub(r"`[^`]*`|--[a-z-]+", lambda m: _PYTHON_ARGUMENTS.get(m[0], m[0]), template)

    return _format_template(diagnostic, replace_flags)


def split_hint(diagnostic: Diagnostic, program: str) -> tuple[str, str]:
    """Return the message before and after the first semicolon of a template."""
    template = diagnostic.template
    if "; " in template:
        message, _, hint = _insert_program(template, program).partition("; ")
        arguments = _format_arguments(diagnostic, partial(format_diagnostic, program=program))
        return message.format_map(arguments), hint.format_map(arguments)
    text = format_diagnostic(diagnostic, program)
    # A message that ends with its cause takes the hint of that cause.
    for name, value in diagnostic.arguments.items():
        if isinstance(value, Diagnostic) and template.endswith(f"{{{name}}}"):
            hint = split_hint(value, program)[1]
            return (text.removesuffix(f"; {hint}"), hint) if hint else (text, "")
    return text, ""


def _insert_program(template: str, program: str) -> str:
    return template.replace("`rewind ", f"`{program} ")


def _format_template(diagnostic: Diagnostic, rewrite: Callable[[str], str]) -> str:
    arguments = _format_arguments(diagnostic, partial(_format_template, rewrite=rewrite))
    return rewrite(diagnostic.template).format_map(arguments)


def _format_arguments(
    diagnostic: Diagnostic, format_nested: Callable[[Diagnostic], str]
) -> dict[str, str | int]:
    return {
        name: format_nested(value) if isinstance(value, Diagnostic) else value
        for name, value in diagnostic.arguments.items()
    }
