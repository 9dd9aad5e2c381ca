"""The errors that prevent a variable from being stored or restored."""


class CoverageError(Exception):
    """A variable cannot be stored or loaded. The message is a clause that gives the reason."""


class LimitExceededError(CoverageError):
    """A variable exceeds `max_bytes` or `max_seconds`."""


class CredentialError(CoverageError):
    """A variable holds a credential."""

    def __init__(self) -> None:
        super().__init__("it holds a credential")


class UnreadableChunkError(Exception):
    """A chunk is missing, or does not match its hash."""

    def __init__(self) -> None:
        super().__init__("its stored data is missing or damaged; run `jupyter rewind verify`")


class CpuLimitExceeded(BaseException):
    """A scan for a `step` checkpoint used up its CPU time. It aborts the whole scan."""
