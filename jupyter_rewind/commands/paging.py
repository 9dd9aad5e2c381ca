"""Running the requests whose responses come in pages."""

from collections.abc import Callable, Iterator
from copy import replace
from typing import Protocol, runtime_checkable

from jupyter_rewind.api.inspection import CatRequest, ContentPage, Trace, TracePoint, TraceRequest
from jupyter_rewind.commands.declaration import RequestRunner
from jupyter_rewind.diagnostics.inspection import VariableCode
from jupyter_rewind.errors import RewindError

TRACE_PAGE_SECONDS = 0.25


@runtime_checkable
class Client(Protocol):
    """A runner outside the server, whose process may therefore load stored variables."""

    def get_local_engine(self) -> RequestRunner:
        """Return an engine that runs in this process."""


def iter_content_pages(runner: RequestRunner, request: CatRequest) -> Iterator[ContentPage]:
    """Yield every page. All are of one checkpoint, even if `last` changes meanwhile."""
    while True:
        yield (page := runner.run(request))
        if page.next_cursor is None:
            return
        request = replace(request, rev=page.seq, cursor=page.next_cursor)


def collect_trace(
    runner: RequestRunner,
    request: TraceRequest,
    report_progress: Callable[[int, int], None] = lambda _done, _total: None,
) -> Trace:
    """Return the whole trace. A client evaluates it itself if the kernel is absent or busy."""
    client = runner if isinstance(runner, Client) else None
    request = replace(request, page_seconds=TRACE_PAGE_SECONDS, start_kernel=not client)
    points: list[TracePoint] = []
    while True:
        try:
            page = runner.run(request)
        except RewindError as error:
            if not client or error.diagnostic.code != VariableCode.TRACE_NEEDS_KERNEL.id:
                raise
            runner, client = client.get_local_engine(), None
            continue
        points += page.points
        report_progress(len(points), len(points) + page.remaining_count)
        if not page.remaining_count:
            return replace(page, points=tuple(sorted(points, key=lambda point: point.seq)))
        request = replace(
            request,
            notebook=page.notebook,
            thread=page.thread,
            exclude=tuple(point.seq for point in points),
            names=page.names,
        )
