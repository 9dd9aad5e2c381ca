"""The commands that take back the user's cell runs, and bring variables back after a restart."""

from dataclasses import replace
from typing import Any, cast

from jupyter_rewind.api.results import Result
from jupyter_rewind.api.runs import ResumeRequest, UndoRunRequest
from jupyter_rewind.commands.arguments import CONFLICTS, DRY_RUN, create_flag, parse_count
from jupyter_rewind.commands.declaration import Argument, Frontend, Invocation
from jupyter_rewind.commands.results import declare_result_command
from jupyter_rewind.diagnostics.runs import RunCode
from jupyter_rewind.errors import BusyError
lazy from jupyter_rewind.kernel_client import endpoint

_NOTEBOOK = Argument(
    "--notebook",
    metavar="PATH",
    is_path=True,
    help="by default the notebook of this cell, else the one that ran a cell last",
)


def _get_shared_fields(invocation: Invocation) -> dict[str, Any]:
    options, context = invocation.options, invocation.context
    notebook = context.resolve_path(options.notebook) if options.notebook else context.notebook
    return {"notebook": notebook, "dry_run": options.dry_run, "detail": options.dry_run}


def _build_undo_run_request(invocation: Invocation) -> UndoRunRequest:
    options = invocation.options
    return UndoRunRequest(
        count=options.count,
        conflicts=options.conflicts,
        confirm=options.confirm,
        **_get_shared_fields(invocation),
    )


def _run_request(invocation: Invocation, frontend: Frontend) -> Result:
    request: Any = invocation.request
    if frontend.shell and not request.notebook and endpoint.ENDPOINT:
        # This kernel knows no notebook, and another one may have run a cell since.
        request = replace(request, notebook=endpoint.ENDPOINT.registration.path)
    try:
        return cast(Result, frontend.runner.run(request))
    except BusyError as error:
        question = "Take them all back?"
        if error.diagnostic.code != RunCode.RUNS_GROUPED.id or not frontend.confirm(
            [str(error).rpartition("; ")[0]], question
        ):
            raise
    return cast(Result, frontend.runner.run(replace(request, confirm=True)))


COMMANDS = (
    declare_result_command(
        name="undo-run",
        summary="Take back your last cell runs",
        description="Restores the variables, the cells' outputs and the files that the runs wrote. "
        "The source that you typed stays.",
        arguments=(
            Argument(
                "count",
                nargs="?",
                type=parse_count,
                default=1,
                metavar="COUNT",
                help="the number of runs (default: 1)",
            ),
            _NOTEBOOK,
            CONFLICTS,
            DRY_RUN,
            create_flag(
                "--confirm", help="also take back the runs that share a checkpoint with these"
            ),
        ),
        examples={
            "undo-run": "Take back the cell that you ran last",
            "undo-run 3 --dry-run": "Preview taking back the last three",
        },
        build_request=_build_undo_run_request,
        execute=_run_request,
    ),
    declare_result_command(
        name="resume",
        summary="Load the variables from before a kernel restart or crash",
        description="Loads them from the last capture, and runs no cell. Variables that were "
        "defined since stay.",
        arguments=(_NOTEBOOK, DRY_RUN),
        examples={
            "resume": "Bring the variables back",
            "resume --notebook analysis.ipynb --dry-run": "List those that would be loaded",
        },
        build_request=lambda invocation: ResumeRequest(**_get_shared_fields(invocation)),
        execute=_run_request,
    ),
)
