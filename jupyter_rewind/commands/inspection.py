"""`show`, `cat`, `load`, `blame` and `trace`."""

from copy import replace
from itertools import chain

from jupyter_rewind.api import inspection
from jupyter_rewind.commands.arguments import (
    REVISION,
    create_revision_argument,
    create_text_argument,
)
from jupyter_rewind.commands.declaration import Argument, Command, Frontend, Invocation
from jupyter_rewind.commands.paging import collect_trace, iter_content_pages
from jupyter_rewind.commands.text import format_byte_count
from jupyter_rewind.diagnostics.inspection import ContentCode, VariableCode
from jupyter_rewind.errors import RewindError
lazy from jupyter_rewind.commands import inspection_formatting, trace_html

_MAX_DISPLAYED_BYTES = 50 * 10**6
_NOTEBOOK = Argument(
    "--notebook", metavar="PATH", is_path=True, help="the notebook whose variables to use"
)


def _get_notebook(invocation: Invocation) -> str | None:
    path, context = invocation.options.notebook, invocation.context
    return context.notebook if path is None else context.resolve_path(path)


def _build_cat_request(invocation: Invocation) -> inspection.CatRequest:
    path = invocation.context.resolve_path(invocation.options.path)
    return inspection.CatRequest(invocation.options.revision, path, **invocation.revision_scope)


def _run_cat(invocation: Invocation, frontend: Frontend) -> inspection.ContentPage:
    pages = iter_content_pages(frontend.runner, _build_cat_request(invocation))
    first = next(pages)
    if frontend.write_bytes:
        for page in chain([first], pages):
            frontend.write_bytes(page.data)
        return replace(first, data=b"", next_cursor=None)
    if first.size > _MAX_DISPLAYED_BYTES and not invocation.options.json:
        size = format_byte_count(first.size)
        raise RewindError(ContentCode.TOO_LARGE_TO_SHOW(path=first.path, size=size))
    data = b"".join(page.data for page in chain([first], pages))
    return replace(first, data=data, next_cursor=None)


def _build_load_request(invocation: Invocation) -> inspection.LoadRequest:
    options = invocation.options
    return inspection.LoadRequest(
        options.revision, options.name, options.alias, _get_notebook(invocation), invocation.thread
    )


def _format_loaded_variable(loaded: inspection.LoadedVariable, _: Invocation) -> list[str]:
    fields = {"alias": loaded.alias, "name": loaded.name, "summary": loaded.summary}
    return [str(VariableCode.LOADED(seq=loaded.seq, **fields))]


def _build_blame_request(invocation: Invocation) -> inspection.BlameRequest:
    context = invocation.context
    return inspection.BlameRequest(
        invocation.options.target, folder=context.directory, notebook=context.notebook
    )


def _build_trace_request(invocation: Invocation) -> inspection.TraceRequest:
    expression = invocation.options.expression
    return inspection.TraceRequest(expression, _get_notebook(invocation), invocation.thread)


COMMANDS = (
    Command[inspection.TurnDetails](
        name="show",
        summary="Show one turn: its prompt, reply, commands and changes",
        arguments=(create_revision_argument(nargs="?", default="last"),),
        examples={"show": "The newest turn", "show 7": "What turn 7 did to the code and the data"},
        build_request=lambda call: inspection.ShowRequest(
            call.options.revision, **call.revision_scope
        ),
        format_response=lambda details, call: inspection_formatting.format_turn(
            details, call.context.program
        ),
        is_paged=True,
    ),
    Command[inspection.ContentPage](
        name="cat",
        summary="Print a file or a cell as it was before a turn",
        arguments=(
            REVISION,
            Argument(
                "path",
                metavar="PATH[:CELL]",
                is_path=True,
                help="a file, or a notebook and a cell's id or number",
            ),
        ),
        examples={
            "cat last clean.py": "The file before the newest turn",
            "cat 7 analysis.ipynb:3": "The source of the third cell before turn 7",
        },
        build_request=_build_cat_request,
        execute=_run_cat,
        format_response=lambda page, _: page.data,
        is_paged=True,
    ),
    Command[inspection.LoadedVariable](
        name="load",
        summary="Load a copy of a variable as it was before a turn",
        description="The copy gets a new name in the notebook's kernel. No other variable changes.",
        arguments=(
            REVISION,
            Argument("name", metavar="NAME", help="the variable"),
            Argument(
                "--as", dest="alias", metavar="NAME", help="the copy's name; by default NAME_SEQ"
            ),
            _NOTEBOOK,
        ),
        examples={
            "load 7 df": "Define df_7, to compare with df",
            "load last model --as baseline": "Keep the model from before the newest turn",
        },
        build_request=_build_load_request,
        format_response=_format_loaded_variable,
    ),
    Command[list[inspection.BlameLine]](
        name="blame",
        summary="Show the turn that last changed each line, or a variable",
        description="It follows renames, and a restore changes no line's author.",
        arguments=(
            Argument(
                "target",
                metavar="TARGET",
                is_path=True,
                help="a PATH, a PATH:CELL, a variable's NAME, or NOTEBOOK:NAME",
            ),
        ),
        examples={
            "blame clean.py": "The prompt behind each line of a file",
            "blame analysis.ipynb:3": "The same for the third cell",
            "blame df": "The turn that last changed df",
        },
        build_request=_build_blame_request,
        format_response=lambda lines, _: inspection_formatting.format_blame(lines),
        is_paged=True,
    ),
    Command[inspection.Trace](
        name="trace",
        summary="Show the value of an expression after each turn",
        description="It is evaluated on copies of the stored variables, so no live one changes.",
        arguments=(
            create_text_argument(
                "expression", nargs="+", metavar="EXPRESSION", help="a Python expression"
            ),
            _NOTEBOOK,
        ),
        examples={
            'trace "len(df)"': "Find the turn that dropped rows",
            'trace "df.fare.isna().sum()"': "Find the turn that introduced nulls",
        },
        build_request=_build_trace_request,
        execute=lambda call, frontend: collect_trace(
            frontend.runner, _build_trace_request(call), frontend.report_progress
        ),
        format_response=lambda trace, _: inspection_formatting.format_trace(trace),
        render_html=lambda trace, _: trace_html.render_trace(trace),
        is_paged=True,
        keeps_quotes=True,
    ),
)
