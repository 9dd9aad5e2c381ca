from jupyter_rewind.kernel_client.executions import ExecutionTracker


def start_execution(tracker, msg_id, code=None, **header):
    parent = {"msg_id": msg_id, "msg_type": "execute_request", **header}
    tracker.on_status(parent, "busy")
    if code is not None:
        tracker.on_input(parent, code)
    return parent


def test_cell_is_busy_until_its_idle_status():
    tracker = ExecutionTracker()
    parent = start_execution(tracker, "cell", "x = 1")
    assert tracker.is_busy()
    tracker.on_status(parent, "idle")
    assert not tracker.is_busy()


def test_other_requests_are_not_executions():
    tracker = ExecutionTracker()
    start_execution(tracker, "info", msg_type="kernel_info_request")
    assert (tracker.count, tracker.active) == (0, {})


def test_widget_callback_is_busy_only_after_the_threshold():
    tracker = ExecutionTracker()
    start_execution(tracker, "click", msg_type="comm_msg")
    assert not tracker.is_busy()
    tracker.active["click"].start_time -= 2
    assert tracker.is_busy()


def test_next_execution_ends_one_whose_idle_status_was_dropped():
    tracker = ExecutionTracker()
    start_execution(tracker, "subshell", "", subshell_id="1")
    start_execution(tracker, "first", "")
    start_execution(tracker, "second", "")
    assert list(tracker.active) == ["subshell", "second"]
    assert [execution.id for execution in tracker.get_running()] == ["second"]


def test_cell_that_waits_for_rewind_is_not_busy():
    tracker = ExecutionTracker()
    start_execution(tracker, "magic", "%rewind")
    tracker.inline_servers["notice"] = "magic"
    assert not tracker.is_busy()


def test_identifiers_follow_definitions_transitively():
    tracker = ExecutionTracker()
    code = "def inner():\n    results.append(outer)\n\ndef outer():\n    inner()\nunrelated = 1"
    start_execution(tracker, "define", code)
    start_execution(tracker, "call", "%time outer()")
    identifiers = tracker.active["call"].identifiers
    assert "results" in identifiers
    assert "unrelated" not in identifiers


def test_range_falls_back_to_silent_executions_if_it_has_no_cell():
    tracker = ExecutionTracker()
    start_execution(tracker, "cell", "x = 1")
    start_execution(tracker, "silent")
    assert [execution.id for execution in tracker.get_range(0, 2)] == ["cell"]
    assert [execution.id for execution in tracker.get_range(1, 2)] == ["silent"]


def test_cell_with_a_command_and_other_code_is_a_run_once_it_has_ended():
    tracker = ExecutionTracker()
    start_execution(tracker, "command", "# note\n  %rewind list\n!jupyter rewind status")
    parent = start_execution(tracker, "mixed", "x = 1\n%rewind list")
    tracker.add_inline_server("notice", "mixed")
    assert [cell.calls_rewind for cell in tracker.get_range(0, 2)] == [True, True]
    tracker.on_status(parent, "idle")
    assert [cell.calls_rewind for cell in tracker.get_range(0, 2)] == [True, False]
