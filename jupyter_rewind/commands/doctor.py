"""`doctor`."""

from collections.abc import Iterator
from importlib import import_module

from jupyter_rewind.api.health import CheckStatus, DoctorReport
from jupyter_rewind.commands.declaration import EXIT_DONE, EXIT_FAILED, Command, Invocation
from jupyter_rewind.commands.text import Line, Style
from jupyter_rewind.diagnostics.doctor import DoctorCode
from jupyter_rewind.diagnostics.formatting import format_count

_STYLES = {
    CheckStatus.OK: Style.ADDED,
    CheckStatus.WARNING: Style.WARNING,
    CheckStatus.FAILED: Style.ERROR,
}


def _format_report(report: DoctorReport, _: Invocation) -> Iterator[Line]:
    for area, checks in report.checks.items():
        yield Style.BOLD(area)
        for check in checks:
            yield "  ", _STYLES[check.status](f"{check.status:<9}"), check.message
            if check.fix:
                yield " " * 11, Style.COMMAND("fix:"), " ", check.fix
    count = format_count(report.count_checks(CheckStatus.FAILED), "check")
    yield Style.BOLD(DoctorCode.ALL_PASSED() if report.ok else DoctorCode.SOME_FAILED(count=count))


COMMANDS = (
    Command[DoctorReport](
        name="doctor",
        summary="Check the store, server, extension, kernels and hooks",
        description="It changes nothing, gives the fix for each problem, and exits with 1 if a "
        "check failed.",
        examples={"doctor": "Find out why a prompt has no checkpoint"},
        # The checks use connections, which are a layer above this package.
        execute=lambda *_: import_module("jupyter_rewind.client.doctor.report").build_report(),
        format_response=_format_report,
        get_exit_code=lambda report: EXIT_DONE if report.ok else EXIT_FAILED,
        is_shell_only=True,
        needs_workspace=False,
    ),
)
