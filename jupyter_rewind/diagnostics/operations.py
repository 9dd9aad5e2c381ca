"""Messages of summarize, clear, fork, branch, forget, verify and adoption."""

from jupyter_rewind.diagnostics.core import Code


class ConversationCode(Code):
    """Summarize and clear."""

    SUMMARY_PREVIEW = "Summarizing {span} frees about {tokens} tokens."
    SUMMARIZED = "Summarized {span}, which freed about {tokens} tokens."
    LONG_SUMMARY_PREVIEW = "The summary is no shorter than the {span}, so it frees no tokens."
    LONG_SUMMARY_APPLIED = "Replaced {span} by a summary that is no shorter, which freed no tokens."
    SPAN_FROM = "{count} from checkpoint {seq}"
    SPAN_UP_TO = "{count} up to checkpoint {seq}"
    CLEARED = "Cleared the conversation of {thread}."
    NO_CONVERSATION = "{thread} has no conversation; `rewind list` shows the threads."
    EMPTY_SUMMARY = "the summary is empty (nothing was changed); write one, or omit it for a draft"
    EMPTY_DRAFT = "the model returned an empty summary (nothing was changed); try again"
    DRAFT_FAILED = "cannot draft the summary: {error} (nothing was changed)"
    STALE_SUMMARY = "the conversation changed during the summary (nothing was changed); try again"
    NOT_IN_CONVERSATION = (
        "checkpoint {seq} is not in the current conversation (nothing was changed); choose a turn "
        "whose prompt is"
    )
    EMPTY_SPAN = (
        "no messages are on that side of checkpoint {seq} (nothing was changed); choose another "
        "checkpoint or the other direction"
    )


class ForkCode(Code):
    """Fork."""

    FORKED = "Forked checkpoint {seq} as thread {thread}."
    FORKED_TO_DIRECTORY = "Forked checkpoint {seq} as thread {thread}, with its files in {path}."
    FILES_SHARED = "Both threads work on the same files; `rewind fork {seq} FOLDER` makes a copy."
    WORKTREE_CREATED = "The fork is a git worktree, on the new branch {branch}."
    COPIED_NO_COMMIT = "The fork is a plain copy, not a worktree: the repository has no commit."
    COPIED_GIT_FAILED = "The fork is a plain copy, not a worktree: {error}"
    OTHER_FORK = "it is the copy of another fork"
    CODE_WITH_DIRECTORY = "a fork to a directory already has the checkpoint's code; omit --code"
    DIRECTORY_NAME_INVALID = "a directory name cannot contain a NUL character"
    DIRECTORY_OUTSIDE_WORKSPACE = "'{path}' is outside the workspace; name a directory inside it"
    DIRECTORY_NOT_EMPTY = "'{path}' is not empty (nothing was changed); name a new directory"


class BranchCode(Code):
    """Git branches of threads."""

    BRANCH_WRITTEN = "Branch {branch} has {count}."
    BRANCH_REWRITTEN = "Branch {branch} was rewritten to match."
    BRANCH_NOT_UPDATED = "The git branch of {thread} was not updated: {error}"
    NO_TRACKED_CHANGES = "No turn of {thread} changed a file that git tracks."
    FORK_BRANCH_CREATED = "The fork's turns go on the new branch {branch}; {source} is unchanged."
    FORK_BRANCH_FAILED = "The fork has no branch yet: {error}"
    MERGE_CHECK_FAILED = "cannot check whether branch {branch} is merged: {error}"
    NO_TURNS = "thread {thread} has no turns (no branch was written); `rewind list` shows threads"
    NO_REPOSITORY = (
        "the project of thread {thread} is not in a git repository (no branch was written); run "
        "`git init` there first"
    )
    TURNS_MERGED = (
        "turns since checkpoint {seq} are merged into {branch}, and a rewind can't un-merge them "
        "(nothing was changed); `rewind fork {seq} --code` goes back on a new branch, and "
        "`rewind fork {seq} FOLDER` in a new worktree"
    )
    FOREIGN_COMMITS = (
        "branch {branch} has commits that Rewind did not create (it was not moved); rename it with "
        "`git branch -m`, and Rewind writes a new one"
    )
    BRANCH_CHECKED_OUT = (
        "branch {branch} is checked out (it was not moved); switch to another branch and run "
        "`jupyter rewind branch`"
    )


class ForgetCode(Code):
    """Forget."""

    PATH_FORGOTTEN = "No checkpoint holds {path} any more."
    MESSAGES_TO_REMOVE = "Its prompts and replies would be removed from {threads}."
    WORKSPACE_TO_ERASE = "It would also be removed from the history of {root}."
    WORKSPACE_ERASED = "It was also removed from the history of {root}."
    OTHER_NAMES_INCLUDED = "That includes its versions under other names: {paths}."
    COPY_IN_THREADS = "These threads still hold part of it; forget them too: {threads}."
    COPY_IN_WORKSPACE = "These threads of {root} still hold part of it; forget them too: {threads}."
    COPY_AT_PATHS = (
        "These files once equaled it, and may hold part of it; forget them too: {paths}."
    )
    COPY_IN_LESSON = "A lesson sent with a later prompt may quote it; forget that turn too."
    COPY_ON_BRANCH = "The git branch {branch} may hold it too; Rewind removes no commit."
    ONE_TARGET_REQUIRED = (
        "name exactly one thing to forget: SEQ, --thread NAME, --path PATH or --text"
    )
    UNKNOWN_THREAD = "unknown thread '{thread}'; `jupyter rewind status` lists the threads"
    PATH_IS_ROOT = "--path is the whole workspace; name a file or directory inside it"
    PATH_NOT_STORED = "no checkpoint holds '{path}'; check its spelling"


class StoreCode(Code):
    """Verify and adoption."""

    INDEX_DAMAGED = "The index is damaged: {finding}"
    RECORDS_DAMAGED = "Damaged records of {table}: {keys}."
    DAMAGED_IN_CHECKPOINT = "Damaged: {part}, in checkpoint {seqs}."
    DAMAGED_IN_CHECKPOINTS = "Damaged: {part}, in checkpoints {seqs}."
    DAMAGED_BETWEEN_CHECKPOINTS = "Damaged: {part}, between checkpoints."
    CONVERSATION_DAMAGED = "Damaged: the current conversation of {thread}."
    GARBAGE_DAMAGED = "Damaged: {count} that no checkpoint needs; `gc` repairs that."
    MISSING_SNAPSHOT = "the snapshot"
    ADOPTION_FAILED = "cannot import the history of {root}: {error}"
