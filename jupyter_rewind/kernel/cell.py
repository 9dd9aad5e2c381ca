"""Rewrites the cell that runs `%rewind`."""

from __future__ import annotations

import sys
from typing import Any

from .magic_line import comment_out_lines, compute_line_digest
from .protocol import PACKAGE, REPLACE_CELL

_rewritten_sources: dict[str, str] = {}
"""The source of the running cell by its message id, since a cell can run several lines."""


def comment_out_magic(shell: Any, line: str) -> None:
    """Comment out `%rewind line` in the running cell, so that Run All does not repeat it.

    If the cell reaches the magic in another way, such as a function, all of it is commented out.
    """
    request = shell.kernel.get_parent("shell") if hasattr(shell, "kernel") else {}
    source = request.get("content", {}).get("code")
    if not source:
        return
    msg_id, digests = request["header"]["msg_id"], {compute_line_digest(line)}
    old = _rewritten_sources.get(msg_id, source)
    if comment_out_lines(source, digests) != source:
        new = comment_out_lines(old, digests)
    else:
        new = "\n".join(f"# {text}" if text.strip() else text for text in source.split("\n"))
    _rewritten_sources.clear()
    _rewritten_sources[msg_id] = new
    shell.set_next_input(new, replace=True)
    if f"{PACKAGE}.transport" in sys.modules:
        content = {"old": old, "source": new}
        shell.kernel.send_response(shell.kernel.iopub_socket, REPLACE_CELL, content)
