"""Starting a new thread from a checkpoint, on the same files or on a copy."""

from collections.abc import Iterator, Sequence
from copy import replace
from pathlib import Path

from jupyter_rewind.api.requests import ForkRequest, RestoreRequest
from jupyter_rewind.api.results import Result
from jupyter_rewind.diagnostics.core import Diagnostic
from jupyter_rewind.diagnostics.engine import EngineCode, RestoreCode
from jupyter_rewind.diagnostics.formatting import iter_numbered_names
from jupyter_rewind.diagnostics.operations import ForkCode
from jupyter_rewind.engine import notices
from jupyter_rewind.engine.git_branches import create_fork_branch
from jupyter_rewind.engine.history_reader import HistoryReader
from jupyter_rewind.engine.locked_workspace import LockedWorkspace
from jupyter_rewind.engine.operations.project_export import export_project
from jupyter_rewind.engine.operations.restore import build_checkpoint_plan, restore_checkpoint
from jupyter_rewind.engine.related_stores import generate_fork_link, open_related_workspace
from jupyter_rewind.engine.revisions import resolve_revision
from jupyter_rewind.engine.shown_prompts import read_shown_prompt
from jupyter_rewind.engine.terminal_sessions import TerminalSessions
from jupyter_rewind.engine.threads import (
    find_scope_project,
    find_thread,
    follow_renamed_chats,
    is_outside_project,
    put_thread,
)
from jupyter_rewind.engine.workspace import Workspace
from jupyter_rewind.errors import RewindError, UsageError
from jupyter_rewind.history.records import Checkpoint, Snapshot, Thread
from jupyter_rewind.history.renames import create_rename
from jupyter_rewind.history.thread_kind import CHAT_SUFFIX, ThreadKind, get_thread_kind
from jupyter_rewind.merge.changes import Skipped
from jupyter_rewind.merge.options import RestoreOptions
from jupyter_rewind.storage.tree import is_within

# Not copied, since the fork's kernel must work in the fork's directory and import from it.
_LOCATION_VARIABLES = {"<working directory>", "<sys.path>"}


def fork_thread(workspace: Workspace, request: ForkRequest) -> Result:
    """Create a thread with the conversation of a checkpoint."""
    with workspace.lock() as locked:
        follow_renamed_chats(locked)
    checkpoint = resolve_revision(workspace, request.seq, request.thread, request.notebook)
    if request.folder is None:
        return _fork_in_place(workspace, checkpoint, request)
    if request.code:
        raise UsageError(ForkCode.CODE_WITH_DIRECTORY())
    if "\0" in request.folder:
        raise UsageError(ForkCode.DIRECTORY_NAME_INVALID())
    return _fork_to_directory(workspace, checkpoint, (workspace.root / request.folder).resolve())


def _fork_in_place(workspace: Workspace, checkpoint: Checkpoint, request: ForkRequest) -> Result:
    seq, thread = checkpoint.seq, find_thread(workspace, checkpoint.thread)
    restored = None
    if request.code:
        restore_request = RestoreRequest(
            seq,
            conversation=False,
            conflicts=request.conflicts,
            confirm=request.confirm,
            token=request.token,
        )
        restored = restore_checkpoint(workspace, restore_request)
    with workspace.lock() as locked:
        notice = ""
        if not restored:
            _, plan = build_checkpoint_plan(locked, checkpoint, thread, RestoreOptions(code=False))
            notice = notices.format_changed_notice(plan.changes)
        name, notes = _create_thread(
            locked, locked, checkpoint, replace(thread, copy_directory=None), notice
        )
        notes += create_fork_branch(locked, checkpoint, name, restored.tip if restored else None)
    headline = ForkCode.FORKED(seq=seq, thread=name)
    result = restored or Result(headline, name, seq, done=True)
    return replace(
        result,
        headline=headline,
        thread=name,
        prompt=read_shown_prompt(workspace, checkpoint),
        diagnostics=(*result.diagnostics, *notes, ForkCode.FILES_SHARED(seq=seq)),
    )


def _fork_to_directory(workspace: Workspace, checkpoint: Checkpoint, directory: Path) -> Result:
    relative_path = workspace.get_relative_path(directory)
    if relative_path is None and workspace.is_served:
        raise UsageError(ForkCode.DIRECTORY_OUTSIDE_WORKSPACE(path=directory.name))
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise RewindError(ForkCode.DIRECTORY_NOT_EMPTY(path=relative_path or directory))
    thread = find_thread(workspace, checkpoint.thread)
    project = thread.project
    if checkpoint.scope and is_outside_project(checkpoint, thread):
        project = find_scope_project(workspace, checkpoint.scope)
    with workspace.lock() as locked:
        copy_directory = relative_path
        directory, skipped, export_notes = export_project(locked, checkpoint, project, directory)
        relative_path = locked.get_relative_path(directory)
        template = replace(thread, project=relative_path or "", copy_directory=copy_directory)
        if get_thread_kind(thread.name) == ThreadKind.CHAT:
            template = replace(template, name=create_rename(project, template.project)(thread.name))
        if relative_path is not None:
            notice = notices.format_copy_notice(f"./{project}", f"./{relative_path}")
            name, notes = _create_thread(locked, locked, checkpoint, template, notice)
            snapshot = locked.records.get_snapshot(checkpoint)
            skipped += _seed_kernels(locked, snapshot, project, relative_path)
            _open_copied_notebooks(locked, snapshot, project, relative_path)
        else:
            locked.records.counters.put(link := generate_fork_link(), 1)
    if relative_path is None:
        notice = notices.format_copy_notice(str(workspace.root / project), str(directory))
        with open_related_workspace(workspace, directory) as target, target.lock() as locked:
            locked.records.counters.put(link, 1)
            name, notes = _create_thread(workspace, locked, checkpoint, template, notice)
    seq, path = checkpoint.seq, relative_path or directory
    return Result(
        ForkCode.FORKED_TO_DIRECTORY(seq=seq, thread=name, path=path),
        name,
        seq,
        done=True,
        prompt=read_shown_prompt(workspace, checkpoint),
        skipped=tuple(skipped),
        diagnostics=(*export_notes, *notes),
    )


def _create_thread(
    source: HistoryReader,
    target: LockedWorkspace,
    checkpoint: Checkpoint,
    template: Thread,
    notice: str,
) -> tuple[str, list[Diagnostic]]:
    """Create a thread in the project of `template`, named after it. Return its name, and notes."""
    suffix = CHAT_SUFFIX if get_thread_kind(template.name) == ThreadKind.CHAT else ""
    name = next(
        name
        for name in iter_numbered_names(f"{template.name.removesuffix(suffix)}-fork", suffix)
        if not (target.records.threads.get(name) or (suffix and (target.root / name).exists()))
    )
    conversation = source.objects.get_conversation(checkpoint.conversation)
    arguments = checkpoint.thread, name, conversation, read_shown_prompt(source, checkpoint)
    notes: Sequence[Diagnostic] = ()
    # Only the source's store has the session to fork, and only the target's backend its chats.
    if isinstance(sessions := source.get_chat_backend(checkpoint.thread), TerminalSessions):
        old_directory = source.root / find_thread(source, checkpoint.thread).project
        new_directory = target.root / template.project
        notes = sessions.fork_conversation(*arguments, (old_directory, new_directory))
    elif backend := target.get_chat_backend(template.name):
        notes = backend.fork_conversation(*arguments)
    with target.store.transaction():
        ref = target.objects.put(conversation)
        thread = Thread(
            name,
            template.project,
            conversation=ref,
            notice=checkpoint.notice,
            copy_directory=template.copy_directory,
        )
        put_thread(target, target.refresh_thread(notices.append_notice(thread, notice)))
    return name, list(notes)


def _open_copied_notebooks(
    history: HistoryReader, snapshot: Snapshot, old_project: str, new_project: str
) -> None:
    """Show the copy of each notebook that was open, since the original's tab looks the same."""
    for path in snapshot.tabs:
        copied_path = create_rename(old_project, new_project)(path)
        if is_within(path, old_project) and (history.root / copied_path).is_file():
            history.backends.tabs.open_notebook(copied_path, path)


def _seed_kernels(
    locked: LockedWorkspace, snapshot: Snapshot, old_project: str, new_project: str
) -> Iterator[Skipped]:
    """Start a kernel with the variables of each copied notebook, and yield those that failed."""
    kernels = locked.backends.kernels
    for old_path, namespace in locked.namespaces.get_namespaces(snapshot).items():
        if not is_within(old_path, old_project):
            continue
        path, variables = create_rename(old_project, new_project)(old_path), namespace.variables
        if namespace.missing:
            yield Skipped(path, EngineCode.TEXT(text=namespace.missing), "variables")
        elif not kernels.start_kernel(path):
            yield Skipped(path, RestoreCode.KERNEL_NOT_STARTED(), "variables")
        else:
            for name, variable in variables.items():
                if not variable.group:
                    yield Skipped(path, EngineCode.TEXT(text=variable.reason or ""), name)
            names = [n for n, v in variables.items() if v.group and n not in _LOCATION_VARIABLES]
            for name, reason in kernels.restore_variables(path, namespace, names).items():
                yield Skipped(path, reason, name)
