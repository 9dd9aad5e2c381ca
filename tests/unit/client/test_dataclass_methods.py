"""The contract with the private names of `dataclasses`: deferral changes no behavior."""

import copy
import dataclasses
import inspect
from dataclasses import KW_ONLY, FrozenInstanceError, InitVar, dataclass, field

import msgspec
import pytest

from jupyter_rewind.compat import dataclass_methods


@pytest.fixture(params=[True, False], ids=["deferred", "standard"], autouse=True)
def is_deferred(request, monkeypatch):
    monkeypatch.setattr(dataclasses, "_FuncBuilder", dataclasses._FuncBuilder)
    dataclass_methods.defer_dataclass_methods(lambda name: request.param and name == __name__)
    return request.param


def test_only_a_method_that_is_used_is_compiled(is_deferred):
    @dataclass(frozen=True)
    class Point:
        x: int

    assert Point(1).x == 1
    functions = {name for name, value in vars(Point).items() if inspect.isfunction(value)}
    assert "__init__" in functions
    assert ("__repr__" in functions, "__hash__" in functions) == (not is_deferred,) * 2


@pytest.mark.parametrize("slots", [False, True])
def test_generated_methods(slots):
    @dataclass(frozen=True, order=True, slots=slots)
    class Base:
        x: int
        tags: tuple[str, ...] = field(default_factory=tuple, repr=False)

    @dataclass(frozen=True, slots=slots)
    class Child(Base):
        _: KW_ONLY
        y: int = 2

    class Subclass(Base):
        pass

    # A subclass accesses each method first.
    assert Subclass(1) == Subclass(1) != Base(1) < Base(2)
    assert len({Child(1), Child(1, y=2), copy.replace(Child(1), y=3)}) == 2
    assert repr(Child(1)).endswith(".Child(x=1, y=2)")
    assert str(inspect.signature(Child)).endswith("*, y: int = 2) -> None")
    assert msgspec.convert(msgspec.to_builtins(Child(1, ("a",))), Child) == Child(1, ("a",))
    with pytest.raises(FrozenInstanceError):
        Child(1).x = 2
    with pytest.raises(FrozenInstanceError):
        del Base(1).x


def test_methods_of_the_class_are_kept():
    @dataclass
    class Scaled:
        x: int
        factor: InitVar[int]

        def __post_init__(self, factor):
            self.x *= factor

        def __repr__(self):
            return "own"

    assert (Scaled(2, 3).x, repr(Scaled(2, 3)), Scaled.__hash__) == (6, "own", None)
    with pytest.raises(TypeError, match="__setattr__"):

        @dataclass(frozen=True)
        class Invalid:
            def __setattr__(self, name, value):
                pass
