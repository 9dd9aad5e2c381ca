"""The globals of the workspace's own modules go back, on a real kernel."""

import os

CONFIG_SOURCE = """
import sys, threading
from sys import path
print("loading")
LIMIT, NAME = 10, "first"
PARAMETERS = {"rate": 1, "layers": [8], "lock": threading.Lock()}
DATABASE = {"host": "local", "password": "needle-" + "source"}
class Defaults:
    depth = 2
def get_limit(): return LIMIT
"""
STATE = """
    config.get_limit(), getattr(config, "NAME", None), getattr(config, "EXTRA", None),
    config.PARAMETERS["layers"], config.Defaults.depth, tools.PARAMETERS is config.PARAMETERS,
"""
DEFAULTS = [10, "first", None, [8], 2, True]


def write_modules(harness):
    (harness.directory / "config.py").write_text(CONFIG_SOURCE)
    (harness.directory / "tools.py").write_text("from config import PARAMETERS")


def list_global_names(result):
    return [change.name for change in result.changes if change.name.startswith("<")]


def test_globals_go_back_to_their_imported_values_and_return_after_a_restart(any_harness):
    harness = any_harness
    write_modules(harness)
    first = harness.run_turn("""
        import config, tools
        config.LIMIT, config.EXTRA, config.Defaults.depth = 5, [1], 3; del config.NAME
        config.PARAMETERS["layers"].append(4); config.get_limit = lambda: -config.LIMIT
    """)
    changed = harness.evaluate(STATE)
    assert changed == [-5, None, [1], [8, 4], 3, True]
    second = harness.run_turn("config.LIMIT = 6; config.EXTRA.append(2)")
    harness.restore(first)
    assert harness.run("import config, tools") == ""
    assert harness.evaluate(STATE) == DEFAULTS
    harness.kernel.restart()
    harness.restore(second, conflicts="overwrite")
    assert harness.evaluate(STATE) == changed


def test_an_import_is_no_change_and_a_variable_stays_the_same_object_as_its_global(harness):
    write_modules(harness)
    harness.run_and_restore("import config, tools; from config import PARAMETERS")
    assert list_global_names(harness.result) == []
    harness.run("import config, tools; layers = config.PARAMETERS['layers']")
    seq = harness.run_turn("layers.append(4)")
    harness.kernel.run_as_user("config.NAME = 'mine'")
    harness.restore(seq)
    assert harness.evaluate(STATE) == [10, "mine", None, [8], 2, True]
    assert harness.evaluate("layers is config.PARAMETERS['layers']")


def test_credentials_in_a_module_are_not_stored(harness):
    write_modules(harness)
    outcomes = harness.run_and_restore("import config; config.API_KEY = 'needle-' + 'turn'")
    assert outcomes["<global config API_KEY>"] == "not covered"
    assert "<global config DATABASE>" not in outcomes
    outcomes = harness.run_and_restore("import config; config.DATABASE['host'] = 'remote'")
    assert outcomes["<global config DATABASE>"] == "not covered"
    stored = b"".join(path.read_bytes() for path in harness.list_store_files())
    assert b"needle-turn" not in stored
    assert b"needle-source" not in stored


def test_a_restored_source_file_keeps_the_globals_that_the_user_set(harness):
    module = harness.directory / "config.py"
    module.write_text("LIMIT, NAME = 1, 'first'")
    harness.kernel.run_as_user("import config; config.NAME = 'mine'")
    with harness.rewind.turn("Edit the module") as turn:
        module.write_text("LIMIT, NAME = 222, 'first'")
    harness.restore(turn.seq)
    assert harness.evaluate("config.LIMIT, config.NAME") == [1, "mine"]


def test_a_module_whose_import_changed_a_setting_runs_again_at_the_next_import(any_harness):
    harness = any_harness
    (harness.directory / "setup_notebook.py").write_text(
        "import decimal\ndecimal.getcontext().prec = 3"
    )
    harness.run("import decimal")
    harness.run_and_restore("import setup_notebook")
    assert harness.evaluate("decimal.getcontext().prec") == 28
    harness.run("import setup_notebook")
    assert harness.evaluate("decimal.getcontext().prec") == 3


def test_the_traceback_of_a_failed_import_has_no_frame_of_rewind(harness):
    (harness.directory / "broken.py").write_text("1 / 0")
    harness.run_turn()
    error = harness.kernel.wait_for_result(harness.kernel.send_cell("import broken")).error
    assert "ZeroDivisionError" in error
    assert "jupyter_rewind" not in error
    assert "importlib" not in error


def test_an_import_warns_at_the_importer_and_its_spec_is_an_ordinary_value(any_harness):
    harness = any_harness
    (harness.directory / "legacy.py").write_text("import warnings\nwarnings.warn('', stacklevel=2)")
    harness.run_turn("""
        import copy, importlib.util, sys, warnings
        spec = importlib.util.find_spec("legacy")
        assert spec == importlib.util.find_spec("legacy") and copy.deepcopy(spec).name == "legacy"
        with warnings.catch_warnings(record=True) as caught:
            import legacy
        assert caught[0].filename == sys._getframe().f_code.co_filename
    """)


def test_an_imported_object_that_cannot_be_read_is_named_and_can_be_bound_again(harness):
    (harness.directory / "config.py").write_text(
        "class Client:\n    def __reduce__(self): raise TypeError\nCLIENT = Client()"
    )
    outcomes = harness.run_and_restore("import config")
    assert outcomes["<global config CLIENT contents>"] == "not covered"
    assert harness.result.complete
    harness.run("import config")
    outcomes = harness.run_and_restore("config.CLIENT = None")
    assert outcomes["<global config CLIENT>"] == "restored"
    assert harness.evaluate("type(config.CLIENT).__name__") == "Client"


def test_what_autoreload_takes_from_an_edited_source_is_no_change_by_the_user(harness):
    module = harness.directory / "config.py"
    module.write_text("LIMIT = 1")
    harness.run("%load_ext autoreload\n%autoreload 2\nimport config")
    with harness.rewind.turn("Edit the module") as turn:
        module.write_text("LIMIT = 222")
    modified = module.stat().st_mtime + 10  # autoreload compares modification times.
    os.utime(module, (modified, modified))
    harness.kernel.run_as_user("assert config.LIMIT == 222")
    harness.restore(turn.seq)
    assert harness.evaluate("config.LIMIT") == 1
