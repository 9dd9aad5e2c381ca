"""Compiles a stored function's source for this Python. Nothing in the source is executed."""

from __future__ import annotations
import __future__

import ast
import inspect
import re
import types
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_LAMBDA_START = re.compile(r"\blambda\b")
_DELIMITER = re.compile(r"[,)\]};]|\bfor\b")
_EXPRESSION_END = re.compile(rf"{_DELIMITER.pattern}|\n|\Z")
_PRIVATE_NAME = re.compile(r"\b__\w+\b(?<!__)")
_VARIADIC_FLAGS = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
# Cells that one version of the compiler adds and another does not.
_IMPLICIT_CELLS = ("__class__", "__classdict__")


@dataclass(frozen=True)
class StoredCode:
    """The fields of another version's code object that do not depend on its bytecode."""

    name: str
    first_line: int
    flags: int
    parameters: tuple[str, ...]
    free_names: tuple[str, ...]
    names: frozenset[str]
    """The globals and attributes that it or its nested code uses."""
    constants: tuple[object, ...]

    @classmethod
    def from_arguments(cls, arguments: tuple[Any, ...], nested: list[StoredCode]) -> StoredCode:
        """Parse the arguments of `types.CodeType`, which from Python 3.11 on has 18."""
        positional_count, _, keyword_count, _, _, flags, _, constants, names, variables = arguments[
            :10
        ]
        return cls(
            arguments[11],
            arguments[13 if len(arguments) > 16 else 12],
            flags,
            variables[: positional_count + keyword_count],
            arguments[-2],
            frozenset(names).union(*(code.names for code in nested)),
            constants,
        )


def compile_function(
    stored: StoredCode, source: str, closure: tuple[types.CellType, ...] | None
) -> tuple[types.CodeType, tuple[types.CellType, ...]] | None:
    """Return the code and the closure for `stored`, or None if `source` does not determine them."""
    class_name = _find_class_name(stored, source)
    words = set(re.findall(r"\w+", source))
    if not all(
        name in words or name.endswith("__") or name.removeprefix(class_name) in words
        for name in stored.names
    ):
        return None
    candidates = []
    for statement in _list_statements(stored, source):
        with suppress(SyntaxError, ValueError):
            candidates += _find_code(_compile_enclosed(statement, stored, class_name), stored)
    if len(candidates) > 1 or stored.name == "<lambda>":
        candidates = _filter_similar(candidates, stored)
    if len({(code.co_code, code.co_names, repr(code.co_consts)) for code in candidates}) != 1:
        return None
    cells = {name: types.CellType({}) for name in _IMPLICIT_CELLS}
    cells.update(zip(stored.free_names, closure or ()))
    code = candidates[0]
    if not cells.keys() >= set(code.co_freevars):
        return None
    return code, tuple(cells[name] for name in code.co_freevars)


def _find_class_name(stored: StoredCode, source: str) -> str:
    """Return a class name that mangles the private names of `source` as they were mangled."""
    for private_name in _PRIVATE_NAME.findall(source):
        for name in (*stored.names, *stored.parameters, *stored.free_names):
            if name.endswith(private_name) and re.match(r"_[^_]", name):
                return name.removesuffix(private_name)
    return "_"  # This name mangles nothing.


def _list_statements(stored: StoredCode, source: str) -> list[ast.stmt]:
    """Return each statement that may define `stored`. Its first line is that of `source`."""
    statements = []
    with suppress(SyntaxError, ValueError, IndexError):
        # Unlike dedenting, a block leaves multiline strings unchanged.
        is_indented = source[:1].isspace()
        block: Any = ast.parse(f"if 1:\n{source}" if is_indented else f"\n{source}").body[0]
        statements.append(ast.increment_lineno(block.body[0] if is_indented else block, -1))
    if stored.name != "<lambda>":
        return statements
    is_complete = any(not isinstance(statement, ast.Expr) for statement in statements)
    lambdas = []
    for start in _LAMBDA_START.finditer(source.partition("\n")[0]):
        if parsed := _parse_lambda(source[start.start() :]):
            # Inside brackets, it may continue on a line that was not stored.
            if not (is_complete or _DELIMITER.match(parsed[1])):
                return []
            lambdas.append(parsed[0])
    return lambdas


def _parse_lambda(text: str) -> tuple[ast.stmt, str] | None:
    """Return the longest lambda that `text` starts with, and the rest of `text`."""
    for end in reversed(list(_EXPRESSION_END.finditer(text))):
        with suppress(SyntaxError, ValueError):
            statement: Any = ast.parse(f"({text[: end.start()]}\n)").body[0]
            if isinstance(statement.value, ast.Lambda):
                return statement, text[end.start() :]
    return None


def _compile_enclosed(statement: ast.stmt, stored: StoredCode, class_name: str) -> types.CodeType:
    """Return the code of a class body with `statement`, in a function that has its free names."""
    free_names = [name for name in stored.free_names if name not in _IMPLICIT_CELLS]
    declaration = "pass" if class_name in free_names else f"global {class_name}"
    template = f"def outer({', '.join(free_names)}):\n {declaration}\n class {class_name}: pass"
    module: Any = ast.parse(template)
    module.body[0].body[1].body = [ast.increment_lineno(statement, stored.first_line - 1)]
    flags = stored.flags & __future__.annotations.compiler_flag
    code: types.CodeType = compile(module, "<recompiled>", "exec", flags, dont_inherit=True)
    return _list_nested(_list_nested(code)[0])[0]


def _find_code(parent: types.CodeType, stored: StoredCode) -> list[types.CodeType]:
    """Return the outermost code objects in `parent` with the name, line and signature `stored`."""
    level = _list_nested(parent)
    while level:
        matches = [
            code
            for code in level
            if (code.co_name, code.co_firstlineno) == (stored.name, stored.first_line)
            and code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] == stored.parameters
            and code.co_flags & _VARIADIC_FLAGS == stored.flags & _VARIADIC_FLAGS
        ]
        if matches:
            return matches
        level = [nested for code in level for nested in _list_nested(code)]
    return []


def _filter_similar(candidates: list[types.CodeType], stored: StoredCode) -> list[types.CodeType]:
    """Return the `candidates` with the names of `stored`, and if several, with its strings."""
    similar = [
        code
        for code in candidates
        if _collect_names(code) == stored.names
        and set(code.co_freevars) - {*_IMPLICIT_CELLS}
        == set(stored.free_names) - {*_IMPLICIT_CELLS}
    ]
    if len(similar) < 2:
        return similar
    strings = _select_strings(stored.constants)
    return [code for code in similar if _select_strings(code.co_consts) == strings]


def _select_strings(constants: tuple[object, ...]) -> set[str]:
    return {value for value in constants if type(value) is str and "<" not in value}


def _collect_names(code: types.CodeType) -> set[str]:
    return set(code.co_names).union(*map(_collect_names, _list_nested(code)))


def _list_nested(code: types.CodeType) -> list[types.CodeType]:
    return [constant for constant in code.co_consts if type(constant) is types.CodeType]
