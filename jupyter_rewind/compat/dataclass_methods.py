"""Private names of `dataclasses`, through which a generated method is compiled on first use.

`@dataclass` compiles up to six methods for a class, which no bytecode cache holds. That takes about
a millisecond for each class, and a short command calls few of those methods.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

_StandardBuilder: Any = getattr(dataclasses, "_FuncBuilder", object)


class _DeferredMethod:
    """A descriptor that its method replaces on first access. Two threads may both compile that."""

    def __init__(self, owner: type, name: str, install_method: Callable[[], None]) -> None:
        self._owner, self._name, self._install_method = owner, name, install_method

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        self._install_method()
        return vars(self._owner)[self._name].__get__(instance, owner)


class _DeferringBuilder:
    """Collects the source of a class's methods, as `dataclasses._FuncBuilder` does."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._sources: dict[str, tuple[tuple[Any, ...], dict[str, Any]]] = {}

    def add_fn(self, name: str, *arguments: Any, **options: Any) -> None:
        self._sources[name] = arguments, options

    def add_fns_to_class(self, cls: Any) -> None:
        for name, (_, options) in self._sources.items():
            is_user_defined = name in vars(cls) and not options.get("unconditional_add")
            # With `slots`, the class is about to be copied, together with its functions.
            if is_user_defined or cls.__dataclass_params__.slots:
                self._install_method(cls, name)
            else:
                install_method = partial(self._install_method, cls, name, unconditional_add=True)
                setattr(cls, name, _DeferredMethod(cls, name, install_method))

    def _install_method(self, cls: type, name: str, **overrides: Any) -> None:
        arguments, options = self._sources[name]
        builder = _StandardBuilder(self._namespace)
        builder.add_fn(name, *arguments, **options | overrides)
        builder.add_fns_to_class(cls)


def is_deferral_supported() -> bool:
    """Return whether `dataclasses` has the private names that `defer_dataclass_methods` needs."""
    methods = {name for name in vars(_StandardBuilder) if not name.startswith("_")}
    return methods == {"add_fn", "add_fns_to_class"} and "unconditional_add" in (
        _StandardBuilder.add_fn.__kwdefaults__ or ()
    )


def defer_dataclass_methods(is_selected: Callable[[str], bool]) -> None:
    """If supported, defer the methods of later dataclasses whose module name `is_selected`."""

    def create_builder(namespace: dict[str, Any]) -> Any:
        is_deferred = is_selected(namespace.get("__name__", ""))
        return (_DeferringBuilder if is_deferred else _StandardBuilder)(namespace)

    if is_deferral_supported():
        vars(dataclasses)["_FuncBuilder"] = create_builder
