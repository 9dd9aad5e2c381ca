"""One pass over a kernel's variables, which pickles and hashes them."""

from __future__ import annotations

import json
import sys
import sysconfig
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from importlib.util import MAGIC_NUMBER
from typing import Any, Callable

from . import (
    arrays,
    deferred_annotations,
    definitions,
    frames,
    generics,
    libraries,
    process_state,
    rebuild,
)
from .aliasing import AliasTracker
from .budget import Budget
from .chunks import BytesLike, compute_ref
from .errors import CoverageError, CredentialError, LimitExceededError
from .frame_links import dump_links, iter_joined_names
from .handles import LiveHandleError, get_handle_kind, iter_leaves
from .introspection import get_instance_dict
from .iterators import POSITION_SEPARATOR, get_position
from .lazy_imports import LAZY_IMPORT_TYPE, LazyImport, list_pending_submodules, parse_lazy_import
from .pack import ChunkSink
from .pickler import Dependencies, PicklingContext, ReducedCall, VariablePickler
from .prefetch import prefetch_variables
from .reproducibility import WRITER
from .segments import SegmentedPickler, Segmenter
from .setting_names import is_global
from .summaries import estimate_size, is_random_state, summarize_value

FORMAT_VERSION = 2
"""The version of manifests and their pickles. The loader must read every earlier version."""

REDUCERS = {
    name: reducer
    for module in (definitions, deferred_annotations, generics, arrays, frames, libraries)
    for name, reducer in module.REDUCERS.items()
}
_INSTALLATION_PATHS = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_MAX_CAVEAT_COUNT = 3
_MAX_ERROR_LENGTH = 120
_MAX_WASTED_SECONDS = 0.05


@dataclass(frozen=True)
class Group:
    """Variables that share mutable objects, and are pickled and restored together."""

    id: str
    """The ref of its manifest."""
    value: str
    """A digest that changes when a variable of the group changes."""
    summaries: dict[str, str]
    """The summary of each variable, by name."""
    refs: tuple[str, ...]
    incidental: bool
    own_values: dict[str, str]
    """If there are several variables, the `value` that each would have alone."""
    has_handles: bool = False
    has_user_code: bool = False
    """Whether it has classes or functions that are pickled by value."""
    stream: str = ""
    """The extent of its pickle, if a scan has read it."""


@dataclass(frozen=True)
class ScanResult:
    """The groups, uncovered variables and new chunks of one scan."""

    groups: list[Group]
    uncovered: dict[str, dict[str, Any]]
    """The fields of each variable that is not stored."""
    new_chunks: dict[str, BytesLike]
    size: float = 0
    """The bytes that its variables take of `max_bytes`; infinite if one did not fit."""


@dataclass
class ScanHistory:
    """The state that persists between the scans of one kernel."""

    over_limit: dict[str, tuple[object, str]] = field(default_factory=dict)
    """The signature and the reason for each variable that was slow to exceed a limit."""
    sizes: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The address and the size that each variable had."""
    lazy_imports: dict[str, tuple[LazyImport, str]] = field(default_factory=dict)
    """The statement and the group value of each variable that was seen as a lazy import."""
    failed_prefetches: set[str] = field(default_factory=set)


class Scan:
    """Pickles a kernel's variables within a `Budget`."""

    def __init__(
        self,
        budget: Budget,
        namespace: dict[str, Any],
        process_id: str,
        history: ScanHistory,
        sink: ChunkSink | None = None,
    ) -> None:
        """`sink` gets some of the new chunks early. The result has them too."""
        self._budget, self._history, self._sink = budget, history, sink
        self._context = PicklingContext(budget, namespace, process_id, REDUCERS)
        self._aliases = AliasTracker(namespace)
        self._segmenter = Segmenter(self._context, self._aliases)
        self._picklers: dict[str, VariablePickler] = {}
        self._roots: dict[str, object] = {}
        self._uncovered: dict[str, dict[str, Any]] = {}
        self._has_skipped_variable = False

    def run(
        self, variables: Mapping[str, Any], credential_names: set[str], exclude: Iterable[str]
    ) -> ScanResult:
        """Scan `variables`, smallest first, except `credential_names` and `exclude` patterns."""
        sizes = {}
        for name, variable in variables.items():
            if any(fnmatchcase(name, pattern) for pattern in exclude):
                self._mark_uncovered(name, variable, "it is excluded (RewindKernels.exclude)")
            elif kind := get_handle_kind(type(variable)):
                self._mark_uncovered(name, variable, f"it is {kind}", live=True)
            elif name in credential_names:
                self._mark_uncovered(name, variable, str(CredentialError()))
            else:
                sizes[name] = estimate_size(variable)
        expected = {n: self._get_expected_size(n, variables[n], size) for n, size in sizes.items()}
        order = sorted(expected, key=expected.__getitem__)
        if self._sink:
            prefetch_variables(
                self._context, variables, expected, self._sink, self._history.failed_prefetches
            )
        for name in order:
            self._read_variable(name, variables[name], sizes[name])
            if pickler := self._picklers.get(name):
                objects = pickler.segment_objects if isinstance(pickler, SegmentedPickler) else ()
                self._aliases.add_variable(name, pickler, objects, is_last=name == order[-1])
        is_full = self._budget.has_exceeded_size or self._has_skipped_variable
        size = float("inf") if is_full else self._budget.used_bytes
        self._budget.remove_limits()
        for first, second in iter_joined_names(self._picklers, self._aliases.is_mutable):
            self._aliases.join_variables(first, second)
        groups = []
        for names in self._aliases.list_groups():
            try:
                groups.append(self._build_group(names, variables))
            except Exception as error:  # A thread has changed it since it was read.
                for name in names:
                    self._mark_uncovered(name, variables[name], self._format_reason(error))
        return ScanResult(groups, self._uncovered, self._budget.new_chunks, size)

    def _get_expected_size(self, name: str, variable: object, estimated: int) -> int:
        address, size = self._history.sizes.get(name, (0, 0))
        is_process_state = name.startswith("<") and not is_global(name)
        return 0 if is_process_state else max(estimated, size * (address == id(variable)))

    def _read_variable(self, name: str, variable: object, estimated: int) -> None:
        start_time, used = time.monotonic(), self._budget.used_bytes
        # Retry only if the variable or the remaining budget has changed.
        signature = (id(variable), estimated, 8 * used // (self._budget.max_bytes or 1))
        seen, reason = self._history.over_limit.get(name, (None, ""))
        if seen == signature:
            self._has_skipped_variable = True
            self._mark_uncovered(name, variable, reason)
            return
        try:
            self._budget.check_limits()
            with self._budget.transaction():
                self._roots[name] = self._get_pickle_root(name, variable)
                pickler = self._pickle_root(self._roots[name], variable)
                self._build_class_table(pickler.dependencies)
        except LiveHandleError as error:
            self._mark_uncovered(name, variable, f"it holds {error.kind}", live=True)
        except Exception as error:
            self._mark_uncovered(name, variable, self._format_reason(error))
            now = time.monotonic()
            threshold_seconds = (
                self._budget.max_seconds / 2 if now > self._budget.deadline else _MAX_WASTED_SECONDS
            )
            if isinstance(error, LimitExceededError) and now - start_time > threshold_seconds:
                self._history.over_limit[name] = (signature, str(error))
        else:
            self._picklers[name] = pickler
            self._history.sizes[name] = (id(variable), self._budget.used_bytes - used)

    def _get_pickle_root(self, name: str, variable: Any) -> object:
        """Return the object to pickle for the variable `name`."""
        if issubclass(type(variable), type):
            definition = definitions.get_class_definition(VariablePickler(self._context), variable)
            return definition[1] if definition else variable
        # A copy of `rcParams` would no longer be the one that matplotlib reads.
        module_name = str(type(variable).__module__)
        if module_name == "builtins":
            return variable
        for module in (module_name, module_name.partition(".")[0]):
            members = get_instance_dict(sys.modules.get(module))
            installed = str(members.get("__file__")).startswith(_INSTALLATION_PATHS)
            if installed and members.get(name, members) is variable:
                return ReducedCall(rebuild.member, (module, name))
        return variable

    def _pickle_root(self, root: object, holder: object) -> VariablePickler:
        """Pickle `root`, with the handles in `holder` as references."""
        try:
            with self._budget.transaction():
                pickler = self._segmenter.pickle_roots([root])
                pickler.flush_extent()
                return pickler
        except CoverageError:
            raise
        except Exception:
            live_handles = [
                leaf
                for leaf in iter_leaves([holder])
                if leaf is not holder and self._is_unpicklable(leaf)
            ]
            if not live_handles:
                raise
        pickler = VariablePickler(self._context, live_handles=live_handles)
        pickler.dump(root)
        pickler.flush_extent()
        return pickler

    def _is_unpicklable(self, variable: object) -> bool:
        try:
            with self._budget.transaction(commit=False):
                VariablePickler(self._context).dump(variable)
        except CoverageError:
            raise
        except Exception:
            return True
        return False

    def _build_class_table(self, dependencies: Dependencies) -> dict[str, dict[str, str]]:
        """Return the definition of each required class, adding its own to `dependencies`."""
        table: dict[str, dict[str, str]] = {}
        while labels := sorted(dependencies.classes.keys() - table.keys()):
            for label in labels:
                key = ("class", id(cls := dependencies.classes[label]))
                if key not in self._budget.cache:
                    self._budget.cache[key] = self._pickle_class(cls)
                table[label], class_dependencies = self._budget.cache[key]
                dependencies.include(class_dependencies)
        return table

    def _pickle_class(self, cls: type) -> tuple[dict[str, str], Dependencies]:
        definition = definitions.get_class_definition(VariablePickler(self._context), cls)
        assert definition
        entry, dependencies = {"token": definitions.get_class_identity(cls).token}, Dependencies()
        for part, root in zip(("skeleton", "state"), definition):
            pickler = self._pickle_root(root, cls)
            entry[part] = pickler.flush_extent()
            dependencies.include(pickler.dependencies)
        return entry, dependencies

    def _build_group(self, names: list[str], variables: Mapping[str, Any]) -> Group:
        """Pickle `names` with one memo. The largest variable, or its segments, are reused."""
        picklers = {name: self._picklers.pop(name) for name in names}
        names = sorted(names, key=lambda name: (-picklers[name].output.size, name))
        summaries = {
            name: self._summarize_variable(name, variables[name], picklers[name]) for name in names
        }
        own_values = {
            name: compute_value([name], picklers[name].flush_extent())
            for name in (names if len(names) > 1 else ())
        }
        pickler = picklers[names[0]]
        handles = {key: v for other in picklers.values() for key, v in other.live_handles.items()}
        if names[1:] and any(isinstance(p, SegmentedPickler) for p in picklers.values()):
            roots = [self._roots[name] for name in names]
            pickler = self._segmenter.pickle_roots(roots, handles.values())
        else:
            pickler.live_handles.update(handles)
            for name in names[1:]:
                pickler.dump(self._roots[name])
        has_links = dump_links(pickler, self._aliases.is_mutable)
        stream, dependencies = pickler.flush_extent(), pickler.dependencies
        classes = self._build_class_table(dependencies)
        manifest = {
            "format": FORMAT_VERSION,
            "names": names,
            "stream": stream,
            "classes": classes,
            "imports": _list_submodules(dependencies.modules),
            "bytecode": MAGIC_NUMBER.hex() if dependencies.bytecode else None,
            "writer": WRITER,
        }
        if has_links:
            manifest["links"] = True
        if pending := list_pending_submodules(dependencies.modules | dependencies.lazy_modules):
            manifest["lazy_imports"] = pending
        ref = self._budget.add_chunk(json.dumps(manifest).encode())
        value = compute_value(names, stream)
        if len(names) == 1:
            value = self._track_lazy_import(names[0], variables[names[0]], value)
        incidental = all(
            n in process_state.INCIDENTAL or is_random_state(variables[n]) for n in names
        )
        return Group(
            ref,
            value,
            summaries,
            (ref, *dependencies.refs),
            incidental,
            own_values,
            has_handles=bool(handles),
            has_user_code=bool(classes or dependencies.bytecode),
            stream=stream,
        )

    def _track_lazy_import(self, name: str, variable: object, value: str) -> str:
        """Return the group's value. The first use of a lazy import does not change it."""
        seen = self._history.lazy_imports
        if type(variable) is LAZY_IMPORT_TYPE:
            seen[name] = (parse_lazy_import(variable), value)
        return seen[name][1] if name in seen and seen[name][0].is_resolved_to(variable) else value

    def _summarize_variable(self, name: str, variable: object, pickler: VariablePickler) -> str:
        if name.startswith("<"):
            return process_state.summarize_state(name, variable)
        handle_types = sorted({type(handle).__name__ for handle in pickler.live_handles.values()})
        notes = [f"live inside: {', '.join(handle_types)}"] if handle_types else []
        notes += sorted(pickler.dependencies.caveats)[:_MAX_CAVEAT_COUNT]
        suffix = f" ({'; '.join(notes)})" if notes else ""
        return summarize_value(variable, show_content=True) + suffix

    def _format_reason(self, error: Exception) -> str:
        if isinstance(error, CoverageError):
            return str(error)
        text = f"{type(error).__name__}: {error}".encode(errors="replace")
        try:
            self._budget.check_credentials(text, "narrow")
        except CredentialError as credential_error:
            return str(credential_error)
        return f"it can't be pickled ({text.decode().splitlines()[0][:_MAX_ERROR_LENGTH]})"

    def _mark_uncovered(
        self, name: str, variable: object, reason: str, *, live: bool = False
    ) -> None:
        # Only rebinding, and the advance of an iterator, can be detected.
        position = get_position(variable)
        suffix = POSITION_SEPARATOR + position if position else ""
        self._uncovered[name] = {
            "value": f"{self._context.process_id}:{id(variable)}{suffix}",
            "summary": summarize_value(variable, show_content=False),
            "reason": reason,
            "live": live,
        }


def compute_value(names: list[str], stream: str) -> str:
    """Return the digest of the variables `names`, whose pickle is the extent `stream`."""
    return compute_ref(json.dumps([names, stream]).encode())[:33]


def _list_submodules(modules: set[str]) -> list[str]:
    """Return the loaded submodules of `modules`: `import scipy.stats` binds only `scipy`."""
    prefixes = tuple(f"{module}." for module in sorted(modules))
    return _create_submodule_filter(tuple(sys.modules))(prefixes) if prefixes else []


@lru_cache(maxsize=1)
def _create_submodule_filter(loaded: tuple[str, ...]) -> Callable[[tuple[str, ...]], list[str]]:
    public = sorted(name for name in loaded if "._" not in name and 0 < name.count(".") < 3)
    return lru_cache(lambda prefixes: [name for name in public if name.startswith(prefixes)])
