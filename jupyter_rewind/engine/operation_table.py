"""The operation of each request type, by its endpoint, so that no other type has to be imported."""

from functools import partial

from jupyter_rewind.engine.operation import Handler, Lock, Operation, Query
lazy from jupyter_rewind.engine.capture.turn_recorder import TurnRecorder
lazy from jupyter_rewind.engine.queries import get_status

_Merge = partial(Operation, lock=Lock.PHASED, retries_stale_plan=True)


def _bind_turn_recorder(method_name: str) -> Handler:
    return lambda workspace, request: getattr(TurnRecorder(workspace), method_name)(request)


OPERATIONS: dict[str, Operation] = {
    "checkpoints": Query(
        "queries:list_checkpoints",
        Lock.NONE,
        read_only_handler="read_only_search:list_without_file_excerpts",
    ),
    "checkpoint": Query("checkpoint_details:get_checkpoint_details", Lock.NONE),
    "thread": Query("queries:get_default_thread", Lock.NONE),
    "messages": Query("queries:list_messages", Lock.NONE),
    "status": Query(
        "queries:get_status",
        Lock.PHASED,
        read_only_handler=lambda workspace, request: get_status(workspace, request, rescan=False),
    ),
    "join": Query(
        "operations.adopt:adopt_nested_stores", Lock.PHASED, read_only_handler=lambda *_: None
    ),
    "verify": Query("operations.verify:verify_store", Lock.PHASED),
    "health": Query("health:check_health", Lock.NONE),
    "diff": Query("diffs:diff_checkpoint", Lock.PHASED),
    "cell": Query("operations.cell_versions:list_cell_versions", Lock.PHASED),
    "begin": Operation(_bind_turn_recorder("begin_turn"), Lock.PHASED),
    "step": Operation(_bind_turn_recorder("record_step"), Lock.PHASED),
    "end": Operation(_bind_turn_recorder("end_turn"), Lock.PHASED, starts_gc=True),
    "hook": Operation("capture.hooks:handle_hook", Lock.PHASED),
    "save": Operation("operations.save:save_checkpoint", Lock.PHASED, starts_gc=True),
    "pin": Operation("operations.save:pin_checkpoint", Lock.EXCLUSIVE),
    "restore": _Merge("operations.restore:restore_with_branches"),
    "revert": _Merge("operations.revert:revert_turn"),
    "cherry-pick": _Merge("operations.revert:cherry_pick_turn"),
    "recover-cells": _Merge("operations.recover_cells:recover_cells"),
    "undo": _Merge("operations.undo:undo_operation"),
    "redo": _Merge("operations.undo:redo_operation"),
    "undo-status": Query("operations.undo:get_undo_status", Lock.NONE),
    "stale-cells": Query("operations.stale_cells:list_stale_cells", Lock.NONE),
    "summarize": Operation("operations.summarize:summarize_conversation", Lock.PHASED),
    "clear": Operation("operations.clear:clear_conversation", Lock.PHASED),
    "fork": Operation("operations.fork:fork_thread", Lock.PHASED),
    "branch": Operation("operations.branch:write_branch", Lock.EXCLUSIVE),
    "gc": Operation("operations.gc:collect_garbage", Lock.PHASED),
    "forget": Operation("operations.forget:forget_history", Lock.PHASED),
    "forget-text": Operation("operations.forget_text:forget_text", Lock.PHASED),
    "show": Query("inspection.show:show_turn", Lock.PHASED),
    "cat": Query("inspection.contents:read_content_page", Lock.NONE),
    "load": Query("inspection.variables:load_into_kernel", Lock.PHASED),
    "blame": Query("inspection.blame:blame_target", Lock.PHASED),
    "trace": Query("inspection.trace:trace_expression", Lock.PHASED),
    "export": Query("bundles.exporter:export_thread", Lock.PHASED),
    "import": Operation("bundles.importer:import_thread", Lock.PHASED),
    "runs": Query("run_queries:list_runs", Lock.NONE),
    "record-runs": Query("runs.recording:record_runs", Lock.PHASED, starts_gc=True),
    "record-magic-line": Query("used_magic_lines:record_magic_line", Lock.EXCLUSIVE),
    "undo-run": _Merge("runs.undo_run:undo_runs"),
    "resume": _Merge("runs.resume:resume_kernel"),
    "run-stale-cells": Query(
        lambda history, request: history.backends.tabs.run_stale_cells(request.path), Lock.NONE
    ),
    "caller": Query("savepoints.caller:list_caller_threads", Lock.NONE),
    "project": Query("savepoints.project:describe_project", Lock.NONE),
    "savepoint": Operation("savepoints.rollback:record_savepoint", Lock.EXCLUSIVE),
    "rollback": _Merge("savepoints.rollback:roll_back_turn", lock=Lock.EXCLUSIVE),
}
