"""The variables that a cell reads from its kernel. Nothing is run."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Set
from contextlib import suppress

lazy from IPython.core.inputtransformer2 import TransformerManager

_PYTHON_MAGICS = {"time", "timeit", "capture", "prun"}
_INTERPOLATION = re.compile(r"[${]\s*(\w+)")
_DEFINITION_KEYWORD = re.compile(r"\b(?:def|class|lambda)\b")
_PYTHON_CELL_MAGIC = re.compile(rf"\A\s*%%(?:{'|'.join(_PYTHON_MAGICS)})\b.*")
_PARSE_ERRORS = SyntaxError, ValueError, RuntimeError, MemoryError
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def find_read_names(source: str) -> set[str]:
    """Return the global names that `source` can read before it assigns them.

    `source` may have IPython syntax. If it does not parse, every word counts as a name.
    """
    try:
        return set(_iter_block_reads(_parse_cell(source).body, set()))
    except _PARSE_ERRORS:
        return set(re.findall(r"\w+", source))


def find_dependencies(sources: Iterable[str], names: Collection[str]) -> dict[str, set[str]]:
    """Map each global name to those of `names` that using it can read.

    The keys are `names` themselves, and the functions and classes defined in `sources` that read
    one, directly or through each other. A name with several definitions has the reads of all.
    """
    readers: dict[str, set[str]] = defaultdict(set)
    for source in filter(_DEFINITION_KEYWORD.search, sources):
        with suppress(*_PARSE_ERRORS):
            module = _parse_cell(_PYTHON_CELL_MAGIC.sub("", source))
            for defined_name, definition in _iter_definitions(module):
                for name in _iter_reads(definition, set()):
                    readers[name].add(defined_name)
    dependencies = {name: {name} for name in names}
    for name in names:
        pending = [name]
        while pending:
            for reader in readers.get(pending.pop(), ()):
                if name not in dependencies.setdefault(reader, set()):
                    dependencies[reader].add(name)
                    pending.append(reader)
    return dependencies


def _iter_definitions(root: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Yield each function, class and assigned lambda in the global scope, with its name."""
    for node in ast.iter_child_nodes(root):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name, node
            case ast.Assign([ast.Name(name)], ast.Lambda() as function):
                yield name, function
            case ast.stmt() | ast.ExceptHandler() | ast.match_case():
                yield from _iter_definitions(node)


def _parse_cell(source: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        with suppress(SyntaxError):
            return ast.parse(source)
        return ast.parse(TransformerManager().transform_cell(source))


def _iter_block_reads(statements: Iterable[ast.stmt], bound: Set[str]) -> Iterator[str]:
    """A branch or a loop may not run, so only a simple statement binds names for later ones."""
    bound = set(bound)
    for statement in statements:
        yield from _iter_reads(statement, bound)
        match statement:
            case ast.Assign() | ast.Import() | ast.ImportFrom() | ast.AnnAssign(value=ast.expr()):
                bound |= _find_bound_names(statement)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                bound.add(name)


def _iter_reads(node: ast.AST, bound: Set[str]) -> Iterator[str]:
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Name(name, ast.Load() | ast.Del()) | ast.AugAssign(ast.Name(name)):
            if name not in bound:
                yield name
        case ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython"))), arguments):
            texts = [str(item.value) for item in arguments if isinstance(item, ast.Constant)]
            yield from _find_magic_reads(texts) - bound
        case ast.For(target, iterable, body) | ast.AsyncFor(target, iterable, body):
            yield from _iter_block_reads(body, bound | _find_bound_names(target))
            children = [iterable, *node.orelse]
        case ast.With(items, body) | ast.AsyncWith(items, body):
            names = {name for item in items for name in _find_bound_names(item)}
            yield from _iter_block_reads(body, bound | names)
            children = list(items)
        case _ if isinstance(node, _COMPREHENSIONS):
            yield from _iter_reads(node.generators[0].iter, bound)
            bound = bound | _find_bound_names(node)
        case _ if isinstance(node, _SCOPES):
            yield from _iter_reads(node.args, bound)
            globals_ = {n for g in ast.walk(node) if isinstance(g, ast.Global) for n in g.names}
            bound = bound | (_find_bound_names(node) - globals_)
    for child in children:
        yield from _iter_reads(child, bound)


def _find_magic_reads(arguments: list[str]) -> set[str]:
    """`arguments` are a magic's name, line and cell, or a shell command."""
    if arguments and arguments[0] in _PYTHON_MAGICS:
        return {name for text in arguments[1:] for name in find_read_names(text)}
    return {name for text in arguments for name in _INTERPOLATION.findall(text)}


def _find_bound_names(root: ast.AST) -> set[str]:
    """Return the names that `root` binds, apart from those of the scopes nested in it."""
    names, nodes = set(), [root]
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                names.add(name)
            case ast.alias(module, alias):
                names.add(alias or module.partition(".")[0])
        if node is root or not isinstance(node, (*_SCOPES, *_COMPREHENSIONS)):
            nodes += ast.iter_child_nodes(node)
    return names
