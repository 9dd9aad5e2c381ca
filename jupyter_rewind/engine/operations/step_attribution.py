"""Finding the writes to disk during a turn that none of its tool calls accounts for.

An editor outside Jupyter reports no save, so a snapshot attributes its writes to the running turn.
The user reviews a restore. Nobody reviews a rollback, which therefore needs more evidence.
"""

import re
from bisect import bisect_left
from copy import replace
from itertools import pairwise

from jupyter_rewind.agents.terminal import get_agent
from jupyter_rewind.diagnostics.history import AmbiguityCode
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.history.attribution import EditAuthor
from jupyter_rewind.history.record_store import MAX_KEY
from jupyter_rewind.history.records import Checkpoint, CheckpointKind
from jupyter_rewind.history.thread_kind import TERMINAL_AGENT_NAMES
from jupyter_rewind.history.timeline import Timeline
from jupyter_rewind.storage.tree import list_ancestors

SAVEPOINT_TITLE, ROLLBACK_TITLE = "rewind_save", "rewind_rollback"
"""The titles of the steps that these tools record."""
# These tools write only the files that their arguments name.
_FILE_TOOL_PATTERN = re.compile(
    r"(?i)(multi|notebook)?edit|write(_file)?|create|delete|(str_)?replace|(apply_)?patch"
)
# These write no file of the workspace. Several wait for the user, who may edit meanwhile.
_FILELESS_TOOL_PATTERN = re.compile(
    r"(?i)todo_?write|write_todos|(manage|update)_(todo(_list)?|plan)|(enter|exit)_?plan_?mode"
    r"|ask_?(user_?)?questions?|ask_user|request_user_input|web_?fetch|fetch_webpage"
)


def find_unaccounted_writes(
    history: HistoryReader, timeline: Timeline, seq: int
) -> dict[tuple[int, str], EditAuthor]:
    """Return `Timeline.authors` for the writes that may not be those of the running turn `seq`.

    They follow its last step, or precede the step of a tool that cannot have made them. A turn
    with no step and no command has none, since its agent may report no tool calls.
    """
    steps = [
        step
        for step in history.records.checkpoints.get_range(seq, MAX_KEY)
        if (step.kind, step.parent) == (CheckpointKind.STEP, seq)
    ]
    tool_steps = {s.seq for s in steps if s.prompt not in (SAVEPOINT_TITLE, ROLLBACK_TITLE)}
    if not (tool_steps or history.records.get_checkpoint(seq).commands):
        return {}
    # None stands for any path. The last item is for the snapshots after the last step.
    writable = [_find_writable_paths(history, s) if s.seq in tool_steps else set() for s in steps]
    writable.append(set())
    step_ids, authors = [step.snapshot for step in steps], {}
    for before, after in pairwise(timeline.snapshots):
        paths = writable[bisect_left(step_ids, after.id)]
        if paths is None or after.id <= timeline.target.id:
            continue
        for path, _, _ in timeline.objects.trees.diff(before.files, after.files):
            # A tab reports the author of each edit, which its save only repeats.
            is_open = path in before.tabs or path in after.tabs
            recorded = timeline.get_author(after, path)
            if seq in recorded.seqs and not (path in paths or is_open or recorded.is_operation):
                authors[after.id, path] = replace(recorded, ambiguity=AmbiguityCode.NO_TOOL_CALL)
    return authors


def _find_writable_paths(history: HistoryReader, step: Checkpoint) -> set[str] | None:
    """Return the paths that the tool call of `step` can have written, or None if it can be any."""
    tool = step.prompt.partition(": ")[0]
    if _FILELESS_TOOL_PATTERN.fullmatch(tool):
        return set()
    snapshot = history.records.snapshots.get(step.snapshot)
    turns = snapshot.attribution.turns if snapshot else ()
    paths = {path for turn in turns if turn.seq == step.parent for path in turn.named_paths}
    # With no path, the arguments may name the file in a form that is not recognized.
    if not (paths and _is_file_tool(step.prompt)):
        return None
    return paths.union(*map(list_ancestors, paths))


def _is_file_tool(tool: str) -> bool:
    return bool(_FILE_TOOL_PATTERN.fullmatch(tool)) or any(
        tool in get_agent(name).edit_tools for name in TERMINAL_AGENT_NAMES
    )
