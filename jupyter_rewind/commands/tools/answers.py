"""The bounds of a tool's answer: pages of limited length, and no base64."""

import re
from collections.abc import Iterable, Iterator

from jupyter_rewind.commands.text import Line, render_line
from jupyter_rewind.diagnostics.mcp import McpCode
from jupyter_rewind.errors import UsageError

MAX_PAGE_LENGTH = 16_000
"""In characters, without the footer."""
_LONG_RUN_LENGTH = 120
# Base64 has twice this share of capitals, and a path or an identifier has fewer.
_MIN_CAPITAL_SHARE = 0.2
_DATA_URI_PATTERN = re.compile(r"(?<=;base64,)[A-Za-z0-9+/]++=*+")
# Wrapped base64 goes on after a line break, which JSON escapes and a diff indents.
_BASE64_PATTERN = re.compile(
    r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{60,}+(?:(?:\\n|\n *+-?)[A-Za-z0-9+/]{60,}+)*+=*+"
)


def omit_base64(text: str) -> str:
    """Replace each data URI's payload and each long run of base64 by a note."""

    def format_note(match: re.Match[str]) -> str:
        return str(McpCode.BASE64_OMITTED(count=f"{len(match[0]):,}"))

    def replace_run(match: re.Match[str]) -> str:
        # A number, a hash in hex and a DNA sequence have letters of one case at most.
        run = match[0].replace("\\n", "")
        is_base64 = run not in (run.lower(), run.upper()) and (
            len(run) >= _LONG_RUN_LENGTH
            or sum(map(str.isupper, run)) >= len(run) * _MIN_CAPITAL_SHARE
        )
        return format_note(match) if is_base64 else match[0]

    return _BASE64_PATTERN.sub(replace_run, _DATA_URI_PATTERN.sub(format_note, text))


def truncate_answer(text: str) -> str:
    """Return the first page of an answer that cannot be requested again."""
    first, *others = _iter_pages([omit_base64(text)])
    return f"{first.rstrip()}\n{McpCode.ANSWER_TRUNCATED()}" if others else first


def format_lines_page(lines: Iterable[Line], page: int) -> str:
    """Return the page with this number, from 1, of formatted `lines`."""
    return format_text_page(["\n".join(map(render_line, lines))], page)


def format_text_page(blocks: Iterable[str], page: int) -> str:
    """Return the page with this number, from 1, of the concatenated `blocks`.

    If there are several pages, a footer says how to go on. No block is read beyond the next page.
    """
    pages = _iter_pages(map(omit_base64, blocks))
    text, number, first_line = next(pages, ""), 1, 1
    for following in pages:
        if number == page:
            return _add_footer(text, McpCode.MORE_PAGES, page, first_line)
        text, number, first_line = following, number + 1, first_line + text.count("\n")
    if number != page:
        raise UsageError(McpCode.PAGE_NOT_FOUND(page=page, count=number))
    if page == 1:
        return text or str(McpCode.EMPTY_ANSWER())
    return _add_footer(text, McpCode.LAST_PAGE, page, first_line)


def _add_footer(text: str, code: McpCode, page: int, first_line: int) -> str:
    text = text.removesuffix("\n")
    footer = code(page=page, next=page + 1, first=first_line, last=first_line + text.count("\n"))
    return f"{text}\n{footer}"


def _iter_pages(blocks: Iterable[str]) -> Iterator[str]:
    """Yield pages that end with a line, unless one line fills the page."""
    text = ""
    for block in blocks:
        text, start = text + block, 0
        while len(text) - start > MAX_PAGE_LENGTH:
            limit = start + MAX_PAGE_LENGTH
            end = text.rfind("\n", start, limit) + 1 or limit
            yield text[start:end]
            start = end
        text = text[start:]
    if text:
        yield text
