"""`trace`: the value of an expression after each turn of a thread's active branch."""

import ast
import time
from collections.abc import Mapping, Sequence
from typing import Any

from jupyter_rewind.api.inspection import Trace, TracePoint, TraceRequest
from jupyter_rewind.diagnostics.formatting import format_list, get_first_line
from jupyter_rewind.diagnostics.inspection import VariableCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.inspection.paths import (
    find_current_notebook,
    load_timeline_since,
    prefer_within,
    resolve_notebook,
)
from jupyter_rewind.engine.inspection.trace_evaluator import TraceEvaluator
from jupyter_rewind.engine.threads import find_thread
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.history.records import Checkpoint, Snapshot, Thread

MAX_EXPRESSION_LENGTH = 10_000
# A page lasts at least this many times as long as reading its namespaces, which each page repeats.
_MIN_PAGE_FACTOR = 10


def trace_expression(workspace: Workspace, request: TraceRequest) -> Trace:
    """Evaluate the expression once for each distinct version of the variables that it reads."""
    start_time = time.monotonic()
    expression, names = parse_expression(request.expression)
    notebook = resolve_notebook(workspace, request.notebook)
    thread = find_thread(workspace, request.thread, notebook)
    ancestors = reversed(list(workspace.records.iter_ancestors(thread.head)))
    turns = {turn.seq: turn for turn in ancestors if turn.kind.is_turn and turn.end}
    ends = {seq: workspace.records.snapshots.get(turn.end or 0) for seq, turn in turns.items()}
    if not (snapshots := {seq: snapshot for seq, snapshot in ends.items() if snapshot}):
        raise RewindError(VariableCode.NO_TURNS(thread=thread.name))
    workspace.wait_for_variables(snapshots[max(snapshots)])
    if notebook is None:
        notebook = _find_notebook(workspace, snapshots, turns, names, thread)
    paths = _find_notebook_paths(workspace, snapshots, notebook)
    if not any(paths[seq] in snapshot.kernels for seq, snapshot in snapshots.items()):
        raise RewindError(VariableCode.NO_VARIABLES(thread=thread.name, notebook=notebook))
    results: dict[int, dict[str, Any]] = {}
    pending: dict[int, Namespace] = {}
    for seq in sorted(snapshots.keys() - request.exclude):
        namespace = workspace.namespaces.get_namespaces(snapshots[seq]).get(paths[seq])
        if namespace and not namespace.missing:
            pending[seq] = namespace
        else:
            reason = namespace.missing if namespace else VariableCode.NO_KERNEL()
            results[seq] = {
                "error": str(VariableCode.NOT_CAPTURED(notebook=notebook, reason=reason))
            }
    min_seconds = _MIN_PAGE_FACTOR * (time.monotonic() - start_time)
    page_seconds = request.page_seconds
    deadline = None if page_seconds is None else start_time + max(page_seconds, min_seconds)
    evaluator = TraceEvaluator(workspace, request, notebook, expression, {*names, *request.names})
    while pending:
        results |= evaluator.evaluate_next(pending)
        if deadline is not None and time.monotonic() >= deadline:
            break
    points = tuple(TracePoint(seq, turns[seq].prompt, **results[seq]) for seq in sorted(results))
    return Trace(
        expression, notebook, thread.name, points, len(pending), tuple(sorted(evaluator.names))
    )


def parse_expression(text: str) -> tuple[str, set[str]]:
    """Return the expression without surrounding space, and its names. Nothing is evaluated."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise UsageError(VariableCode.EXPRESSION_TOO_LONG(limit=f"{MAX_EXPRESSION_LENGTH:,}"))
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        reason = getattr(error, "msg", None) or str(error) or type(error).__name__
        expression = repr(get_first_line(text))
        raise UsageError(
            VariableCode.EXPRESSION_INVALID(expression=expression, error=reason)
        ) from None
    return text.strip(), {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _find_notebook(
    workspace: Workspace,
    snapshots: Mapping[int, Snapshot],
    turns: Mapping[int, Checkpoint],
    names: set[str],
    thread: Thread,
) -> str:
    """Return the notebook that had the most of `names`, at the last turn where one had any."""
    all_paths = {path for snapshot in snapshots.values() for path in snapshot.kernels}
    paths = set(prefer_within(all_paths, thread.project))
    candidates: Sequence[str] = ()
    for snapshot in reversed(list(snapshots.values())):
        namespaces = workspace.namespaces.get_namespaces(snapshot).items()
        counts = {p: len(names & n.variables.keys()) for p, n in namespaces if p in paths}
        best_count = max(counts.values(), default=0)
        if best_count or not candidates:
            candidates = [path for path, count in counts.items() if count == best_count]
            source = snapshot
        if best_count:
            break
    changed_paths = {path for turn in turns.values() for path in turn.paths}
    candidates = [path for path in candidates if path in changed_paths] or candidates
    if not candidates:
        anywhere = VariableCode.ANY_NOTEBOOK()
        raise RewindError(VariableCode.NO_VARIABLES(thread=thread.name, notebook=anywhere))
    if len(candidates) > 1:
        notebooks, name = format_list(candidates), format_list(sorted(names)) or "variables"
        raise UsageError(VariableCode.AMBIGUOUS_NOTEBOOK(name=name, notebooks=notebooks))
    return find_current_notebook(workspace, source, candidates[0])


def _find_notebook_paths(
    history: HistoryReader, snapshots: Mapping[int, Snapshot], notebook: str
) -> dict[int, str]:
    """Return the name that `notebook` had in each of `snapshots`."""
    paths = dict.fromkeys(snapshots, notebook)
    if unmatched := {seq: s.id for seq, s in snapshots.items() if notebook not in s.kernels}:
        later = load_timeline_since(history, min(unmatched.values()))
        pairs = zip(later.snapshots, later.list_path_names(notebook), strict=True)
        names_by_id = {snapshot.id: name for snapshot, name in pairs}
        paths |= {seq: names_by_id.get(id_, notebook) for seq, id_ in unmatched.items()}
    return paths
