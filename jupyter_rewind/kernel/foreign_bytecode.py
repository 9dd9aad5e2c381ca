"""Loading pickles that hold another Python version's bytecode, which would crash this one.

Stored code objects are never built: a function is compiled from its stored source. If it has none,
a `Placeholder` takes its position, so that the rest of the pickle loads. No value that holds a
placeholder is ever bound.
"""

from __future__ import annotations

import gc
import pickle
import types
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, Callable

from . import rebuild
from .definitions import get_source
from .errors import CoverageError
from .generated_methods import regenerate_methods
from .handles import get_handle_kind
from .introspection import get_instance_dict
from .protocol import PACKAGE
from .recompilation import StoredCode, compile_function

_CLOUDPICKLE = f"{PACKAGE}.cloudpickle"
_FUNCTION_BUILDERS = {(_CLOUDPICKLE, "_make_function"), (_CLOUDPICKLE, "_function_setstate")}
_LAYOUT_ATTRIBUTES = ("_fields", "__slots__", "__dataclass_fields__")
# The default pickler rejects these, or looks them up by name.
_WRAPPER_TYPES = (
    *(types.FunctionType, types.CellType, types.MappingProxyType, type(lru_cache(id))),
    *(classmethod, staticmethod, property),
)
_TYPE_MODULES = ("typing", "annotationlib", "enum")
_WRAPPED_ATTRIBUTES = ("__func__", "fget", "func", "__wrapped__")


class ForeignBytecodeError(CoverageError):
    """A value cannot be rebuilt without another Python version's bytecode."""

    def __init__(self) -> None:
        super().__init__(
            "it holds code that another version of Python compiled; run the cells that define "
            "its functions and classes, then restore again"
        )


class _PlaceholderType(type):
    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return cls()


class Placeholder(metaclass=_PlaceholderType):
    """Accepts every operation that a pickle applies to a class, a function or an instance."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        self.arguments = arguments

    def __new__(cls, *arguments: Any, **keywords: Any) -> Placeholder:
        return super().__new__(cls)

    def __call__(self, *arguments: Any, **keywords: Any) -> Placeholder:
        return self

    __setstate__ = __setitem__ = append = extend = add = __call__


class _ForeignCode(Placeholder):
    """Takes the position of a code object, and keeps the arguments that would build it."""

    is_replaced = False

    def list_nested(self) -> list[_ForeignCode]:
        return [constant for constant in self.arguments[7] if type(constant) is _ForeignCode]

    def parse_arguments(self) -> StoredCode:
        nested = [code.parse_arguments() for code in self.list_nested()]
        return StoredCode.from_arguments(self.arguments, nested)


class ForeignCodeAdapter:
    """Replaces the globals of a pickle that would build a code object or use one."""

    def __init__(self) -> None:
        self.placeholder_count = 0
        """It changes whenever a load leaves a placeholder behind."""

    def get_placeholder(self) -> type:
        """Count and return `Placeholder`."""
        self.placeholder_count += 1
        return Placeholder

    def adapt_global(self, module: str, name: str, found: Any) -> Any:
        """Return the object to use for `found`, which is the global `name` of `module`."""
        if (module, name) in _FUNCTION_BUILDERS:
            return self.get_placeholder()
        if (module, name) == (rebuild.__name__, "function"):
            return partial(self._build_function, found)
        if (module, name) == (_CLOUDPICKLE, "_builtin_type"):
            return lambda type_name: self.adapt_global("", "", found(type_name))
        return self._create_code if found is types.CodeType else found

    def complete_class(self, cls: type, attributes: dict[str, Any]) -> bool:
        """Regenerate what has no source in `attributes`. Return whether `cls` can have them."""
        if cls is Placeholder:
            return False
        with suppress(Exception):  # Its placeholders then remain.
            if any(map(_is_sourceless, attributes.values())):
                regenerate_methods(cls, attributes, _is_sourceless)
            if issubclass(cls, tuple) and type(attributes.get("__annotate__")) is Placeholder:
                # `typing.NamedTuple` wraps the class's own function in one that checks the types.
                cells = attributes["__annotate__"].arguments[2]
                [attributes["__annotate__"]] = (
                    c.cell_contents for c in cells if type(c.cell_contents) is types.FunctionType
                )
        return not may_hold_placeholder(attributes)

    def _create_code(self, *arguments: Any) -> _ForeignCode:
        self.placeholder_count += 1
        return _ForeignCode(*arguments)

    def _build_function(
        self, build: Callable[..., Any], code: Any, module: str | None, closure: Any, source: str
    ) -> object:
        compiled = compile_function(code.parse_arguments(), source, closure) if source else None
        if compiled is None:
            return self.get_placeholder()(code, module, closure, source)
        pending = [code]
        for replaced in pending:
            self.placeholder_count -= not replaced.is_replaced
            replaced.is_replaced = True
            pending += replaced.list_nested()
        return build(compiled[0], module, compiled[1], source)


def _is_sourceless(member: Any) -> bool:
    """Return whether `member` is the placeholder of a method that no cell defined."""
    if type(member) in (classmethod, staticmethod):
        member = member.__func__
    return type(member) is Placeholder and not _get_method_sources({"method": member})


class _PlaceholderFinder(pickle.Pickler):
    """Pickling reaches what the garbage collector does not, such as an object array's items."""

    def __init__(self) -> None:
        sink = types.SimpleNamespace(write=id)
        super().__init__(sink, 5, buffer_callback=lambda buffer: None)
        self._visited_ids: set[int] = set()

    def persistent_id(self, value: Any) -> object:
        kind = type(value)
        if value is Placeholder or issubclass(kind, Placeholder):
            raise ForeignBytecodeError
        if kind in _WRAPPER_TYPES:
            is_new = id(value) not in self._visited_ids
            self._visited_ids.add(id(value))
            return _list_parts(value) if is_new else ""
        is_opaque = issubclass(kind, (type, types.ModuleType)) or kind.__module__ in _TYPE_MODULES
        return "" if is_opaque or get_handle_kind(kind) else None


def _list_parts(wrapper: Any) -> list[object]:
    """Return what an instance of `_WRAPPER_TYPES` holds, other than a function's code and scope."""
    if type(wrapper) is not types.FunctionType:
        return gc.get_referents(wrapper)
    if wrapper.__globals__ is not rebuild.get_globals(None):
        return []
    names = ("__closure__", "__defaults__", "__kwdefaults__", "__dict__", "__annotate__")
    return [getattr(wrapper, name, None) for name in names]


def may_hold_placeholder(value: object) -> bool:
    """Return False only if all of `value` was traversed and no placeholder was found."""
    with suppress(Exception):
        _PlaceholderFinder().dump(value)
        return False
    return True


def matches_definition(cls: type, arguments: tuple[Any, ...], stored: dict[str, Any]) -> bool:
    """Return whether the live `cls` has the bases, fields and method sources of a stored class.

    `arguments` would build the stored class, and `stored` has its attributes.
    """
    live = dict(vars(cls))
    if type(arguments[0]) is tuple:  # An enum: its bases, name, qualified name and members.
        members = {name: member.value for name, member in live.get("_member_map_", {}).items()}
        has_same_layout = cls.__bases__ == arguments[0] and arguments[3].items() <= members.items()
    else:
        stored = {**arguments[3], **stored}
        bases = live.get("__orig_bases__", cls.__bases__)
        has_same_layout = _get_names(bases) == _get_names(arguments[2]) and all(
            tuple(live.get(name, ())) == tuple(stored.get(name, ())) for name in _LAYOUT_ATTRIBUTES
        )
    return has_same_layout and _get_method_sources(live) == _get_method_sources(stored)


def _get_names(bases: tuple[Any, ...]) -> list[object]:
    return [getattr(base, "__name__", None) for base in bases]


def _get_method_sources(members: dict[str, Any]) -> dict[str, str]:
    """Return the source of each method that a cell defined. Generated methods have none."""
    sources = {}
    for name, member in members.items():
        for wrapped in _WRAPPED_ATTRIBUTES:
            member = member if type(member) is Placeholder else getattr(member, wrapped, member)
        while type(member) is Placeholder and "__wrapped__" in vars(member):
            member = vars(member)["__wrapped__"]
        if type(member) is Placeholder:
            sources[name] = (*get_instance_dict(member).get("arguments", ()), None, None, None, "")[
                3
            ]
        elif type(member) is types.FunctionType and member.__globals__ is rebuild.get_globals(None):
            sources[name] = get_source(member.__code__)
    return {n: text.strip() for n, text in sources.items() if text and "__annotate" not in n}
