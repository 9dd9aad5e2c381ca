"""Messages on code that runs in a kernel outside its main shell."""

from jupyter_rewind.diagnostics.core import Code


class ActivityCode(Code):
    """Notes and errors about threads, tasks and subshells."""

    BACKGROUND_CODE = (
        "A thread or task that a cell started still runs in the kernel of {path}, and can change "
        "its variables again."
    )
    SUBSHELL_NOT_INTERRUPTIBLE = (
        "a subshell of the kernel of {path} is running code, which Jupyter can't interrupt "
        "(nothing was changed); wait for it to end, or restart the kernel"
    )
