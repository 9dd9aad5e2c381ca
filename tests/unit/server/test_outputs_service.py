from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from jupyter_rewind.compat.outputs_service import OutputsService, parse_placeholder
from jupyter_rewind.diagnostics.server import ServerCode
from jupyter_rewind.errors import RewindError

URL = "/api/outputs/file/cell/2.output"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ({"text": "", "metadata": {"url": URL}}, ("file", "cell", 2)),
        ({"data": {}, "metadata": {"url": URL}}, None),
        ({"metadata": {"url": "/api/outputs/../cell/2.output"}}, None),
        ({"metadata": {"url": 1}}, None),
        ({"text": "a"}, None),
    ],
)
def test_only_a_placeholder_has_a_key(output, expected):
    assert parse_placeholder(output) == expected


def test_cell_id_that_is_a_path_clears_nothing():
    OutputsService(manager := Mock(), "file").replace_outputs("..", [])
    manager.clear.assert_not_called()


def test_renamed_method_is_reported():
    with pytest.raises(RewindError) as error:
        OutputsService(SimpleNamespace(), "file")
    assert error.value.diagnostic.code == ServerCode.UNSUPPORTED_VERSION.id
