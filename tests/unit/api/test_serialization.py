import json

import msgspec
import pytest

from jupyter_rewind.api.errors import ConflictError, ErrorResponse
from jupyter_rewind.api.results import Result
from jupyter_rewind.diagnostics.engine import EngineCode, RestoreCode
from jupyter_rewind.errors import BusyError, RewindError, StalePlanError, UsageError
from jupyter_rewind.merge.changes import Skipped


def round_trip(value):
    return msgspec.convert(json.loads(json.dumps(msgspec.to_builtins(value))), type(value))


@pytest.mark.parametrize(
    "error_type", [RewindError, UsageError, BusyError, StalePlanError, ConflictError]
)
def test_an_error_keeps_its_type_and_diagnostic(error_type):
    error = error_type(EngineCode.TURN_RUNNING(seq=3, thread="agent"))
    received = round_trip(ErrorResponse.from_exception(error)).to_exception()
    assert (type(received), received.diagnostic) == (error_type, error.diagnostic)
    assert str(received) == str(error)


def test_a_result_has_each_diagnostic_as_data_and_as_text():
    result = Result(
        RestoreCode.RESTORED(target="Back", changes=RestoreCode.CONVERSATION_ONLY(), seq=7),
        "agent",
        skipped=(Skipped("n.ipynb", RestoreCode.NO_KERNEL(), "x"),),
        diagnostics=(RestoreCode.CONFLICTS_KEPT(names="a.csv"),),
    )
    assert round_trip(result) == result
    assert result.summary == "Back (checkpoint 7): restored the conversation."
    assert result.notes == ("Kept the conflicting edit in a.csv.",)
    assert result.skipped[0].reason == "no kernel is running"
