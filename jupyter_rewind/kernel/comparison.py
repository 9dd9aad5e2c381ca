"""Compares two pickles by what they describe, without calling anything that they name.

The pickles of equal values can differ: in the order of a set, in which strings are one object, and
in a library's private state. Those differences are ignored.
"""

from __future__ import annotations

import enum
import operator
import pickle
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import IO, Any, Callable

from .introspection import MAIN_MODULE, SCALAR_TYPES, is_user_module
from .nans import NAN_MODULES

Opener = Callable[[Any], IO[bytes]]
"""Returns the content of a `rebuild.Data` as a file."""

# The private arrays of these hold a value's data. Those of other libraries can hold addresses.
_DATA_PACKAGES = ("pandas", "numpy", "scipy.sparse", "rebuild")
# It keys its state by id, and attaches a loaded figure to the running backend.
UNCOMPARED_PACKAGE = "matplotlib"
_ARRAY_BUILDERS = ("array", "create_array", "storage")
_SEPARATE_LOADERS = ("apart", "frame", "create_object_array")
_SEGMENT_OPERATORS: dict[str, Any] = {
    "iadd": operator.iadd,
    "ior": operator.ior,
    "getitem": operator.getitem,
}


class _Scope(enum.IntEnum):
    """The differences that count in one part of a value."""

    USER_OBJECTS = 0
    ARRAYS = 1
    EVERYTHING = 2


class _Node:
    """Describes the result of a call. Each global that a pickle names is a subclass."""

    module = name = ""
    arguments: tuple[Any, ...]
    items: list[Any]
    attributes: dict[Any, Any]
    state: Any

    def __new__(cls, /, *arguments: Any, **keywords: Any) -> _Node:
        node = super().__new__(cls)
        node.arguments, node.items, node.attributes, node.state = arguments, [], {}, None
        return node

    def __call__(self, *arguments: Any) -> _Node:
        return type(self)(self, *arguments)

    def __setstate__(self, state: Any) -> None:
        parts = state if type(state) is tuple and len(state) == 2 else (state,)
        if all(part is None or type(part) is dict for part in parts):
            for part in parts:
                self.attributes.update(part or {})
        else:
            self.state = state

    def __setitem__(self, key: object, value: object) -> None:
        self.items.append((key, value))

    def extend(self, items: Iterable[object]) -> None:
        self.items += items


class _DescribingUnpickler(pickle.Unpickler):
    """Loads built-in containers and scalars, and a `_Node` for every other object."""

    def __init__(self, data: Any, opener: Opener, types: dict[tuple[str, str], Any]) -> None:
        super().__init__(opener(data))
        self._opener, self._types = opener, types

    def persistent_load(self, loaded: object) -> object:
        if type(loaded) is int:
            return _get_node_type(self._types, NAN_MODULES[loaded], "nan")
        return loaded

    def find_class(self, module: str, name: str) -> Any:
        types = self._types
        if module in ("operator", "_operator") and name in _SEGMENT_OPERATORS:
            return partial(_apply_operator, self._opener, types, name)
        if "jupyter_rewind" not in module:
            return _get_node_type(types, module, name)
        builders: dict[str, Any] = {
            "defined_class": lambda label: _get_node_type(
                types, MAIN_MODULE, label.partition(":")[0]
            ),
            **dict.fromkeys(("set_state", "replace_state"), _set_parts),
            **dict.fromkeys(("set_instance_state", "assign", "set_array_state"), _set_state),
            "member": partial(_get_node_type, types),
            "_builtin_type": partial(_get_node_type, types, "types"),
            "create_instance": lambda kind, base, arguments, *_: kind(*arguments),
        }
        return builders.get(name) or _get_node_type(types, "rebuild", name)


def _get_node_type(types: dict[tuple[str, str], Any], module: str, name: str) -> Any:
    if (module, name) not in types:
        types[module, name] = type("Node", (_Node,), {"module": module, "name": name})
    return types[module, name]


def _apply_operator(opener: Opener, types: Any, name: str, left: Any, right: Any) -> Any:
    """Join the segments of a large container."""
    if type(left) not in (list, dict, set, tuple):
        return _get_node_type(types, "operator", name)(left, right)
    if isinstance(right, _Node):
        right = _DescribingUnpickler(right.arguments[0], opener, types).load()
    return _SEGMENT_OPERATORS[name](left, right)


def _set_state(node: Any, state: Any) -> None:
    if isinstance(node, _Node):
        node.__setstate__(state)


def _set_parts(node: _Node, parts: tuple[Any, Any, Any, Any]) -> None:
    """Describe `rebuild_instances.set_state` as pickle's own opcodes would be described."""
    items, state, attributes, slots = parts
    node.items += (
        zip(*items) if type(items) is tuple else [items] if type(items) is set else items or ()
    )
    node.__setstate__(state)
    node.__setstate__((None if attributes is node else attributes, slots))


class PickleComparison:
    """Compares stored pickles with those of the values that were loaded from them."""

    def __init__(
        self,
        open_stored: Opener,
        open_loaded: Opener,
        get_set_lengths: Callable[[], Collection[int]],
        *,
        is_same_format: bool,
    ) -> None:
        """Unless `is_same_format`, the stored pickles had other reducers.

        `get_set_lengths` returns the length of each set that the loaded values hold.
        """
        self._get_set_lengths = get_set_lengths
        self._openers, self._is_same_format = (open_stored, open_loaded), is_same_format
        self._types: dict[tuple[str, str], Any] = {}
        # It holds the objects, so that their ids are not reused.
        self._visited: dict[tuple[int, int], tuple[_Scope, object, object]] = {}

    def find_difference(
        self, stored: str, loaded: str, names: list[str], compared: Collection[str]
    ) -> str | None:
        """Describe the first difference among `compared`, in two extents that pickle `names`."""
        old, new = (
            _DescribingUnpickler(data, opener, self._types)
            for data, opener in zip((stored, loaded), self._openers)
        )
        scope = _Scope.EVERYTHING if self._is_same_format else _Scope.ARRAYS
        for name in names:
            pending = [(old.load(), new.load(), scope, "")]
            while pending and name in compared:
                left, right, current, attribute = pending.pop()
                children = self._compare_objects(left, right, current)
                if children is None:
                    return f"attribute {attribute!r} in {name}" if attribute else name
                for a, b, inner, key in children:
                    kind = type(a)
                    if a is not b and (kind not in SCALAR_TYPES or kind is not type(b) or a != b):
                        pending.append((a, b, inner, key or attribute))
        return None

    def _compare_objects(self, left: Any, right: Any, scope: _Scope) -> Iterable[Any] | None:
        """Return the pairs of children to compare next, or None if the objects differ."""
        kind, mismatch = type(left), None if scope is _Scope.EVERYTHING else ()
        if isinstance(left, type):
            return ()  # It is imported by name.
        if kind is not type(right):
            is_library_call = isinstance(left, _Node) and not is_user_module(left.module)
            return () if is_library_call and isinstance(right, (_Node, type)) else mismatch
        if kind in SCALAR_TYPES or kind is bytearray:
            return () if left == right or repr(left) == repr(right) else mismatch
        key = (id(left), id(right))
        if key in self._visited and self._visited[key][0] >= scope:
            return ()
        self._visited[key] = (scope, left, right)
        if isinstance(left, _Node):
            return self._compare_nodes(left, right, scope)
        if kind not in (dict, list, tuple, set, frozenset):
            return ()
        if len(left) != len(right):
            return mismatch
        if kind is dict:
            is_aligned = left.keys() == right.keys()
            pairs = (
                ((v, right[k]) for k, v in left.items())
                if is_aligned
                else _align_items(list(left.items()), list(right.items()), lambda: True)
            )
        elif kind is tuple:
            pairs = zip(left, right)
        else:
            # A list can be in the order of a set that a `__getstate__` converted.
            is_unordered = kind is not list or mismatch is not None
            pairs = _align_items(
                left, right, lambda: is_unordered or len(left) in self._get_set_lengths()
            )
        return ((a, b, scope, "") for a, b in pairs)

    def _compare_nodes(self, left: _Node, right: _Node, scope: _Scope) -> Iterable[Any] | None:
        if left.module.startswith(UNCOMPARED_PACKAGE):
            return ()
        if is_user_module(left.module):
            public = private = _Scope.EVERYTHING
            opaque = public if self._is_same_format else _Scope.USER_OBJECTS
            if self._is_same_format and not left.attributes.keys() <= right.attributes.keys():
                return None
        else:
            public, is_data = scope, left.module.startswith(_DATA_PACKAGES)
            private = opaque = min(scope, _Scope.ARRAYS if is_data else _Scope.USER_OBJECTS)
        builder = left.name if left.module == "rebuild" else None
        if builder in _ARRAY_BUILDERS and opaque and not self._is_data_equal(left, right):
            return None
        children: list[Any] = [(left.state, right.state, opaque, "")]
        if builder in _SEPARATE_LOADERS:
            children += ((*pair, opaque, "") for pair in self._load_separate(left, right))
        else:
            children.append((left.arguments, right.arguments, opaque, ""))
        is_comparable = self._is_same_format or len(left.items) == len(right.items)
        if is_comparable and (left.items or right.items):
            children.append((left.items, right.items, public, ""))
        for name, value in left.attributes.items():
            if type(name) is str and name in right.attributes:
                inner = private if name.startswith("_") else public
                children.append((value, right.attributes[name], inner, name))
            elif name in right.attributes:
                children.append((value, right.attributes[name], opaque, ""))
        return children

    def _is_data_equal(self, left: _Node, right: _Node) -> bool:
        """Compare the bytes of two arrays of one shape and order."""
        (old, *old_layout), (new, *new_layout) = (
            [argument for argument in node.arguments if type(argument) in (str, bytes, tuple)]
            for node in (left, right)
        )
        if old == new or old_layout != new_layout:
            return True
        # Another hash function gives the same bytes other refs.
        return self._read_data(0, old) == self._read_data(1, new)

    def _load_separate(self, left: _Node, right: _Node) -> Iterator[tuple[object, object]]:
        """Yield what the separate pickles of two nodes describe, unless they are identical."""
        parts = (n.arguments[:1] if n.name == "apart" else n.arguments[0] for n in (left, right))
        for old, new in zip(*parts):
            if old != new:
                yield self._load_data(0, old), self._load_data(1, new)

    def _read_data(self, side: int, data: Any) -> bytes:
        return self._openers[side](data).read()

    def _load_data(self, side: int, data: Any) -> object:
        return _DescribingUnpickler(data, self._openers[side], self._types).load()


def _align_items(
    left: Any, right: Any, can_reorder: Callable[[], bool]
) -> Iterator[tuple[Any, Any]]:
    """Pair the items of two collections of one length, in order unless they are a permutation."""
    old, new = list(map(_describe_item, left)), list(map(_describe_item, right))
    is_ordered = type(left) is list
    counts = Counter(old)
    if (is_ordered and old == new) or counts != Counter(new) or not can_reorder():
        return zip(left, right)
    by_description = dict(zip(new, right))
    return ((a, by_description[key]) for key, a in zip(old, left) if counts[key] == 1)


def _describe_item(item: Any, depth: int = 2) -> object:
    """Return a hashable summary of the scalars near the top of `item`."""
    kind = type(item)
    if kind in SCALAR_TYPES:
        return repr(item) if kind in (float, complex, bool) else item
    if depth and kind is tuple:
        return tuple(_describe_item(part, depth - 1) for part in item)
    if depth and isinstance(item, _Node) and is_user_module(item.module):
        scalars = (pair for pair in item.attributes.items() if type(pair[1]) in SCALAR_TYPES)
        return kind, frozenset(map(repr, scalars))
    return kind
