"""Marks for tests that cannot apply on some system."""

import os

import pytest

from jupyter_rewind.diagnostics.worktree import ProcessCode
from jupyter_rewind.platform import IS_LINUX, IS_WINDOWS

IS_WINE = IS_WINDOWS and "WINEPREFIX" in os.environ


def skip_on_windows(reason):
    return pytest.mark.skipif(IS_WINDOWS, reason=reason)


def skip_on_wine(reason):
    return pytest.mark.skipif(IS_WINE, reason=reason)


def require_linux(reason):
    return pytest.mark.skipif(not IS_LINUX, reason=reason)


def get_own_process_diagnostic():
    """Return how a result names this process. Windows does not say who has a file open."""
    return ProcessCode.UNKNOWN_PROCESS() if IS_WINDOWS else ProcessCode.CURRENT_PROCESS()
