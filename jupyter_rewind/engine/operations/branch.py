"""Writing a thread's turns to its git branch."""

from jupyter_rewind.api.requests import BranchRequest
from jupyter_rewind.api.results import Result
from jupyter_rewind.diagnostics.formatting import format_count
from jupyter_rewind.diagnostics.operations import BranchCode
from jupyter_rewind.engine.git_branches import list_commits, require_repository, update_branch
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.threads import find_thread
from jupyter_rewind.errors import RewindError


def write_branch(locked: LockedWorkspace, request: BranchRequest) -> Result:
    """Create or update the branch, with one commit for each turn that changed a tracked file."""
    thread = find_thread(locked, request.thread)
    if not thread.updated:
        raise RewindError(BranchCode.NO_TURNS(thread=thread.name))
    repository = require_repository(locked, thread.name)
    record = update_branch(locked, thread.name, repository)
    if not record.written:
        return Result(BranchCode.NO_TRACKED_CHANGES(thread=thread.name), thread.name)
    count = format_count(len(list_commits(repository, record.base, record.written)), "commit")
    headline = BranchCode.BRANCH_WRITTEN(branch=record.branch, count=count)
    return Result(headline, thread.name, done=True)
