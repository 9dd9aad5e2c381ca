"""What `undo-run` and `resume` share. Both write as the user, with states derived from now."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.runs import RunCode
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.pipeline import create_notice_update
from jupyter_rewind.engine.operations.prepared import PreparedOperation
from jupyter_rewind.engine.threads import find_scope_project, find_thread
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.records import OperationKind, Snapshot
from jupyter_rewind.kernel_client.transfer import get_unstored_reason
from jupyter_rewind.merge.plan import Plan


def get_current_namespace(
    locked: LockedWorkspace, current: Snapshot, notebook: str
) -> Namespace | None:
    """Return the variables of `notebook`, or None if it has no kernel.

    Raises `RewindError` if they were not captured, since `undo` could not restore them.
    """
    namespace = locked.namespaces.get_namespaces(current).get(notebook)
    if namespace and namespace.missing:
        if notebook in locked.backends.kernels.get_busy_paths():
            raise RewindError(RunCode.KERNEL_BUSY(notebook=notebook))
        raise RewindError(RunCode.VARIABLES_UNREADABLE(notebook=notebook, reason=namespace.missing))
    return namespace


def prepare_user_operation(
    locked: LockedWorkspace,
    kind: OperationKind,
    notebook: str,
    current: Snapshot,
    plan: Plan,
    *,
    target: int,
    action: str,
    format_headline: Callable[[Diagnostic | str, bool], Diagnostic],
    notes: Sequence[Diagnostic] = (),
) -> PreparedOperation:
    """Return an operation of the notebook's default thread, whose agent is told `action`."""
    thread = locked.refresh_thread(find_thread(locked, None, notebook))
    if not thread.updated:
        thread = replace(thread, project=find_scope_project(locked, notebook))
    return PreparedOperation(
        kind=kind,
        thread=thread,
        current=current,
        plan=plan,
        target=target,
        seq=None,
        tip_title=f"Before {kind}",
        format_headline=format_headline,
        # A thread with no turn has no agent to tell.
        updates=[create_notice_update(thread, thread, action)] if thread.head else (),
        notes=notes,
        author="",
        keeps_later_turns=True,
        hides_tip=True,
    )


def add_uncovered_variables(
    plan: Plan, notebook: str, target: Namespace, names: Iterable[str]
) -> None:
    """Report those of `names` that `target` has but did not store, unless `plan` already does."""
    reported_names = {item.name for item in plan.unrestorable if item.path == notebook}
    for name in names:
        variable = target.variables.get(name)
        if variable and not (variable.group or name in reported_names):
            plan.skipped = [s for s in plan.skipped if (s.path, s.name) != (notebook, name)]
            plan.add_unrestorable(notebook, get_unstored_reason(variable), name)
