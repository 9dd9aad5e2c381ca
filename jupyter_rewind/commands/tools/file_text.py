"""Stored files as text for a model."""

import codecs
import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from jupyter_rewind.api.inspection import ContentPage
from jupyter_rewind.commands.text import escape_control_characters, format_byte_count
from jupyter_rewind.diagnostics.mcp import McpCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.notebook.outline import is_notebook, join_lines, parse_notebook
from jupyter_rewind.notebook.output_text import extract_output_text

_MAX_NOTEBOOK_BYTES = 200 * 10**6
_MAX_OUTPUT_LENGTH = 4000
_BINARY_PROBE_LENGTH = 100_000


def iter_file_text(pages: Iterator[ContentPage], *, is_cell: bool) -> Iterator[str]:
    """Yield the text of a file or cell in blocks. A notebook is its cells, not its JSON."""
    first = next(pages)
    blocks: Iterator[bytes] = (page.data for page in chain([first], pages))
    if is_notebook(first.path) and not is_cell:
        if first.size > _MAX_NOTEBOOK_BYTES:
            size = format_byte_count(first.size)
            raise RewindError(McpCode.NOTEBOOK_TOO_LARGE(path=first.path, size=size))
        data = b"".join(blocks)
        if (text := _format_notebook(data)) is not None:
            yield escape_control_characters(text)
            return
        blocks = iter([data])
    is_utf16 = first.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if is_utf16 else "utf-8-sig"
    start = first.data[:_BINARY_PROBE_LENGTH].decode(encoding, "replace")
    if "\0" in start or start.startswith("%PDF-"):
        yield str(McpCode.BINARY_FILE(path=first.path, size=f"{first.size:,}"))
        return
    decoder = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder(encoding)("backslashreplace"), translate=True
    )
    yield from map(escape_control_characters, map(decoder.decode, blocks))
    yield escape_control_characters(decoder.decode(b"", final=True))


def _format_notebook(data: bytes) -> str | None:
    """Return the cells of the notebook `data`, or None if it is malformed."""
    with suppress(ValueError, TypeError, AttributeError):
        cells = enumerate(parse_notebook(data)["cells"], 1)
        return "\n".join(line for number, cell in cells for line in _format_cell(number, cell))
    return None


def _format_cell(number: int, cell: Mapping[str, Any]) -> Iterator[str]:
    cell_id = f", id {cell['id']}" if cell.get("id") else ""
    yield f"--- cell {number} ({cell.get('cell_type')}{cell_id})"
    yield join_lines(cell.get("source") or "").replace("\r\n", "\n")
    text = extract_output_text(cell)
    yield from (f"> {line}" for line in text[:_MAX_OUTPUT_LENGTH].splitlines())
    if len(text) > _MAX_OUTPUT_LENGTH:
        yield f"> {McpCode.OUTPUT_TRUNCATED()}"
    mime_types = {name for output in cell.get("outputs") or () for name in output.get("data") or ()}
    if omitted := sorted(mime_types - {"text/plain", "text/markdown"}):
        yield f"> {McpCode.OUTPUT_OMITTED(types=', '.join(omitted))}"
