from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from jupyter_rewind.api.requests import RestoreRequest
from jupyter_rewind.diagnostics.engine import RestoreCode
from jupyter_rewind.engine.operations.restore import validate_restore_request
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.records import Checkpoint, CheckpointKind, Thread

TURN = Checkpoint(7, 0, CheckpointKind.TURN, "agent", None, "Prompt", 1, None)


def build_options(checkpoint=TURN, **fields):
    records = SimpleNamespace(threads={"agent": Thread("agent", "project")})
    history = SimpleNamespace(root=Path("/workspace"), records=records)
    return validate_restore_request(history, RestoreRequest(7, **fields), checkpoint)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"thread": "other"}, RestoreCode.WRONG_THREAD(seq=7, owner="agent", thread="other")),
        ({"code": False, "only": ("a",)}, RestoreCode.CODE_ONLY_CHECKPOINT(seq=7)),
        ({"code": False, "conversation": False}, RestoreCode.NOTHING_CHOSEN()),
        ({"only": ("a", "")}, RestoreCode.EMPTY_ONLY()),
    ],
)
def test_contradictory_requests_are_refused(fields, expected):
    with pytest.raises(RewindError) as error:
        build_options(**fields)
    assert error.value.diagnostic == expected


@pytest.mark.parametrize(
    ("checkpoint", "fields", "expected"),
    [
        (TURN, {}, True),
        (TURN, {"only": ("a",)}, False),
        (replace(TURN, kind=CheckpointKind.STEP), {}, False),
        (replace(TURN, kind=CheckpointKind.MANUAL, scope="elsewhere"), {}, False),
        (replace(TURN, kind=CheckpointKind.MANUAL, scope="elsewhere"), {"everything": True}, True),
        (replace(TURN, kind=CheckpointKind.MANUAL, scope="project/n.ipynb"), {}, True),
    ],
)
def test_the_conversation_is_restored_only_where_the_checkpoint_has_one(
    checkpoint, fields, expected
):
    assert build_options(checkpoint, **fields).conversation == expected


def test_absolute_paths_become_relative_to_the_callers_directory():
    options = build_options(only=("/workspace/project/a.csv", "b.csv"), folder="project")
    assert (options.only, options.directory) == (("a.csv", "b.csv"), "project")
