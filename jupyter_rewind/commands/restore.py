"""The commands that change cells, files and variables to another version."""

from typing import Any

from jupyter_rewind.api import requests
from jupyter_rewind.commands.arguments import (
    CONFIRM,
    CONFLICTS,
    DRY_RUN,
    ONLY,
    REVISION,
    create_flag,
    create_text_argument,
)
from jupyter_rewind.commands.declaration import Invocation
from jupyter_rewind.commands.results import declare_result_command
from jupyter_rewind.diagnostics.client import CommandCode
from jupyter_rewind.errors import UsageError

_MERGE_ARGUMENTS = (CONFLICTS, DRY_RUN, CONFIRM)


def get_merge_fields(invocation: Invocation) -> dict[str, Any]:
    """Return the request fields for `CONFLICTS`, `DRY_RUN`, `CONFIRM` and the calling cell."""
    options = invocation.options
    return {
        "conflicts": options.conflicts,
        "dry_run": options.dry_run,
        "detail": options.dry_run,
        "confirm": options.confirm,
        "spare": invocation.context.calling_cell,
        **invocation.revision_scope,
    }


def _get_turn_fields(invocation: Invocation, *, is_seq_of_any_thread: bool) -> dict[str, Any]:
    options = invocation.options
    fields = get_merge_fields(invocation)
    if is_seq_of_any_thread and isinstance(options.revision, int):
        # A seq implies its thread, which only an explicit --thread may contradict.
        fields["thread"] = options.thread
    directory = invocation.context.directory
    return {"seq": options.revision, "only": tuple(options.only), "folder": directory, **fields}


def _build_restore_request(invocation: Invocation) -> requests.RestoreRequest:
    options = invocation.options
    if options.code and options.conversation:
        raise UsageError(CommandCode.CODE_AND_CONVERSATION())
    return requests.RestoreRequest(
        code=not options.conversation,
        conversation=not options.code,
        everything=options.everything,
        lesson=options.lesson,
        **_get_turn_fields(invocation, is_seq_of_any_thread=True),
    )


def _build_revert_request(invocation: Invocation) -> requests.RevertRequest:
    return requests.RevertRequest(**_get_turn_fields(invocation, is_seq_of_any_thread=True))


def _build_cherry_pick_request(invocation: Invocation) -> requests.CherryPickRequest:
    return requests.CherryPickRequest(**_get_turn_fields(invocation, is_seq_of_any_thread=False))


COMMANDS = (
    declare_result_command(
        name="restore",
        summary="Go back to the state before a turn",
        description="Takes back that turn and all later turns of its thread: cells, outputs, "
        "files, variables and the conversation. Other edits are merged. The word `restore` can "
        "be omitted.",
        arguments=(
            REVISION,
            create_flag("--code", help="restore only cells, outputs, files and variables"),
            create_flag("--conversation", help="restore only the conversation"),
            create_flag(
                "--global", dest="everything", help="take back every thread's changes, and yours"
            ),
            ONLY,
            CONFLICTS,
            create_text_argument(
                "--lesson",
                metavar="TEXT",
                help="carry a note into the next prompt; without TEXT it is drafted",
            ),
            DRY_RUN,
            CONFIRM,
        ),
        examples={
            "last": "Take back the newest turn",
            "7 --dry-run": "Preview going back to before turn 7",
            "last~2 --only 'data/*.csv'": "Take back what the last three turns did to these files",
        },
        build_request=_build_restore_request,
    ),
    declare_result_command(
        name="revert",
        summary="Take back one turn, and keep the later ones",
        description="The conversation stays, and the agent is told with the next prompt. A "
        "variable that a later turn changed again is a conflict.",
        arguments=(REVISION, ONLY, *_MERGE_ARGUMENTS),
        examples={
            "revert 7 --dry-run": "Preview taking back turn 7",
            "revert last~2 --only df": "Take back what that turn did to one variable",
        },
        build_request=_build_revert_request,
    ),
    declare_result_command(
        name="cherry-pick",
        summary="Apply one turn of another branch or thread here",
        description="The conversation stays. --thread names the thread that receives the turn.",
        arguments=(REVISION, ONLY, *_MERGE_ARGUMENTS),
        examples={
            "cherry-pick 9": "Bring back turn 9, which a restore abandoned",
            "cherry-pick 9 --only plots.py": "Bring back what it did to one file",
        },
        build_request=_build_cherry_pick_request,
    ),
    declare_result_command(
        name="undo",
        summary="Take back the thread's last operation",
        description="An operation is a restore, revert, cherry-pick, summary or `clear`. Each "
        "further `undo` takes back the operation before it. Later edits are merged.",
        arguments=_MERGE_ARGUMENTS,
        examples={"undo": "Take back a restore", "undo --dry-run": "Preview that"},
        build_request=lambda invocation: requests.UndoRequest(**get_merge_fields(invocation)),
    ),
    declare_result_command(
        name="redo",
        summary="Repeat the operation that was undone last",
        arguments=_MERGE_ARGUMENTS,
        examples={"redo": "Take back an undo"},
        build_request=lambda invocation: requests.RedoRequest(**get_merge_fields(invocation)),
    ),
)
