"""The request with which `doctor` checks a server, and the report of `doctor`."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from importlib import import_module

from jupyter_rewind.api.requests import Request
from jupyter_rewind.diagnostics.core import Diagnostic

VERSION: str = import_module("jupyter_rewind").__version__
"""The release that this process has loaded. After an upgrade, the metadata names another."""


@dataclass(frozen=True)
class KernelHealth:
    """The outcome of a request to the kernel of one notebook."""

    path: str
    error: Diagnostic | None = None
    """Why the kernel did not answer."""


@dataclass(frozen=True)
class Health:
    """The release and store of a server, and the state of its kernels."""

    version: str
    store: str
    kernels: tuple[KernelHealth, ...] = ()


@dataclass(frozen=True)
class HealthRequest(Request[Health], endpoint="health"):
    """Open the store, and send a request that changes nothing to some kernels."""

    notebooks: tuple[str, ...] = ()


class CheckStatus(StrEnum):
    """The outcome of a check."""

    OK = auto()
    WARNING = auto()
    """Rewind works, with a limit that the user may not expect."""
    FAILED = auto()


@dataclass(frozen=True)
class Check:
    """One finding of `doctor`."""

    status: CheckStatus
    diagnostic: Diagnostic
    message: str
    fix: str
    """What to do. It is empty if `status` is `ok`."""


@dataclass(frozen=True)
class DoctorReport:
    """The findings of `doctor`."""

    checks: dict[str, list[Check]]
    """By area: `store`, `server`, `extension`, `kernels` and `hooks`."""
    ok: bool = field(init=False)
    """Whether no check failed."""

    def __post_init__(self) -> None:
        vars(self).setdefault("ok", not self.count_checks(CheckStatus.FAILED))

    def count_checks(self, status: CheckStatus) -> int:
        """Return the number of checks with `status`."""
        return sum(check.status == status for area in self.checks.values() for check in area)
