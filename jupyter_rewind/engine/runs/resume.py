"""Loading the variables of a kernel's last capture into the process that replaced it."""

import time
from functools import partial

from jupyter_rewind.api.results import Result
from jupyter_rewind.api.runs import ResumeRequest
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.formatting import format_list
from jupyter_rewind.diagnostics.runs import RunCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.pipeline import create_options, run_operation
from jupyter_rewind.engine.operations.prepared import PreparedOperation
from jupyter_rewind.engine.run_queries import resolve_notebook
from jupyter_rewind.engine.runs.operation_support import (
    add_uncovered_variables,
    get_current_namespace,
    prepare_user_operation,
)
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.namespace import Namespace, is_process_state
from jupyter_rewind.history.records import OperationKind
from jupyter_rewind.history.run_variables import iter_last_captures, overlay_namespace
from jupyter_rewind.history.state import State
from jupyter_rewind.kernel.database_names import EMPTY_SUMMARY, is_database
from jupyter_rewind.kernel.process_state import ENVIRONMENT
from jupyter_rewind.kernel.setting_names import is_setting
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.merge.policy import Policy
from jupyter_rewind.merge.states import merge_states


def resume_kernel(workspace: Workspace, request: ResumeRequest) -> Result:
    """Load the variables from before a restart or, as a dry run, return the preview."""
    notebook = resolve_notebook(workspace, request.notebook) or _find_last_notebook(workspace)
    options = create_options(request, conversation=False)
    return run_operation(workspace, [], options, partial(_prepare_resume, notebook, options))


def _find_last_notebook(history: HistoryReader) -> str:
    positions = history.records.kernel_positions.get_all().values()
    if not (last := max(positions, key=lambda position: position.snapshot, default=None)):
        raise RewindError(RunCode.NOTHING_TO_RESUME(location=history.root))
    return last.notebook


def _is_filled_database(namespace: Namespace, name: str) -> bool:
    variable = namespace.variables.get(name)
    return is_database(name) and variable is not None and variable.summary != EMPTY_SUMMARY


def _prepare_resume(
    notebook: str, options: RestoreOptions, locked: LockedWorkspace
) -> PreparedOperation:
    current = locked.recorder.capture_snapshot()
    live = get_current_namespace(locked, current, notebook)
    ours = live or Namespace()
    captures = (
        (snapshot_id, namespace)
        for snapshot_id, namespace in iter_last_captures(locked.objects, locked.records, notebook)
        if namespace.process != ours.process and not all(map(is_process_state, namespace.variables))
    )
    snapshot_id, stored = next(captures, (0, Namespace()))
    missing_names = [
        name
        for name in stored.variables
        if not (name in ours.variables or is_process_state(name))
        or (
            is_database(name)
            and not _is_filled_database(ours, name)
            and _is_filled_database(stored, name)
        )
    ]
    if not missing_names:
        raise RewindError(RunCode.NOTHING_TO_RESUME(location=notebook))
    # Pickles may import from `sys.path`. The environment is never stored.
    state_names = [
        name
        for name in stored.variables
        if is_process_state(name) and name != ENVIRONMENT and not _is_filled_database(ours, name)
    ]
    # Like a variable, a setting that was changed since the restart stays.
    state_names = [n for n in state_names if not (is_setting(n) and n in ours.variables)]
    theirs = overlay_namespace(ours, dict.fromkeys([*missing_names, *state_names], stored))
    our_state = State(current.files, current.tabs, {notebook: live} if live else {})
    their_state = State(current.files, current.tabs, {notebook: theirs})
    plan = merge_states(locked.objects, our_state, our_state, their_state, Policy("", options))
    add_uncovered_variables(plan, notebook, stored, missing_names)
    kept_names = [
        name
        for name in stored.variables.keys() & ours.variables.keys()
        if (not is_process_state(name) or _is_filled_database(ours, name))
        and stored.get_value(name) != ours.get_value(name)
    ]

    def format_headline(changes: Diagnostic | str, done: bool) -> Diagnostic:
        capture_time = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(snapshot_id / 1e6))
        code = RunCode.RESUMED if done else RunCode.RESUME_PREVIEW
        return code(notebook=notebook, time=capture_time, changes=changes)

    return prepare_user_operation(
        locked,
        OperationKind.RESUME,
        notebook,
        current,
        plan,
        # Attribution must not replay the earlier process, in which the values were the same.
        target=current.id,
        action="loaded the variables from before a kernel restart",
        format_headline=format_headline,
        notes=[RunCode.DEFINED_SINCE(names=format_list(sorted(kept_names)))] if kept_names else (),
    )
