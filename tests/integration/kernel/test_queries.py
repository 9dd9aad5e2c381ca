"""`trace`, `load` and `blame` on the variables of a real kernel."""

import json
import subprocess
import sys

import pytest

from jupyter_rewind.api.inspection import LoadRequest, Origin, TraceRequest
from jupyter_rewind.diagnostics.inspection import BlameCode, VariableCode
from tests.support import notebooks
from tests.support.diagnostics import raises_code

# Each load of an instance appends its name to a file, in whichever process it happens.
COUNTED_CLASS = """
class Counted:
    def __init__(self, name, value):
        self.name, self.value = name, value
    def __setstate__(self, state):
        vars(self).update(state)
        with open(LOG_PATH, "a") as file:
            print(self.name, file=file)
"""


def list_values(harness, expression):
    return [point.error or point.value for point in harness.rewind.trace(expression)]


def load_copy(harness, seq, name, alias=None):
    return harness.rewind._run(LoadRequest(seq, name, alias, harness.kernel.path)).alias


def run_shell_command(harness, *arguments):
    command = [sys.executable, "-m", "jupyter_rewind.client.cli", *arguments]
    command += ["--thread", harness.rewind.thread]
    return subprocess.check_output(command, cwd=harness.directory, text=True)


def test_trace_gives_the_value_after_each_turn_of_the_active_branch(any_harness):
    harness = any_harness
    seqs = [harness.run_turn(code) for code in ("y = 0", "x = [1]", "y = 1", "x.append(9)")]
    harness.restore(seqs.pop())
    seqs += [harness.run_turn(code) for code in ("x += [2, 3]", "x.clear()")]
    points = harness.rewind.trace("max(n * 2 for n in x)")
    assert [(point.seq, point.prompt) for point in points] == [(s, "Change things") for s in seqs]
    assert [point.value for point in points] == [None, "2", "2", "6", None]
    assert [point.number for point in points] == [None, 2, 2, 6, None]
    assert [(point.error or "").split(":")[0] for point in points] == [
        *("NameError", "", "", "", "ValueError")
    ]


def test_trace_loads_only_what_it_reads_once_for_each_version(harness, tmp_path):
    log = tmp_path / "loads.log"
    harness.run(f"LOG_PATH = {str(log)!r}\n{COUNTED_CLASS}")
    harness.run(
        "unused = Counted('unused', 0); scale = 10\ndef get_scaled(c): return c.value * scale"
    )
    for code in ("a = Counted('a1', 1)", "b = 0", "a = Counted('a2', 2)", "a = Counted('a1', 1)"):
        harness.run_turn(code)
    harness.run("scale = -1; Counted.value = property(lambda self: 0)")
    assert list_values(harness, "get_scaled(a)") == ["10", "10", "20", "10"]
    assert log.read_text().split() == ["a1", "a2"]


def test_an_unchanged_variable_is_reused_unless_the_expression_mutates_it(harness, tmp_path):
    log = tmp_path / "loads.log"
    module = f"class Rows(list):\n  def __setstate__(s, _): print(1, file=open({str(log)!r}, 'a'))"
    (harness.directory / "rows_module.py").write_text(f"{module}\n  __getstate__ = lambda s: 1")
    harness.run("import rows_module; rows = rows_module.Rows([1, 2, 3])")
    for number in range(3):
        harness.run_turn(f"k = {number}")
    assert list_values(harness, "sum(rows) + k") == ["6", "7", "8"]
    assert log.read_text() == "1\n"
    assert list_values(harness, "rows.pop() + k") == ["3", "4", "5"]
    assert harness.evaluate("rows") == [1, 2, 3]


def test_evaluations_of_one_request_do_not_affect_each_other(any_harness):
    harness = any_harness
    harness.run("import os\ndef get_late(): return late")
    for number in range(9):
        harness.run_turn(f"k = {number}; late = -k; pick = get_late if k == 5 else int")
    expression = "int(os.environ.setdefault('TRACED', str(k))), pick()"
    expected = [str((number, -5 if number == 5 else 0)) for number in range(9)]
    assert list_values(harness, expression) == expected


def test_trace_changes_no_live_state(any_harness):
    harness = any_harness
    harness.run_turn("""
        import enum, os, random, sqlite3, sys
        class Color(enum.Enum):
            RED = 1
        class Model:
            rate = 1
            def bump(self):
                global count
                count += 1
                Model.rate += 10
                return count, Model.rate, isinstance(self, Model), self.color is Color.RED
        count, model = 0, Model()
        model.color, model.database = Color.RED, sqlite3.connect(":memory:")
    """)
    harness.run("Model.rate, count = 2, 5")
    process_state = "random.getstate(), os.getcwd(), sys.path, dict(os.environ)"
    state = f"Model.rate, count, 'z' in dir(), {process_state}"
    before = harness.evaluate(state)
    assert list_values(harness, "model.bump()") == ["(1, 11, True, True)"]
    effects = "random.random(), os.chdir('/'), sys.path.pop(), os.environ.update(A='1'), (z := 1)"
    assert list_values(harness, f"len(({effects}))") == ["5"]
    assert list_values(harness, "model.database.close()")[0].startswith("AttributeError")
    assert list_values(harness, "sys.exit(3)") == ["SystemExit: 3"]
    assert harness.evaluate(state) == before
    assert harness.evaluate("model.database.execute('select 1').fetchone()") == [1]


def test_a_function_that_catches_everything_still_gets_its_variables(harness):
    harness.run_turn("""
        limit = 7
        def read_setting(name):
            try:
                return globals()[name]
            except:
                return None
    """)
    assert list_values(harness, "read_setting('limit')") == ["7"]


def test_a_variable_that_is_not_stored_is_an_error_with_its_reason(harness):
    seq = harness.run_turn("numbers = (n for n in range(3))")
    later = harness.run_turn()
    assert {value.split(":")[0] for value in list_values(harness, "next(numbers)")} == {
        "cannot load numbers"
    }
    with raises_code(VariableCode.NOT_STORED):
        load_copy(harness, later, "numbers")
    with raises_code(VariableCode.NOT_FOUND):
        load_copy(harness, seq, "numbers")
    with raises_code(BlameCode.VARIABLE_NOT_STORED):
        harness.rewind.blame("numbers")
    assert harness.evaluate("next(numbers)") == 0


def test_a_client_traces_in_its_own_process_while_the_kernel_is_busy_or_gone(harness):
    (harness.directory / "units_module.py").write_text("class Length(float): ...")
    harness.run_turn("import os, units_module; x = units_module.Length(1)")
    harness.run_turn("x = units_module.Length(2)")
    kernel_pid = str(harness.evaluate("os.getpid()"))
    assert set(list_values(harness, "os.getpid()")) == {kernel_pid}
    cell = harness.kernel.start_cell("__import__('threading').Event().wait()")
    with raises_code(VariableCode.TRACE_NEEDS_KERNEL):
        harness.rewind._run(TraceRequest("x", thread=harness.rewind.thread))
    assert list_values(harness, "x + 1") == ["2.0", "3.0"]
    harness.kernel.interrupt()
    harness.kernel.wait_for_result(cell)
    harness.kernels.pop().close()
    trace = json.loads(run_shell_command(harness, "trace", "x + 1", "--json"))
    assert [point["value"] for point in trace["points"]] == ["2.0", "3.0"]
    assert harness.rewind.blame("x")[0].seq == trace["points"][1]["seq"]


def test_a_request_starts_the_kernel_of_a_renamed_notebook(harness):
    harness.run_turn("x = 1")
    seq = harness.run_turn("x = 2")
    harness.kernels.pop().close()
    (harness.directory / "work.ipynb").write_text(
        json.dumps({"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5})
    )
    harness.rewind.save()
    (harness.directory / "work.ipynb").rename(harness.directory / "new.ipynb")
    path = f"{harness.directory.name}/new.ipynb"
    trace = harness.rewind._run(TraceRequest("x", path, harness.rewind.thread))
    assert [point.value for point in trace.points] == ["1", "2"]
    alias = harness.rewind._run(LoadRequest(seq, "x", notebook=path)).alias
    assert harness.open_notebook("new.ipynb").evaluate(f"{alias}, 'x' in dir()") == [1, False]


def test_load_finds_the_live_kernel_of_a_notebook_that_was_just_renamed(harness):
    harness.run_turn("x = 1")
    seq = harness.run_turn("x = 2")
    notebooks.write_notebook(harness.directory / "work.ipynb", ["a_distinctive_cell"])
    harness.rewind.save()
    (harness.directory / "work.ipynb").rename(harness.directory / "new.ipynb")
    path = f"{harness.directory.name}/new.ipynb"
    harness.server.request("PATCH", f"api/sessions/{harness.kernel._session['id']}", {"path": path})
    assert harness.rewind._run(LoadRequest(seq, "x", "old")).notebook == path
    assert harness.evaluate("old") == 1
    assert list_values(harness, "x") == ["1", "2"]


def test_a_loaded_copy_is_independent_and_belongs_to_the_user(any_harness):
    harness = any_harness
    harness.run("class Point:\n    size = 1\np = Point(); p.items = alias = [1]")
    seq = harness.run_turn("p.items.append(2); Point.size = 2")
    with harness.rewind.turn("Running"):
        harness.run("z = 1")
        assert load_copy(harness, seq, "p") == load_copy(harness, seq, "p") == f"p_{seq}"
    assert load_copy(harness, seq, "Point", "OldPoint") == "OldPoint"
    assert harness.evaluate(f"p_{seq}.items, isinstance(p_{seq}, Point), alias") == [
        *([1], True, [1, 2])
    ]
    assert harness.evaluate("OldPoint.size, Point.size") == [1, 2]
    with raises_code(VariableCode.ALIAS_IN_USE):
        load_copy(harness, seq, "alias", "alias")
    assert harness.rewind.blame(f"p_{seq}")[0].origin == Origin.USER
    harness.restore(seq)
    assert harness.evaluate(f"'z' in dir(), p_{seq}.items, type(p) is Point") == [False, [1], True]


def test_load_variable_returns_a_value_whose_functions_see_the_old_globals(harness):
    harness.run("""
        import pandas as pd
        df, factor = pd.DataFrame({"a": [1, 2]}), 3
        def scale(n): return n * factor
    """)
    seq = harness.run_turn("df['a'] = 0; factor = 0")
    assert harness.rewind.load_variable(seq, "df")["a"].tolist() == [1, 2]
    assert harness.rewind.load_variable("last", "scale", "work.ipynb")(2) == 6
    assert list_values(harness, "len(df.query('a >= @factor'))") == ["2"]
    harness.open_notebook("second.ipynb").run("df = 'other'")
    seq = harness.run_turn()
    with raises_code(VariableCode.AMBIGUOUS_NOTEBOOK):
        harness.rewind.load_variable(seq, "df")
    assert harness.rewind.load_variable(seq, "df", "second.ipynb") == "other"


def test_blame_names_the_turn_that_last_changed_a_variable(harness):
    first = harness.run_turn("x = [1]")
    second = harness.run_turn("x.append(2)")
    harness.run_turn("alias = x")
    assert [(line.seq, line.text) for line in harness.rewind.blame("x")] == [
        (second, "list 2 items")
    ]
    harness.restore(second)
    assert harness.rewind.blame("work.ipynb:x")[0].seq == first
    harness.kernel.run_as_user("x.clear()")
    assert harness.rewind.blame("x")[0].origin == Origin.USER


@pytest.mark.parametrize("command", ["trace \"rows['a'] + 1\"", "trace sum({rows.pop('a')}) + 1"])
def test_the_magic_shows_a_linked_plot_and_loads_a_copy(any_harness, command):
    harness = any_harness
    seqs = [harness.run_turn(f"rows = {{'a': {number}}}") for number in (1, 5)]
    harness.run(f"%rewind {command}")
    displays = (m["content"].get("data", {}) for m in harness.kernel.iopub_messages)
    (display,) = (data for data in displays if "text/html" in data)
    assert [row.split()[-1] for row in display["text/plain"].splitlines()[1:]] == ["2", "6"]
    assert [display["text/html"].count(f"#rewind-turn-{seq}'") for seq in seqs] == [2, 2]
    harness.run("def load(name):\n    %rewind load last rows --as {name}\nload('old')")
    assert harness.evaluate("old, rows") == [{"a": 1}, {"a": 5}]


def test_an_interrupt_ends_a_trace_and_leaves_the_kernel_usable(harness):
    harness.run_turn("""
        import os, threading
        def block():
            os.chdir("/")
            os.kill(os.getpid(), 2)
            threading.Event().wait()
    """)
    result = harness.kernel.wait_for_result(harness.kernel.send_cell("%rewind trace block()"))
    assert "KeyboardInterrupt" in result.error
    assert harness.evaluate("os.getcwd()") == str(harness.directory)
    assert list_values(harness, "callable(block)") == ["True"]
