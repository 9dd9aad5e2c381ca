"""Checks that the private names of Jupyter AI exist. It has no API for rewinding."""

from jupyter_rewind.diagnostics.agents import CompatCode
from jupyter_rewind.errors import RewindError


def require_attributes(owner: object, *names: str) -> None:
    """Raise unless `owner` has all `names`. Assigning to a renamed one would silently succeed."""
    for name in names:
        if not hasattr(owner, name):
            evidence = CompatCode.ATTRIBUTE_MISSING(owner=type(owner).__name__, name=name)
            raise create_unsupported_error(evidence)


def create_unsupported_error(evidence: object) -> RewindError:
    """Return the error for a version of Jupyter AI that `evidence` shows to be incompatible."""
    return RewindError(CompatCode.UNSUPPORTED_VERSION(evidence=evidence))
