"""Variables that a Python 3.11 kernel stored load in a kernel of this Python.

`fixtures/generate_stores.py` has the cells that defined them.
"""

from types import SimpleNamespace

import pytest

from jupyter_rewind import Rewind
from tests.compatibility.helpers import extract_workspace, isolate_environment

# Variable name: (expression, expected value).
DATA = {
    "scalars": (
        "ascii(scalars)",
        r"[None, True, 1180591620717411303424, 1.5, 2j, 'caf\xe9', b'\x00\xff']",
    ),
    "containers": (
        "repr(containers)",
        "{'tuple': (1, 2), 'set': {3}, 'frozen': frozenset({4}), 'range': range(0, 5)}",
    ),
    "long_text": ("long_text == '0123456789' * 2000", True),
    "buffer": ("repr(buffer)", "bytearray(b'abc')"),
    "counter": ("counter.most_common()", [["a", 2], ["b", 1]]),
    "queue": ("list(queue), queue.maxlen", [[1, 2], 3]),
    "ordered": ("type(ordered).__name__, list(ordered)", ["OrderedDict", ["b", "a"]]),
    "grouped": ("grouped, grouped.default_factory is list", [{"key": [1]}, True]),
    "timestamp": ("timestamp.isoformat()", "2020-01-02T03:04:00+00:00"),
    "price": ("repr(price)", "Decimal('1.10')"),
    "ratio": ("repr(ratio)", "Fraction(1, 3)"),
    "path": ("path.parts", ["data", "rides.csv"]),
    "pattern": ("pattern.findall('bAab')", ["Aa"]),
    "identifier": ("identifier.int", 7),
    "rows": ("rows", [1, 2]),
    "alias": ("alias is rows", True),
    "nested": ("nested['rows'] is rows", True),
    "cycle": ("cycle[0] is cycle", True),
    "matrix": ("matrix.shape, int(matrix.sum())", [[3, 4], 66]),
    "column_view": ("column_view.tolist(), column_view.base is not None", [[1, 5, 9], True]),
    "np": ("bool(np.shares_memory(matrix, column_view))", True),
    "fortran_array": (
        "fortran_array.tolist(), fortran_array.flags.f_contiguous",
        [[[1, 2], [3, 4]], True],
    ),
    "readonly_array": ("readonly_array.tolist(), readonly_array.flags.writeable", [[1, 2], False]),
    "object_array": ("object_array.tolist()", [{"a": 1}, None]),
    "record_array": (
        "record_array.tolist(), record_array.dtype.names",
        [[[1, "ab"]], ["id", "name"]],
    ),
    "large_array": ("large_array.size, int(large_array.sum())", [1_500_000, 187_497_276]),
    "frame": (
        "frame.to_csv(index=False), [dtype.name for dtype in frame.dtypes[:3]]",
        [
            "count,city,kind,day\n1,Oslo,a,2020-01-01\n2,Lima,b,2020-01-02\n",
            ["int64", "str", "category"],
        ],
    ),
    "long_frame": (
        "long_frame.sum().to_dict(), long_frame.attrs",
        [{"a": 299_995, "b": 100_000}, {"unit": "km"}],
    ),
    "series": ("series.name, series.to_dict()", ["value", {"x": 1.5, "y": 2.5}]),
    "polars_frame": (
        "polars_frame.columns, polars_frame.rows()",
        [["id", "name"], [[1, "a"], [2, "b"]]],
    ),
    "polars_series": ("polars_series.name, polars_series.to_list()", ["n", [3, 4]]),
    "arrow_table": ("arrow_table.to_pydict()", {"id": [1, 2], "name": ["a", None]}),
    "arrow_array": ("arrow_array.to_pylist() == list(range(2000))", True),
    "sparse_matrix": ("sparse_matrix.toarray().tolist()", [[0, 1], [2, 0]]),
    "distribution": ("float(distribution.mean()), float(distribution.std())", [3, 2]),
    "model": ("model.predict([[3]]).round(6).tolist()", [7]),
    "figure": (
        "figure.axes[0].get_title(), figure.axes[0].lines[0].get_xydata().tolist()",
        ["Rides", [[1, 3], [2, 4]]],
    ),
    "generator": ("generator.random()", 0.8050029237453802),
    "python_generator": ("python_generator.random()", 0.6229016948897019),
    "<random state>": ("random.random()", 0.4523795535098186),
    "<numpy random state>": ("np.random.random()", 0.1802696888767692),
    "xml": ("xml.dom.minidom.__name__", "xml.dom.minidom"),
    "sqrt": ("sqrt(9)", 3),
    "rcParams": ("rcParams is matplotlib.rcParams", True),
    "LinearRegression": ("isinstance(model, LinearRegression)", True),
    "lock_holder": ("lock_holder['count'], lock_holder['lock'].locked()", [4, False]),
}
# These hold Python 3.11 bytecode, or are defined by a class statement.
DEFINITIONS = {
    "double": ("double([1, 2])", [2, 4]),
    "make_counter": ("make_counter()()", 11),
    "increment": ("increment()", 11),
    "square": ("square(3)", 9),
    "cached_cube": ("cached_cube(2), cached_cube.cache_info().maxsize", [8, 8]),
    "Account": ("Account(2).get_balance(), Account(2).doubled, Account.currency", [2, 4, "EUR"]),
    "account": ("account.balance, account.get_balance()", [5, 5]),
    "bound_method": ("bound_method()", 5),
    "Point": ("repr(Point(1))", "Point(x=1, y=0)"),
    "point": ("repr(point)", "Point(x=1, y=2)"),
    "Color": ("Color(1).name, len(Color)", ["RED", 1]),
    "color": ("color.name, color.value", ["RED", 1]),
    "Options": ("Options.verbose", True),
    "options": ("options.depth, options.verbose", [3, True]),
    "Pair": ("Pair(3, 4).right", 4),
    "pair": ("pair._asdict()", {"left": 1, "right": 2}),
    "UserId": ("UserId(3), UserId.__name__", [3, "UserId"]),
    "callbacks": ("callbacks['name'], callbacks['function'](2)", ["scale", 6]),
}
# The functions that stored pickles call, with the number of positional arguments they pass.
PICKLE_IMPORTS = {
    "_jupyter_rewind.rebuild": {
        "apart": 1,
        "same": 1,
        "blank": 2,
        "instance": 2,
        "assign": 2,
        "handle": 3,
        "module": 1,
        "member": 2,
        "defined_class": 1,
        "ClassState": 4,
        "cell": 0,
        "function": 4,
        "method": 3,
        "cached": 3,
        "array": 5,
        "view": 6,
        "frame": 2,
        "arrow_buffer": 1,
        "storage": 2,
        "storage_in_array": 3,
        "typed_storage": 2,
        "array_in_tensor": 1,
    },
    "_jupyter_rewind.cloudpickle": {
        "_builtin_type": 1,
        "subimport": 1,
        "dynamic_subimport": 2,
        "_make_function": 5,
        "_make_empty_cell": 0,
        "_make_cell": 1,
        "_make_skeleton_class": 6,
        "_make_skeleton_enum": 7,
        "_make_typevar": 6,
        "_make_dict_keys": 2,
        "_make_dict_values": 2,
        "_make_dict_items": 2,
        "_function_setstate": 2,
        "_class_setstate": 2,
        "_get_dataclass_field_type_sentinel": 1,
    },
}
BIND_ARGUMENTS = """
import importlib, inspect

def get_binding_error(module, name, argument_count):
    try:
        function = getattr(importlib.import_module(module), name)
        inspect.signature(function).bind(*range(argument_count))
    except Exception as error:
        return repr(error)
"""
NOT_STORED = ("open_file", "connection", "iterator", "file_holder", "api_key")


def try_evaluate(kernel, expression):
    """Return the value of `expression`, or its exception, so that other expressions still run."""
    try:
        return kernel.evaluate(expression)
    except AssertionError as error:
        return error


@pytest.fixture(scope="module")
def restored(tmp_path_factory, start_server):
    """Observations of one server that restores every checkpoint of the workspace `variables`."""
    directory = tmp_path_factory.mktemp("variables")
    observed = SimpleNamespace()
    with pytest.MonkeyPatch.context() as monkeypatch:
        isolate_environment(monkeypatch, directory)
        workspace = extract_workspace("variables", directory)
        with start_server(workspace) as server, Rewind(workspace, "agent") as rewind:
            observed.problems = rewind.verify().problems
            observed.diff = rewind.diff(2, 3)
            kernel = server.start_kernel("authors.ipynb")
            rewind.save()
            kernel.run_as_user(BIND_ARGUMENTS)
            observed.binding_errors = kernel.evaluate(
                "{f'{module}.{name}': get_binding_error(module, name, count) "
                f"for module, names in {PICKLE_IMPORTS}.items() for name, count in names.items()}}"
            )
            observed.states = {}
            expression = "[globals().get(name) for name in ('by_agent', 'by_user', 'deleted')]"
            for seq in (2, 3, 4, 5):
                rewind.restore(seq, everything=True)
                observed.states[seq] = try_evaluate(kernel, expression)
            observed.sha256_text = try_evaluate(kernel, "text == 'sha256 ' * 2000")

            kernel = server.start_kernel("data.ipynb")
            observed.import_path = kernel.evaluate("__import__('sys').path")
            result = rewind.restore(1, everything=True)
            observed.outcomes = {
                item.name: item for item in result.variables if item.path == "data.ipynb"
            }
            observed.names = kernel.evaluate("list(globals())")
            observed.values = {
                name: try_evaluate(kernel, expression)
                for name, (expression, _) in (DATA | DEFINITIONS).items()
                if name in observed.names or name.startswith("<")
            }
            observed.restored_import_path = kernel.evaluate("__import__('sys').path")
    return observed


@pytest.mark.parametrize("name", DATA)
def test_data_loads(restored, name):
    outcome = restored.outcomes[name]
    assert outcome.fate == "restored", outcome.detail
    assert restored.values[name] == DATA[name][1]


@pytest.mark.parametrize("name", DEFINITIONS)
def test_definition_works_or_is_reported_as_not_covered(restored, name):
    outcome = restored.outcomes[name]
    if outcome.fate == "restored":
        assert restored.values[name] == DEFINITIONS[name][1]
    else:
        assert outcome.fate == "not covered"
        assert "Python" in outcome.detail
        assert name not in restored.names


@pytest.mark.parametrize("name", NOT_STORED)
def test_handle_or_credential_is_reported_and_not_defined(restored, name):
    assert restored.outcomes[name].fate in ("not covered", "kept live")
    assert restored.outcomes[name].detail
    assert name not in restored.names


def test_restore_keeps_the_import_path_of_the_running_interpreter(restored):
    library_paths = [path for path in restored.import_path if "python3" in path]
    assert library_paths
    assert set(library_paths) <= set(restored.restored_import_path)
    assert [path for path in restored.restored_import_path if "python3.11" in path] == []


def test_every_checkpoint_restores_from_sha256_chunks(restored):
    assert not restored.problems
    assert restored.states == {2: [1, 1, 1], 3: [2, 3, None], 4: [2, 3, None], 5: [2, 3, None]}
    assert restored.sha256_text is True


def test_diff_shows_stored_summaries(restored):
    changes = {item.name: (item.action, item.old, item.new) for item in restored.diff.changes}
    assert changes["by_agent"] == ("changed", "int 1", "int 2")
    assert changes["by_user"] == ("changed", "int 1", "int 3")
    assert changes["deleted"] == ("removed", "int 1", None)


def test_functions_that_pickles_import_accept_their_stored_arguments(restored):
    assert len(restored.binding_errors) == 37
    assert {name: error for name, error in restored.binding_errors.items() if error} == {}
