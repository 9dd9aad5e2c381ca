"""Every request type by endpoint. Importing a module of requests registers them."""

from jupyter_rewind.api import bundles, health, inspection, runs, savepoints  # noqa: F401
from jupyter_rewind.api.requests import REQUEST_TYPES

__all__ = ["REQUEST_TYPES"]
