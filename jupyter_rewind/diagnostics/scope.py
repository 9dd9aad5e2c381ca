"""Why a manual checkpoint of a notebook leaves a changed file."""

from jupyter_rewind.diagnostics.core import Code


class ScopeCode(Code):
    """The reason of a skipped file."""

    OTHER_AUTHOR = (
        "it changed since, but is not known to be written by this kernel or thread; "
        "name it with --only to restore it"
    )
