"""Constructors for the lazily evaluated objects of `type` statements and type parameter lists.

The public constructors of `typing` take values. Only the interpreter's intrinsic functions take
the function that computes a value on first use, and only bytecode can call those.
"""

from __future__ import annotations

import dis
import sys
import types
from typing import Any, Callable

from .errors import CoverageError

# An intrinsic does not validate its arguments, so a changed signature could crash the kernel.
_NEWEST_VERIFIED_VERSION = (3, 15)
# For each arity, a function that applies one instruction to its arguments, and that instruction.
_TEMPLATES: dict[int, tuple[Callable[..., Any], str]] = {
    1: (lambda operand: +operand, "CALL_INTRINSIC_1"),
    2: (lambda left, right: left is right, "IS_OP"),
}


def call_intrinsic(name: str, *arguments: object) -> Any:
    """Call the interpreter's `INTRINSIC_<name>` with one or two `arguments`."""
    if sys.version_info[:2] > _NEWEST_VERIFIED_VERSION:
        raise CoverageError("this Python is too new to rebuild its types; upgrade jupyter-rewind")
    arity = len(arguments)
    template, replaced = _TEMPLATES[arity]
    [offset] = (item.offset for item in dis.get_instructions(template) if item.opname == replaced)
    number = getattr(dis, f"_intrinsic_{arity}_descs").index(f"INTRINSIC_{name}")
    bytecode = bytearray(template.__code__.co_code)
    bytecode[offset : offset + 2] = dis.opmap[f"CALL_INTRINSIC_{arity}"], number
    code = template.__code__.replace(co_code=bytes(bytecode))
    return types.FunctionType(code, {"__name__": "typing"})(*arguments)
