"""Finding the project to which an agent's read tools are confined."""

from jupyter_rewind.api.savepoints import Project, ProjectRequest
from jupyter_rewind.diagnostics.mcp import McpCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.inspection.paths import resolve_path, split_unit_name
from jupyter_rewind.engine.threads import find_project, normalize_path
from jupyter_rewind.errors import RewindError
from jupyter_rewind.storage.tree import is_within


def describe_project(history: HistoryReader, request: ProjectRequest) -> Project:
    """Return the project of `request.folder`, or raise if `request.path` lies outside it."""
    directory = find_project(history, normalize_path(request.folder))
    path = resolve_path(history, split_unit_name(request.path)[0], request.folder)
    if not is_within(path, directory):
        raise RewindError(McpCode.OUTSIDE_PROJECT(name=f"'{request.path}'", project=directory))
    foreign_threads = (
        thread.name
        for thread in history.records.threads.get_all().values()
        if not (is_within(thread.project, directory) or is_within(directory, thread.project))
    )
    return Project(directory, tuple(foreign_threads))
