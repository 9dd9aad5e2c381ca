"""The catalogs agree with the code that creates diagnostics from them."""

import ast
import pkgutil
from pathlib import Path
from string import Formatter

import pytest

import jupyter_rewind
from jupyter_rewind import diagnostics
from jupyter_rewind.diagnostics.core import Code, Diagnostic, get_templates
from jupyter_rewind.diagnostics.engine import EngineCode, RestoreCode
from jupyter_rewind.errors import RewindError


@pytest.fixture(scope="module")
def catalogs():
    for module in pkgutil.iter_modules(diagnostics.__path__):
        get_templates(module.name)
    return {catalog.__name__: catalog for catalog in Code.__subclasses__()}


@pytest.fixture(scope="module")
def source_nodes():
    files = Path(jupyter_rewind.__file__).parent.rglob("*.py")
    sources = (source for file in files if "Code." in (source := file.read_text()))
    return [node for source in sources for node in ast.walk(ast.parse(source))]


def get_member(node, catalogs):
    is_member = isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in catalogs
    return catalogs[node.value.id].__members__.get(node.attr) if is_member else None


def get_placeholders(member):
    return {name for _, name, _, _ in Formatter().parse(member.value) if name is not None}


def test_codes_are_unique_and_placeholders_are_plain(catalogs):
    members = [member for catalog in catalogs.values() for member in catalog.__members__.values()]
    assert len({member.id for member in members}) == len(members)
    for member in members:
        for _, name, format_spec, conversion in Formatter().parse(member.value):
            assert name is None or (name.isidentifier() and not format_spec and not conversion)


def test_each_call_passes_the_placeholders_of_its_template(catalogs, source_nodes):
    calls = [
        (member, {keyword.arg for keyword in node.keywords})
        for node in source_nodes
        if isinstance(node, ast.Call) and (member := get_member(node.func, catalogs))
    ]
    assert len(calls) > 50
    mismatches = [m.id for m, names in calls if None not in names and names != get_placeholders(m)]
    assert mismatches == []


def test_nested_diagnostics_stay_typed_and_user_text_is_not_a_template():
    cause = EngineCode.PATH_OUTSIDE_WORKSPACE(path=Path("{seq}"))
    diagnostic = RestoreCode.ROLLED_BACK(error=RewindError(cause))
    assert diagnostic == Diagnostic("engine.rolled_back", {"error": cause})
    assert str(diagnostic).endswith(": '{seq}' is outside the workspace")


@pytest.mark.parametrize("code", ["engine.from_a_later_release", "later_area.code"])
def test_an_unknown_code_is_shown_with_its_arguments(code):
    assert str(Diagnostic(code, {"seq": 7})) == f"{code} seq=7"
