"""Reducers for numpy, Arrow and torch that hash data without copying it and preserve views."""

from __future__ import annotations

import mmap
import sys
from collections.abc import Iterator
from typing import Any

from . import rebuild, rebuild_arrays, rebuild_instances
from .budget import TextEncoding
from .chunks import CHUNK_BYTES
from .class_members import find_slots, read_slots
from .handles import LiveHandleError
from .instances import PROTOCOL, find_instance_reducer
from .introspection import SCALAR_TYPES, get_instance_dict, get_lineage
from .memory_maps import MemoryMaps
from .pickler import INLINE_BYTES, ReducedCall, Reducer, VariablePickler
from .segments import SEGMENT_LENGTH

# A row of this size is a DataFrame column. Each starts a chunk, so its offset does not matter.
_COLUMN_BYTES = 64 << 10
_NUMBER_KINDS = "biufc"
_TEXT_ENCODINGS: dict[str, TextEncoding] = {"U": "wide", "S": "narrow"}


def get_root_array(array: Any) -> Any:
    """Return the array that owns the memory of `array`."""
    ndarray = sys.modules["numpy"].ndarray
    while True:
        base = array.base
        if type(base).__name__ == "DummyArray":  # `as_strided` inserts this wrapper.
            base = base.base
        if not isinstance(base, ndarray):
            return array
        array = base


def _get_address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def _is_contiguous(array: Any) -> bool:
    return bool(array.flags.c_contiguous or array.flags.f_contiguous)


def _get_plain_view(array: Any) -> Any:
    """Return `array` as an `ndarray`, which has none of a subclass's overrides."""
    ndarray = sys.modules["numpy"].ndarray
    return array if type(array) is ndarray else ndarray.view(array, ndarray)


def _has_own_reducer(kind: type) -> bool:
    """Return whether the `ndarray` subclass `kind` defines how it is pickled."""
    methods = ("__reduce__", "__reduce_ex__", "__setstate__")
    return any(
        base.__name__ not in ("ndarray", "MaskedArray", "object")
        and not vars(base).keys().isdisjoint(methods)
        for base in kind.__mro__
    )


def _reduce_array(pickler: VariablePickler, array: Any) -> Any:
    """Shortcut `_reduce_any_array` for small arrays of numbers. A figure has a thousand."""
    if type(array) is sys.modules["numpy"].ndarray and array.base is None:
        dtype, flags = array.dtype, array.flags
        if dtype.kind in _NUMBER_KINDS and 0 < array.nbytes < INLINE_BYTES and flags.c_contiguous:
            if pickler.copy_views:
                pickler.dependencies.copied_array_ids.add(id(array))
            else:
                pickler.root_arrays.add(id(array))
            writeable = flags.writeable or pickler.copy_views
            return rebuild.array, (array.tobytes(), dtype, array.shape, "C", writeable)
    return _reduce_any_array(pickler, array)


def _reduce_any_array(pickler: VariablePickler, array: Any) -> Any:
    root, kind, plain = get_root_array(array), type(array), _get_plain_view(array)
    owner = root.base.obj if type(root.base) is memoryview else root.base
    if isinstance(owner, mmap.mmap):
        raise LiveHandleError("a memory map")
    if plain is not array and _has_own_reducer(kind):
        pickler.budget.check_limits(plain.nbytes)
        reducer = find_instance_reducer(kind)
        return reducer(pickler, array) if reducer else NotImplemented
    dtype = plain.dtype
    # pandas marks shared arrays read-only, and the loaded copy is not shared.
    writeable = plain.flags.writeable or pickler.copy_views
    is_view = not pickler.copy_views and root is not array and _can_view(root, plain)
    if pickler.copy_views:
        pickler.dependencies.copied_array_ids.add(id(root))
    elif root is array:
        pickler.root_arrays.add(id(array))
    if not is_view and (dtype.hasobject or not plain.nbytes):
        pickler.budget.check_limits(plain.nbytes)
        if plain is array and dtype.kind == "O" and (slices := _store_scalars(pickler, array)):
            arguments = (slices, array.shape, _get_order(array), writeable)
            return rebuild_arrays.create_object_array, arguments
        if pickler.copy_views and dtype.kind == "O":
            pickler.context.add_frame_items(plain.flat)
        if plain is array and writeable:
            return NotImplemented
        constructor, (_, *layout), state = plain.__reduce__()
        parts = (state, writeable, *_read_attributes(array))
        setter = rebuild_arrays.set_array_state
        return constructor, (kind, *layout), parts, None, None, setter
    if plain is not array:
        reduced: tuple[Any, ...] = (
            (rebuild_arrays.view_array, (kind, plain))
            if is_view
            else (rebuild_arrays.create_array, (kind, *_store_array(pickler, array), writeable))
        )
        parts = (None, None, *_read_attributes(array))
        return (*reduced, parts, None, None, rebuild_instances.replace_state)
    if is_view:
        offset = _get_address(array) - _get_address(_get_plain_view(root))
        return rebuild.view, (root, dtype, array.shape, array.strides, offset, writeable)
    if not pickler.copy_views and root is array and "torch.Tensor" in get_lineage(type(owner)):
        return rebuild.array_in_tensor, (owner,)
    return rebuild.array, (*_store_array(pickler, array), writeable)


def _can_view(root: Any, plain: Any) -> bool:
    """Return whether the array `plain` can be rebuilt as a view of the loaded `root`."""
    memory = _get_plain_view(root)
    if not plain.nbytes or not _is_contiguous(memory):
        return False
    if plain.dtype.hasobject or memory.dtype.hasobject:
        return bool(memory is root and plain.dtype == memory.dtype == object)
    return memory is root or not _has_own_reducer(type(root))


def _read_attributes(array: Any) -> tuple[Any, Any]:
    """Return the attributes and the slots of an instance of an `ndarray` subclass."""
    slots = read_slots(array, find_slots(type(array).__mro__))
    return get_instance_dict(array) or None, slots or None


def _get_order(array: Any) -> str:
    return "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"


def _store_scalars(pickler: VariablePickler, array: Any) -> tuple[rebuild.Data, ...] | None:
    """Pickle a long array of scalars in slices, since a large memo delays preemption."""

    def iter_slices() -> Iterator[list[object]]:
        flat = (array.T if _get_order(array) == "F" else array).flat
        for start in range(0, array.size, SEGMENT_LENGTH):
            pickler.budget.check_limits()
            yield flat[start : start + SEGMENT_LENGTH].tolist()

    def read_data() -> tuple[rebuild.Data, ...] | None:
        if not all(SCALAR_TYPES.issuperset(map(type, items)) for items in iter_slices()):
            return None
        return tuple(map(pickler.pickle_separately, iter_slices()))

    if array.size <= 2 * SEGMENT_LENGTH:
        return None
    slices: tuple[rebuild.Data, ...] | None = pickler.compute_once(id(array), array, read_data)
    return slices


def _store_array(pickler: VariablePickler, array: Any) -> tuple[rebuild.Data, Any, Any, str]:
    """Return the data, dtype, shape and order of a copy of `array`."""
    plain = _get_plain_view(array)
    order = _get_order(plain)

    def read_data() -> rebuild.Data:
        runs = _iter_byte_runs(plain.T if order == "F" else plain)
        return pickler.store_bytes(runs, plain.nbytes, _TEXT_ENCODINGS.get(plain.dtype.kind, "no"))

    is_small = plain.nbytes < INLINE_BYTES
    data = read_data() if is_small else pickler.compute_once(id(array), array, read_data)
    return data, plain.dtype, plain.shape, order


def _iter_byte_runs(array: Any) -> Iterator[memoryview]:
    """Yield the bytes of `array` in C order, copying only non-contiguous data."""
    row_bytes = array.nbytes // len(array) if array.ndim else array.nbytes
    if array.ndim > 1 and row_bytes >= _COLUMN_BYTES:
        for row in array:
            yield from _iter_byte_runs(row)
    elif array.flags.c_contiguous:
        yield rebuild.get_byte_view(array).data
    else:
        step = max(1, CHUNK_BYTES // row_bytes)
        for start in range(0, len(array), step):
            yield rebuild.get_byte_view(array[start : start + step].copy("C")).data


def _reduce_arrow_buffer(pickler: VariablePickler, buffer: Any) -> Any:
    if buffer.size < INLINE_BYTES:
        return rebuild.arrow_buffer, (buffer.to_pybytes(),)
    if pickler.compute_once("memory maps", None, MemoryMaps).is_file_backed(buffer.address):
        raise LiveHandleError("a memory map")

    def read_data() -> rebuild.Data:
        return pickler.store_bytes([memoryview(buffer).cast("B")], buffer.size, "narrow")

    # Slices of one array have the same buffers.
    return rebuild.arrow_buffer, (
        pickler.compute_once((buffer.address, buffer.size), buffer, read_data),
    )


def _reduce_tensor(pickler: VariablePickler, tensor: Any) -> Any:
    reduced = tensor.__reduce_ex__(PROTOCOL)
    if tensor.grad_fn is not None:
        pickler.add_caveat("without its autograd graph")
    if len(reduced) == 2 and tensor.is_leaf and tensor.grad is not None:
        return (*reduced, (("grad", tensor.grad),), None, None, rebuild.assign)
    return reduced


def _reduce_typed_storage(pickler: VariablePickler, storage: Any) -> Any:
    return rebuild.typed_storage, (storage.untyped(), storage.dtype)


def _reduce_storage(pickler: VariablePickler, storage: Any) -> Any:
    size, address, device = storage.nbytes(), storage.data_ptr(), str(storage.device)

    def read_data() -> ReducedCall:
        if device == "cpu" and not storage.resizable():
            for root in pickler.compute_once("arrays", None, lambda: _list_root_arrays(pickler)):
                if 0 <= (offset := address - _get_address(root)) <= root.nbytes - size:
                    return ReducedCall(rebuild.storage_in_array, (root, offset, size))
        pickler.budget.check_limits(size)
        cpu_storage = storage.cpu()
        runs = [rebuild.view_memory(cpu_storage.data_ptr(), size, cpu_storage)] if size else []
        return ReducedCall(rebuild.storage, (pickler.store_bytes(runs, size, "no"), device))

    # Tensors that share memory share this cached object, which puts them in one group.
    key = ("storage", device, address or id(storage), size)
    return rebuild.same, (pickler.compute_once(key, storage, read_data),)


def _list_root_arrays(pickler: VariablePickler) -> list[Any]:
    """Return the variables' arrays that may have been passed to `torch.from_numpy`."""
    ndarray = getattr(sys.modules.get("numpy"), "ndarray", None)
    roots = (
        get_root_array(v) for v in list(pickler.context.namespace.values()) if type(v) is ndarray
    )
    return [root for root in roots if root.base is None and _is_contiguous(root)]


REDUCERS: dict[str, Reducer] = {
    "numpy.ndarray": _reduce_array,
    "pyarrow.Buffer": _reduce_arrow_buffer,
    "torch.Tensor": _reduce_tensor,
    "torch.TypedStorage": _reduce_typed_storage,
    "torch.UntypedStorage": _reduce_storage,
}
