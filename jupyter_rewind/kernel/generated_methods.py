"""Generates the methods of a dataclass or a named tuple again. They have no source to compile."""

from __future__ import annotations

import collections
import dataclasses
import inspect
from contextlib import suppress
from typing import Any, Callable

_FIELD_OPTIONS = ("default", "default_factory", "init", "repr", "hash", "compare", "kw_only")
_CLASS_OPTIONS = ("init", "repr", "eq", "order", "unsafe_hash", "frozen", "match_args")
_TUPLE_METHODS = (
    "__new__",
    "__repr__",
    "__getnewargs__",
    "__replace__",
    "_make",
    "_replace",
    "_asdict",
)
_DATACLASS_METHODS = (
    *("__init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__"),
    *("__lt__", "__le__", "__gt__", "__ge__"),
)


def regenerate_methods(
    cls: type, attributes: dict[str, Any], is_generated: Callable[[object], bool]
) -> None:
    """Replace each of the stored `attributes` of `cls` that `is_generated`, if it is possible."""
    names: tuple[str, ...]
    if "__dataclass_fields__" in attributes:
        template, names = _create_dataclass(cls, attributes), _DATACLASS_METHODS
        for name in ("__dataclass_fields__", "__dataclass_params__"):
            attributes[name] = vars(template)[name]  # Each version adds slots to these objects.
    elif issubclass(cls, tuple) and "_field_defaults" in attributes:
        defaults = attributes["_field_defaults"].values()
        create_tuple_class: Any = collections.namedtuple
        fields = attributes["_fields"]
        template = create_tuple_class(cls.__name__, fields, rename=True, defaults=defaults)
        names = _TUPLE_METHODS
    else:
        return
    for name in names:
        if name in attributes and name in vars(template) and is_generated(attributes[name]):
            attributes[name] = method = vars(template)[name]
            for cell in getattr(method, "__closure__", None) or ():
                with suppress(ValueError):
                    if cell.cell_contents is template:
                        cell.cell_contents = cls


def _create_dataclass(cls: type, attributes: dict[str, Any]) -> type:
    """Return a dataclass with no base and no hook, but the stored fields and options."""
    annotations: dict[str, Any] = {}
    members: dict[str, Any] = {"__annotations__": annotations, "__module__": cls.__module__}
    if "__post_init__" in attributes or hasattr(cls, "__post_init__"):
        members["__post_init__"] = None
    stored_fields = attributes["__dataclass_fields__"]
    for name, field in stored_fields.items():
        annotations[name] = field.type
        options = _read_options(field, _FIELD_OPTIONS, dataclasses.field)
        members[name] = dataclasses.field(metadata=dict(field.metadata), **options)
    options = _read_options(
        attributes["__dataclass_params__"], _CLASS_OPTIONS, dataclasses.dataclass
    )
    if "__slots__" in vars(cls) and "slots" in inspect.signature(dataclasses.dataclass).parameters:
        options["slots"] = True
    template: Any = dataclasses.dataclass(**options)(type(cls.__name__, (), members))
    # A string annotation such as "ClassVar[int]" is resolved among globals that may be absent.
    if any(
        f._field_type is not stored_fields[f.name]._field_type
        for f in template.__dataclass_fields__.values()
    ):
        raise TypeError("a field has another kind")
    return template  # type: ignore[no-any-return]


def _read_options(source: object, names: tuple[str, ...], function: Any) -> dict[str, Any]:
    """Return the attributes `names` that `source` has and `function` accepts."""
    accepted = inspect.signature(function).parameters
    return {n: getattr(source, n) for n in names if n in accepted and hasattr(source, n)}
