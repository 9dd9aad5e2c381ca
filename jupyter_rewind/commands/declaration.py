"""`Command`, the one declaration from which a command is parsed, documented, run and printed."""

import argparse
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from jupyter_rewind.api.requests import Request
from jupyter_rewind.commands.text import Line
from jupyter_rewind.platform.paths import join_typed_path

EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_INCOMPLETE = range(4)


class RequestRunner(Protocol):
    """An engine, or a connection to one."""

    def run[Response](self, request: Request[Response]) -> Response:
        """Run `request`, and return its response."""


@dataclass(frozen=True)
class CommandContext:
    """The chat, cell or shell in which a command was typed."""

    thread: str | None = None
    notebook: str | None = None
    cell: str | None = None
    directory: str = ""
    """The workspace path that relative paths start from."""
    in_shell: bool = False

    @property
    def calling_cell(self) -> str | None:
        """The key of the cell that holds the command, which a restore must keep."""
        return f"{self.notebook}:{self.cell}" if self.notebook and self.cell else None

    @property
    def program(self) -> str:
        """What the user types before a command's name."""
        return "jupyter rewind" if self.in_shell else "/rewind" if self.thread else "%rewind"

    def resolve_path(self, path: str) -> str:
        """Return the typed `path` relative to the workspace. An absolute path stays absolute."""
        return join_typed_path(self.directory, path)


@dataclass
class Frontend:
    """What a command can use while it runs. The defaults suit a front end with no terminal."""

    runner: RequestRunner
    shell: Any = None
    """The IPython shell, where the command runs in a kernel's own process."""
    is_interactive: bool = False
    """Whether the user can answer `confirm`."""
    write_bytes: Callable[[bytes], object] | None = None
    """Streams to standard output, where that is a pipe or a file and takes no JSON."""

    def report_progress(self, done_count: int, total_count: int) -> None:
        """Show that `done_count` of `total_count` items are processed."""

    def confirm(self, lines: Iterable[Line], question: str) -> bool:
        """Show `lines`, and return whether the user answers `question` with yes."""
        return False

    def read_secret(self) -> str:
        """Return a text that the user types without echo, or pipes in."""
        return ""


class Argument:
    """The parameters of one `ArgumentParser.add_argument` call."""

    def __init__(self, *names: str, help: str, is_path: bool = False, **options: Any) -> None:
        """Declare an argument. With `is_path` the shell completes file names for it."""
        self.names, self.is_path = names, is_path
        self.options = {"help": help, **options}


class ExclusiveArguments:
    """Arguments of which at most one may be given or, if `required`, exactly one."""

    def __init__(self, *arguments: Argument, required: bool = False) -> None:
        self.arguments, self.required = arguments, required


@dataclass(frozen=True, kw_only=True)
class Command[Response]:
    """A command of `jupyter rewind`, `%rewind` and `/rewind`."""

    name: str
    summary: str
    """One imperative line, with no full stop."""
    description: str = ""
    arguments: tuple[Argument | ExclusiveArguments, ...] = ()
    """All except `--thread`, `--json` and `--help`, which every command takes."""
    examples: Mapping[str, str]
    """What each line does, by the line as typed after `rewind`."""
    build_request: Callable[[Invocation], Request[Any]] | None = None
    execute: Callable[[Invocation, Frontend], Response] = field(
        default=lambda invocation, frontend: frontend.runner.run(invocation.request)
    )
    """Returns the response, which `--json` prints. By default it runs the request."""
    format_response: Callable[[Response, Invocation], Iterable[Line] | bytes]
    """Bytes go to standard output unchanged, and other front ends show them as text."""
    render_html: Callable[[Response, Invocation], str] | None = None
    """What a notebook shows instead of the text."""
    has_written: Callable[[Response], bool] = lambda _: False
    """Whether repeating the command would write again, so that its cell is commented out."""
    get_exit_code: Callable[[Response], int] = lambda _: EXIT_DONE
    is_shell_only: bool = False
    needs_workspace: bool = True
    """If false, the shell opens no store, and `Frontend.runner` must not be used."""
    is_paged: bool = False
    keeps_quotes: bool = False
    """Whether quotes in a cell or chat line belong to the arguments, as in a Python expression."""


@dataclass(frozen=True)
class Invocation:
    """A parsed command line."""

    command: Command[Any]
    options: argparse.Namespace
    context: CommandContext
    opens_picker: bool = False
    """Whether the line names no command."""

    @property
    def thread(self) -> str | None:
        """The value of `--thread`, else the chat's own thread."""
        return self.options.thread or self.context.thread

    @property
    def revision_scope(self) -> dict[str, Any]:
        """The fields of a request that select the thread of `last`."""
        return {"thread": self.thread, "notebook": self.context.notebook}

    @property
    def request(self) -> Request[Any]:
        """The command's request."""
        assert self.command.build_request, f"{self.command.name} has no build_request"
        return self.command.build_request(self)
