"""Regenerate the parts of the reference pages that come from the code.

Run `python docs/generate_reference.py` in the test environment. It replaces the text between each
`<!-- begin generated: NAME -->` and the next `<!-- end generated -->`.
"""

import ast
import inspect
import re
import typing
from annotationlib import Format
from collections import Counter
from itertools import pairwise
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir

from jupyter_rewind import Rewind
from jupyter_rewind.commands.declaration import CommandContext
from jupyter_rewind.commands.parser import create_command_parser
from jupyter_rewind.commands.registry import COMMANDS, SECTIONS
from jupyter_rewind.commands.tools import history, savepoints
from jupyter_rewind.engine.configuration import SettingTraits
from jupyter_rewind.kernel_client.transfer import RewindKernels

PAGES = sorted(Path(__file__).with_name("reference").glob("*.md"))

_REGION_PATTERN = re.compile(
    r"(<!-- begin generated: (\S+) -->\n).*?(<!-- end generated -->)", re.S
)
_SECTION_TITLES = {
    "restore": "Commands that restore",
    "inspect": "Commands that query the history",
    "threads": "Commands for threads",
    "store": "Commands for the store",
    "setup": "Commands for setup",
}
# An option that this many commands take is described once, under "Shared options".
_SHARED_OPTION_MIN_COUNT = 3


def format_table(header, rows):
    """Return a Markdown table."""
    lines = [
        "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"
        for row in (header, *rows)
    ]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def format_sentence(text):
    """Return the help `text` with a capital and a full stop, and with its flags as code."""
    text = re.sub(r"(`[^`]*`)|(?<![\w-])--[a-z][a-z-]+", lambda m: m[1] or f"`{m[0]}`", text)
    return text[0].upper() + text[1:].removesuffix(".") + "."


def create_parser(command):
    """Return the parser of `command` in a shell."""
    return create_command_parser(command, CommandContext(in_shell=True))


def format_argument(action):
    """Return the syntax of the argparse `action`, such as `-n, --limit COUNT`."""
    value = action.metavar or (action.choices and "{" + ",".join(action.choices) + "}")
    words = [", ".join(action.option_strings), action.nargs != 0 and (value or action.dest.upper())]
    return " ".join(filter(None, words))


def list_argument_rows(command):
    """Return the syntax and the description of each argument of `command`."""
    actions = create_parser(command).actions.values()
    return [(f"`{format_argument(action)}`", format_sentence(action.help)) for action in actions]


def list_shared_rows():
    """Return the argument rows that many commands have."""
    counts = Counter(row for command in COMMANDS.values() for row in list_argument_rows(command))
    return [row for row, count in counts.items() if count >= _SHARED_OPTION_MIN_COUNT]


def format_command(command, shared_rows):
    """Return the usage, the description and the own arguments of `command`."""
    usage = " ".join(create_parser(command).format_usage().split()[3:])
    usage = re.sub(r" \[(--thread NAME|--json|-h)\]", "", usage)
    sentences = [command.summary, *command.description.split("\n\n")]
    sentences += ["Needs a shell"] * command.is_shell_only
    rows = [row for row in list_argument_rows(command) if row not in shared_rows]
    return [
        f"### {command.name}",
        f"`{usage}`",
        " ".join(format_sentence(sentence) for sentence in sentences if sentence),
        *["\n".join(f"- {syntax}: {text}" for syntax, text in rows)] * bool(rows),
    ]


def format_commands():
    """Return the shared options, and every command in the order of the help."""
    shared_rows = list_shared_rows()
    paragraphs = [format_table(("Argument", "Meaning"), shared_rows)]
    for section, commands in SECTIONS.items():
        paragraphs.append(f"## {_SECTION_TITLES[section]}")
        for command in commands:
            paragraphs += format_command(command, shared_rows)
    return "\n\n".join(paragraphs)


def format_default(name, value):
    """Return the default `value` of the setting `name`, in the unit that divides it."""
    if name.endswith("_bytes"):
        for unit, size in (("GB", 10**9), ("GiB", 2**30)):
            if value % size == 0:
                return f"{value // size} {unit}"
    if name.endswith("_dir"):
        return f"`{Path(value).relative_to(jupyter_data_dir())}/` in Jupyter's data directory"
    return f"{value:,g}" if type(value) in (int, float) else f"`{value!r}`"


def format_settings(settings):
    """Return a table of the configurable traits of `settings`, which has its defaults."""
    rows = [
        (f"`{name}`", format_default(name, getattr(settings, name)), trait.help)
        for name, trait in sorted(settings.traits(config=True).items())
    ]
    return format_table(("Setting", "Default", "Meaning"), rows)


def list_methods(cls):
    """Return the public methods of `cls`, in the order of their definitions."""
    return [
        value
        for base in cls.__mro__
        for name, value in vars(base).items()
        if inspect.isfunction(value) and not name.startswith("_")
    ]


def format_parameters(function):
    """Return the parameters of `function` after the first, with no annotations."""
    signature = inspect.signature(function, annotation_format=Format.STRING)
    _, *parameters = signature.parameters.values()
    bare_parameters = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    return str(inspect.Signature(bare_parameters)).replace("'", '"')


def list_record_types(annotation):
    """Return the classes of this package that `annotation` names and that have fields."""
    if arguments := typing.get_args(annotation):
        return [cls for argument in arguments for cls in list_record_types(argument)]
    is_own = isinstance(annotation, type) and annotation.__module__.startswith("jupyter_rewind.")
    return [annotation] if is_own and list_fields(annotation) else []


def list_fields(cls):
    """Return the name and the docstring, or None, of each public field of `cls`."""
    statements = ast.parse(inspect.getsource(cls)).body[0].body
    return [
        (node.target.id, following.value.value if isinstance(following, ast.Expr) else None)
        for node, following in pairwise([*statements, None])
        if isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_")
    ]


def format_links(types):
    """Return a link to the section of each class in `types`."""
    return ", ".join(f"[{cls.__name__}](#{cls.__name__.lower()})" for cls in types)


def list_return_types(method):
    """Return the record types in the return annotation of `method`."""
    return list_record_types(typing.get_type_hints(method)["return"])


def format_method(method):
    """Return a list item with the signature and the docstring of `method`."""
    links = format_links(list_return_types(method))
    text = " ".join(inspect.getdoc(method).split())
    signature = f"{method.__name__}{format_parameters(method)}"
    return f"- `{signature}`{f' → {links}' if links else ''}<br>\n  {text}"


def format_client():
    """Return the constructor and the methods of `Rewind`."""
    methods = "\n".join(map(format_method, list_methods(Rewind)))
    constructor = f"`Rewind{format_parameters(Rewind.__init__)}`"
    return "\n\n".join([constructor, inspect.getdoc(Rewind), "### Methods", methods])


def format_record_type(cls):
    """Return the section of `cls`. Fields with no docstring share one line."""
    hints = typing.get_type_hints(cls)
    plain_fields, items = [], []
    for name, docstring in list_fields(cls):
        links = format_links(list_record_types(hints[name]))
        label = f"`{name}` ({links})" if links else f"`{name}`"
        if docstring:
            items.append(f"- {label}: {' '.join(docstring.split())}")
        else:
            plain_fields.append(label)
    items = [f"- {', '.join(plain_fields)}"] * bool(plain_fields) + items
    items += map(format_method, list_methods(cls) if cls.__name__ == "Turn" else ())
    return f"### {cls.__name__}\n\n{inspect.getdoc(cls)}\n\n" + "\n".join(items)


def format_record_types():
    """Return a section for each type that a method of `Rewind` returns, or that one contains."""
    types = [cls for method in list_methods(Rewind) for cls in list_return_types(method)]
    sections = {}
    for cls in types:
        if cls not in sections:
            sections[cls] = format_record_type(cls)
            hints = typing.get_type_hints(cls)
            types += [t for name, _ in list_fields(cls) for t in list_record_types(hints[name])]
    return "\n\n".join(sections.values())


def format_tools():
    """Return a table of the MCP tools, with the first paragraph of what an agent is told."""
    rows = [
        (
            f"`{tool.__name__}{format_parameters(tool)}`",
            " ".join(inspect.getdoc(tool).split("\n\n")[0].split()),
        )
        for tool in (*history.TOOLS, *savepoints.TOOLS)
    ]
    return format_table(("Tool", "Description, as the agent sees it"), rows)


_GENERATORS = {
    "commands": format_commands,
    "RewindSettings": lambda: format_settings(SettingTraits()),
    "RewindKernels": lambda: format_settings(RewindKernels()),
    "Rewind": format_client,
    "types": format_record_types,
    "tools": format_tools,
}


def regenerate_text(text):
    """Return the page `text` with each generated region up to date."""
    return _REGION_PATTERN.sub(lambda m: f"{m[1]}\n{_GENERATORS[m[2]]()}\n\n{m[3]}", text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerate_text(page.read_text()))
