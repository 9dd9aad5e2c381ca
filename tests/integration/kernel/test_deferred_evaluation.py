"""Annotations, type aliases, type parameters and imports that Python evaluates on first use."""

ANNOTATED = """
import annotationlib, contextlib, dataclasses, functools, inspect, typing
def record(name, value=int):
    vars(typing).setdefault("evaluated", []).append(name)
    return value
def convert(x: record("x"), y: Undefined = 1) -> list[Later]: return x
@contextlib.contextmanager
def opened(path: record("path")): yield path
@functools.lru_cache
def square(n: record("n")): return n * n
exec("def generated(a: record('a')): return a", scope := {"record": record})
generated = scope.pop("generated"); del scope
def assigned(x: int): pass
assigned.__annotations__ = {"x": str}
class Plain:
    class Inner: pass
    inner: Inner
    size: record("size")
    if False:
        absent: int
    def copy(self, inner: Inner) -> Plain: return Plain()
class Movie(typing.TypedDict):
    title: str
    sequel: typing.NotRequired[Movie]
class Rated(Movie, total=False):
    critic: Undefined
class Edge(typing.NamedTuple):
    next: Edge | None
    weight: float = 1.0
@dataclasses.dataclass
class Node:
    next: Node | None = None
    children: list[Node] = dataclasses.field(default_factory=list)
    owner: Undefined = None
@dataclasses.dataclass(slots=True)
class Leaf(Node):
    twin: Leaf | None = None
class Sized(typing.Protocol):
    length: int
class Later: pass
node, edge, leaf = Node(Node()), Edge(Edge(None)), Leaf()
"""
READ_ANNOTATIONS = """
def get_strings(owner):
    return annotationlib.get_annotations(owner, format=annotationlib.Format.STRING)
assert get_strings(Rated)["critic"] == get_strings(convert)["y"] == "Undefined"
Undefined = bytes
assert convert.__annotations__ == {"x": int, "y": bytes, "return": list[Later]}
assert opened.__annotations__ == {"path": int} and square.__annotate__(1) == {"n": int}
assert generated.__annotations__ == {"a": int} and assigned.__annotations__ == {"x": str}
assert Plain.__annotations__ == {"inner": Plain.Inner, "size": int}
assert Plain.copy.__annotations__ == {"inner": Plain.Inner, "return": Plain}
assert typing.get_type_hints(Rated) == {"title": str, "sequel": Movie, "critic": bytes}
assert Rated.__required_keys__ == {"title"} and typing.is_typeddict(Rated)
assert Edge.__annotations__ == {"next": Edge | None, "weight": float} and edge.next.weight == 1
assert Node.__annotations__ == {"next": Node | None, "children": list[Node], "owner": bytes}
assert inspect.signature(Node).parameters["next"].annotation == Node | None
assert dataclasses.fields(Node)[2].type.evaluate() is bytes
assert Leaf.__annotations__ == {"twin": Leaf | None} and Leaf.__doc__.startswith("Leaf(next: ")
assert Sized.__annotations__ == {"length": int} and Later.__annotations__ == {}
assert node == Node(Node()) and leaf == Leaf() and type(edge) is Edge
del get_strings, Undefined
"""
EVALUATED = "vars(__import__('typing')).get('evaluated', [])"

GENERICS = """
import typing
def record(name, value=int):
    vars(typing).setdefault("evaluated", []).append(name)
    return value
type Count = record("alias")
type Pending = list[Undefined]
type Tree[T: record("bound")] = T | list[Tree[T]]
def create_local_alias():
    type Nested = list[Nested]
    return Nested
Nested = create_local_alias()
class Box[T: (int, record("constraint", str)), *Ts, **P]:
    type Chain = list[Chain]
    element = Count
def first[T: Undefined](items: "list[T]") -> "T": return items[0]
Eager = typing.TypeAliasType("Eager", int)
Covariant = typing.TypeVar("Covariant", bound=int, covariant=True)
Parameters = typing.ParamSpec("Parameters")
uses = [Tree[int], Count, Covariant, Parameters.args, typing.AnyStr]
"""
READ_GENERICS = """
Undefined = bytes
assert Count.__value__ is int and Pending.__value__ == list[bytes] and Count.__module__ == __name__
assert Tree.__type_params__[0].__bound__ is int and not Tree.__type_params__[0].__constraints__
assert Tree.__value__ == Tree.__type_params__[0] | list[Tree[Tree.__type_params__[0]]]
assert Nested.__value__ == list[Nested] and Box.Chain.__value__ == list[Box.Chain]
assert Box.__type_params__[0].__constraints__ == (int, str) and Box.element is Count
assert Box.__parameters__ == Box.__type_params__ and Box[int, str, [int]]().element is Count
assert first.__type_params__[0].__bound__ is bytes and first([1]) == 1
assert Eager.__value__ is int and Eager.__module__ == __name__ == Covariant.__module__
assert Covariant.__covariant__ and Covariant.__bound__ is int
assert uses == [Tree[int], Count, Covariant, Parameters.args, typing.AnyStr]
del Undefined
"""


def test_annotations_survive_a_restart_and_are_never_evaluated(harness):
    harness.run(ANNOTATED)
    seq = harness.run_turn()
    assert harness.evaluate(EVALUATED) == []
    harness.kernel.restart()
    harness.restore(seq)
    assert not harness.result.skipped
    assert not harness.rewind.restore(seq, dry_run=True).changes
    assert harness.evaluate(EVALUATED) == []
    harness.run(READ_ANNOTATIONS)


def test_reading_annotations_changes_no_variable(harness):
    harness.run(ANNOTATED)
    seq = harness.run_turn("marker = 1\n" + READ_ANNOTATIONS)
    outcomes = harness.restore(seq)
    assert {name for name, outcome in outcomes.items() if outcome != "unchanged"} == {"marker"}


def test_replaced_annotations_are_restored(harness):
    harness.run(ANNOTATED)
    harness.run_and_restore("""
        convert.__annotations__ = {}; del square, Movie
        Plain.__annotations__, Later.__annotations__ = {"other": int}, {"added": int}
        Node.extra = Edge.extra = Rated.extra = 1
    """)
    assert not harness.result.skipped
    harness.run(READ_ANNOTATIONS)


def test_an_instance_is_not_given_a_redefined_class_with_other_fields(harness):
    definition = "@__import__('dataclasses').dataclass\nclass Row:\n    {}: int\n"
    harness.run(definition.format("width") + "row = Row(1)")
    seq = harness.run_turn("row.width = 2")
    harness.kernel.run_as_user(definition.format("height"))
    harness.restore(seq)
    assert harness.evaluate("repr(row)") == "Row(width=1)"


def test_aliases_and_type_parameters_survive_a_restart_and_are_never_evaluated(harness):
    harness.run(GENERICS)
    harness.run("""
        type Defaulted[T = record("default"), *Ts = *tuple[int], **P = [Undefined]] = T
        Fallback = typing.TypeVar("Fallback", default=str)
    """)
    seq = harness.run_turn()
    assert harness.evaluate(EVALUATED) == []
    harness.kernel.restart()
    harness.restore(seq)
    assert not harness.result.skipped
    assert harness.evaluate(EVALUATED) == []
    harness.run(READ_GENERICS)
    harness.run("""
        Undefined = bytes
        assert [p.__default__ for p in Defaulted.__type_params__] == [int, *tuple[int], [bytes]]
        assert Fallback.__default__ is str
    """)


def test_evaluating_or_using_an_alias_does_not_change_it(harness):
    harness.run(GENERICS)
    outcomes = harness.run_and_restore(READ_GENERICS + "added = [Tree, Count, Box.Chain]")
    assert {name for name, outcome in outcomes.items() if outcome != "unchanged"} == {"added"}


def test_a_rebound_alias_is_restored_as_the_same_object(harness):
    harness.run(GENERICS)
    harness.run_and_restore("type Count = str\ndel Tree, Covariant")
    harness.run(READ_GENERICS)


def write_modules(harness):
    """Write the package `shapes`, and return an expression for its modules that are imported."""
    (harness.directory / "shapes").mkdir()
    for name in ("__init__", "circle", "square", "line"):
        (harness.directory / "shapes" / f"{name}.py").write_text(
            f"def get_name(): return {name!r}\n"
        )
    return "[name for name in __import__('sys').modules if name.startswith('shapes')]"


LAZY_IMPORTS = """
lazy import shapes.circle
lazy import shapes.square
lazy import shapes.line as line
lazy from shapes.circle import get_name as get_circle_name
lazy import not_installed
"""
USE_LAZY_IMPORTS = """
assert (shapes.circle.get_name(), shapes.square.get_name()) == ("circle", "square")
assert (line.get_name(), get_circle_name()) == ("line", "circle")
"""


def test_unused_lazy_imports_stay_lazy(harness):
    imported = write_modules(harness)
    harness.run(LAZY_IMPORTS)
    seq = harness.run_turn("del shapes, not_installed; line = get_circle_name = None")
    assert harness.restore(seq)["line"] == "restored"
    assert harness.details["line"] == "NoneType → lazy_import shapes.line"
    assert harness.evaluate(imported) == []
    harness.kernel.restart()
    harness.restore(seq)
    assert not harness.result.skipped
    assert harness.evaluate(imported) == []
    assert harness.evaluate("repr(globals()['not_installed'])") == "<lazy_import 'not_installed'>"
    harness.run(USE_LAZY_IMPORTS)


def test_using_a_lazy_import_is_no_edit(harness):
    write_modules(harness)
    seq = harness.run_turn(LAZY_IMPORTS)
    harness.kernel.run_as_user(USE_LAZY_IMPORTS)
    outcomes = harness.restore(seq)
    assert [outcomes[name] for name in ("shapes", "line", "get_circle_name")] == ["removed"] * 3
