"""Checkpoints for notebooks that agents edit."""

from typing import TYPE_CHECKING, Any

lazy from jupyter_rewind.api.errors import ConflictError

# Servers, kernels and hooks import this package at start and must not pay for the engine.
lazy from jupyter_rewind.client.ai_magic import record_prompts
lazy from jupyter_rewind.client.api import Rewind
lazy from jupyter_rewind.client.magic import register_magic
lazy from jupyter_rewind.errors import RewindError
lazy from jupyter_rewind.kernel_client.endpoint import register_kernel
lazy from jupyter_rewind.server.app import RewindApp

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


__version__ = "0.2.0"
__all__ = ["ConflictError", "Rewind", "RewindError"]


def load_ipython_extension(shell: InteractiveShell) -> None:
    register_magic(shell)


def _start_in_kernel(shell: InteractiveShell) -> None:
    register_kernel(shell, lambda: record_prompts(shell))


def _jupyter_server_extension_points() -> list[dict[str, Any]]:
    return [{"module": "jupyter_rewind", "app": RewindApp}]
