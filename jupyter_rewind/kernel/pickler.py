"""Pickles a variable, or a group of variables, into chunks."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from time import monotonic
from typing import Any, Callable

from . import rebuild
from .aliasing import list_pickled_objects
from .budget import Budget, TextEncoding
from .cloudpickle import Pickler
from .errors import CoverageError
from .handles import LiveHandleError, get_handle_kind
from .instances import PROTOCOL, find_instance_reducer
from .introspection import SCALAR_TYPES, get_lineage
from .iterators import get_position
from .nans import NAN_MODULES, PICKLED_NAN, find_replacement, list_named_nans

Reducer = Callable[["VariablePickler", Any], Any]

# Smaller data stays inside the pickle that refers to it.
INLINE_BYTES = 8 << 10
# The rest is zero bytes, which are common in pickles and so slow the search.
_NAN_PREFIX = PICKLED_NAN[:3]
# pickle writes opcodes in frames of about 64 KiB. A longer write is one string or buffer.
_MAX_FRAME_BYTES = 256 << 10


@dataclass
class Dependencies:
    """What a pickle requires in order to load."""

    refs: dict[str, None] = field(default_factory=dict)
    classes: dict[str, type] = field(default_factory=dict)
    """The classes that are not importable, by label."""
    modules: set[str] = field(default_factory=set)
    lazy_modules: set[str] = field(default_factory=set)
    bytecode: bool = False
    caveats: set[str] = field(default_factory=set)
    """Phrases for a summary, each naming something that the loaded value lacks."""
    copied_array_ids: set[int] = field(default_factory=set)
    """The ids of the arrays whose memory a separate pickle copies, as that of a frame does."""

    def include(self, other: Dependencies) -> None:
        """Add the dependencies of `other`."""
        self.refs.update(other.refs)
        self.classes.update(other.classes)
        self.modules.update(other.modules)
        self.lazy_modules.update(other.lazy_modules)
        self.caveats.update(other.caveats)
        self.copied_array_ids.update(other.copied_array_ids)
        self.bytecode |= other.bytecode


class PicklingContext:
    """The state that the picklers of one scan share."""

    def __init__(
        self,
        budget: Budget,
        namespace: dict[str, Any],
        process_id: str,
        table: Mapping[str, Reducer],
    ) -> None:
        """`table` maps a name from `get_lineage` to the reducer for types with that name."""
        self.budget, self.namespace, self.process_id = budget, namespace, process_id
        self.reducers: dict[type, Reducer | None] = {}
        # A ChainMap costs a microsecond for each object.
        self.dispatch_table = dict(Pickler.dispatch_table)
        self.trial_results: dict[int, tuple[bool, object]] = {}
        """By id, whether an object can be pickled, and the object."""
        self.is_in_trial = False
        self.frame_item_ids: set[int] = set()
        """The ids of the variables that are an item of an object column."""
        self._table = table

    def find_reducer(self, kind: type) -> Reducer | None:
        """Return and cache the reducer for `kind`, or None to use the default reduction."""
        names = get_lineage(kind)
        reducer = next((self._table[name] for name in self._table if name in names), None)
        if not reducer and kind not in self.dispatch_table:
            reducer = find_instance_reducer(kind)
        self.reducers[kind] = _reject_handle if get_handle_kind(kind) else reducer
        return self.reducers[kind]

    def add_frame_items(self, items: Iterable[object]) -> None:
        """Add the variables among `items` to `frame_item_ids`."""
        self.frame_item_ids.update(self._variable_ids.intersection(map(id, items)))

    @cached_property
    def _variable_ids(self) -> set[int]:
        return set(map(id, list(self.namespace.values())))


def _reject_handle(pickler: VariablePickler, value: object) -> Any:
    raise LiveHandleError(get_handle_kind(type(value)) or "")


class _NanFound(BaseException):
    """The output has a NaN, whose identity only a slower pass can determine."""


def _create_nan_resolver() -> Callable[[object], object]:
    """Return a `persistent_id` for `math.nan` and `numpy.nan`, which `in` finds by identity."""
    math_nan, numpy_nan = list_named_nans()
    math_call, numpy_call = (ReducedCall(rebuild.member, (m, "nan")) for m in NAN_MODULES)
    return lambda value: (
        math_call if value is math_nan else numpy_call if value is numpy_nan else None
    )


def _is_frame(data: object) -> bool:
    return type(data) is bytes and len(data) < _MAX_FRAME_BYTES


class _ChunkWriter:
    """A pickler's output file. It has no reference to the pickler, which avoids a cycle."""

    def __init__(self, budget: Budget, dependencies: Dependencies) -> None:
        self.parts: list[str] = []
        self.size = 0
        self.inline_data: bytes | None = None
        self.rejects_nan = True
        self.can_defer = False
        """Whether writes from the first NaN on wait for `write_deferred`, instead of raising."""
        self._deferred: list[Any] = []
        self._deferred_size = 0
        self._budget, self._dependencies = budget, dependencies

    def write(self, data: Any) -> None:
        if self._deferred or (self.rejects_nan and _is_frame(data) and _NAN_PREFIX in data):
            if not self.can_defer:
                raise _NanFound
            self._deferred.append(data)
            self._deferred_size += pickle.PickleBuffer(data).raw().nbytes
            self._budget.check_limits(self._deferred_size)
        else:
            self._write_chunks(data)

    def write_deferred(self, pickler: pickle.Pickler) -> None:
        """Write the deferred output of `pickler` with its NaNs replaced, or raise `_NanFound`."""
        writes, self._deferred, self.can_defer = self._deferred, [], False
        count = sum(data.count(PICKLED_NAN) for data in writes if _is_frame(data))
        opcodes = find_replacement(list_pickled_objects(pickler), count) if count else PICKLED_NAN
        if opcodes is None:
            raise _NanFound
        for data in writes:
            self._write_chunks(data.replace(PICKLED_NAN, opcodes) if _is_frame(data) else data)

    def _write_chunks(self, data: Any) -> None:
        # Pickle frames end between objects, so chunk boundaries realign after a small edit.
        raw = pickle.PickleBuffer(data).raw()
        if not self.size and len(raw) < INLINE_BYTES:
            self.inline_data = bytes(raw)
        else:
            self.flush()
            self.parts += self._budget.add_data(raw, self._dependencies.refs, "narrow")
        self.size += len(raw)

    def flush(self) -> None:
        if self.inline_data:
            self.parts += self._budget.add_data(
                memoryview(self.inline_data), self._dependencies.refs, "narrow"
            )
            self.inline_data = None


class VariablePickler(Pickler):  # type: ignore[misc]  # cloudpickle ships no types.
    """A pickler that applies the scan's reducers and writes chunks to its budget."""

    memo: Any

    def __init__(
        self,
        context: PicklingContext,
        *,
        live_handles: Iterable[object] = (),
        copy_views: bool = False,
    ) -> None:
        self.context, self.budget = context, context.budget
        self.live_handles = {id(value): value for value in live_handles}
        """By id, the handles that are pickled as references."""
        self.copy_views = copy_views
        """Whether a view is pickled as an independent array."""
        self.constant_ids: set[int] = set()
        """The ids of objects that look mutable, but are internal to an immutable one."""
        self.roots: list[object] = []
        """The objects that were passed to `dump`."""
        self.wrapped_roots: list[object] = []
        """The objects that a `ReducedCall` among `roots` loads as."""
        self._added_dependencies = Dependencies()
        self._preamble: tuple[Any, Any] | None = None
        """The memo and the opcodes that preceded the first of `roots`."""
        self._reset_output()

    def _reset_output(self) -> None:
        self.frames: list[Any] = []
        """The pandas objects in the memo."""
        self.root_arrays: set[int] = set()
        """The ids of the arrays in the memo that own their memory."""
        self._visit_counts: dict[int, int] = {}
        self.dependencies = Dependencies()
        self.output = _ChunkWriter(self.budget, self.dependencies)
        self.dispatch_table = self.context.dispatch_table
        super().__init__(self.output, PROTOCOL)

    def dump(self, value: object) -> None:
        """Append the pickle of `value`, which shares the memo of the earlier ones."""
        if not self.roots and self.output.size:
            self._preamble = (self.memo.copy(), self.output.inline_data)
        # The memo tells which NaNs a pickle has only if it holds nothing of another pickle.
        self.output.can_defer = not (self.roots or self.output.size)
        self.roots.append(value)
        try:
            with self.budget.transaction():
                super().dump(value)
                self.output.write_deferred(self)
        except _NanFound:
            self._reset_output()
            self.dependencies.include(self._added_dependencies)
            self.output.rejects_nan, self.persistent_id = False, _create_nan_resolver()
            if self._preamble:
                self.memo, opcodes = self._preamble
                self.output.write(opcodes)
            for root in self.roots:
                super().dump(root)

    def add_dependencies(self, dependencies: Dependencies) -> None:
        """Add `dependencies`, which pickling `roots` again would not find."""
        self._added_dependencies.include(dependencies)
        self.dependencies.include(dependencies)

    def reducer_override(self, value: Any) -> Any:
        """Return the reduction of `value`, or NotImplemented to use the default one."""
        kind = type(value)
        if self.live_handles and id(value) in self.live_handles:
            reference = (self.context.process_id, id(value), kind.__name__)
            if position := get_position(value):
                return rebuild.load_iterator, (*reference, position)
            return rebuild.handle, reference
        try:
            reducer = self.context.reducers[kind]
        except KeyError:
            reducer = self.context.find_reducer(kind)
        if monotonic() > self.budget.next_check_time:  # A slow object may write no chunk.
            self.budget.check_limits()
        return reducer(self, value) if reducer else NotImplemented

    def can_pickle(self, value: object) -> bool:
        """Return whether the optional `value` can be pickled. A trial omits such values."""
        context = self.context
        if type(value) in SCALAR_TYPES or context.is_in_trial:
            return not context.is_in_trial
        if id(value) not in context.trial_results:
            context.is_in_trial = True
            try:
                with self.budget.transaction(commit=False):
                    VariablePickler(context).dump(value)
                context.trial_results[id(value)] = (True, value)
            except CoverageError:
                raise
            except Exception:
                context.trial_results[id(value)] = (False, value)
            finally:
                context.is_in_trial = False
        return context.trial_results[id(value)][0]

    def count_visit(self, value: object) -> int:
        """Return how often this has been called for `value`, including this call."""
        count = self._visit_counts[id(value)] = self._visit_counts.get(id(value), 0) + 1
        return count

    def add_caveat(self, text: str) -> None:
        """Add `text` to the summary of the variable, to name what it lacks once it is loaded."""
        self.dependencies.caveats.add(text)

    def reduce_with_cloudpickle(self, value: object) -> Any:
        """Return cloudpickle's reduction of a class or function; NotImplemented if importable."""
        return super().reducer_override(value)

    def flush_extent(self) -> str:
        """Flush the output, and return the extent of everything dumped so far."""
        self.output.flush()
        return ",".join(self.output.parts)

    def store_bytes(
        self, runs: Iterable[memoryview], size: int, encoding: TextEncoding
    ) -> rebuild.Data:
        """Return `runs` as inline bytes if `size` is small, or else as an extent.

        Each run starts a new chunk.
        """
        self.budget.check_limits(size)
        if size < INLINE_BYTES:
            inline = b"".join(runs)
            if encoding == "wide":
                self.budget.check_credentials(inline, encoding)
            return inline
        return ",".join(
            p for run in runs for p in self.budget.add_data(run, self.dependencies.refs, encoding)
        )

    def compute_once(self, key: object, owner: object, compute: Callable[[], Any]) -> Any:
        """Return the result of `compute`, cached under `key` for this scan.

        The cache holds `owner`, so that an id in `key` is not reused.
        """
        if key not in self.budget.cache:
            outer, self.dependencies = self.dependencies, Dependencies()
            try:
                self.budget.cache[key] = (compute(), self.dependencies, owner)
            finally:
                self.dependencies = outer
        result, dependencies, _ = self.budget.cache[key]
        self.dependencies.include(dependencies)
        return result

    def pickle_separately(self, value: object) -> rebuild.Data:
        """Pickle `value` with its own memo, so that the loaded object shares nothing."""
        inner = VariablePickler(self.context, copy_views=True)
        inner.dump(value)
        data = inner.output.inline_data or inner.flush_extent()
        self.dependencies.include(inner.dependencies)
        return data


class ReducedCall:
    """An object that is pickled as the given reduction, and so loads as that call's result."""

    def __init__(self, *reduced: Any) -> None:
        self.reduced = reduced

    def __reduce__(self) -> tuple[Any, ...]:
        return self.reduced
