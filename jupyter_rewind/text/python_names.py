"""The global names that Python source, with IPython syntax, defines and uses. Nothing is run."""

import builtins
import re
import symtable
import warnings
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

lazy from IPython.core.inputtransformer2 import TransformerManager

from jupyter_rewind.text.python_statements import split_statements

_PYTHON_CELL_MAGIC = re.compile(r"\A\s*%%(time|timeit|capture|prun)\b.*")
# `symtable` rejects these at the top level, where IPython accepts them.
_AWAIT, _ASYNC = re.compile(r"await(?<!\wawait)\b"), re.compile(r"async(?<!\wasync) +(?=for|with)")
_SYNTAX_ERRORS = SyntaxError, ValueError, RuntimeError, MemoryError
_MIN_SPLIT_LENGTH = 100_000
# `SymbolTable.get_symbols` takes time in the product of a module's names and its functions.
_STATEMENTS_PER_TABLE = 32
_WORD = re.compile(r"\w+")


class PythonNames(NamedTuple):
    """The global names of a module or cell."""

    defined: frozenset[str] = frozenset()
    undefined: frozenset[str] = frozenset()
    """Those that it reads, and that are neither defined nor built in."""


def find_python_names(source: str) -> PythonNames | None:
    """Return the names in `source`, or None if it does not parse."""
    if len(source) < _MIN_SPLIT_LENGTH:
        return _parse_names(source)
    return _combine_names(split_statements(source))


def is_harmless_edit(old: str, new: str) -> bool:
    """Return True only if `new` parses whenever `old` does, and has no further undefined name.

    It parses only the statements that differ and those that share their names. For a short
    source, which is cheap to parse whole, it returns False.
    """
    if len(new) < _MIN_SPLIT_LENGTH:
        return False
    old_statements, new_statements = split_statements(old), split_statements(new)
    kept = set(old_statements).intersection(new_statements)
    added = _combine_names([text for text in new_statements if text not in kept])
    removed = _combine_names([text for text in old_statements if text not in kept])
    if added is None or removed is None:
        return False
    used = set(added.undefined)
    unresolved = used.union(removed.defined - added.defined)
    for text in new_statements:
        if not unresolved:
            break
        if text in kept and not unresolved.isdisjoint(_WORD.findall(text)):
            if (names := _parse_names(text)) is None:
                return False
            unresolved -= names.defined
            used |= names.undefined
    return unresolved.isdisjoint(used)


def _combine_names(statements: Sequence[str]) -> PythonNames | None:
    defined: set[str] = set()
    used: set[str] = set()
    for batch in batched(statements, _STATEMENTS_PER_TABLE, strict=False):
        if (names := _parse_names("".join(batch))) is None:
            return None
        defined |= names.defined
        used |= names.undefined
    return PythonNames(frozenset(defined), frozenset(used - defined))


def _parse_names(source: str) -> PythonNames | None:
    source = _ASYNC.sub("", _AWAIT.sub("+", _PYTHON_CELL_MAGIC.sub("", source)))
    try:
        tables = [_build_symbol_table(source)]
    except _SYNTAX_ERRORS:
        return None
    defined, used = set(), set()
    for table in tables:
        tables += table.get_children()
        for symbol in table.get_symbols():
            if table is tables[0] or symbol.is_global():
                if symbol.is_assigned() or symbol.is_imported():
                    defined.add(symbol.get_name())
                elif symbol.is_referenced():
                    used.add(symbol.get_name())
    undefined = used - defined - vars(builtins).keys() - {"get_ipython", "display"}
    # The interpreter defines names such as `__file__`.
    return PythonNames(frozenset(defined), frozenset(n for n in undefined if n[:2] != "__"))


def _build_symbol_table(source: str) -> symtable.SymbolTable:
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        try:
            return symtable.symtable(source, "<merged>", "exec")
        except SyntaxError:
            # IPython's tokenizer is many times slower than the parser, and plain Python skips it.
            transformed = TransformerManager().transform_cell(source)
            return symtable.symtable(transformed, "<merged>", "exec")
