"""The plain text of a cell's outputs."""

import re
from collections.abc import Mapping
from typing import Any

from jupyter_rewind.notebook.outline import join_lines

MAX_OUTPUT_LENGTH = 100_000
"""The characters that are read from the outputs of one cell."""
_TEXT_MIME_TYPES = "text/plain", "text/markdown"
_ANSI_SEQUENCE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def extract_output_text(cell: Mapping[str, Any]) -> str:
    """Return the streams, plain and Markdown results and error messages of an nbformat cell."""
    texts = []
    for output in cell.get("outputs") or ():
        data = output.get("data") or {}
        candidates = [output.get("text"), *map(data.get, _TEXT_MIME_TYPES)]
        if "ename" in output:
            candidates.append(f"{output['ename']}: {output.get('evalue')}")
        texts += [text.rstrip("\n") for text in map(join_lines, candidates) if type(text) is str]
    return _ANSI_SEQUENCE.sub("", "\n".join(texts)[:MAX_OUTPUT_LENGTH])
