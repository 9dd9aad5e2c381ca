"""Confining the read tools to one project of a workspace that may hold several."""

from copy import replace
from dataclasses import dataclass
from typing import Any

from jupyter_rewind.api.inspection import BlameRequest, CatRequest, ShowRequest, TurnDetails
from jupyter_rewind.api.requests import CheckpointsRequest, DiffRequest, Request
from jupyter_rewind.api.results import Result
from jupyter_rewind.api.savepoints import Project, ProjectRequest
from jupyter_rewind.commands.declaration import RequestRunner
from jupyter_rewind.diagnostics.formatting import format_count
from jupyter_rewind.diagnostics.mcp import McpCode
from jupyter_rewind.errors import RewindError
from jupyter_rewind.storage.tree import is_within


@dataclass(frozen=True)
class ProjectRunner:
    """A `RequestRunner` that withholds the files and threads outside the project of `directory`."""

    runner: RequestRunner
    directory: str

    def run[Response](self, request: Request[Response]) -> Response:
        """Run `request`, and filter its response. Raise `RewindError` if it is out of scope."""
        response: Any = self.runner.run(request)
        match request:
            case CheckpointsRequest():
                foreign_threads = set(self._get_project().foreign_threads)
                response = [item for item in response if item.thread not in foreign_threads]
            case ShowRequest():
                project = self._get_project()
                if response.thread in project.foreign_threads:
                    name = f"checkpoint {response.seq}"
                    raise RewindError(McpCode.OUTSIDE_PROJECT(name=name, project=project.directory))
                response = _filter_changes(response, project.directory)
            case DiffRequest():
                response = _filter_changes(response, self._get_project().directory)
            case CatRequest():
                # The response has the workspace path that links and renames lead to.
                if not is_within(response.path, directory := self._get_project().directory):
                    name = f"'{response.path}'"
                    raise RewindError(McpCode.OUTSIDE_PROJECT(name=name, project=directory))
            case BlameRequest():
                self._get_project(request.path)
        filtered: Response = response
        return filtered

    def _get_project(self, path: str = "") -> Project:
        return self.runner.run(ProjectRequest(self.directory, path))


def _filter_changes[T: (Result, TurnDetails)](response: T, directory: str) -> T:
    """Return `response` with only the changes in `directory`, and a note that counts the others."""
    changes = tuple(change for change in response.changes if is_within(change.path, directory))
    skipped = tuple(item for item in response.skipped if is_within(item.path, directory))
    diagnostics = response.diagnostics
    if omitted_count := len(response.changes) - len(changes):
        count = format_count(omitted_count, "change")
        diagnostics += (McpCode.CHANGES_OMITTED(count=count, project=directory),)
    return replace(response, changes=changes, skipped=skipped, diagnostics=diagnostics)
