from types import SimpleNamespace

import pytest

from jupyter_rewind.agents.jupyter_ai.acp_stream import SessionStream
from jupyter_rewind.history.conversation import ToolCall
from jupyter_rewind.history.turn_outcome import TurnOutcome


def send_message(stream, **message):
    stream.handle_message(SimpleNamespace(direction="incoming", message=message))


def send_update(stream, kind, text="", session_id="s", **fields):
    update = {"sessionUpdate": kind, "content": {"text": text}, **fields}
    send_message(
        stream, method="session/update", params={"sessionId": session_id, "update": update}
    )


def test_consecutive_chunks_form_one_message():
    stream = SessionStream("s")
    send_update(stream, "user_message_chunk", "a")
    send_update(stream, "user_message_chunk", "b")
    send_update(stream, "agent_message_chunk", "Warning", messageId="m1")
    send_update(stream, "user_message_chunk", "c")
    send_update(stream, "user_message_chunk", "other session", session_id="t")
    send_update(stream, "agent_message_chunk", "Do", messageId="m2")
    send_update(stream, "agent_message_chunk", "ne", messageId="m2")
    assert stream.replayed_prompts == ["ab", "c"]
    assert (stream.reply, stream.last_message_id, stream.used_tools) == ("Done", "m2", False)


def test_tool_call_is_reported_once_when_it_completes():
    calls = []
    stream = SessionStream("s", calls.append)
    send_update(stream, "agent_message_chunk", "Editing", messageId="m1")
    for call_id in "12":
        send_update(stream, "tool_call", toolCallId=call_id, title=f"Tool {call_id}")
    for _ in range(2):
        send_update(stream, "tool_call_update", toolCallId="1", title=None, status="completed")
    assert calls == [ToolCall("Tool 1", "", True)]
    assert stream.list_unfinished_calls() == [ToolCall("Tool 2", "", True)]
    assert (stream.last_message_id, stream.used_tools) == (None, True)


@pytest.mark.parametrize(
    ("response", "outcome"),
    [
        ({"result": {"stopReason": "end_turn"}}, None),
        ({"result": {"stopReason": "cancelled"}}, TurnOutcome.STOPPED),
        ({"result": {"stopReason": "max_turn_requests"}}, TurnOutcome.LOOP),
        ({"error": {"code": 1}}, TurnOutcome.FAILED),
    ],
)
def test_outcome_follows_the_response_to_the_prompt(response, outcome):
    stream = SessionStream("s")
    params = {"sessionId": "s", "prompt": [{"text": "Hello"}, {"type": "image"}]}
    send_message(stream, id=7, method="session/prompt", params=params)
    send_message(stream, id=7, **response)
    send_message(stream, id=8, result={})
    assert (stream.sent_prompts, stream.abnormal_outcome) == (["Hello"], outcome)
