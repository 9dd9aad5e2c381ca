"""`load`: finding a stored variable, and binding a copy of it in its kernel."""

import keyword
import unicodedata
from collections.abc import Mapping
from copy import replace
from typing import Any

from jupyter_rewind.api.inspection import LoadedVariable, LoadRequest
from jupyter_rewind.diagnostics.formatting import format_list, get_first_line
from jupyter_rewind.diagnostics.inspection import VariableCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.inspection.paths import (
    find_current_notebook,
    find_former_path,
    prefer_within,
    resolve_notebook,
)
from jupyter_rewind.engine.revisions import resolve_revision
from jupyter_rewind.engine.threads import find_thread
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.kernel_client.transfer import (
    KernelQuery,
    KernelUnavailableError,
    get_unstored_reason,
)
lazy from jupyter_rewind.kernel_client.in_process import InProcessQueries


def load_into_kernel(workspace: Workspace, request: LoadRequest) -> LoadedVariable:
    """Bind a copy of the requested variable to its alias, in the kernel of its notebook."""
    found, namespace = _find_variable(workspace, request)
    if request.dry_run:
        return found
    args = {"name": found.name, "alias": found.alias}
    query = KernelQuery("inspection.bind_copy", [(namespace, [found.name])], args)
    try:
        is_bound = run_in_kernel(workspace, found.notebook, query, start_kernel=True)
    except KernelUnavailableError as error:
        raise RewindError(
            VariableCode.LOAD_NEEDS_KERNEL(name=found.name, notebook=found.notebook, reason=error)
        ) from None
    if not is_bound:
        raise RewindError(VariableCode.ALIAS_IN_USE(alias=found.alias))
    return replace(found, done=True)


def load_into_process(workspace: Workspace, request: LoadRequest) -> Any:
    """Return a copy of the requested variable. This unpickles it, so no server may call it."""
    assert not workspace.is_served
    found, namespace = _find_variable(workspace, request)
    # Its functions may read any other variable.
    inputs = [(namespace, namespace.variables.keys())]
    query = KernelQuery("inspection.load_copy", inputs, {"name": found.name})
    return InProcessQueries(workspace.store).run_query(query)


def run_in_kernel(
    history: HistoryReader, notebook: str, query: KernelQuery, *, start_kernel: bool
) -> Any:
    """Return the result of `query` in the kernel of `notebook`, which `start_kernel` may start."""
    kernels = history.backends.kernels
    try:
        return kernels.run_query(notebook, query)
    except KernelUnavailableError:
        if not (start_kernel and kernels.start_kernel(notebook)):
            raise
    return kernels.run_query(notebook, query)


def normalize_name(name: str) -> str:
    """Return `name` as Python reads it in source code, or raise `UsageError`."""
    normalized = unicodedata.normalize("NFKC", name)
    if not normalized.isidentifier() or keyword.iskeyword(normalized):
        raise UsageError(VariableCode.NAME_INVALID(name=repr(get_first_line(name))))
    return normalized


def _find_variable(workspace: Workspace, request: LoadRequest) -> tuple[LoadedVariable, Namespace]:
    name = normalize_name(request.name)
    notebook = resolve_notebook(workspace, request.notebook)
    checkpoint = resolve_revision(workspace, request.rev, request.thread, notebook)
    snapshot, seq = workspace.records.get_snapshot(checkpoint), checkpoint.seq
    alias = f"{name}_{seq}" if request.alias is None else normalize_name(request.alias)
    workspace.wait_for_variables(snapshot)
    namespaces = workspace.namespaces.get_namespaces(snapshot)
    if notebook is None:
        project = find_thread(workspace, checkpoint.thread).project
        stored_path = _find_notebook(namespaces, name, seq, project)
        notebook = find_current_notebook(workspace, snapshot, stored_path)
    else:
        stored_path = find_former_path(workspace, snapshot, notebook)
    namespace = namespaces.get(stored_path)
    if not namespace or namespace.missing:
        reason = namespace.missing if namespace else VariableCode.NO_KERNEL()
        raise RewindError(VariableCode.NOT_CAPTURED(notebook=notebook, reason=reason))
    if not (variable := namespace.variables.get(name)):
        raise RewindError(VariableCode.NOT_FOUND(name=name, seq=seq))
    if not variable.group:
        raise RewindError(VariableCode.NOT_STORED(name=name, reason=get_unstored_reason(variable)))
    return LoadedVariable(seq, notebook, name, alias, variable.summary), namespace


def _find_notebook(namespaces: Mapping[str, Namespace], name: str, seq: int, project: str) -> str:
    """Return the only notebook that has `name`, else one whose variables were not captured."""
    paths = [path for path, namespace in namespaces.items() if name in namespace.variables]
    if len(paths := prefer_within(paths, project)) > 1:
        raise UsageError(VariableCode.AMBIGUOUS_NOTEBOOK(name=name, notebooks=format_list(paths)))
    paths = paths or [path for path, namespace in namespaces.items() if namespace.missing]
    if not paths:
        raise RewindError(VariableCode.NOT_FOUND(name=name, seq=seq))
    return paths[0]
