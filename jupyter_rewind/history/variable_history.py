"""The edits of each variable of one kernel, with their authors."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import cache, partial

from jupyter_rewind.diagnostics.history import AmbiguityCode
from jupyter_rewind.history.attribution import USER, Edit, EditAuthor, get_edit_author
from jupyter_rewind.history.namespace import Namespace, Variable
from jupyter_rewind.history.records import Attribution
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.storage.tree import is_within

_ABSENT = Variable("", "")
_NOBODY = EditAuthor(rerun=True)


class VariableHistory:
    """The variables of the notebook `path` in a timeline.

    `thread_code` has the digests of cells that `thread` wrote. What those change is attributed to
    `thread`, whoever ran them.
    """

    def __init__(self, timeline: Timeline, path: str, thread: str, thread_code: Set[str]) -> None:
        self._path, self._thread, self._thread_code = path, thread, thread_code
        self.initial_values: dict[str, str] = {}
        self.edits: dict[str, list[Edit]] = defaultdict(list)
        self.last_namespace = Namespace()
        """The last one that was captured."""
        values: dict[str, str | None] = {}
        attributions: list[Attribution] = []
        uncaptured_count = 0
        for index, snapshot in enumerate(timeline.snapshots):
            if not is_within(path, snapshot.base):
                continue
            attributions.append(snapshot.attribution)
            namespace = timeline.get_namespaces(snapshot).get(path)
            if namespace and namespace.missing:
                uncaptured_count = len(attributions)
                continue
            if namespace and namespace.process != self.last_namespace.process:
                # A capture that a restart cut off, and all before it, belong to the old process.
                attributions = attributions[uncaptured_count:]
            if namespace and not index:
                self.initial_values = {name: v.value for name, v in namespace.variables.items()}
                values = dict(self.initial_values)
            elif namespace and namespace is not self.last_namespace:
                authors = [get_edit_author(a, path, in_tab=True) for a in attributions]
                get_author = cache(partial(self._get_author, authors))
                for name, value, by_user in self._iter_changes(namespace, values):
                    values[name] = value
                    variable = namespace.variables.get(name) or _ABSENT
                    author = get_author(by_user, variable.cells, variable.rerun)
                    if _is_regrouped(self.last_namespace.variables.get(name), variable):
                        author = _NOBODY if author.is_operation else replace(author, rerun=True)
                    self.edits[name].append(Edit(snapshot.id, value, author))
            self.last_namespace = namespace or Namespace()
            attributions, uncaptured_count = [], 0

    def _iter_changes(
        self, namespace: Namespace, values: Mapping[str, str | None]
    ) -> Iterator[tuple[str, str | None, bool | None]]:
        """Yield the name, new value and `by_user` of each variable that changed."""
        for name, variable in namespace.variables.items():
            if values.get(name) != variable.value:
                yield name, variable.value, variable.by_user
        # A variable that a restart removed is nobody's edit.
        if namespace.process == self.last_namespace.process:
            for name in self.last_namespace.variables.keys() - namespace.variables.keys():
                yield name, None, namespace.removed.get(name, False)

    def _get_author(
        self, authors: Sequence[EditAuthor], by_user: bool | None, cells: Sequence[str], rerun: bool
    ) -> EditAuthor:
        """Return the author of a change, given those of the snapshots since the last capture."""
        if len(set(authors)) == 1 and authors[0].is_operation:
            return authors[0]
        if cells and self._thread_code >= set(cells):
            return EditAuthor((self._thread,), rerun=True)
        threads = tuple(dict.fromkeys(thread for author in authors for thread in author.threads))
        if by_user or not threads:
            return _NOBODY if rerun else USER
        ambiguity = next((author.ambiguity for author in authors if author.ambiguity), None)
        if len(threads) > 1:
            ambiguity = AmbiguityCode.TURNS_OVERLAPPED
        elif by_user is None:
            ambiguity = AmbiguityCode.SHARED_KERNEL
        seqs = tuple(dict.fromkeys(seq for author in authors for seq in author.seqs))
        return EditAuthor(threads, ambiguity, seqs=seqs)


def _is_regrouped(old: Variable | None, new: Variable) -> bool:
    """Return whether only the rest of its group changed, as `df` does by `df_old = df`."""
    return old is not None and (old.own_value or old.value) == (new.own_value or new.value)
