"""Deferred annotations (Python 3.14 and later), stored without being evaluated.

A function or class is stored with its `__annotate__` function. The evaluated annotations are a
cache, so reading `__annotations__` does not change what is stored. Editing them in place does.
"""

from __future__ import annotations

import dis
import gc
import sys
import types
from typing import Any
from weakref import WeakKeyDictionary

from . import rebuild
from .introspection import MAIN_MODULE, get_instance_dict
from .pickler import ReducedCall, Reducer, VariablePickler

ARE_DEFERRED = sys.version_info >= (3, 14)
# The free variable through which an annotation scope reads the names of a class body.
CLASS_SCOPE = "__classdict__"
# By annotate function and cache id, the keys and value ids that a capture first saw unedited.
_ORIGINAL_ITEMS: WeakKeyDictionary[Any, dict[int, object]] = WeakKeyDictionary()


def get_function_annotation_state(function: Any) -> tuple[str, object]:
    """Return the name and value of the attribute that provides `function`'s annotations."""
    if ARE_DEFERRED and function.__annotate__ is not None:
        # Reading `__annotations__` would fill the cache, which has no attribute of its own.
        others = (
            function.__globals__,
            function.__builtins__,
            function.__kwdefaults__,
            vars(function),
        )
        caches = (
            part
            for part in gc.get_referents(function)
            if type(part) is dict and not any(part is other for other in others)
        )
        if not _is_edited(next(caches, None), function.__annotate__):
            return "__annotate__", function.__annotate__
    return "__annotations__", function.__annotations__


def get_class_annotation_state(cls: type) -> dict[str, Any]:
    """Return the attributes to assign to a rebuilt `cls` to give it its annotations."""
    members = vars(cls)
    if annotations := members.get("__annotations__"):
        return {"__annotations__": annotations}
    annotate, annotations = members.get("__annotate_func__"), members.get("__annotations_cache__")
    if annotate and not _is_edited(annotations, annotate):
        return {"__annotate__": annotate}
    # Assigning `__annotations__` removes the annotate function and fills only the cache.
    return {"__annotations__": annotations} if annotations else {}


def _is_edited(cache: dict[str, Any] | None, annotate: Any) -> bool:
    """Return whether `cache` is no longer the result of a cell's function `annotate`."""
    is_compiled = type(annotate) is types.FunctionType and annotate.__name__ == "__annotate__"
    if cache is None or not is_compiled or annotate.__globals__.get("__name__") != MAIN_MODULE:
        return False
    items = [(key, id(value)) for key, value in cache.items()]
    originals = _ORIGINAL_ITEMS.setdefault(annotate, {})
    if id(cache) not in originals:
        originals[id(cache)] = items if _matches_code(cache, annotate) else None
    return originals[id(cache)] != items


def _matches_code(cache: dict[str, Any], annotate: Any) -> bool:
    """Compare the keys of `cache`, and each annotation that is a global's name, with the code."""
    scope = {**annotate.__builtins__, **annotate.__globals__}
    instructions, keys = list(dis.get_instructions(annotate)), list(cache)
    for key, value, following, last in zip(*(instructions[start:] for start in range(4))):
        # The lowest bit of the argument marks a global that is called.
        is_name = value.opname == "LOAD_GLOBAL" and not (value.arg or 0) & 1
        is_whole = following.opname == "BUILD_MAP" or (
            following.argval in keys and last.opname.startswith("LOAD_")
        )
        is_checked = key.opname == "LOAD_CONST" and key.argval in keys and is_name and is_whole
        if is_checked and value.argval in scope and cache[key.argval] is not scope[value.argval]:
            return False
    return all(key in annotate.__code__.co_consts for key in cache)


def get_annotation_signature(cls: type) -> object:
    """Return a value that differs between classes whose annotations were written differently."""
    state = get_class_annotation_state(cls)
    if type(annotate := state.get("__annotate__")) is types.FunctionType:
        code = annotate.__code__
        return code.co_names, [value for value in code.co_consts if type(value) is str]
    return list(state.get("__annotations__", ()))


def get_storable_closure(
    pickler: VariablePickler, function: Any
) -> tuple[types.CellType, ...] | None:
    """Return `function`'s closure, with a class scope reduced to the names that it reads.

    The class scope is the class's internal dictionary, which also holds caches and C descriptors.
    """
    code = function.__code__
    closure: tuple[types.CellType, ...] | None = function.__closure__
    if CLASS_SCOPE not in code.co_freevars:
        return closure

    def filter_closure() -> tuple[types.CellType, ...]:
        cells = dict(zip(code.co_freevars, function.__closure__))
        scope = cells[CLASS_SCOPE].cell_contents
        names = (*code.co_names, *code.co_freevars)
        cells[CLASS_SCOPE] = types.CellType({name: scope[name] for name in names if name in scope})
        return tuple(cells.values())

    # A recursive definition reaches the function again, and must find the same cell in the memo.
    key = ("closure", id(function))
    filtered: tuple[types.CellType, ...] = pickler.compute_once(key, function, filter_closure)
    return filtered


def _reduce_forward_reference(pickler: VariablePickler, reference: Any) -> Any:
    """Omit its caches, and refer to its globals instead of copying them."""
    cells = reference.__cell__
    if type(cells) is dict:
        cells = {name: cell for name, cell in cells.items() if name != CLASS_SCOPE}
    scope: Any = reference.__globals__
    if scope is pickler.context.namespace:
        scope = ReducedCall(rebuild.get_globals, (None,))
    elif (
        scope and get_instance_dict(sys.modules.get(module_name := scope.get("__name__"))) is scope
    ):
        scope = ReducedCall(rebuild.get_globals, (module_name,))
    names = ("__forward_is_argument__", "__forward_is_class__", "__forward_module__")
    state = (
        *((name, getattr(reference, name, None)) for name in names),
        ("__owner__", reference.__owner__),
        ("__extra_names__", reference.__extra_names__),
        ("__cell__", cells),
        ("__globals__", scope),
    )
    return type(reference), (reference.__forward_arg__,), state, None, None, rebuild.assign


REDUCERS: dict[str, Reducer] = {"annotationlib.ForwardRef": _reduce_forward_reference}
