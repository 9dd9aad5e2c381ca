"""Reducers for sentinels, `type` aliases and type parameters, which Python pickles by name.

A name in `__main__` is unbound after a restart, and may be bound to another object before one.
"""

from __future__ import annotations

import dis
import gc
import sys
import types
from typing import Any

from . import rebuild
from .deferred_annotations import CLASS_SCOPE, get_storable_closure
from .introspection import MAIN_MODULE, get_instance_dict
from .pickler import Reducer, VariablePickler
from .singletons import get_token


def _is_importable(value: Any) -> bool:
    module = value.__module__
    return (
        module != MAIN_MODULE
        and get_instance_dict(sys.modules.get(module)).get(value.__name__) is value
    )


def _reduce_sentinel(pickler: VariablePickler, sentinel: Any) -> Any:
    if _is_importable(sentinel):
        return NotImplemented
    arguments = (sentinel.__name__, sentinel.__module__, repr(sentinel))
    return rebuild.load_sentinel, (get_token(sentinel), *arguments)


def _reduce_alias(pickler: VariablePickler, alias: Any) -> Any:
    if _is_importable(alias):
        return NotImplemented
    evaluators = _find_evaluators(pickler, alias)
    value = evaluators[0] if evaluators else alias.__value__
    arguments = (alias.__name__, alias.__module__, alias.__type_params__, value, bool(evaluators))
    return rebuild.load_alias, (get_token(alias), *arguments)


def _reduce_type_parameter(pickler: VariablePickler, parameter: Any) -> Any:
    if _is_importable(parameter):
        return NotImplemented
    token, kind, name = get_token(parameter), type(parameter), parameter.__name__
    has_default = sys.version_info >= (3, 13) and parameter.has_default()
    if parameter.__module__ == "typing":  # It was declared in a type parameter list.
        evaluators = _find_evaluators(pickler, parameter)
        default = evaluators.pop() if has_default else None
        intrinsic = kind.__name__.upper()
        if evaluators:
            intrinsic += "_WITH_CONSTRAINTS" if _returns_tuple(evaluators[0]) else "_WITH_BOUND"
        return rebuild.load_lazy_type_parameter, (token, intrinsic, (name, *evaluators), default)
    keywords = ("bound", "covariant", "contravariant", "infer_variance")
    options = {key: value for key in keywords if (value := getattr(parameter, f"__{key}__", None))}
    if has_default:
        options["default"] = parameter.__default__
    arguments = (name, *getattr(parameter, "__constraints__", ()))
    return rebuild.load_type_parameter, (token, kind, parameter.__module__, arguments, options)


def _find_evaluators(pickler: VariablePickler, owner: Any) -> list[Any]:
    """Return the functions that compute `owner`'s value, or its bound and then its default."""
    if sys.version_info >= (3, 14):
        parts = ("value", "bound", "constraints", "default")
        candidates = [getattr(owner, f"evaluate_{part}", None) for part in parts]
    else:
        candidates = gc.get_referents(owner)
    evaluators = [
        candidate
        for candidate in candidates
        if type(candidate) is types.FunctionType and candidate.__name__ == owner.__name__
    ]
    for evaluator in evaluators:
        cells = get_storable_closure(pickler, evaluator) or ()
        names = evaluator.__code__.co_freevars
        scopes = (cell.cell_contents for name, cell in zip(names, cells) if name == CLASS_SCOPE)
        internals = (evaluator, evaluator.__annotations__, cells, *cells, *scopes)
        pickler.constant_ids.update(map(id, internals))
    return evaluators


def _returns_tuple(evaluator: types.FunctionType) -> bool:
    """The compiler treats a tuple display as constraints, and any other expression as a bound."""
    instructions = dis.get_instructions(evaluator)
    *_, last = (item for item in instructions if item.opname != "RETURN_VALUE")
    return last.opname == "BUILD_TUPLE" or ("CONST" in last.opname and type(last.argval) is tuple)


REDUCERS: dict[str, Reducer] = {
    "typing.ParamSpecArgs": lambda _, value: (getattr, (value.__origin__, "args")),
    "typing.ParamSpecKwargs": lambda _, value: (getattr, (value.__origin__, "kwargs")),
}
if sys.version_info >= (3, 12):
    REDUCERS |= {
        "builtins.sentinel": _reduce_sentinel,
        "typing.TypeAliasType": _reduce_alias,
        "typing.TypeVar": _reduce_type_parameter,
        "typing.TypeVarTuple": _reduce_type_parameter,
        "typing.ParamSpec": _reduce_type_parameter,
    }
