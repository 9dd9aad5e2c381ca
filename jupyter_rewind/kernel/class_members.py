"""Reads the slots of a class and the names that its methods use, without running its code."""

from __future__ import annotations

import types
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any


def read_slots(value: object, descriptors: dict[str, Any]) -> dict[str, Any]:
    """Return the value of each slot of `value` that is set."""
    slots = {}
    for name, descriptor in descriptors.items():
        with suppress(AttributeError):
            slots[name] = descriptor.__get__(value)
    return slots


def find_slots(bases: Iterable[type]) -> dict[str, Any]:
    """Return the descriptor of each slot that `bases` declare."""
    return {
        name: member
        for base in bases
        if "__slots__" in vars(base) or base is defaultdict
        for name, member in vars(base).items()
        if type(member) is types.MemberDescriptorType and member.__objclass__ is base
    }


def list_used_names(member: Any) -> list[str]:
    """Return the names and string constants in the code of a function, property or constant."""
    kind = type(member)
    if kind is types.CodeType:
        return [*member.co_names, *list_used_names(member.co_consts)]
    if kind in (tuple, frozenset):
        return [name for item in member for name in list_used_names(item)]
    if kind is str:
        return [member]
    attribute = {
        types.FunctionType: "__code__",
        property: "fget",
        cached_property: "func",
        staticmethod: "__func__",
    }.get(kind)
    return list_used_names(getattr(member, attribute)) if attribute else []
