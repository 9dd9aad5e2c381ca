import pytest

from jupyter_rewind.diagnostics.server import KernelStateCode
from jupyter_rewind.history.namespace import Namespace, Variable
from jupyter_rewind.kernel_client.attribution import (
    ExecutedCode,
    VariableAttributor,
    describe_late_capture,
)


def create_namespace(group=None, **values):
    variables = {name: Variable(value, "", group) for name, value in values.items()}
    return Namespace("process", variables)


def create_user_cell(identifiers="", digest="user"):
    return ExecutedCode(True, identifiers.split(), digest)


def create_agent_cell(identifiers=""):
    return ExecutedCode(False, identifiers.split(), "agent")


@pytest.mark.parametrize(
    ("cells", "by_user"),
    [
        ([], False),
        ([create_user_cell()], True),
        ([create_agent_cell()], False),
        ([create_user_cell("x"), create_agent_cell("y")], True),
        ([create_user_cell("y"), create_agent_cell("x")], False),
        ([create_user_cell("x"), create_agent_cell("x")], None),
        ([create_user_cell("y"), create_agent_cell("y")], None),
    ],
)
def test_author_is_the_only_side_that_ran_or_referenced_the_variable(cells, by_user):
    namespace = VariableAttributor().attribute_changes(create_namespace(x="1"), cells)
    assert namespace.variables["x"].by_user is by_user


def test_reference_to_one_variable_attributes_its_whole_group():
    cells = [create_user_cell("alias"), create_agent_cell("other")]
    namespace = create_namespace("shared", x="1", alias="1")
    assert VariableAttributor().attribute_changes(namespace, cells).variables["x"].by_user


def test_unchanged_variable_keeps_its_author():
    attributor, namespace = VariableAttributor(), create_namespace(x="1")
    attributor.attribute_changes(namespace, [create_user_cell("x")])
    variable = attributor.attribute_changes(namespace, [create_agent_cell("x")]).variables["x"]
    assert (variable.by_user, variable.cells) == (True, ("user",))


def test_rerun_requires_every_referencing_cell_to_have_run_before():
    attributor = VariableAttributor()

    def attribute(value, *cells):
        variable = attributor.attribute_changes(create_namespace(x=value), cells).variables["x"]
        return variable.cells, variable.rerun

    first = create_user_cell("x", "first")
    assert attribute("1", first) == (("first",), False)
    assert attribute("2", first, create_user_cell("y", "unrelated")) == (("first",), True)
    assert attribute("3", first, create_user_cell("x", "second")) == (("first", "second"), False)


def test_removal_is_remembered_until_the_name_is_bound_again():
    attributor = VariableAttributor()
    attributor.attribute_changes(create_namespace(x="1"), [])
    empty = create_namespace()
    assert attributor.attribute_changes(empty, [create_user_cell("x")]).removed == {"x": True}
    assert attributor.attribute_changes(empty, [create_agent_cell()]).removed == {"x": True}
    assert attributor.attribute_changes(create_namespace(x="2"), []).removed == {}


def test_late_capture_counts_the_cells_of_each_author():
    user = KernelStateCode.USER_CELLS(count="1 cell")
    other = KernelStateCode.OTHER_CELLS(count="2 cells")
    user_cells, agent_cells = [create_user_cell()], [create_agent_cell()] * 2
    for cells, summary in [
        (user_cells, user),
        (agent_cells, other),
        (user_cells + agent_cells, KernelStateCode.MIXED_CELLS(user=user, other=other)),
    ]:
        expected = KernelStateCode.LATE_CAPTURE(path="a.ipynb", cells=summary)
        assert describe_late_capture("a.ipynb", cells) == expected


@pytest.mark.parametrize(
    ("name", "user_code", "agent_code", "by_user"),
    [
        ("<setting matplotlib font.size>", "df size", "sns set_theme", False),
        ("<setting pandas display.width>", "set_option width", "set_option max_rows", True),
        ("<setting pandas display.width>", "set_option width", "options width", None),
        ("<global package.config LIMIT>", "config NAME", "config LIMIT", False),
    ],
)
def test_author_of_a_setting_is_the_side_that_names_its_setter_and_key(
    name, user_code, agent_code, by_user
):
    cells = [create_user_cell(user_code), create_agent_cell(agent_code)]
    namespace = VariableAttributor().attribute_changes(create_namespace(**{name: "1"}), cells)
    assert namespace.variables[name].by_user is by_user
