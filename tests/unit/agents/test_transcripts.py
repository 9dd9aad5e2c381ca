"""Truncating the transcripts of Claude Code and Gemini CLI."""

import json
from pathlib import Path

import pytest

from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.agents.terminal.agent import SessionError, SessionPosition, parse_json_lines
from jupyter_rewind.diagnostics.agents import TerminalCode

# The agent's own rewind abandoned turn 2, so turn 3 is a child of turn 1.
CLAUDE_ENTRIES = [
    {"type": "user", "uuid": "u1", "promptId": "1"},
    {"type": "queue-operation", "uuid": "queued"},
    {"type": "assistant", "uuid": "sidechain", "isSidechain": True},
    {"type": "assistant", "uuid": "a1", "parentUuid": "u1"},
    {"type": "content-replacement"},
    {"type": "user", "uuid": "u2", "promptId": "2", "parentUuid": "a1"},
    {"type": "user", "uuid": "u3", "promptId": "3", "parentUuid": "a1"},
]
GEMINI_RECORDS = [
    {"id": "header"},
    {"id": "u1", "type": "user", "content": [{"text": "One"}]},
    {"id": "result", "type": "user", "content": [{"functionResponse": {}}]},
    {"id": "u2", "type": "user", "content": [{"text": "Two"}]},
]
GEMINI_TURN_KEY = str(len(json.dumps(GEMINI_RECORDS[0])) + 1)


def fork_session(root, agent, records, turn, after):
    """Return the records of the fork, having checked that the source is unchanged."""
    source, text = root / "source.jsonl", "".join(f"{json.dumps(item)}\n" for item in records)
    source.write_text(text)
    position = SessionPosition("s", turn, after, str(source), str(root))
    get_agent(agent).create_session(position, root, (), fork=True)
    assert source.read_text() == text
    return parse_json_lines(b"".join(map(Path.read_bytes, set(root.iterdir()) - {source})))


@pytest.mark.parametrize(
    ("turn", "after", "expected"),
    [
        ("1", False, []),
        ("1", True, ["u1", "a1"]),
        ("3", False, ["u1", "a1"]),
        ("3", True, ["u1", "a1", None, "u2", "u3"]),
    ],
)
def test_claude_fork_ends_at_the_position(root, turn, after, expected):
    entries = fork_session(root, "claude", CLAUDE_ENTRIES, turn, after)
    assert [entry.get("uuid") for entry in entries] == expected


@pytest.mark.parametrize(
    ("after", "expected"), [(False, ["header"]), (True, ["header", "u1", "result"])]
)
def test_gemini_fork_ends_at_the_position(root, after, expected):
    records = fork_session(root, "gemini", GEMINI_RECORDS, GEMINI_TURN_KEY, after)
    assert [record["id"] for record in records] == expected


@pytest.mark.parametrize(
    ("agent", "code"),
    [("claude", TerminalCode.PROMPT_NOT_IN_SESSION), ("gemini", TerminalCode.TRANSCRIPT_REWRITTEN)],
)
def test_unknown_turn_is_refused(root, agent, code):
    with pytest.raises(SessionError) as error:
        fork_session(root, agent, GEMINI_RECORDS, "5", False)
    assert error.value.diagnostic == code()


def test_invalid_and_partial_lines_are_skipped():
    assert parse_json_lines(b'{"a": 1}\n[2]\n\xff\n{"b":') == [{"a": 1}]
