"""Copies the sources for the Windows Python that `run-wine` found, which may be 3.14.

python tests/systems/backport.py OUTPUT_DIRECTORY PYTHON_DIRECTORY
"""

import ast
import symtable
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
COPIED_PATTERNS = ("jupyter_rewind/**/*", "tests/**/*", "docs/*", "pyproject.toml")


def rewrite_lazy_imports(source):
    """Return `source` with `defer_import` calls for its lazy imports, on the same lines."""
    lines, module_scope = source.split("\n"), symtable.symtable(source, "", "exec")
    for node in ast.walk(ast.parse(source)):
        if not getattr(node, "is_lazy", False):
            continue
        statements, aliases, node.is_lazy = [], node.names, 0
        for alias in aliases:
            node.names, name = [alias], alias.asname or alias.name.partition(".")[0]
            statement = ast.unparse(node)
            deferred = f"defer_import(globals(), {name!r}, {statement!r})"
            statements.append(statement if module_scope.lookup(name).is_referenced() else deferred)
        line = " " * node.col_offset + "; ".join(statements)
        lines[node.lineno - 1 : node.end_lineno] = [line] + [""] * (node.end_lineno - node.lineno)
    return "\n".join(lines)


def copy_sources(output_directory, has_lazy_imports):
    """Write only the files that differ, so that the others keep their bytecode."""
    copies = set()
    for file in (path for pattern in COPIED_PATTERNS for path in REPOSITORY.glob(pattern)):
        if not file.is_file() or "__pycache__" in file.parts:
            continue
        data, copy = file.read_bytes(), output_directory / file.relative_to(REPOSITORY)
        if file.suffix == ".py" and b"lazy " in data and not has_lazy_imports:
            data = rewrite_lazy_imports(data.decode()).encode()
        if not copy.exists() or copy.read_bytes() != data:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(data)
        copies.add(copy)
    for removed in set(output_directory.rglob("*.py")) - copies:
        removed.unlink()


if __name__ == "__main__":
    copy_sources(Path(sys.argv[1]), not Path(sys.argv[2], "python314.dll").exists())
