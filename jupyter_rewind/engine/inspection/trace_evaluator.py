"""Evaluating a trace's expression on stored namespaces, several in each kernel request."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

from jupyter_rewind.api.inspection import TraceRequest
from jupyter_rewind.diagnostics.inspection import VariableCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.inspection.variables import run_in_kernel
from jupyter_rewind.errors import RewindError
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.kernel_client.transfer import (
    KernelError,
    KernelQuery,
    KernelUnavailableError,
    get_unstored_reason,
)
lazy from jupyter_rewind.kernel_client.in_process import InProcessQueries

type _Versions = tuple[str | None, ...]

# A cell waits for a request, which starts no evaluation after this time.
_MAX_BATCH_SECONDS = 0.05
_MAX_BATCH_SIZE = 64
# The limit on the chunks that a batch adds to those of its first namespace.
_MAX_BATCH_BYTES = 4 << 20


class TraceEvaluator:
    """Evaluates one expression in the notebook's kernel or, outside a server, in this process."""

    def __init__(
        self,
        history: HistoryReader,
        request: TraceRequest,
        notebook: str,
        expression: str,
        names: set[str],
    ) -> None:
        self._history, self._notebook, self._expression = history, notebook, expression
        self._start_kernel = request.start_kernel
        self._in_process: InProcessQueries | None = None
        self._groups: dict[tuple[str, ...], dict[_Versions, list[int]]] = {}
        """By the names that an evaluation read, the seqs that have each version of them."""
        self._read_names: tuple[str, ...] = ()
        """Those of the last evaluation. The next ones probably read the same."""
        self._batch_size = 1
        self.names = names
        """The variables to send: those that it names, and those that their functions read."""

    def evaluate_next(self, pending: dict[int, Namespace]) -> dict[int, dict[str, Any]]:
        """Evaluate the first of `pending` or more, and move all that have a result out of it."""
        results: dict[int, dict[str, Any]] = {}
        while not results:
            batch, following = self._select_batch(pending)
            try:
                replies = self._run_query(self._build_query(batch, following))
            except KernelUnavailableError as error:
                raise RewindError(
                    VariableCode.TRACE_NEEDS_KERNEL(notebook=self._notebook, reason=error)
                ) from None
            except KernelError as error:
                seq = next(iter(pending))
                raise RewindError(VariableCode.TRACE_FAILED(seq=seq, reason=error)) from None
            self._batch_size = min(2 * len(replies), _MAX_BATCH_SIZE)
            for namespace, reply in zip(batch, replies, strict=False):
                if "needs" in reply:
                    self.names.update(reply["needs"])
                    continue
                self._read_names = tuple(reply.pop("names"))
                seqs = self._find_equal_seqs(pending, namespace)
                results |= {seq: reply for seq in seqs if pending.pop(seq, None) is not None}
        return results

    def _find_equal_seqs(self, pending: Mapping[int, Namespace], namespace: Namespace) -> list[int]:
        """Return the seqs that have the same versions of `_read_names` as `namespace`."""
        names = self._read_names
        if (groups := self._groups.get(names)) is None:
            groups = self._groups[names] = defaultdict(list)
            for seq, other in pending.items():
                groups[_get_versions(other, names)].append(seq)
        return groups[_get_versions(namespace, names)]

    def _select_batch(
        self, pending: Mapping[int, Namespace]
    ) -> tuple[list[Namespace], Namespace | None]:
        """Return the next namespaces that are likely to differ in result, and the one after."""
        batch: dict[_Versions, Namespace] = {}
        batch_groups: set[str] = set()
        size = 0
        for namespace in pending.values():
            if (key := _get_versions(namespace, self._read_names or self.names)) in batch:
                continue
            groups = namespace.groups.keys() & _get_versions(namespace, self.names)
            if batch:
                refs = (ref for group in groups - batch_groups for ref in namespace.groups[group])
                size += self._history.store.get_stored_size(refs)
                if len(batch) >= self._batch_size or size > _MAX_BATCH_BYTES:
                    return list(batch.values()), namespace
            batch[key] = namespace
            batch_groups |= groups
        return list(batch.values()), None

    def _build_query(self, batch: list[Namespace], following: Namespace | None) -> KernelQuery:
        names, options = sorted(self.names), []
        for namespace, next_namespace in pairwise([*batch, following or Namespace()]):
            variables, next_versions = namespace.variables, _get_versions(next_namespace, names)
            unstored = {n: str(get_unstored_reason(v)) for n, v in variables.items() if not v.group}
            options.append(
                {
                    "other_names": sorted(variables.keys() - self.names - unstored.keys()),
                    "unstored": unstored,
                    "retain": [
                        v for v in _get_versions(namespace, names) if v and v in next_versions
                    ],
                }
            )
        args = {"expression": self._expression, "options": options}
        inputs = [(namespace, names) for namespace in batch]
        return KernelQuery(
            "inspection.evaluate_batch", inputs, args | {"max_seconds": _MAX_BATCH_SECONDS}
        )

    def _run_query(self, query: KernelQuery) -> Any:
        history = self._history
        if not self._in_process:
            try:
                return run_in_kernel(
                    history, self._notebook, query, start_kernel=self._start_kernel
                )
            except KernelUnavailableError:
                if history.is_served:
                    raise
            self._in_process = InProcessQueries(history.store)
        return self._in_process.run_query(query)


def _get_versions(namespace: Namespace, names: Iterable[str]) -> _Versions:
    """Return each name's group, which unlike its `value` also covers the classes that it uses."""
    variables = map(namespace.variables.get, names)
    return tuple((v.group or v.reason or "") if v else None for v in variables)
