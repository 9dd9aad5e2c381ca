"""Running all checks."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from jupyter_rewind.api.health import Check, DoctorReport
from jupyter_rewind.client.doctor.checks import report_failure
from jupyter_rewind.client.doctor.extension import check_extension
from jupyter_rewind.client.doctor.hooks import check_hooks
from jupyter_rewind.client.doctor.kernels import check_kernels
from jupyter_rewind.client.doctor.server import WorkingServer, check_servers
from jupyter_rewind.client.doctor.store import check_store
from jupyter_rewind.diagnostics.doctor import DoctorCode
from jupyter_rewind.engine.settings import RewindSettings
from jupyter_rewind.engine.store_locator import find_workspace_root
from jupyter_rewind.errors import RewindError


def build_report() -> DoctorReport:
    """Check what a command or a hook in the current directory would use."""
    root = directory = Path.cwd().resolve()
    servers: list[WorkingServer] = []
    server_checks = _collect_checks(check_servers(directory, servers.append))
    server = servers[0] if servers else None
    # The check of the store reports settings that cannot be read.
    with suppress(RewindError, OSError):
        if server:
            root = server.remote.root
        else:
            root = find_workspace_root(RewindSettings.load().stores_directory, directory)
    return DoctorReport(
        {
            "store": _collect_checks(check_store(root, server)),
            "server": server_checks,
            "extension": _collect_checks(check_extension(server)),
            "kernels": _collect_checks(check_kernels(root, server)),
            "hooks": _collect_checks(check_hooks(root, directory)),
        }
    )


def _collect_checks(checks: Iterator[Check]) -> list[Check]:
    """Return `checks`, followed by a failure if producing the next one raises."""
    collected = []
    try:
        for check in checks:
            collected.append(check)
    except RewindError as error:
        collected.append(report_failure(error.diagnostic, DoctorCode.REINSTALL()))
    except Exception as error:
        # A broken installation can raise anything, and the other areas still need their checks.
        crash = DoctorCode.CHECK_CRASHED(error=f"{type(error).__name__}: {error}")
        collected.append(report_failure(crash, DoctorCode.REINSTALL()))
    return collected
