"""The functions that stored pickles call.

They are part of the stored format: each must keep its name and its positional parameters, so the
older ones are not named with a verb. A `data` argument is bytes, or the extent that holds them.
"""

from __future__ import annotations

import builtins
import ctypes
import functools
import importlib
import linecache
import sys
import types
import typing
import zlib
from contextvars import ContextVar
from typing import Any, Callable, Protocol, Union

from .chunks import ChunkSource, get_extent_length
from .intrinsics import call_intrinsic
from .lazy_imports import LazyImport, declare_lazy_import
from .singletons import resolve_token

Data = Union[bytes, str]


class LoadContext(Protocol):
    """The part of `loader.Loader` that this module uses. Importing it would form a cycle."""

    source: ChunkSource
    namespace: dict[str, Any]

    def get_reusable_columns(self, row_count: int) -> dict[Data, Any]: ...
    def load_separate(self, data: Data) -> Any: ...
    def find_class(self, label: str) -> type: ...
    def find_handle(self, process_id: str, address: int, kind: str) -> object: ...
    def check_position(self, iterator: object, position: str) -> None: ...
    def find_retained_variable(self, name: str) -> Any: ...


CURRENT_LOADER: ContextVar[LoadContext] = ContextVar("loader")


def apart(data: Data) -> Any:
    """Load an object that was pickled with its own memo."""
    return CURRENT_LOADER.get().load_separate(data)


def same(target: object) -> object:
    """Return `target`, so that several pickled objects can load as one."""
    return target


def blank(kind: Any, *args: object) -> Any:
    """Return an uninitialized instance of `kind`."""
    return kind.__new__(kind, *args)


def instance(kind: type, state: dict[str, Any]) -> object:
    """Return an instance of `kind` with the attributes `state`, without calling its methods."""
    target: object = object.__new__(kind)
    vars(target).update(state)
    return target


def assign(target: object, values: tuple[tuple[str, Any], ...]) -> None:
    """Set each `(name, value)` of `values` as an attribute of `target`."""
    for name, value in values:
        setattr(target, name, value)


def set_instance_state(target: Any, state: Any) -> None:
    """Apply `state` as pickle does by default, but without looking up `__setstate__`."""
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    if attributes:
        members = object.__getattribute__(target, "__dict__")
        members.update({sys.intern(name): value for name, value in attributes.items()})
    for name, value in (slots or {}).items():
        object.__setattr__(target, name, value)


def handle(process_id: str, address: int, kind: str) -> object:
    """Return the live handle that had the id `address` in the process `process_id`."""
    return CURRENT_LOADER.get().find_handle(process_id, address, kind)


def load_iterator(process_id: str, address: int, kind: str, position: str) -> object:
    """Return the live iterator as `handle` does. It was stored at `position`."""
    iterator = handle(process_id, address, kind)
    CURRENT_LOADER.get().check_position(iterator, position)
    return iterator


def module(name: str) -> types.ModuleType:
    """Import and return the module `name`."""
    return importlib.import_module(name)


def member(module_name: str, name: str) -> Any:
    """Return the attribute `name` of the module `module_name`."""
    return getattr(module(module_name), name)


def get_globals(module_name: str | None) -> dict[str, Any]:
    """Return the live globals of the module `module_name`, or for None the user namespace."""
    return vars(module(module_name)) if module_name else CURRENT_LOADER.get().namespace


def load_lazy_import(module_name: str, member_name: str | None, binds_submodule: bool) -> Any:
    """Return an unresolved lazy import."""
    return declare_lazy_import(LazyImport(module_name, member_name, binds_submodule))


def load_sentinel(token: str, name: str, module_name: str, text: str) -> Any:
    """Return the sentinel that `token` names. `text` is its repr."""

    def create_sentinel() -> object:
        sentinel_type = vars(builtins)["sentinel"]
        # After a restart, its cell may have been run again.
        live = CURRENT_LOADER.get().find_retained_variable(name)
        if type(live) is sentinel_type and (live.__name__, live.__module__) == (name, module_name):
            return live
        return _set_module(sentinel_type(name, repr=text), module_name)

    return resolve_token(token, create_sentinel)


def load_alias(
    token: str, name: str, module_name: str, parameters: tuple[Any, ...], value: Any, is_lazy: bool
) -> Any:
    """Return the type alias that `token` names. If `is_lazy`, `value` is its evaluator."""

    def create_alias() -> object:
        if is_lazy:
            return call_intrinsic("TYPEALIAS", (name, parameters or None, value))
        # Before Python 3.15 the module is read-only, and is taken from the caller's globals.
        create = types.FunctionType(_call.__code__, {"__name__": module_name})
        return create(vars(typing)["TypeAliasType"], name, value, type_params=parameters)

    return resolve_token(token, create_alias)


def load_type_parameter(
    token: str, kind: Any, module_name: str, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    """Return the type parameter that `token` names, which a call to `kind` created."""
    return resolve_token(token, lambda: _set_module(kind(*arguments, **options), module_name))


def load_lazy_type_parameter(
    token: str, intrinsic: str, arguments: tuple[Any, ...], evaluate_default: Any
) -> Any:
    """Return the type parameter that `token` names, which a type parameter list declared."""

    def create_parameter() -> object:
        parameter = call_intrinsic(intrinsic, *arguments)
        if evaluate_default:
            call_intrinsic("SET_TYPEPARAM_DEFAULT", parameter, evaluate_default)
        return parameter

    return resolve_token(token, create_parameter)


def defined_class(label: str) -> type:
    """Return the non-importable class that has `label`."""
    return CURRENT_LOADER.get().find_class(label)


class ClassState:
    """A class and its attributes, which are set only after every group has loaded."""

    def __init__(
        self, cls: type, names: tuple[str, ...], state: Any, setter: Callable[..., object]
    ) -> None:
        self.cls, self.names, self.state, self.setter = cls, names, state, setter

    def __reduce__(self) -> tuple[Any, ...]:
        return ClassState, (self.cls, self.names, self.state, self.setter)


def cell() -> types.CellType:
    """Return an empty closure cell."""
    return types.CellType()


def function(
    code: types.CodeType,
    module_name: str | None,
    closure: tuple[types.CellType, ...] | None,
    source: str,
) -> types.FunctionType:
    """Return a function whose globals are `get_globals(module_name)`."""
    if source:
        # Tracebacks and `??` need the source, and its cell may no longer be cached.
        lines = ["\n"] * (code.co_firstlineno - 1) + source.splitlines(keepends=True)
        name = f"<rewound {code.co_name} {zlib.crc32(''.join(lines).encode()):08x}>"
        linecache.cache[name] = (len(source), None, lines, name)
        code = _replace_filename(code, name)
    return types.FunctionType(code, get_globals(module_name), None, None, closure)


def method(kind: type, name: str, owner: object) -> types.MethodType:
    """Return the function `name` of the class `kind`, bound to `owner`."""
    return types.MethodType(getattr(kind, name), owner)


def cached(wrapped: Callable[..., Any], maxsize: int | None, typed: bool) -> object:
    """Return `wrapped` with an empty `lru_cache`."""
    return functools.lru_cache(maxsize, typed)(wrapped)


def array(data: Data, dtype: Any, shape: tuple[int, ...], order: Any, writeable: bool) -> Any:
    """Return a numpy array that owns a copy of `data`."""
    import numpy

    result = numpy.empty(shape, dtype, order)
    fill_buffer(get_byte_view(result).data, data)
    result.flags.writeable = writeable
    return result


def view(
    root: Any,
    dtype: Any,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    offset: int,
    writeable: bool,
) -> Any:
    """Return a numpy view of `root` that starts `offset` bytes into it."""
    import numpy

    if dtype.hasobject:
        start = root.ravel("K")[offset // dtype.itemsize :]
        return numpy.lib.stride_tricks.as_strided(start, shape, strides, writeable=writeable)
    # An array can be made read-only after a writeable view of it was taken.
    is_unlocked = writeable and root.flags.owndata and not root.flags.writeable
    if is_unlocked:
        root.flags.writeable = True
    result = numpy.ndarray(shape, dtype, root, offset, strides)
    if is_unlocked:
        root.flags.writeable = False
    if not writeable:
        result.flags.writeable = False
    return result


def frame(columns: tuple[Data, ...], rest: Data) -> Any:
    """Return a DataFrame. `rest` holds its index, column labels, attrs and flags."""
    import pandas

    index, labels, attrs, duplicates = apart(rest)
    live = CURRENT_LOADER.get().get_reusable_columns(len(index))
    series = [live[data].copy(deep=False) if data in live else apart(data) for data in columns]
    result = pandas.DataFrame(dict(enumerate(series)), copy=False)
    result.index, result.columns, result.attrs = index, labels, attrs
    result.flags.allows_duplicate_labels = duplicates
    return result


def arrow_buffer(data: Data) -> Any:
    """Return an Arrow buffer with a copy of `data`."""
    import pyarrow

    buffer = pyarrow.allocate_buffer(_get_length(data))
    fill_buffer(memoryview(buffer).cast("B"), data)
    return buffer


def storage(data: Data, device: str) -> Any:
    """Return an untyped torch storage on `device` with a copy of `data`."""
    import torch

    tensor = torch.empty(_get_length(data), dtype=torch.uint8, device="cpu")
    fill_buffer(view_memory(tensor.data_ptr(), len(tensor), tensor), data)
    return tensor.to(device).untyped_storage()


def storage_in_array(root: Any, offset: int, length: int) -> Any:
    """Return an untyped torch storage that shares memory with the numpy array `root`."""
    import torch

    return torch.from_numpy(get_byte_view(root)[offset : offset + length]).untyped_storage()


def typed_storage(untyped: Any, dtype: Any) -> Any:
    """Return a typed torch storage that wraps `untyped`."""
    import torch

    return torch.storage.TypedStorage(wrap_storage=untyped, dtype=dtype)


def array_in_tensor(tensor: Any) -> Any:
    """Return a numpy array that shares memory with `tensor`."""
    return tensor.detach().numpy()


def get_byte_view(contiguous: Any) -> Any:
    """Return the memory of a contiguous numpy array as a flat array of bytes."""
    return contiguous.ravel("K").view("u1")


def fill_buffer(target: memoryview, data: Data) -> None:
    """Copy `data` into `target`, which has the same length."""
    if isinstance(data, str):
        CURRENT_LOADER.get().source.read_into(target, data)
    elif data:
        target[:] = data


def view_memory(address: int, length: int, owner: object) -> memoryview:
    """Return a view of `length` bytes at `address` that keeps `owner` alive."""
    memory: Any = (ctypes.c_char * length).from_address(address)
    memory.owner = owner
    return memoryview(memory).cast("B")


def _call(target: Callable[..., object], *arguments: object, **keywords: object) -> object:
    return target(*arguments, **keywords)


def _set_module(value: object, module_name: str) -> object:
    value.__module__ = module_name
    return value


def _get_length(data: Data) -> int:
    return len(data) if isinstance(data, bytes) else get_extent_length(data)


def _replace_filename(code: types.CodeType, name: str) -> types.CodeType:
    constants = (
        _replace_filename(c, name) if isinstance(c, types.CodeType) else c for c in code.co_consts
    )
    return code.replace(co_filename=name, co_consts=tuple(constants))
