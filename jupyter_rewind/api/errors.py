"""Errors as REST sends them."""

from collections.abc import Sequence
from dataclasses import dataclass

from jupyter_rewind import errors
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import EngineCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.merge.changes import Change


class ConflictError(RewindError):
    """A restore would remove an edit that is another author's, or whose author is ambiguous."""

    def __init__(self, diagnostic: Diagnostic, conflicts: Sequence[Change] = ()) -> None:
        super().__init__(diagnostic)
        self.conflicts = list(conflicts)


@dataclass(frozen=True)
class ErrorResponse:
    """The body of a response to a refused or failed request."""

    message: str
    error: str = ""
    """The name of the exception class."""
    conflicts: tuple[Change, ...] = ()
    diagnostic: Diagnostic | None = None
    """Absent where Jupyter Server itself refused the request."""

    @classmethod
    def from_exception(cls, error: Exception) -> ErrorResponse:
        """Return the response that describes `error`."""
        conflicts = tuple(getattr(error, "conflicts", ()))
        return cls(str(error), type(error).__name__, conflicts, getattr(error, "diagnostic", None))

    def to_exception(self) -> RewindError:
        """Return the error that this response describes."""
        diagnostic = self.diagnostic or EngineCode.TEXT(text=self.message)
        if self.error == ConflictError.__name__:
            return ConflictError(diagnostic, self.conflicts)
        error_type: type[RewindError] = getattr(errors, self.error, RewindError)
        return error_type(diagnostic)
