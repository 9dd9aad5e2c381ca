"""Changes to installed packages, which results name and no operation makes."""

from dataclasses import dataclass, field

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.packages import PackageCode


@dataclass(frozen=True)
class PackageChange:
    """A package whose version in a kernel's environment differs from that at a checkpoint."""

    name: str
    old: str | None
    """The version at the checkpoint, or None if it was not installed."""
    new: str | None
    """The version now or, in the details of a turn, at its end."""
    directory: str
    """The entry of `sys.path` that it is installed in."""
    diagnostic: Diagnostic
    summary: str = field(init=False)
    """`diagnostic` in English, such as `polars 1.9.0 → 2.0.1`."""

    def __post_init__(self) -> None:
        vars(self).setdefault("summary", str(self.diagnostic))


@dataclass(frozen=True)
class PackageReport:
    """Packages that differ, and the shell commands that give them their `old` versions."""

    changes: tuple[PackageChange, ...] = ()
    commands: tuple[str, ...] = ()


def describe_package(name: str, old: str | None, new: str | None, directory: str) -> PackageChange:
    """Return the change of the package `name` from version `old` to `new`."""
    if old and new:
        code = PackageCode.REINSTALLED if old == new else PackageCode.REPLACED
    else:
        code = PackageCode.INSTALLED if new else PackageCode.UNINSTALLED
    return PackageChange(name, old, new, directory, code(name=name, old=old, new=new))
