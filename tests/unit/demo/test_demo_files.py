import json

import pytest

from jupyter_rewind.demo import script
from jupyter_rewind.demo.launch import copy_demo_files
from jupyter_rewind.diagnostics.client import DemoCode
from jupyter_rewind.errors import RewindError


def test_second_run_keeps_edits_and_recreates_missing_files(root):
    copy_demo_files(root)
    (root / "rides.csv").write_text("mine")
    (root / "analysis.ipynb").unlink()

    copy_demo_files(root)

    assert (root / "rides.csv").read_text() == "mine"
    assert (root / "analysis.ipynb").exists()
    greeting = json.loads((root / "demo.chat").read_text())["messages"][0]["body"]
    assert all(turn.prompt in greeting for turn in script.SCRIPTED_TURNS)


def test_directory_with_other_files_is_refused(root):
    (root / "rides.csv").write_text("mine")

    with pytest.raises(RewindError) as error:
        copy_demo_files(root)
    assert error.value.diagnostic == DemoCode.DIRECTORY_NOT_EMPTY(directory=root)
    assert [path.name for path in root.iterdir()] == ["rides.csv"]


def test_prompts_match_by_text_and_by_number():
    for number, turn in enumerate(script.SCRIPTED_TURNS, 1):
        assert script.find_scripted_turn(turn.prompt) is turn
        assert script.find_scripted_turn(f"A notice about summary.csv.\n\n{number}") is turn
    assert script.find_scripted_turn("Write a poem") is None
