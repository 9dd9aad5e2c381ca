"""After message action, marker words in the model's next request show what the agent markers."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.error import HTTPError

import pytest

from jupyter_rewind.diagnostics.agents import ChatCode, CompatCode, MemoryCode
from jupyter_rewind.diagnostics.operations import ConversationCode
from jupyter_rewind.diagnostics.server import ChatTurnCode
from tests.support.model import Call, Fail, Say
from tests.support.server import wait_until

MARKERS = ("alpha", "bravo", "charlie", "gist")


def find_markers(request):
    return [word for word in MARKERS if word in request.text]


def restore(chat, seq):
    return chat, chat.chat_server.post_request("restore", seq=seq), ["alpha"]


def switch(chat, seq):
    tip = chat.chat_server.post_request("restore", seq=seq)["tip"]
    chat.run_prompt("charlie")
    return chat, chat.chat_server.post_request("restore", seq=tip), ["alpha", "bravo"]


def summarize_from(chat, seq):
    result = chat.chat_server.post_request("summarize", seq=seq, direction="from", text="gist")
    return chat, result, ["alpha", "gist"]


def summarize_up_to(chat, seq):
    result = chat.chat_server.post_request("summarize", seq=seq, direction="up-to", text="gist")
    return chat, result, ["bravo", "gist"]


def fork(chat, seq):
    result = chat.chat_server.post_request("fork", seq=seq)
    assert find_markers(chat.send_probe()) == ["alpha", "bravo"]
    return chat.chat_server.open_chat(chat.agent, result["thread"]), result, ["alpha"]


def clear(chat, seq):
    return chat, chat.chat_server.post_request("clear", thread=chat.path), []


ACTIONS = (restore, switch, summarize_from, summarize_up_to, fork, clear)


def replay_because(reason):
    return partial(MemoryCode.SESSION_REPLAYED, reason=reason())


def run_action(chat_server, agent, action):
    chat = chat_server.open_chat(agent)
    chat.run_prompt("alpha")
    return action(chat, chat.run_prompt("bravo")["seq"])


def assert_remembers(chat, expected):
    wait_until(lambda: {word for word in chat.bodies if word in MARKERS} == set(expected))
    request = chat.send_probe()
    assert find_markers(request) == expected, chat.path
    assert all(text in (*MARKERS, "Noted.") or "probe" in text for text in chat.bodies)
    assert all(request.text.count(word) == 1 for word in expected), chat.path


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("agent", ["Jupyternaut", "Honest"])
def test_agent_memory_matches_the_chat(chat_server, agent, action):
    chat, _, expected = run_action(chat_server, agent, action)
    assert_remembers(chat, expected)


@pytest.mark.parametrize(
    ("agent", "action", "note"),
    [
        ("Honest", restore, MemoryCode.SESSION_RESTORED),
        ("Honest", switch, MemoryCode.SESSION_RESTORED),
        ("Forkless", restore, replay_because(MemoryCode.FORK_UNSUPPORTED)),
        ("Forkless", switch, MemoryCode.SESSION_RESTORED),
        ("Forkless", fork, ChatCode.MEMORY_DEFERRED),
        ("Keeper", restore, replay_because(MemoryCode.FORK_KEPT_LATER_MESSAGES)),
        ("Keeper", fork, ChatCode.MEMORY_DEFERRED),
        ("Plain", restore, MemoryCode.PERSONA_RESTARTED),
        ("Exact", restore, lambda **_: "by its author's code"),
    ],
)
def test_result_reports_how_the_memory_was_restored(chat_server, agent, action, note):
    chat, result, expected = run_action(chat_server, agent, action)

    assert str(note(persona=agent, thread=chat.path)) in " ".join(result["notes"])
    assert_remembers(chat, expected)
    has_transcript = "<conversation>" in chat.send_probe().text
    assert has_transcript == (agent in ("Forkless", "Keeper", "Plain") and action is not switch)
    if action is fork:
        reason = (
            MemoryCode.FORK_KEPT_LATER_MESSAGES
            if agent == "Keeper"
            else MemoryCode.FORK_UNSUPPORTED
        )
        assert chat.asides[0] == str(replay_because(reason)(persona=agent))


def test_memory_survives_a_server_restart(chat_server):
    agents = ("Jupyternaut", "Honest")
    results = [run_action(chat_server, agent, action) for agent in agents for action in ACTIONS]
    results.append(run_action(chat_server, "Keeper", restore))
    branched = []
    for agent in agents:
        chat = chat_server.open_chat(agent)
        chat.run_prompt("alpha")
        tip = chat_server.post_request("restore", seq=chat.run_prompt("bravo")["seq"])["tip"]
        branched.append((chat, tip, chat.run_prompt("charlie")["seq"]))

    chat_server.restart()

    for chat, _, expected in results:
        chat.open()
        assert_remembers(chat, expected)
    for chat, tip, other_branch in branched:
        chat_server.post_request("restore", seq=tip)
        chat.open()
        assert_remembers(chat, ["alpha", "bravo"])
        chat_server.post_request("restore", seq=other_branch)
        assert_remembers(chat, ["alpha"])


def test_session_fork_keeps_the_selected_mode(chat_server):
    chat = chat_server.open_chat("Honest")
    chat.wait_for_turn(chat.send("alpha", settings={"__mode__": "careful"}))

    chat_server.post_request("restore", seq=chat.run_prompt("bravo")["seq"])

    assert chat.send_probe().body["mode"] == "careful"


def test_session_that_predates_rewind_is_continued_and_forked(chat_server):
    source = chat_server.open_chat("Honest")
    source.run_prompt("alpha")
    source.close()
    document = json.loads((chat_server.root / source.path).read_text())
    document["metadata"] = {"acp_session_ids": document["metadata"]["acp_session_ids"]}
    document["messages"] = [
        {**message, "id": f"old-{message['id']}"} for message in document["messages"]
    ]
    (source.directory / "old.chat").write_text(json.dumps(document))
    chat = chat_server.open_chat("Honest", f"{source.directory.name}/old.chat")
    first, second = chat.run_prompt("bravo"), chat.run_prompt("charlie")

    notes = chat_server.post_request("restore", seq=second["seq"])["notes"]
    assert notes[0] == str(MemoryCode.SESSION_RESTORED(persona="Honest"))
    assert_remembers(chat, ["alpha", "bravo"])
    chat_server.post_request("restore", seq=first["seq"])
    assert_remembers(chat, ["alpha"])


def test_restore_rewinds_every_persona_in_the_chat(chat_server):
    chat = chat_server.open_chat("Jupyternaut")
    chat.run_prompt("alpha")
    chat.run_prompt("alpha", "Honest")
    seq = chat.run_prompt("bravo")["seq"]
    for agent in ("Honest", "Exact"):
        chat.run_prompt("bravo", agent)

    chat_server.post_request("restore", seq=seq)

    markers = [find_markers(chat.send_probe(agent)) for agent in ("Jupyternaut", "Honest", "Exact")]
    assert markers == [["alpha"], ["alpha"], []]


def test_restore_reverts_files_and_tool_calls_and_offers_the_prompt(chat_server):
    chat, broadcasts = chat_server.open_chat("Jupyternaut"), chat_server.collect_broadcasts()
    for word in ("alpha", "bravo"):
        chat_server.model.on(
            word, Call("bash", {"command": f"touch {chat.directory / word}"}), Say("Made.")
        )
        seq = chat.run_prompt(word)["seq"]

    chat_server.post_request("restore", seq=seq)

    assert sorted(path.name for path in chat.directory.iterdir()) == ["alpha", "talk.chat"]
    offer = {"type": "prompt", "thread": chat.path, "text": "bravo", "stored": True}
    wait_until(lambda: offer in broadcasts)
    wait_until(lambda: chat.bodies == ["alpha", "Made."])
    request = chat.send_probe()
    roles = [message["role"] for message in request.messages]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert find_markers(request) == ["alpha"]


def test_closed_chat_offers_the_prompt_when_it_opens(chat_server):
    chat, broadcasts = chat_server.open_chat("Jupyternaut"), chat_server.collect_broadcasts()
    chat.run_prompt("alpha")
    seq = chat.run_prompt("bravo")["seq"]
    chat.close()

    chat_server.post_request("restore", seq=seq)
    chat.open()

    offer = {"type": "prompt", "thread": chat.path, "text": "bravo", "stored": False}
    wait_until(lambda: offer in broadcasts)
    assert_remembers(chat, ["alpha"])


def test_restore_into_a_summarized_range_returns_the_original_turns(chat_server):
    chat = chat_server.open_chat("Exact")
    turns = [chat.run_prompt(f"turn {number}") for number in range(1, 11)]
    chat_server.post_request("summarize", seq=turns[0]["seq"], direction="from", text="gist")

    chat_server.post_request("restore", seq=turns[7]["seq"])

    messages = chat.send_probe().message_texts[:-1]
    assert messages == [text for number in range(1, 8) for text in (f"turn {number}", "Noted.")]


@pytest.mark.parametrize("agent", ["Jupyternaut", "Honest"])
def test_agent_drafts_the_summary_without_tools_or_history(chat_server, agent):
    chat = chat_server.open_chat(agent)
    chat.run_prompt("alpha")
    seq = chat.run_prompt("bravo ![plot](data:image/png;base64,iVBORw0KGgo=)")["seq"]
    before = chat.bodies
    for reply, code in (
        (Fail(), ConversationCode.DRAFT_FAILED),
        (Say(" "), ConversationCode.EMPTY_DRAFT),
    ):
        chat_server.model.on("Summarize", reply, tools=False)
        with pytest.raises(HTTPError) as error:
            chat_server.post_request("summarize", seq=seq, direction="from")
        assert json.loads(error.value.body)["diagnostic"]["code"] == code.id
    assert chat.bodies == before
    chat_server.model.on("Summarize", Say("gist"), tools=False)
    chat.close()

    result = chat_server.post_request("summarize", seq=seq, direction="from", focus="the plot")

    request = chat_server.model.requests[-1]
    assert result["text"] == "gist"
    assert not request.has_tools
    assert find_markers(request) == ["bravo"]
    assert "the plot" in request.text
    assert "iVBOR" not in request.text
    chat.wait_until_closed()
    chat.open()
    assert_remembers(chat, ["alpha", "gist"])
    assert "Summarize" not in chat.send_probe().text


def test_summary_that_used_a_tool_falls_back_to_a_digest(chat_server):
    chat = chat_server.open_chat("Honest")
    seq = chat.run_prompt("alpha")["seq"]
    chat_server.model.on("Summarize", Call("bash", {"command": "true"}, "gist"), tools=False)

    result = chat_server.post_request("summarize", seq=seq, direction="from", dry_run=True)

    assert "without a model" in result["text"]


def test_next_prompt_carries_the_notice_once(chat_server):
    chat = chat_server.open_chat("Jupyternaut")
    chat_server.model.on("alpha", Call("bash", {"command": f"touch {chat.directory}/made.csv"}))
    seq = chat.run_prompt("alpha")["seq"]

    chat_server.post_request("restore", seq=seq, conversation=False, lesson="Keep the zeros.")

    prompt = chat.send_probe().prompt
    assert "made.csv" in prompt
    assert "Keep the zeros." in prompt
    assert "[Rewind]" not in chat.send_probe().prompt
    assert not any("[Rewind]" in text for text in chat.bodies)


def test_missing_private_attribute_is_reported_as_not_rewound(chat_server):
    chat = chat_server.open_chat("Moved")
    chat.run_prompt("alpha")
    seq = chat.run_prompt("bravo")["seq"]
    (chat_server.root / "upgraded").touch()

    notes = chat_server.post_request("restore", seq=seq)["notes"]

    evidence = CompatCode.ATTRIBUTE_MISSING(owner="Moved", name="_record_new_session")
    cause = CompatCode.UNSUPPORTED_VERSION(evidence=evidence)
    expected = ChatTurnCode.MEMORY_NOT_REWOUND(agent="Moved", error=cause)
    assert notes == [str(expected)]
    chat.run_prompt("charlie")
    assert chat.asides[0] == str(expected)
    assert "charlie" in chat_server.model.requests[-1].prompt
    (chat_server.root / "upgraded").unlink()
    assert_remembers(chat, ["alpha", "charlie"])


@pytest.mark.parametrize("agent", ["Jupyternaut", "Honest"])
def test_hanging_summary_blocks_no_prompt_and_replaces_none(chat_server, agent):
    chat, model = chat_server.open_chat(agent), chat_server.model
    seq, focus = chat.run_prompt("alpha")["seq"], f"hang-{agent}"
    model.on(focus, Say("gist", hang=True), tools=False)
    with ThreadPoolExecutor() as executor:
        fields = {"seq": seq, "direction": "from", "focus": focus}
        summary = executor.submit(chat_server.post_request, "summarize", **fields)
        try:
            wait_until(lambda: any(focus in request.prompt for request in model.requests))
            assert chat.run_prompt("bravo")["outcome"] == "finished"
        finally:
            model.release()

    error = json.loads(summary.exception().body)
    assert error["diagnostic"]["code"] == ConversationCode.STALE_SUMMARY.id
    assert_remembers(chat, ["alpha", "bravo"])


def test_prompt_returns_as_last_shown_also_from_an_abandoned_branch(chat_server):
    chat, broadcasts = chat_server.open_chat("Plain"), chat_server.collect_broadcasts()
    attachments = [{"type": "file", "value": "a.csv"}]
    first = chat.run_prompt("alpha")
    second = chat.wait_for_turn(chat.send("barvo", attachments=attachments))
    chat.edit(second["prompt_id"], body="bravo")
    wait_until(lambda: "bravo" in chat.bodies)

    turns = (second, first, second)
    prompts = [chat_server.post_request("restore", seq=turn["seq"])["prompt"] for turn in turns]

    assert prompts == ["bravo", "alpha", "bravo"]
    offer = {"type": "prompt", "thread": chat.path, "text": "bravo", "stored": True}
    wait_until(lambda: broadcasts.count(offer | {"attachments": attachments}) == 2)
