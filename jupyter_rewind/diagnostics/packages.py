"""Messages about the packages of a kernel's environment."""

from jupyter_rewind.diagnostics.core import Code


class PackageCode(Code):
    """How a package differs from a checkpoint."""

    INSTALLED = "{name} {new} was installed"
    UNINSTALLED = "{name} {old} was removed"
    REPLACED = "{name} {old} → {new}"
    REINSTALLED = "{name} {new} was installed again from another source"
    WITH_FILES = "{change}, and goes back with the workspace's files"
