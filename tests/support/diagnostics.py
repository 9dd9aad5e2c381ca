"""Assertions on diagnostic codes."""

from contextlib import contextmanager

import pytest

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.errors import RewindError


def list_codes(diagnostic):
    """Return the code of `diagnostic`, and those of the diagnostics nested in its arguments."""
    nested = (value for value in diagnostic.arguments.values() if isinstance(value, Diagnostic))
    return [diagnostic.code, *(code for value in nested for code in list_codes(value))]


@contextmanager
def raises_code(code, error_type=RewindError):
    """Expect an error whose diagnostic, or one nested in it, has `code`."""
    with pytest.raises(error_type) as error:
        yield error
    assert code.id in list_codes(error.value.diagnostic)
