from jupyter_rewind.history.edit_log import CellPart, EditEvent, EditLog
from jupyter_rewind.server.documents.edit_collector import EditCollector


def create_event(text, by_user=True, cell="a"):
    return EditEvent("n.ipynb", cell, CellPart.SOURCE, by_user, text)


def test_edits_to_a_unit_are_coalesced_until_the_author_changes():
    collector = EditCollector()
    collector.add_edit(create_event("1"))
    collector.add_edit(create_event("other cell", cell="b"))
    collector.add_edit(create_event("12"))
    collector.add_edit(create_event("agent", by_user=False))
    collector.add_edit(create_event("123"))
    assert [event.text for event in collector.drain_edit_log().events] == [
        "12",
        "other cell",
        "agent",
        "123",
    ]


def test_drain_resets_the_log():
    collector = EditCollector()
    collector.add_edit(create_event("1"))
    collector.add_files(["a.txt"])
    assert list(collector.drain_edit_log().user_files) == ["a.txt"]
    assert collector.drain_edit_log() == EditLog()


def test_unfinished_run_continues_in_the_next_log():
    collector = EditCollector()
    collector.set_running("tab", True)
    ((_, first_end),) = collector.drain_edit_log().user_runs
    collector.set_running("tab", False)
    ((second_start, _),) = collector.drain_edit_log().user_runs
    assert second_start == first_end
    assert collector.drain_edit_log().user_runs == ()
