"""Variables that Python 3.9 stored, restored into a kernel of this Python."""

import pytest

from tests.support.kernels import needs_old_python, open_harness

pytestmark = needs_old_python

CLASSES = """
import collections, dataclasses, enum, functools
class Model:
    def __init__(self, rows): self.rows = rows
    @property
    def size(self): return len(self.rows)
    @functools.lru_cache
    def describe(self): return "model"
@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    y: int
Pair = collections.namedtuple("Pair", "left right")
class Colour(enum.Enum):
    RED = 1
    def paint(self): return self.name
"""
VALUES = '''
rows, shared = [1, 2], {"scale": lambda x: 2 * x, "padding": "x" * 5000}
model, points, pair, colours = Model(rows), {Point(1, 2): 3}, Pair(1, 2), [Colour.RED]
holder = [shared]
def count(items=rows): return len(items)
class Options:
    depth = 1
options = Options()
class Access(enum.Flag):
    READ, WRITE = 1, 2
calls = []
def trace(function):
    calls.append(function.__name__)
    @functools.wraps(function)
    def traced(*arguments): return function(*arguments)
    return traced
class Scaled(Model):
    __factor = 3
    @trace
    def get_total(self, extra=calls.append("default")):
        text = """one
        two"""
        return self.__factor * super().size, text
def factorial(n): return n * factorial(n - 1) if n else 1
keys = [lambda row: row["a"], lambda row: row["b"], lambda row: (lambda: row)]
import contextlib
@contextlib.contextmanager
def managed(): yield
exec("def generated(): pass")
ambiguous = [lambda x: x + 1, lambda x: x - 1]
class Partial:
    method = generated
partial, wrapped = Partial(), trace(generated)
'''
SOURCELESS = {"managed", "generated", "ambiguous", "Partial", "partial", "wrapped"}
CHECK_INSTANCES = """
assert type(model) is Model and model.rows is rows and model.size == 2
assert points[Point(1, 2)] == 3 and pair.right == 2 and colours[0] is Colour.RED
"""


@pytest.fixture
def upgraded(server, isolated_jupyter_directories):
    """A harness whose kernel replaced a Python 3.9 kernel, and a checkpoint of the latter."""
    with open_harness(server, "old") as harness:
        harness.run(f"import sys; sys.path.append('library')\n{CLASSES}{VALUES}")
        seq = harness.run_turn()
        harness.replace_kernel("python3")
        yield harness, seq


def get_uncovered_names(outcomes):
    return {
        name for name, outcome in outcomes.items() if outcome == "not covered" and name[0] != "<"
    }


def test_definitions_are_compiled_from_their_source_and_the_others_are_reported(upgraded):
    harness, seq = upgraded
    uncovered = get_uncovered_names(harness.restore(seq))
    assert uncovered == SOURCELESS, harness.details
    assert all("another version of Python" in harness.details[name] for name in uncovered)
    assert not uncovered.intersection(harness.evaluate("list(globals())"))
    assert harness.evaluate("rows, options.depth, type(options) is Options") == [[1, 2], 1, True]
    assert harness.evaluate("~Access.READ is Access.WRITE, 3 in Access") == [True, True]
    harness.run(CHECK_INSTANCES)
    harness.run("""
        assert calls == ["default", "get_total", "generated"] and model.describe() == "model"
        assert Scaled(rows).get_total() == (6, "one\\n        two") and factorial(4) == 24
        assert holder[0] is shared and shared["scale"](2) == 4 and count() == 2
        assert [key({"a": 1, "b": 2}) for key in keys[:2]] == [1, 2] and keys[2](3)() == 3
        assert repr(dataclasses.replace(Point(1, 2), y=3)) == "Point(x=1, y=3)"
        assert Pair(3, 4)._replace(left=5) == (5, 4) and Colour.RED.paint() == "RED"
    """)


def test_instances_get_the_classes_that_were_defined_again(upgraded):
    harness, seq = upgraded
    harness.kernel.run_as_user(CLASSES)
    assert get_uncovered_names(harness.restore(seq)) == SOURCELESS
    harness.run(CHECK_INSTANCES)


def test_an_instance_is_not_restored_into_a_class_with_another_definition(upgraded):
    harness, seq = upgraded
    edits = {"len(": "sum(", "y: int": "z: int", "left right": "right left", "RED = 1": "BLUE = 1"}
    source = CLASSES
    for old, new in edits.items():
        source = source.replace(old, new)
    harness.kernel.run_as_user(source)
    assert get_uncovered_names(harness.restore(seq)) == SOURCELESS
    harness.run("""
        assert type(model) is not Model and model.size == 2 and [*points][0].y == 2
        assert pair.right == 2 and colours[0].name == "RED"
    """)


def test_the_import_path_keeps_the_directories_of_the_running_python(upgraded):
    harness, seq = upgraded
    before = harness.evaluate("__import__('sys').path")
    harness.restore(seq, everything=True)
    assert sorted(harness.evaluate("sys.path")) == sorted([*before, "library"])
