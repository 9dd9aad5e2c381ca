"""The interfaces through which the engine reaches tabs, chats and kernels.

Each has one implementation in the server, and one for when no server runs. The engine calls
them from worker threads, never from the event loop. Paths are relative to the workspace, with `/`.
"""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.engine.stored_histories import StoredHistories
from jupyter_rewind.history.conversation import Conversation, Message
from jupyter_rewind.history.edit_log import EditLog
from jupyter_rewind.history.namespace import Namespace
from jupyter_rewind.kernel_client.captures import CaptureMode
from jupyter_rewind.kernel_client.transfer import KernelQuery


@dataclass(frozen=True)
class OpenNotebook:
    """The content of a notebook that is open in a tab or a shared document."""

    notebook: dict[str, Any]
    """As nbformat 4, with an id on each cell and `metadata.trusted` as the tab has it.

    It is never mutated, and an unchanged cell is the same object in the next read.
    """
    file_bytes: bytes | None
    """The file as the tab last loaded or saved it, and the same object until then.

    None for a shared document, which reloads its file by itself.
    """


class TabBackend(Protocol):
    """Open documents."""

    def read_notebooks(
        self, *, at_send: bool = False
    ) -> tuple[Mapping[str, OpenNotebook], EditLog]:
        """Return each open notebook by path, and the edits since the previous call.

        With `at_send`, a tab that reported as it sent a chat message is not asked again.
        """

    def lock_files(self, paths: Collection[str]) -> AbstractContextManager[None]:
        """Block loads and saves of `paths` by shared documents. Do not read notebooks meanwhile."""

    def write_notebook(
        self, path: str, before: OpenNotebook, after: dict[str, Any], disk: bytes
    ) -> Sequence[Diagnostic]:
        """Patch the cells that differ from `before`, and accept `disk` as the saved file.

        The file is already written. Returns a diagnostic for each change that was not applied.
        """

    def open_notebook(self, path: str, beside: str) -> None:
        """Show the notebook `path` in the focused browser tab, next to the notebook `beside`."""

    def close_notebook(self, path: str) -> None:
        """Close the tabs of a notebook that a restore removed, so that no save recreates it."""

    def run_stale_cells(self, path: str) -> bool:
        """Ask a tab of the notebook `path` to run its stale cells. Return whether there is one."""

    def reload_files(self, paths: Collection[str]) -> None:
        """Reload the editors and viewers of files that a restore wrote."""


class ChatBackend(Protocol):
    """Conversations that exist outside the store."""

    def read_messages(self, threads: Collection[str]) -> Mapping[str, tuple[Message, ...]]:
        """Return messages by thread, without queued prompts or chats whose file is gone."""

    def suspend_threads(self, threads: Collection[str]) -> AbstractContextManager[list[str]]:
        """Stop the threads' turns, wait until they end, and start no other inside the block.

        Yields the queued prompts, which are returned to the user unsent.
        """

    def write_conversation(
        self, thread: str, conversation: Conversation, prompt: str | None
    ) -> Sequence[Diagnostic]:
        """Write the chat durably, restore its agents' memory, and put `prompt` in the input box.

        Idempotent. Raises if the chat was not written. Returns a diagnostic for each memory.
        """

    def fork_conversation(
        self, thread: str, new: str, conversation: Conversation, prompt: str | None
    ) -> Sequence[Diagnostic]:
        """Create the chat `new` with `conversation`, and leave `thread` unchanged."""

    def ask_agent(self, thread: str, request: str) -> str | None:
        """Return the reply of the thread's agent, with tools off and its history unchanged.

        Returns None if the thread has no agent that supports this.
        """


class KernelBackend(Protocol):
    """Kernels, each identified by the path of its notebook."""

    def capture_namespaces(self, mode: CaptureMode) -> Mapping[str, Future[Namespace]]:
        """Start a capture in every kernel, to be followed by `wait_for_capture_starts`.

        Each future resolves, after its chunks are in the store. A capture that `mode` abandons,
        or does not start, yields a namespace with `missing` set.
        """

    def get_busy_paths(self) -> Collection[str]:
        """Return the kernels that run a cell, unless that cell is waiting for Rewind."""

    def get_uncaptured_runs(self) -> Mapping[str, Sequence[float]]:
        """Return, for each busy kernel, the start times of agents' cells since its last capture."""

    def interrupt_kernel(self, path: str) -> None:
        """Interrupt the kernel and wait until it is idle."""

    def start_kernel(self, path: str) -> bool:
        """Start a kernel for a notebook that has none. Returns whether it now has one."""

    def restore_variables(
        self, path: str, target: Namespace, names: Sequence[str]
    ) -> Mapping[str, Diagnostic]:
        """Set the variables `names` as in `target`, and delete those that it lacks.

        Returns the reason for each variable that kept its current value.
        """

    def run_query(self, path: str, query: KernelQuery) -> Any:
        """Return the result of `query` in the kernel of `path`, or raise `KernelError`.

        Raises `KernelUnavailableError` at once if there is no such kernel, or it is busy.
        """

    def reload_modules(self, files: Collection[str]) -> Sequence[Diagnostic]:
        """Reload the imported modules among `files`, and return a diagnostic for each."""


@dataclass(frozen=True)
class Backends:
    """One implementation of each interface."""

    tabs: TabBackend
    chats: ChatBackend
    kernels: KernelBackend
    histories: StoredHistories = field(default_factory=StoredHistories)
