"""The methods of `Rewind` for the user's cell runs."""

from jupyter_rewind.api.results import Result
from jupyter_rewind.api.runs import ResumeRequest, RunInfo, RunsRequest, UndoRunRequest
from jupyter_rewind.client.base import ClientBase, StrPath
from jupyter_rewind.merge.options import ConflictChoice


class RunMethods(ClientBase):
    """`notebook` is absolute, or relative to the directory that `Rewind` was opened in."""

    def list_runs(self, notebook: StrPath | None = None) -> list[RunInfo]:
        """Return the checkpoints of the user's cell runs, oldest first."""
        return self._run(RunsRequest(self._resolve_notebook(notebook)))

    def undo_run(
        self,
        notebook: StrPath | None = None,
        count: int = 1,
        *,
        conflicts: ConflictChoice = "stop",
        dry_run: bool = False,
        confirm: bool = False,
    ) -> Result:
        """Take back the variables, outputs and files of the last `count` cell runs.

        Raises `BusyError` if more runs share a checkpoint with them, unless `confirm` is set.
        """
        path = self._resolve_notebook(notebook)
        request = UndoRunRequest(path, count, confirm=confirm, conflicts=conflicts, dry_run=dry_run)
        return self._run_undoable(request)

    def resume(self, notebook: StrPath | None = None, *, dry_run: bool = False) -> Result:
        """Load the variables of the last capture before a restart. Those defined since stay."""
        return self._run_undoable(ResumeRequest(self._resolve_notebook(notebook), dry_run=dry_run))

    def _resolve_notebook(self, notebook: StrPath | None) -> str | None:
        return None if notebook is None else str((self._connection.directory / notebook).resolve())
