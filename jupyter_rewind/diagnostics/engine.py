"""Messages of capture, restore, undo and request dispatch."""

from jupyter_rewind.diagnostics.core import Code


class EngineCode(Code):
    """Dispatch, settings and threads."""

    TEXT = "{text}"
    """Text from another program, or text that the store holds."""
    IO_FAILED = "the operation failed: {error}"
    STORE_UNAVAILABLE = (
        "cannot open the history: {error}; make {directory} writable, or set "
        "RewindSettings.store_dir"
    )
    CONFIG_UNREADABLE = "cannot read Jupyter's configuration: {error}"
    GC_FAILED = "cannot collect expired checkpoints: {error}"
    SCAN_FAILED = "cannot scan the workspace: {error}"
    THREAD_NAME_INVALID = "a thread name must have 1 to {limit} characters"
    PATH_OUTSIDE_WORKSPACE = "'{path}' is outside the workspace"
    UNKNOWN_AGENT = "unknown agent '{agent}'; choose one of {choices}"
    PROMPT_TOO_LONG = (
        "the prompt exceeds {limit} characters (no checkpoint was recorded); put the bulk in a file"
    )
    CAPTURE_FAILED = "the checkpoint before a prompt in {thread} failed: {error}"
    VARIABLES_NOT_RECORDED = "cannot record the variables of {path}: {error}"
    TURN_RUNNING = (
        "turn {seq} of {thread} is still running and Rewind cannot stop it (nothing was changed); "
        "once it has ended, repeat the command with --confirm"
    )


class RestoreCode(Code):
    """Restore, revert, cherry-pick, undo and redo."""

    PREVIEW = "{target} (checkpoint {seq}): this would restore {changes}."
    RESTORED = "{target} (checkpoint {seq}): restored {changes}."
    BACK_TO = "Back to {position}"
    TURNS_BACK_TO = "Back {turns}, to {position}"
    BEFORE_PROMPT = 'before "{prompt}"'
    AFTER_STEP = 'after the step "{title}"'
    TITLED_STATE = '"{title}"'
    TIP_STATE = "the state {title}"
    UNTITLED_STATE = "an earlier state"
    REVERT_PREVIEW = 'Reverting "{prompt}" (turn {seq}) would restore {changes}.'
    REVERTED = 'Revert of "{prompt}" (turn {seq}): restored {changes}.'
    NOTHING_TO_REVERT = 'Nothing to revert: no change of "{prompt}" (turn {seq}) is in effect.'
    CHERRY_PICK_PREVIEW = 'Cherry-picking "{prompt}" (turn {seq}) would change {changes}.'
    CHERRY_PICKED = 'Cherry-pick of "{prompt}" (turn {seq}): changed {changes}.'
    RECOVERY_PREVIEW = 'Bringing back the unsaved work up to "{prompt}" would restore {changes}.'
    CELLS_RECOVERED = 'Brought back the unsaved work up to "{prompt}": restored {changes}.'
    NO_LOST_CELLS = "{notebook} lacks no unsaved cell of the last turns."
    NOTHING_TO_CHERRY_PICK = 'Nothing to apply: no change of "{prompt}" (turn {seq}) is missing.'
    ALL_DECLINED = 'Nothing to write: each change of "{prompt}" (turn {seq}) is kept or excluded.'
    UNDO_PREVIEW = "Undoing {operation}, in {thread}, would restore {changes}."
    UNDONE = "Undo of {operation}, in {thread}: restored {changes}."
    REDO_PREVIEW = "Redoing {operation}, in {thread}, would restore {changes}."
    REDONE = "Redo of {operation}, in {thread}: restored {changes}."
    PARTIAL = "{changes}; {count} cannot be restored"
    CHANGES_AND_CONVERSATION = "{changes} and the conversation"
    CONVERSATION_ONLY = "the conversation"
    NO_CHANGES = "nothing"
    CONFLICTS_KEPT = "Kept the conflicting edit in {names}."
    CONVERSATION_KEPT = (
        "The conversation of {thread} stays, since later prompts follow; checkpoint {tip} has the "
        "other one."
    )
    SUMMARY_REMOVED = (
        "The summary goes too: the conversation at this checkpoint has the original messages."
    )
    INHERITED_WORK_STAYS = (
        "This chat inherited the prompt. Only its own turns are taken back, and what the inherited "
        "turns changed stays. A fork of checkpoint {seq} to a new folder has the files from before."
    )
    OTHER_THREADS_RESTORED = "Other threads whose conversations go back too: {threads}."
    NO_SERVER = "No Jupyter server runs here, so text that is unsaved in an editor is not covered."
    MEMORY_NOT_RESTORED = "{thread} has a memory that was NOT rewound; {remedy}."
    RESET_AI_MAGIC = "run `%ai reset`"
    START_NEW_CHAT = "start a new chat there"
    TABS_NOT_UPDATED = "Open tabs could not be updated: {error}"
    MODULES_NOT_UPDATED = "Imported modules could not be reloaded: {error}"
    VARIABLE_WRITE_FAILED = "the kernel did not confirm it: {error}"
    NAMESPACE_UNKNOWN = "its current value was not captured, so this could not be undone"
    RECORD_NOT_UPDATED = "This operation could not be recorded: {error}"
    NO_KERNEL = "no kernel is running"
    KERNEL_NOT_STARTED = "no kernel could be started for it"
    WRONG_THREAD = (
        "checkpoint {seq} belongs to {owner} (nothing was changed); "
        "`rewind list --thread {thread}` lists the checkpoints of {thread}"
    )
    CODE_ONLY_CHECKPOINT = (
        "checkpoint {seq} holds only code (nothing was changed); restore the code, or choose a turn"
    )
    NOTHING_CHOSEN = "neither code nor conversation was chosen (nothing was changed)"
    EMPTY_ONLY = "--only is empty (nothing was changed); name a path or a variable"
    ONLY_MATCHES_NOTHING = (
        "this thread has not changed {names} since checkpoint {seq} (nothing was changed); "
        "`rewind {seq} --dry-run` lists its changes, and PATH:was-NUMBER names a deleted cell"
    )
    ONLY_NOT_IN_TURN = (
        "turn {seq} has no change of {names} to {command} (nothing was changed); "
        "`rewind {command} {seq} --dry-run` lists its changes"
    )
    NOT_A_TURN = (
        "checkpoint {seq} is of the kind {kind}, not a turn (nothing was changed); "
        "`rewind list` shows the turns, and `rewind {seq}` restores this checkpoint"
    )
    TURN_NOT_ENDED = (
        "turn {seq} of {thread} has not ended (nothing was changed); wait for it, or stop it there"
    )
    TURN_END_MISSING = (
        "the state after turn {seq} was not recorded (nothing was changed); "
        "`rewind {seq}` restores the state before it"
    )
    STALE_PREVIEW = (
        "the workspace or the conversation changed since the preview (nothing was restored); "
        "preview again"
    )
    CONFLICTS = (
        "{count} (nothing was changed): {conflicts}; add --keep-mine to keep those edits, or "
        "--overwrite to take them back too"
    )
    FILE_CHANGED = "'{path}' changed as the restore began (nothing was changed); try again"
    ROLLED_BACK = "the restore failed and was rolled back: {error}"
    ROLLED_BACK_EXCEPT = "the restore failed and was rolled back, except for {paths}: {error}"
    ROLLBACK_FAILED = (
        "the restore stopped halfway: {error}; nothing is lost, and once the cause is fixed the "
        "next Rewind command recovers the workspace"
    )
    RECOVERY_FAILED = (
        "cannot finish an interrupted restore: {error}; checkpoint {before} holds the state before "
        "it, and checkpoint {found} the state in which it was found"
    )
    RECOVERY_SKIPPED = "recovery of an interrupted restore did not restore {paths}"
    NOTHING_TO_UNDO = (
        "thread {thread} has no operation to undo; `rewind last` takes back its last turn"
    )
    NOTHING_TO_REDO = "thread {thread} has no undone operation to redo"
    UNDO_SUPERSEDED = (
        "that operation is no longer the next to undo or redo (nothing was changed); to go back to "
        "before it anyway, restore checkpoint {tip}"
    )
    LATER_PROMPTS = (
        "{operation} changed only the conversation, and later prompts follow it (nothing was "
        "changed); to abandon those prompts, restore checkpoint {tip}"
    )


class OperationCode(Code):
    """An operation on an undo stack, as a noun phrase."""

    RESTORE_OPERATION = "the restore to {target}"
    REVERT_OPERATION = "the revert of {target}"
    CHERRY_PICK_OPERATION = "the cherry-pick of {target}"
    SUMMARIZE_OPERATION = "the summary"
    CLEAR_OPERATION = "the clearing of the conversation"
    UNDO_RUN_OPERATION = "the revert of cell runs"
    RESUME_OPERATION = "the resuming of variables"
    RECOVER_CELLS_OPERATION = "the recovery of unsaved cells"
    TURN_WITH_PROMPT = '"{title}" (turn {seq})'
    TITLED_CHECKPOINT = '"{title}" (checkpoint {seq})'
    UNTITLED_CHECKPOINT = "checkpoint {seq}"
    UNKNOWN_CHECKPOINT = "an earlier checkpoint"


class StaleCode(Code):
    """Why a cell is stale."""

    OUTPUT_OF_OTHER_SOURCE = "its output came from another source"
    READS_CHANGED_VARIABLES = "its output came from another value of {names}"


class SessionCode(Code):
    """How a terminal agent continues after its conversation was restored."""

    CONTINUES = "{agent} goes on in {session}. The old session is unchanged. Leave it and run:"
    RESUME_COMMAND = "cd {directory} && {command}"
    FORKED = "a new session with its own history up to there, read back to confirm"
    EMPTY = "a fresh session"
    REPLAYED = "a fresh session with the kept messages, without tool calls, as {reason}"
    RETOLD = "a fresh session, which gets the kept messages with its prompt, as {reason}"
    NO_FORK_POINT = "its own history can't be cut there"
