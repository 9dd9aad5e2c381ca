"""Recording the prompts of `%%ai` in a kernel that no server manages. It runs in the kernel."""

import posixpath
import warnings
from collections.abc import Callable
from functools import cache
from os import getpid
from pathlib import Path
from typing import Any

from jupyter_rewind.api.requests import BeginTurnRequest, EndTurnRequest
from jupyter_rewind.client.api import RewindWarning
from jupyter_rewind.client.connection import Connection
from jupyter_rewind.client.run_recorder import is_recordable
from jupyter_rewind.diagnostics.prompts import PromptCode
from jupyter_rewind.engine.capture.prompt_recorder import (
    begin_prompt,
    create_magic_answer,
    record_magic_reply,
)
from jupyter_rewind.engine.settings import RewindSettings
from jupyter_rewind.history.history_window import HistoryEntry
from jupyter_rewind.history.thread_kind import ThreadKind
from jupyter_rewind.kernel.ai_magic import intercept_prompts, write_transcript
from jupyter_rewind.kernel_client import endpoint

type Json = dict[str, Any]


class _PromptRecorder:
    """Answers the magic's reports as a server would, and is the magic's `LiveHistory`."""

    def __init__(self) -> None:
        self._connection: Connection | None = None
        self._end_prompt: Callable[[Json], None] | None = None

    def write_entries(self, entries: list[HistoryEntry]) -> bool:
        return write_transcript(entries)

    def answer_report(self, event: str, _timeout: float, report: Json) -> Json | None:
        """Record a `prompt` or `reply` event. A failure is a warning, and the prompt goes on."""
        if not endpoint.ENDPOINT:
            return None
        notebook = Path(endpoint.ENDPOINT.registration.path)
        end_prompt, self._end_prompt = self._end_prompt, None
        try:
            if end_prompt:
                end_prompt(report if event == "reply" else {})
            return self._begin_prompt(notebook, report) if event == "prompt" else None
        except Exception as error:
            thread = f"{ThreadKind.AI_MAGIC}:{notebook.name}"
            warning = RewindWarning(PromptCode.NOT_RECORDED(thread=thread, error=error))
            warnings.warn(warning, stacklevel=1)
            return None

    def _begin_prompt(self, notebook: Path, report: Json) -> Json | None:
        if not (RewindSettings.load().auto_turns and is_recordable(notebook.parent)):
            return None
        if self._connection and self._connection.directory != notebook.parent:
            self._connection.close()
            self._connection = None
        connection = self._connection = self._connection or Connection(notebook.parent, watch=False)
        connection.refresh_backend()
        path = posixpath.join(connection.relative_directory, notebook.name)
        request = BeginTurnRequest(
            f"{ThreadKind.AI_MAGIC}:{path}", report["prompt"], posixpath.dirname(path), pid=getpid()
        )
        if connection.server:
            # The server records a prompt to a persona itself.
            return None if report["persona"] else self._begin_in_server(connection, request)
        engine = connection.get_local_engine()
        start = begin_prompt(engine, request, self, report["entries"])

        def end_prompt(reply_report: Json) -> None:
            try:
                record_magic_reply(engine, start, reply_report)
            finally:
                engine.run(EndTurnRequest(start.thread, seq=start.seq))

        self._end_prompt = end_prompt
        return create_magic_answer(start)

    def _begin_in_server(self, connection: Connection, request: BeginTurnRequest) -> Json:
        """Only the server can capture its open tabs, and its REST API takes no `LiveHistory`."""
        turn = connection.run(request)

        def end_prompt(reply_report: Json) -> None:
            replies = tuple(filter(None, [reply_report.get("reply")]))
            connection.run(EndTurnRequest(request.thread, replies=replies, seq=turn.seq))

        self._end_prompt = end_prompt
        return {"notice": turn.notice}


_get_recorder = cache(_PromptRecorder)


def record_prompts(shell: Any) -> None:
    """Give each later prompt of the `%%ai` that `shell` has loaded a checkpoint."""
    intercept_prompts(shell, _get_recorder().answer_report)
