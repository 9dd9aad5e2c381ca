import pytest

from jupyter_rewind.api import requests
from jupyter_rewind.diagnostics.history import HistoryCode
from jupyter_rewind.diagnostics.revisions import RevisionCode
from jupyter_rewind.engine.revisions import resolve_revision
from jupyter_rewind.errors import UsageError
from tests.support.diagnostics import raises_code


def test_last_counts_the_turns_of_one_threads_active_branch(session):
    first, second, third = (session.run_turn(a=number) for number in range(3))
    session.run(requests.SaveRequest(thread="agent"))
    other = session.run_turn("other", f=1)

    def resolve_seq(revision, thread="agent"):
        return resolve_revision(session.engine, revision, thread).seq

    revisions = ["last", "last~0", "last~", "last~2", str(other), other]
    assert list(map(resolve_seq, revisions)) == [third, third, second, first, other, other]
    assert resolve_seq("last", None) == other
    session.run(requests.RestoreRequest("last", thread="agent"))
    assert resolve_seq("last") == second
    with raises_code(RevisionCode.TOO_FAR_BACK):
        resolve_seq("last~2")
    with raises_code(RevisionCode.NO_TURNS):
        resolve_seq("last", "unknown")
    with raises_code(HistoryCode.CHECKPOINT_NOT_FOUND):
        resolve_seq("9" * 19)


def test_a_malformed_revision_is_a_usage_error(session):
    for revision in ("", "lats", "last~-1", "last~1~1", "-1", "1.5", "²", "9" * 5000):
        with raises_code(RevisionCode.MALFORMED, UsageError):
            resolve_revision(session.engine, revision)


@pytest.mark.parametrize(
    "request_",
    [
        requests.DiffRequest("last~1", "last"),
        requests.SummarizeRequest("last~1", "from", text="Summary"),
        requests.ForkRequest("last~1"),
        requests.PinRequest("last~1", True),
        requests.RevertRequest("last~1"),
    ],
    ids=lambda request: request.endpoint,
)
def test_each_request_takes_a_revision(session, request_):
    _, seq, _ = (session.run_turn(**{slot: 1}) for slot in "abc")
    assert session.run(request_).seq == seq
