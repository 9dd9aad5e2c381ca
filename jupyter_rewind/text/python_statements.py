"""Splitting Python source into top-level statements, many times faster than it is parsed."""

import re
from functools import cache

_MAX_BRACKET_DEPTH = 8
_ESCAPE = r"\\(?:\r\n|.)"
_COMMENT = r"\#[^\r\n]*+"
_FORMAT_PREFIX = r"(?:(?<=\b[fFtT])|(?<=\b[fFtT][rR])|(?<=\b[rR][fFtT]))"


def split_statements(source: str) -> list[str]:
    """Return consecutive parts of `source`, which is valid if and only if each part is.

    From the first token that the pattern does not cover, the rest is one part.
    """
    # A cell magic applies to all lines, and a `global` must precede each use of its name.
    if source.lstrip().startswith("%%") or "\nglobal " in source:
        return [source]
    return _compile_statement_pattern().findall(source)


def _format_string_pattern(excluded: str = "", extra: str = _ESCAPE) -> str:
    """Return a pattern for a literal of `extra`, and of characters that are not in `excluded`."""
    return "|".join(
        rf"{quote * 3}(?:[^{quote}\\{excluded}]++|{extra}|{quote}(?!{quote * 2}))*+{quote * 3}"
        rf"|{quote}(?!{quote * 2})(?:[^{quote}\\\n{excluded}]++|{extra})*+{quote}"
        for quote in "'\""
    )


@cache
def _compile_statement_pattern() -> re.Pattern[str]:
    plain_string = f"(?!{_FORMAT_PREFIX})(?:{_format_string_pattern()})"
    # The fields of an f-string can hold strings with the same quotes.
    field = rf"\{{(?:[^{{}}'\"]++|{plain_string}|\{{[^{{}}'\"]*+\}})*+\}}"
    format_string = _format_string_pattern("{", rf"\{{\{{|{field}|\\(?=\{{)|{_ESCAPE}")
    token = f"{plain_string}|{_FORMAT_PREFIX}(?:{format_string})|{_COMMENT}|{_ESCAPE}"
    ordinary = r"[^][(){}'\"\#\\"
    brackets = "(?!)"
    for _ in range(_MAX_BRACKET_DEPTH):
        brackets = rf"[(\[{{](?:{ordinary}]++|{token}|{brackets})*+[)\]}}]"
    clause = r"(?:else|elif|except|finally)\b"
    line = rf"(?:{ordinary}\n]++|{token}|{brackets})*+\n"
    # A line begins a statement if it is not indented, and follows no decorator.
    begins = rf"(?!{clause})[A-Za-z_@]"
    statement = rf"(?:(?=@|(?!{begins})){line})*+{line}(?:(?!{begins}){line})*+(?={begins})"
    return re.compile(f"{statement}|.+", re.DOTALL)
