"""The commands that act on a thread as a whole."""

from jupyter_rewind.api import requests
from jupyter_rewind.commands.arguments import (
    CONFIRM,
    CONFLICTS,
    REVISION,
    create_choice_flags,
    create_flag,
    create_text_argument,
)
from jupyter_rewind.commands.declaration import Argument, Invocation
from jupyter_rewind.commands.results import declare_result_command


def _build_summarize_request(invocation: Invocation) -> requests.SummarizeRequest:
    options = invocation.options
    return requests.SummarizeRequest(
        options.revision,
        options.direction,
        options.focus,
        options.text,
        options.dry_run,
        options.confirm,
        **invocation.revision_scope,
    )


def _build_fork_request(invocation: Invocation) -> requests.ForkRequest:
    options = invocation.options
    directory = options.directory and invocation.context.resolve_path(options.directory)
    return requests.ForkRequest(
        options.revision,
        options.code,
        directory,
        options.conflicts,
        options.confirm,
        **invocation.revision_scope,
    )


def _build_clear_request(invocation: Invocation) -> requests.ClearRequest:
    notebook = invocation.context.notebook
    return requests.ClearRequest(invocation.thread, notebook, invocation.options.confirm)


COMMANDS = (
    declare_result_command(
        name="fork",
        summary="Start a new thread from before a turn",
        arguments=(
            REVISION,
            Argument(
                "directory",
                metavar="DIRECTORY",
                nargs="?",
                is_path=True,
                help="a new directory for the thread's own copy of the project",
            ),
            create_flag("--code", help="restore the shared files too"),
            CONFLICTS,
            CONFIRM,
        ),
        examples={
            "fork last": "Try another prompt instead of the newest, on the same files",
            "fork 7 attempt-2": "Continue from before turn 7 in a copy of the project",
        },
        build_request=_build_fork_request,
    ),
    declare_result_command(
        name="summarize",
        summary="Replace part of the conversation with a summary",
        arguments=(
            REVISION,
            create_choice_flags(
                "direction",
                {
                    "from": "summarize that turn and the later ones",
                    "up-to": "summarize the earlier turns",
                },
            ),
            create_text_argument(
                "--focus", nargs="+", metavar="TEXT", help="what the summary should retain"
            ),
            create_text_argument(
                "--text", nargs="+", metavar="SUMMARY", help="use this instead of a draft"
            ),
            create_flag("--dry-run", help="only draft the summary"),
            CONFIRM,
        ),
        examples={
            "summarize last~2 --up-to": "Keep only the last three turns in full",
            "summarize 7 --from --focus the failed joins": "Condense a detour",
        },
        build_request=_build_summarize_request,
    ),
    declare_result_command(
        name="clear",
        summary="Empty the conversation, and keep the code",
        arguments=(CONFIRM,),
        examples={"clear": "Start the next prompt with no context"},
        build_request=_build_clear_request,
    ),
    declare_result_command(
        name="branch",
        summary="Write one git commit for each turn, on the thread's own branch",
        examples={"branch --thread analysis.chat": "Review a chat's turns with git"},
        build_request=lambda invocation: requests.BranchRequest(invocation.thread),
        is_shell_only=True,
    ),
)
