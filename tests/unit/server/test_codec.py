import json

import pytest

from jupyter_rewind.api.requests import RestoreRequest, UndoRequest
from jupyter_rewind.diagnostics.server import ServerCode
from jupyter_rewind.errors import UsageError
from jupyter_rewind.server.rest.codec import encode_json, parse_request


@pytest.mark.parametrize(
    "source", [b'{"tip": 3, "dry_run": true}', {"tip": "3", "dry_run": "true"}]
)
def test_body_and_query_decode_to_the_same_request(source):
    assert parse_request(UndoRequest, source) == UndoRequest(tip=3, dry_run=True)


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"\xff", b'{"seq": 3.5}', b'{"seq": 3, "code": "true"}', b"[" * 100_000],
    ids=len,
)
def test_malformed_body_is_a_usage_error(body):
    with pytest.raises(UsageError) as error:
        parse_request(RestoreRequest, body)
    assert error.value.diagnostic.code == ServerCode.REQUEST_MALFORMED.id


def test_unknown_field_is_named():
    with pytest.raises(UsageError) as error:
        parse_request(RestoreRequest, b'{"seq": 1, "dryrun": true}')
    assert error.value.diagnostic.arguments["error"] == ServerCode.UNKNOWN_FIELD(name="dryrun")


def test_non_finite_numbers_are_encoded_as_null():
    assert json.loads(encode_json([float("nan"), float("inf"), 1.5])) == [None, None, 1.5]


def test_a_name_that_is_not_utf8_is_encoded():
    assert json.loads(encode_json({"\udcff": [float("nan"), "é"]})) == {"\udcff": [None, "é"]}
