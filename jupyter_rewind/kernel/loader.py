"""Loads stored groups. The namespace is unchanged until the caller binds the values."""

from __future__ import annotations

import importlib
import io
import json
import pickle
import sys
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, reduce
from importlib.util import MAGIC_NUMBER
from typing import IO, Any, Callable

from . import rebuild
from .chunks import ChunkSource, parse_extent
from .class_loading import SKELETON_BUILDERS, Skeleton, set_class_attributes
from .definitions import CLASS_IDENTITIES, ClassIdentity
from .errors import CoverageError, UnreadableChunkError
from .foreign_bytecode import (
    ForeignBytecodeError,
    ForeignCodeAdapter,
    Placeholder,
    matches_definition,
    may_hold_placeholder,
)
from .frames import pickle_column, split_columns
from .handles import iter_leaves
from .instances import has_custom_protocol
from .introspection import is_user_class, is_user_module, parse_names
from .iterators import get_position
from .lazy_imports import LAZY_IMPORT_TYPE, LazyImport, declare_lazy_import
from .nans import NAN_MODULES
from .pickler import PicklingContext, VariablePickler
from .protocol import PACKAGE
from .reproducibility import is_reproducible, is_segment_function
from .scan import FORMAT_VERSION

_LOCKS: dict[str, Callable[[], object]] = {"lock": threading.Lock, "RLock": threading.RLock}
# What these packages load is fully determined by the pickle, whose chunks are verified.
_EXACT_PACKAGES = parse_names(
    f"""{PACKAGE} {__package__.partition(".")[0]} builtins operator _operator copyreg collections
    datetime decimal fractions pathlib uuid re types typing abc enum dataclasses functools"""
)
# The first format whose instances load without their class's hooks.
HOOK_FREE_FORMAT = 2


@dataclass
class GroupLoad:
    """What loading one group involved."""

    manifest: dict[str, Any]
    ran_custom_code: bool = False
    """Whether a library's or the user's code took part, so that a value may differ."""
    has_user_code: bool = False
    """Whether it has a class or a function of the user's, which can change any variable."""
    is_reproducible: bool = True
    """Whether the loaded values are built-in data that gives the same pickle again."""
    refs: dict[str, None] = field(default_factory=dict)
    """The chunks of its manifest and its pickles."""
    handles: list[object] = field(default_factory=list)
    advanced_iterators: list[object] = field(default_factory=list)
    """Those of `handles` that are no longer at their stored position."""


class AdaptingUnpickler(pickle.Unpickler):
    """Passes the module, name and value of each global to `adapt`, and uses its result."""

    def __init__(self, file: IO[bytes], adapt: Callable[[str, str, Any], Any]) -> None:
        super().__init__(file)
        self._adapt = adapt

    def find_class(self, module: str, name: str) -> Any:
        """Return the adapted global `name` of `module`."""
        return self._adapt(module, name, super().find_class(module, name))

    def persistent_load(self, loaded: object) -> object:
        """Return a NaN. Its persistent id is the call that imports it, or its module's index."""
        return rebuild.member(NAN_MODULES[loaded], "nan") if type(loaded) is int else loaded


class Loader:
    """Loads the groups of one restore."""

    def __init__(
        self, source: ChunkSource, context: PicklingContext, changed_names: Collection[str]
    ) -> None:
        """`changed_names` are the variables that this restore sets or removes."""
        self.source, self.namespace = source, context.namespace
        self.current = GroupLoad({"classes": {}})
        """The group that is being loaded, or was loaded last."""
        self._context, self._identities = context, CLASS_IDENTITIES
        self._retained = {n: value for n, value in self.namespace.items() if n not in changed_names}
        self._replaced_values = [self.namespace.get(name) for name in changed_names]
        self._reusable_columns: dict[int, dict[rebuild.Data, Any]] = {}
        self._is_foreign = False
        """Whether the current group holds bytecode of another Python version."""
        self._foreign = ForeignCodeAdapter()
        self._substitutes: dict[str, type] = {}
        """By token, the live class or `Placeholder` that replaces a class with such bytecode."""

    def load_group(self, group: str) -> dict[str, Any]:
        """Return the group's variables, except those that need another version's bytecode."""
        manifest = json.loads(self.source.read_chunk(group))
        if manifest["format"] > FORMAT_VERSION:
            raise CoverageError("a newer release of Rewind stored it; upgrade jupyter-rewind")
        self._is_foreign = manifest["bytecode"] not in (None, MAGIC_NUMBER.hex())
        has_user_code = bool(manifest["classes"] or manifest["bytecode"])
        self.current = GroupLoad(manifest, has_user_code=has_user_code, refs={group: None})
        reset = rebuild.CURRENT_LOADER.set(self)
        try:
            file = self._open_pickle(manifest["stream"])
            unpickler = AdaptingUnpickler(file, self._adapt_global)
            if self._is_foreign:
                values = self._load_portable_values(unpickler, manifest["names"])
            else:
                values = {name: unpickler.load() for name in manifest["names"]}
            if manifest.get("links") and len(values) == len(manifest["names"]):
                unpickler.load()
            self._check_reproducible(file, unpickler)
        finally:
            rebuild.CURRENT_LOADER.reset(reset)
        for name in manifest["imports"]:
            if name not in sys.modules:
                with suppress(Exception):  # A package may list modules that no import gives.
                    importlib.import_module(name)
        for name in manifest.get("lazy_imports", ()) if LAZY_IMPORT_TYPE else ():
            with suppress(ValueError, SyntaxError):  # No import statement can name it.
                # The `from` form accepts both a submodule and an attribute.
                declare_lazy_import(LazyImport(*name.rsplit(".", 1)))
        return values

    def load_separate(self, data: rebuild.Data) -> Any:
        """Load the pickle `data`, which has its own memo and belongs to the current group."""
        file = self._open_pickle(data)
        unpickler = AdaptingUnpickler(file, self._adapt_global)
        value = unpickler.load()
        self._check_reproducible(file, unpickler)
        return value

    def _open_pickle(self, data: rebuild.Data) -> io.BytesIO:
        if isinstance(data, str):
            self.current.refs.update((ref, None) for ref, _ in parse_extent(data))
        return open_data(self.source, data)

    def _check_reproducible(self, file: io.BytesIO, unpickler: pickle.Unpickler) -> None:
        if self.current.is_reproducible:
            self.current.is_reproducible = is_reproducible(file.getvalue(), unpickler)

    def _adapt_global(self, module: str, name: str, found: Any) -> Any:
        load = self.current
        load.is_reproducible = load.is_reproducible and is_segment_function(found)
        if name in SKELETON_BUILDERS and "cloudpickle" in module:
            return lambda *arguments: Skeleton(found, arguments)
        if module.partition(".")[0] not in _EXACT_PACKAGES:
            load.has_user_code = load.has_user_code or is_user_module(module)
            self._note_code(found)
        return self._foreign.adapt_global(module, name, found) if self._is_foreign else found

    def _note_code(self, found: Any) -> None:
        if not self.current.ran_custom_code:
            self.current.ran_custom_code = not (
                issubclass(type(found), type)
                and self.current.manifest["format"] >= HOOK_FREE_FORMAT
                and is_user_class(found)
                and not has_custom_protocol(found)
            )

    def find_retained_variable(self, name: str) -> Any:
        """Return the value of `name` if this restore leaves it unchanged, or else None."""
        return self._retained.get(name)

    def _load_portable_values(
        self, unpickler: pickle.Unpickler, names: list[str]
    ) -> dict[str, Any]:
        foreign = self._foreign
        values, initial_count = {}, foreign.placeholder_count
        for name in names:
            count = foreign.placeholder_count
            try:
                value = unpickler.load()
            except Exception:
                if foreign.placeholder_count == initial_count:
                    raise
                break  # An object rejected a placeholder, and the stream cannot be resumed.
            if type(value) is rebuild.ClassState:
                is_clean = foreign.complete_class(value.cls, value.state[0])
            else:
                # Through the memo, it may refer to a placeholder of an earlier variable.
                is_clean = foreign.placeholder_count == count and (
                    count == initial_count or not may_hold_placeholder(value)
                )
            if is_clean:
                values[name] = value
        return values

    def find_class(self, label: str) -> type:
        """Return the class for `label`, preferring a live one so that `isinstance` holds."""
        cls = self._resolve_class(label)
        self._note_code(cls)
        return self._foreign.get_placeholder() if cls is Placeholder else cls

    def _resolve_class(self, label: str) -> type:
        entry = self.current.manifest["classes"][label]
        identity = ClassIdentity(label, entry["token"])
        if (cls := self._find_live_class(identity)) is not None:
            return cls
        if identity.token not in self._substitutes:
            # The label of a class differs between Python versions.
            match = self._match_class(identity, entry, self._retained) if self._is_foreign else None
            try:
                if match is None:
                    return self._build_class(identity, entry)
            except ForeignBytecodeError:
                match = self._match_class(identity, entry, self.namespace)
            self._substitutes[identity.token] = Placeholder if match is None else match
        return self._substitutes[identity.token]

    def _find_live_class(self, identity: ClassIdentity) -> type | None:
        alive = {other: cls for cls, other in list(self._identities.items())}
        # Running its cell again creates another class with the same label.
        for other, cls in alive.items():
            if other.label == identity.label and any(v is cls for v in self._retained.values()):
                return cls
        return alive.get(identity)

    def _create_class(self, skeleton: Skeleton) -> type:
        return skeleton.create_class()

    def _build_class(self, identity: ClassIdentity, entry: dict[str, str]) -> type:
        foreign, known_classes = self._foreign, set(self._identities)
        count = foreign.placeholder_count
        try:
            skeleton = rebuild.apart(entry["skeleton"])
            if foreign.placeholder_count != count:
                raise ForeignBytecodeError
            # A base class that lists its subclasses has already built it.
            if (built := self._find_live_class(identity)) is not None:
                return built
            built = self._create_class(skeleton)
            self._identities[built] = identity
            self._load_class_state(built, entry)
            if not vars(built).keys().isdisjoint(("__hash__", "__setstate__")):
                # Its own instances among its attributes were loaded without those methods.
                self._load_class_state(built, entry)
        except BaseException as error:
            # Classes that were built meanwhile may refer to the incomplete one.
            for cls in set(self._identities) - known_classes:
                del self._identities[cls]
            if foreign.placeholder_count != count and isinstance(error, Exception):
                raise ForeignBytecodeError from None
            raise
        finally:
            foreign.placeholder_count = count
        return built

    def _load_class_state(self, cls: type, entry: dict[str, str]) -> None:
        state = rebuild.apart(entry["state"])
        if self._is_foreign and not self._foreign.complete_class(cls, state.state[0]):
            raise ForeignBytecodeError
        set_class_attributes(cls, state)

    def _match_class(
        self, identity: ClassIdentity, entry: dict[str, str], variables: dict[str, Any]
    ) -> type | None:
        """Return the class in `variables` with the same name and definition, if there is one."""
        count = self._foreign.placeholder_count
        self._substitutes[identity.token] = Placeholder
        try:
            name, *nested_names = identity.label.rpartition(":")[0].split(".")
            live: type = reduce(lambda owner, key: vars(owner)[key], nested_names, variables[name])
            skeleton = rebuild.apart(entry["skeleton"])
            attributes, _ = rebuild.apart(entry["state"]).state
            is_class = issubclass(type(live), type)
            is_match = is_class and matches_definition(live, skeleton.arguments, attributes)
            return live if is_match else None
        except Exception:  # A class that cannot be compared does not match.
            return None
        finally:
            del self._substitutes[identity.token]
            self._foreign.placeholder_count = count

    def find_handle(self, process_id: str, address: int, kind: str) -> object:
        """Return the live handle with the id `address`, or a new lock if `kind` is a lock type."""
        result = self._live_handles.get(address) if process_id == self._context.process_id else None
        if result is None or type(result).__name__ != kind:
            if kind not in _LOCKS:
                raise CoverageError(f"it held a live {kind}, which is gone")
            result = _LOCKS[kind]()
        self.current.handles.append(result)
        return result

    def check_position(self, iterator: object, position: str) -> None:
        """Record the live `iterator` if it has moved from `position`."""
        if get_position(iterator) != position:
            self.current.advanced_iterators.append(iterator)

    def get_reusable_columns(self, row_count: int) -> dict[rebuild.Data, Any]:
        """Return, by their pickle, the columns of the replaced frames of `row_count` rows."""
        if row_count not in self._reusable_columns:
            result = self._reusable_columns[row_count] = {}
            for frame in {id(value): value for value in self._replaced_values}.values():
                with suppress(Exception):  # The remaining columns are loaded from the store.
                    for column in split_columns(frame, row_count):
                        if column.dtype != object:  # Copy-on-write does not cover their items.
                            result[pickle_column(VariablePickler(self._context), column)] = column
        return self._reusable_columns[row_count]

    @cached_property
    def _live_handles(self) -> dict[int, object]:
        values = list(self.namespace.values())
        return {id(leaf): leaf for value in values for leaf in iter_leaves([value])}


def open_data(source: ChunkSource, data: rebuild.Data) -> io.BytesIO:
    """Return `data`, or the content of that extent, as a file."""
    return io.BytesIO(data) if isinstance(data, bytes) else source.open_extent(data)


def format_exception(error: BaseException) -> str:
    """Return the type of `error` and the start of its message, on one line."""
    return f"{type(error).__name__}: {error}".splitlines()[0][:200].removesuffix(": ")


def format_load_error(error: BaseException) -> str:
    """Return a clause that says why a group raised `error` while it loaded."""
    if isinstance(error, (CoverageError, UnreadableChunkError)):
        return str(error)
    return f"it failed to load ({format_exception(error)})"
