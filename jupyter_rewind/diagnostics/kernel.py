"""Messages of transferring variables between a kernel and the store."""

from jupyter_rewind.diagnostics.core import Code


class KernelCode(Code):
    """The reasons why variables were not captured or restored, and notes on modules."""

    CHUNKS_COLLECTED = "their data was removed from the store during the capture"
    PACK_TRUNCATED = "their data could not be written to disk in full"
    VARIABLE_NOT_STORED = "it was not stored"
    MODULE_RELOADED = "The kernel of {path} now uses the restored {file}."
    MODULE_NOT_RELOADED = (
        "The kernel of {path} still runs {file} as it imported it, since {reason}; reload it or "
        "restart the kernel."
    )
