"""Messages of running git and tracking HEAD."""

from jupyter_rewind.diagnostics.core import Code


class GitCode(Code):
    """Errors of git, and the reasons why a change may be git's."""

    UNAVAILABLE = "cannot run git: {error}; check that it is installed"
    COMMAND_FAILED = "`git {command}` failed: {stderr}"
    HEAD_MOVED = "git's HEAD has moved from {old} to {new}, and it differs between them"
    HEAD_CREATED = "git's HEAD has moved from no commit to {new}, which contains it"
    BROUGHT_IN = "`git {command}` changed it too, when it moved HEAD to {commit}"
    OTHER_BRANCH = "git has checked out {new} in place of {old}, and it differs between them"
    BRANCH_CHANGED = "Git has checked out {new} in place of {old}; `git checkout {old}` goes back."
    INCOMING_LEFT = "What git brought in is not the agent's edit, and was left out: {paths}."
    DIFFERS_FROM_HEAD = "These files now differ from HEAD: {paths}. No commit was changed."
    INDEX_OUTDATED = "Git's index has another version of {paths}; `git add` updates it."
