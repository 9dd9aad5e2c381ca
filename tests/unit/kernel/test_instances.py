"""What a scan stores of instances whose class has its own pickling methods."""

import pyarrow as pa
import pytest

from tests.support.scans import load_variables, scan_variables


class Session:
    def __getstate__(self):
        return {"cache": {}, **{k: v for k, v in vars(self).items() if k.startswith("host")}}


def scan_session(**attributes):
    session = Session()
    vars(session).update(attributes)
    result = scan_variables({"session": session})
    return vars(load_variables(result)["session"]), result.groups[0].summaries["session"]


def test_a_credential_that_getstate_omits_is_not_stored():
    attributes, summary = scan_session(host="local", port=1, password="needle")
    assert attributes == {"cache": {}, "host": "local", "port": 1}
    assert "password" in summary and "host" not in summary


def test_a_private_attribute_that_getstate_omits_is_not_stored():
    attributes, summary = scan_session(host="local", _pin=4711)
    assert attributes == {"cache": {}, "host": "local"}
    assert "_pin" in summary


def test_the_summary_names_an_attribute_that_getstate_replaces():
    attributes, summary = scan_session(host="local", cache={1: 2})
    assert attributes["cache"] == {}
    assert "cache" in summary and "host" not in summary


def test_an_instance_that_only_its_metaclass_can_construct_loads():
    class Point(pytest.importorskip("msgspec").Struct):
        x: int

    assert load_variables(scan_variables({"point": Point(1)})) == {"point": Point(1)}


def test_unrelated_arrow_tables_are_separate_groups():
    result = scan_variables({name: pa.table({name: [1]}) for name in "ab"})
    assert len(result.groups) == 2
