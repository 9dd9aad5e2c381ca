"""Creating a `Check` from a diagnostic."""

from jupyter_rewind.api.health import Check, CheckStatus
from jupyter_rewind.commands.declaration import CommandContext
from jupyter_rewind.commands.messages import format_diagnostic, split_hint
from jupyter_rewind.diagnostics.core import Diagnostic

_PROGRAM = CommandContext(in_shell=True).program


def report_success(diagnostic: Diagnostic) -> Check:
    """Return a check that passed."""
    return Check(CheckStatus.OK, diagnostic, format_diagnostic(diagnostic, _PROGRAM), "")


def report_warning(diagnostic: Diagnostic) -> Check:
    """Return a warning, whose fix is the hint of `diagnostic`."""
    return Check(CheckStatus.WARNING, diagnostic, *split_hint(diagnostic, _PROGRAM))


def report_failure(
    diagnostic: Diagnostic, default_fix: Diagnostic | None = None, *, fix: Diagnostic | None = None
) -> Check:
    """Return a failure, whose fix is `fix`, else the hint of `diagnostic`, else `default_fix`."""
    message, hint = split_hint(diagnostic, _PROGRAM)
    if replacement := fix or (None if hint else default_fix):
        hint = format_diagnostic(replacement, _PROGRAM)
    return Check(CheckStatus.FAILED, diagnostic, message, hint)
