"""The text of a `%rewind` line: its comment, its expansion, and commenting it out."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Container
from typing import Any

# Between `var_expand` and the cell are this function, the magic and `run_line_magic`.
_CELL_FRAME_DEPTH = 3
# An apostrophe inside a word opens no string, and `#12` is a number in a label.
_STRING_OR_COMMENT_PATTERN = re.compile(
    r""""(?:\\.|[^"\\])*"|(?<!\w)[bfrBFR]{0,2}'(?:\\.|[^'\\])*'|(?P<comment>(?<!\S)#(?!\d).*)"""
)
_MAGIC_PATTERN = re.compile(r"^(?P<indent>[ \t]*)%rewind(?!\S)(?P<line>(?:.*\\\n)*.*)", re.M)
_CODE_LINE_PATTERN = re.compile(r"^(?P<indent>[ \t]*)[^#\s].*", re.M)


def strip_comment(line: str) -> str:
    """Return the arguments `line` without a trailing Python comment."""
    return _STRING_OR_COMMENT_PATTERN.sub(lambda m: "" if m["comment"] else m[0], line).strip()


def expand_line(shell: Any, line: str) -> str:
    """Return `line` without its comment and, unless it is a `trace`, expanded as IPython does.

    The braces of a traced expression are Python's, and must not be evaluated on live variables.
    The caller is a magic that is marked `no_var_expand`.
    """
    line = strip_comment(line)
    is_trace = line.split(maxsplit=1)[:1] == ["trace"]
    return line if is_trace else str(shell.var_expand(line, _CELL_FRAME_DEPTH))


def compute_line_digest(line: str) -> str:
    """Return a digest of the arguments `line` that ignores their comment and spacing."""
    words = strip_comment(line.replace("\\\n", " ")).split()
    return hashlib.sha256(" ".join(words).encode(errors="surrogatepass")).hexdigest()[:32]


def comment_out_lines(source: str, digests: Container[str]) -> str:
    """Return `source` with each `%rewind` line that has one of `digests` commented out.

    The only statement of a block is replaced by `pass`, so that the cell still compiles.
    """
    # In reverse, so that each line sees which of the later ones are still statements.
    for match in reversed(list(_MAGIC_PATTERN.finditer(source))):
        if compute_line_digest(match["line"]) in digests:
            before, indent, after = source[: match.start()], match["indent"], source[match.end() :]
            statement = "pass  " if _is_only_statement(before, indent, after) else ""
            arguments = match["line"].replace("\n", f"\n{indent}# ")
            source = f"{before}{indent}{statement}# %rewind{arguments}{after}"
    return source


def _is_only_statement(before: str, indent: str, after: str) -> bool:
    previous = next(reversed(list(_CODE_LINE_PATTERN.finditer(before))), None)
    following = _CODE_LINE_PATTERN.search(after)
    if not (indent and previous) or (following and following["indent"] == indent):
        return False
    return len(previous["indent"]) < len(indent) or strip_comment(previous[0]).endswith(":")
