"""Built-in types and definitions, on the newest and the oldest supported kernel."""

import pytest

from jupyter_rewind import ConflictError


def test_data_is_restored_with_its_aliases_and_new_variables_are_removed(any_harness):
    harness = any_harness
    harness.run("""
        rows = [{"n": n} for n in range(210_000)]
        first, same, nested = rows[0], rows, {"all": (rows,)}
        loop = []; loop.append(loop)
        text, raw, deleted, untouched = "é" * 99999, bytearray(3 << 20), {1, 2}, [1]
        before = id(untouched)
    """)
    outcomes = harness.run_and_restore("""
        first["n"] = -1; rows.pop(); same = list(rows); loop.append(2)
        text = ""; raw[-1] = 1; tmp = 1
        del deleted
    """)
    harness.run("""
        assert len(rows) == 210_000 and first == {"n": 0}
        assert first is rows[0] and same is rows and nested["all"][0] is rows
        assert loop == [loop] and loop[0] is loop
        assert (text, raw, deleted) == ("é" * 99999, bytes(3 << 20), {1, 2})
        assert "tmp" not in globals() and id(untouched) == before
    """)
    assert (outcomes["rows"], outcomes["tmp"], outcomes["untouched"]) == (
        "restored",
        "removed",
        "unchanged",
    )
    assert harness.details["rows"] == "list 209,999 items → 210,000 items"
    harness.rewind.undo()
    harness.run("assert tmp == 1 and first['n'] == -1 and same is not rows and same[0] is first")
    harness.run("raw.extend(b'no view of it is left')")


def test_indirect_mutations_are_restored(any_harness):
    harness = any_harness
    harness.run("""
        import threading
        by_global, by_thread, go = [], [], threading.Event()
        def add():
            by_global.append(1)
        worker = threading.Thread(target=lambda: (go.wait(), by_thread.append(1)))
        worker.start()
    """)
    harness.run_and_restore("add(); go.set(); worker.join()")
    assert harness.evaluate("by_global, by_thread") == [[], []]


DEFINITIONS = """
import abc, collections, dataclasses, enum, functools, typing, xml.dom.minidom
rate = 2
class Base(abc.ABC):
    @abc.abstractmethod
    def size(self): ...
    def name(self): return "base"
class Shape(Base):
    sides = 3
    def size(self): return self.sides * rate
    def name(self): return "shape of " + super().name()
    @functools.cached_property
    def twice(self): return 2 * self.size()
    @classmethod
    def make(cls): return cls()
@dataclasses.dataclass(frozen=True)
class Point:
    x: int
    tags: list = dataclasses.field(default_factory=list)
class Slim:
    __slots__ = ("a",)
class Colour(enum.Enum):
    RED = 1
Pair = collections.namedtuple("Pair", "a b")
Id = typing.NewType("Id", int)
class Row(typing.NamedTuple):
    id: Id = 1
@functools.singledispatch
def kind(thing): return "any"
kind.register(int, lambda thing: "int")
@functools.lru_cache(maxsize=7)
def scaled(n: int, *, extra=0):
    return n * rate + extra  # its source
def counter():
    count = 0
    def up():
        nonlocal count
        count += 1
    return up, lambda: count
up, count = counter()
shape, point, slim, pair, red = Shape(), Point(1), Slim(), Pair(1, 2), [Colour.RED]
slim.a = 1
measure = shape.size
"""
CHECK_DEFINITIONS = """
import inspect
assert type(shape) is Shape and isinstance(shape, Base) and Shape.make().name() == "shape of base"
assert Shape.sides == 3 and not hasattr(Shape, "extra") and Shape().twice == 12
assert point == Point(1) and repr(point) == "Point(x=1, tags=[])"
assert dataclasses.replace(point, x=2).x == 2 and dataclasses.asdict(point)["x"] == 1
assert type(slim) is Slim and slim.a == 1 and not hasattr(slim, "__dict__")
assert type(pair) is Pair and pair.b == 2 and red[0] is Colour.RED
assert measure.__self__ is shape and xml.dom.minidom.parseString("<a/>")
assert Row() == (Id(1),) and (kind(1), kind("")) == ("int", "any")
rate = 10
assert scaled(3) == 30 and measure() == 30 and scaled.cache_info().maxsize == 7
assert "# its source" in inspect.getsource(scaled)
up()
assert count() == 1
"""


def test_functions_classes_and_imports_are_restored(any_harness):
    harness = any_harness
    harness.run(DEFINITIONS)
    harness.run_and_restore("""
        Shape.extra, Shape.sides = 1, 4
        class Point: pass
        del scaled, Pair, pair, xml, Colour
        slim.a = 2; shape.mark = 1; up()
        import gc; gc.collect()
    """)
    assert not harness.result.skipped
    harness.run(CHECK_DEFINITIONS)


def test_definitions_are_restored_after_a_restart(any_harness):
    harness = any_harness
    harness.run(DEFINITIONS)
    seq = harness.run_turn("tmp = 1")
    harness.kernel.restart()
    harness.kernel.run_as_user("mine = 1")
    harness.restore(seq)
    assert not harness.result.skipped
    assert not harness.rewind.restore(seq, dry_run=True).changes
    harness.run(CHECK_DEFINITIONS + "assert mine == 1 and 'tmp' not in globals()")


def test_running_a_cell_again_is_no_edit(harness):
    harness.run("class Model:\n    depth = 1\nmodel = Model()")
    cell = "def f(): return 1\nclass Other: pass\nwords = {'a': [1]}; model.fit = True"
    seq = harness.run_turn(cell)
    harness.kernel.run_as_user(cell)
    harness.kernel.run_as_user("class Model:\n    depth = 1\nmine = Model()")
    outcomes = harness.restore(seq)
    assert [outcomes[name] for name in ("f", "Other", "words")] == ["removed"] * 3
    harness.run("assert vars(model) == {} and isinstance(model, Model) and isinstance(mine, Model)")


def test_process_state_is_restored_and_the_environment_is_never_stored(any_harness):
    harness = any_harness
    (harness.directory / "sub").mkdir()
    harness.run("import os, random, sys; random.seed(1); os.environ['STAYS'] = 'needle-' + 'one'")
    state = "os.getcwd(), sys.path, dict(os.environ)"
    before = harness.evaluate(state)
    seq = harness.run_turn("""
        print(random.random()); os.chdir("sub"); sys.path.insert(0, "elsewhere")
        os.environ["ADDED"] = "needle-" + "two"; del os.environ["STAYS"]
    """)
    harness.kernel.run_as_user("random.random()")
    harness.restore(seq)
    assert harness.evaluate(state) == before
    assert harness.evaluate("random.random() == random.Random(1).random()")
    assert not any(b"needle-" in path.read_bytes() for path in harness.list_store_files())


def test_handles_stay_live_and_are_reported(any_harness):
    harness = any_harness
    harness.run("""
        import mmap, socket, sqlite3, tempfile, threading
        numbers, lock, sock = (n for n in range(9)), threading.Lock(), socket.socket()
        db = sqlite3.connect(":memory:"); db.execute("create table t (n)")
        db.execute("insert into t values (1), (2)"); cursor = db.execute("select n from t")
        log = open("out.log", "w+"); log.write("kept"); log.flush()
        mapped, scratch = mmap.mmap(log.fileno(), 0), tempfile.TemporaryDirectory()
        class Loader:
            def __init__(self): self.db, self.guard, self.rows = db, threading.Lock(), [1]
        data, loader, context = [1], Loader(), {"log": log, "seen": [1]}
        handles = "numbers lock sock db cursor log mapped scratch".split()
        ids = [id(globals()[name]) for name in handles]
    """)
    outcomes = harness.run_and_restore(
        "next(numbers); data.clear(); loader.rows.clear(); context['seen'].clear()"
    )
    harness.run("""
        assert data == loader.rows == context["seen"] == [1]
        assert loader.db is db and context["log"] is log
        assert ids == [id(globals()[name]) for name in handles]
        assert next(numbers) == 1 and cursor.fetchall() == [(1,), (2,)] and log.tell() == 4
    """)
    assert {outcomes[name] for name in harness.evaluate("handles")} == {"kept live"}
    assert harness.details["db"] == "it is a connection"
    assert (harness.directory / "out.log").read_text() == "kept"


def test_an_object_that_fails_to_load_keeps_its_value_and_is_reported(any_harness):
    harness = any_harness
    harness.run("""
        import weakref
        class Unloadable:
            n = 0
            def __setstate__(self, state): raise ValueError("no way back")
        class Unpicklable:
            def __reduce__(self): raise TypeError("not today")
        unloadable, unpicklable, data = Unloadable(), Unpicklable(), [1]
        unloadable.n = 1
    """)
    outcomes = harness.run_and_restore("unloadable.n = 2; data.clear()")
    assert harness.evaluate("unloadable.n, data") == [2, [1]]
    reasons = {skipped.name: skipped.reason for skipped in harness.result.skipped}
    assert "no way back" in reasons["unloadable"] and "not today" in reasons["unpicklable"]
    assert outcomes["unloadable"] != "restored" and outcomes["unpicklable"] == "not covered"


def test_a_restore_adds_no_names_or_history_and_prunes_results(any_harness):
    harness = any_harness
    harness.run("import random; random.seed(1); exec = None; data = [1]; names = set(globals())")
    harness.run_and_restore("data.clear()\ndata")
    harness.run("""
        assert get_ipython().execution_count in (3, 4) and len(In) == 4
        assert {name for name in set(globals()) - names if name[0] != "_"} == {"names"}
        assert not any("rewind" in name for name in globals())
        assert not Out and _ == "" and "_2" not in globals()
    """)
    harness.run_turn()
    assert harness.evaluate("random.random() == random.Random(1).random()")


def test_a_capture_keeps_nothing_alive(any_harness):
    harness = any_harness
    harness.run("""
        import gc, weakref
        gc.disable()
        class Big: pass
        stored, refused = Big(), Big()
        stored.data, refused.api_key = bytes(1 << 20), "x"
        held = [Big(), (n for n in [1])]
        alive = weakref.WeakSet([stored, refused, held[0]])
    """)
    harness.run_turn()
    harness.rewind.save()
    harness.run("del stored, refused, held; assert not alive and not gc.isenabled()")


def test_a_quiescent_kernel_is_not_scanned_again(any_harness):
    harness = any_harness
    scans = harness.directory.parent.parent / f"{harness.directory.name}.scans"
    harness.run(f"""
        import asyncio, threading
        class Probe:
            def __reduce__(self):
                with open({str(scans)!r}, "a") as file: file.write("x")
                return Probe, ()
        probe, done = Probe(), threading.Event()
    """)

    def count_scans_in_two_captures():
        scans.write_text("")
        harness.rewind.save()
        harness.rewind.save()
        return len(scans.read_text())

    assert count_scans_in_two_captures() == 1
    assert count_scans_in_two_captures() == 0
    harness.run("thread = threading.Thread(target=done.wait); thread.start()")
    assert count_scans_in_two_captures() == 2
    harness.run("done.set(); thread.join(); task = asyncio.ensure_future(asyncio.sleep(999))")
    assert count_scans_in_two_captures() == 2


def test_a_widget_stays_live_and_its_callback_triggers_a_scan(harness):
    harness.run("""
        import ipywidgets
        clicks, button = [], ipywidgets.Button()
        button.on_click(lambda _: clicks.append(1))
    """)
    click = {"method": "custom", "content": {"event": "click"}}
    message = {"comm_id": harness.evaluate("button.model_id"), "data": click}
    seq = harness.rewind.save().seq
    harness.kernel.wait_for_result(harness.kernel.send_message("comm_msg", message))
    outcomes = harness.restore(seq)
    assert (outcomes["clicks"], outcomes["button"]) == ("restored", "kept live")
    assert harness.evaluate("clicks") == []


def test_the_users_variables_stay_and_a_rebound_one_is_a_conflict(harness):
    other = harness.open_notebook("other.ipynb")
    other.run("model = None")
    with harness.rewind.turn("Make a result") as turn:
        harness.run("result = 1; tmp = 1")
        other.run_as_user("model = 'trained'")
        harness.kernel.run_as_user("note = 'mine'")
    harness.kernel.run_as_user("result = 2")
    with pytest.raises(ConflictError) as raised:
        harness.restore(turn.seq)
    assert [conflict.name for conflict in raised.value.conflicts] == ["result"]
    harness.restore(turn.seq, conflicts="keep-mine")
    assert harness.evaluate("result, note, 'tmp' in globals()") == [2, "mine", False]
    assert other.evaluate("model") == "trained"


def test_a_restored_module_is_used_or_the_result_says_that_it_is_not(any_harness):
    harness = any_harness
    utils, noisy = harness.directory / "utils.py", harness.directory / "noisy.py"
    utils.write_text("class Tool:\n    def use(self): return 1\ndef answer(): return 1\n")
    noisy.write_text("print('top-level work')\nanswer = 1\n")
    with harness.rewind.turn("Edit the modules") as turn:
        for file in (utils, noisy):
            file.write_text(file.read_text().replace("1", "2"))
        harness.run("import utils, noisy")
    harness.kernel.run_as_user(
        "from utils import answer, Tool; tool = Tool(); import noisy as mine"
    )
    harness.restore(turn.seq, conflicts="overwrite")
    harness.run("import utils")
    assert harness.evaluate("utils.answer(), answer(), tool.use(), mine.answer") == [1, 1, 1, 2]
    notes = " ".join(harness.result.notes)
    assert f"now uses the restored {harness.directory.name}/utils.py" in notes
    assert f"still runs {harness.directory.name}/noisy.py" in notes


def test_credentials_are_never_stored(harness):
    harness.run("""
        import os, types
        import numpy as np, pandas as pd
        os.environ["SERVICE_TOKEN"] = "needle" + "-from-the-environment"
        api_key, password = "needle" + "0123456789abcdef", "needle"
        copy = os.environ["SERVICE_TOKEN"]
        headers = [{"X": f"Bearer {api_key}"}]
        settings = types.SimpleNamespace(db={"dbPassword": "needle" + "2"})
        url = "postgresql://me:" + "needle3" + "@localhost/db"
        command = "connect redis://:" + "needle4" + "@localhost"
        frame = pd.DataFrame({"a": ["filler text"] * 9000 + [api_key]})
        wide = np.array([api_key])
        tokens, tokenizer = ["internationalization"], {"eos_token": "<|endoftext|>", "password": 7}
        token, key = tokens[0], "revenue_2023_q1_total"
        totals = {key: 1}
    """)
    outcomes = harness.run_and_restore("del api_key; tokens.clear()")
    uncovered = {name for name, outcome in outcomes.items() if outcome == "not covered"}
    assert uncovered == {
        "api_key",
        "password",
        "copy",
        "headers",
        "settings",
        "command",
        "url",
        "frame",
        "wide",
    }
    assert {harness.details[name] for name in uncovered} == {"it holds a credential"}
    assert harness.evaluate("tokens") == ["internationalization"]
    assert "needle" not in repr(harness.result)
    for needle in (b"needle", "needle".encode("utf-32-le")):
        assert not any(needle in path.read_bytes() for path in harness.list_store_files())


def test_credentials_are_detected_in_common_containers(harness):
    harness.run("""
        from __future__ import annotations
        import collections, dataclasses, functools, os, pandas, requests
        get_word = lambda: "needle".upper()
        class Config:
            API_KEY = get_word() + "1"
        @dataclasses.dataclass(slots=True)
        class Login:
            password: str
        slots = Login(get_word() + "2")
        pair = collections.namedtuple("Pair", "user password")("me", get_word() + "3")
        bound = functools.partial(dict, password=get_word() + "4")
        closure = (lambda api_key: lambda: api_key)(get_word() + "5")
        response = requests.Response()
        response.request = requests.Request("GET", "http://x/", auth=("me", "six")).prepare()
        dsn, line = f"host=db password={get_word()}7", f"Bearer sk-{get_word()}0123456789ab"
        DB_PASS, api_keys = get_word() + "8", {"census": get_word() + "0123456789abcdef"}
        pw, db_pwd, auth = get_word(), get_word(), ("me", get_word())
        smtp_pwd = f"/{get_word()}zyxwvut9988776655"
        row = pandas.Series({"user": "me", "password": get_word()})
        pwd, names, counts = os.getcwd(), ("me", "you"), pandas.Series({"password": 3})
        template, model = "password={password}", "models/sk-learn_model_2023_v2.pkl"
    """)
    uncovered = {
        name
        for name, outcome in harness.run_and_restore("x = 1").items()
        if outcome == "not covered"
    }
    assert uncovered == {
        *("Config", "slots", "pair", "bound", "closure", "response"),
        *("dsn", "line", "DB_PASS", "api_keys", "pw", "db_pwd", "auth", "row"),
        "smtp_pwd",
    }
    assert not any(b"NEEDLE" in path.read_bytes() for path in harness.list_store_files())


def test_a_dataclass_restored_after_a_restart_can_be_subclassed(harness):
    harness.run("""
        from dataclasses import dataclass, field
        @dataclass
        class A:
            items: list = field(default_factory=list)
    """)
    seq = harness.run_turn()
    harness.kernel.restart()
    harness.restore(seq)
    assert harness.evaluate("dataclass(type('B', (A,), {}))().items") == []


def test_a_stored_variable_that_became_a_handle_is_reported_with_a_hint(harness):
    harness.run("rows = [1]")
    seq = harness.run_turn("rows = (row for row in rows)")
    harness.restore(seq)
    assert "`del rows` and restore with --overwrite" in harness.result.skipped[0].reason
    harness.run("del rows")
    harness.restore(seq, conflicts="overwrite")
    assert harness.evaluate("rows") == [1]
