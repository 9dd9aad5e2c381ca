"""Library settings go back, on a real kernel."""

from importlib.util import find_spec

import pytest

from jupyter_rewind.api.inspection import LoadRequest
from jupyter_rewind.diagnostics.history import ConflictCode

LIBRARY_IMPORTS = """
    import matplotlib.pyplot as plt, numpy as np, pandas as pd, plotly.express as px
    import plotly.io as pio, polars as pl, seaborn as sns, seaborn.objects as so, sklearn
"""
LIBRARY_CHANGES = """
    sns.set_theme(); plt.style.use("ggplot"); plt.rcParams["font.serif"].insert(0, "Mine")
    so.Plot.config.display["format"] = "svg"
    pd.set_option("display.max_rows", 3); pd.options.display.float_format = lambda x: f"{x:.1f}!"
    np.set_printoptions(precision=1, formatter={"int": hex}); np.seterr(divide="raise")
    pl.Config.set_tbl_rows(2); pl.Config.set_float_precision(1)
    pl.Config.set_thousands_separator(True)
    sklearn.set_config(transform_output="pandas")
    pio.templates["mine"] = {"layout": {"font": {"size": 30}}}; pio.templates.default = "mine"
    pio.templates["plotly"].layout.width = 99
    pio.renderers.default = "json"; px.defaults.labels["x"] = "Time"
"""
LIBRARY_STATE = """[str(value) for value in (
    {k: v for k, v in plt.rcParams.items() if k not in ("backend", "interactive")},
    plt.matplotlib.colors.to_hex("b"), so.Plot.config.display,
    pd.DataFrame({"a": np.arange(9) / 7}), np.arange(3) / 7, np.arange(3), np.geterr(),
    pl.DataFrame({"a": np.arange(9) * 1e4 / 7}), sklearn.get_config(),
    list(pio.templates), pio.templates[pio.templates.default].layout.font,
    pio.templates["plotly"].layout.width, pio.renderers.default, px.defaults.labels,
)]"""
STDLIB_STATE = """[str(value) for value in (
    warnings.filters, logging.root.level, logging.getLogger("app").level,
    [(h.stream.name, h.formatter._fmt) for h in logging.root.handlers],
    decimal.getcontext().prec, decimal.getcontext().traps[decimal.Inexact],
)]"""


def list_setting_names(result):
    return [change.name for change in result.changes if change.name.startswith("<")]


def test_settings_of_libraries_go_back_to_their_defaults_and_return_after_a_restart(harness):
    with harness.rewind.turn("Import and configure") as first:
        harness.run(LIBRARY_IMPORTS)
        defaults = harness.evaluate(LIBRARY_STATE)
        harness.run(LIBRARY_CHANGES)
    changed = harness.evaluate(LIBRARY_STATE)
    assert not set(defaults) & set(changed)
    second = harness.run_turn("plt.rcdefaults(); pl.Config.restore_defaults()")

    harness.kernel.restart()
    harness.restore(second)
    assert harness.result.complete
    assert harness.evaluate(LIBRARY_STATE) == changed

    harness.restore(first.seq)
    names = list_setting_names(harness.result)
    assert {"<matplotlib settings>", "<setting pandas display.max_rows>"} <= set(names)
    assert not any(name.startswith("<setting matplotlib") for name in names)
    harness.run(LIBRARY_IMPORTS)
    assert harness.evaluate(LIBRARY_STATE) == defaults


def test_imports_and_the_first_plot_are_no_change(harness):
    harness.run("import warnings")
    seq = harness.run_turn("""
        import matplotlib.pyplot as plt, plotly.express as px, statsmodels.tools.sm_exceptions
        plt.plot([1, 2]); px.line(y=[1, 2]).to_json()
    """)
    harness.kernel.run_as_user("import sklearn, urllib3")
    filters = harness.evaluate("str(warnings.filters)")
    harness.restore(seq)
    assert list_setting_names(harness.result) == []
    assert harness.evaluate("str(warnings.filters)") == filters


def test_figure_formats_go_back_before_and_after_the_first_plot(harness):
    def get_formats():
        harness.run("import matplotlib.pyplot as plt; figure = plt.subplots()[0]")
        harness.run("data, _ = get_ipython().display_formatter.format(figure); del figure")
        return harness.evaluate("[kind for kind in data if kind != 'text/plain']")

    harness.run_and_restore("%config InlineBackend.figure_format = 'pdf'")
    assert list_setting_names(harness.result) == ["<setting InlineBackend figure_formats>"]
    first = harness.run_turn("%config InlineBackend.figure_format = 'svg'")
    assert get_formats() == ["image/svg+xml"]
    second = harness.run_turn("""
        import matplotlib_inline.backend_inline as inline; inline.set_matplotlib_formats("jpeg")
    """)
    assert get_formats() == ["image/jpeg"]
    for seq, expected in ((second, "image/svg+xml"), (first, "image/png")):
        harness.restore(seq, conflicts="overwrite")
        assert get_formats() == [expected]


def test_settings_of_the_standard_library_go_back(any_harness):
    harness = any_harness
    harness.run("import decimal, logging, warnings; warnings.simplefilter('ignore', UserWarning)")
    before = harness.evaluate(STDLIB_STATE)
    first = harness.run_turn("""
        warnings.resetwarnings(); warnings.filterwarnings("ignore", "old", FutureWarning)
        warnings.simplefilter("error"); warnings.simplefilter("ignore", DeprecationWarning)
        logging.basicConfig(level=logging.INFO, format="> %(message)s")
        logging.getLogger("app").setLevel("ERROR")
        decimal.setcontext(decimal.Context(prec=3, traps=[decimal.Inexact]))
    """)
    changed = harness.evaluate(STDLIB_STATE)
    assert all(old != new for old, new in zip(before, changed, strict=True))
    second = harness.run_turn()
    harness.restore(first)
    assert harness.evaluate(STDLIB_STATE) == before
    harness.kernel.restart()
    harness.restore(second)
    assert harness.evaluate(STDLIB_STATE) == changed


def test_each_side_keeps_its_own_options_and_only_the_same_option_conflicts(harness):
    harness.run("import decimal, warnings, polars as pl")
    seq = harness.run_turn("""
        decimal.getcontext().prec = 3; pl.Config.set_tbl_rows(2)
        warnings.simplefilter("error", UserWarning)
    """)
    harness.kernel.run_as_user("""
        decimal.getcontext().capitals = 0; pl.Config.set_tbl_cols(4)
        warnings.simplefilter("error", FutureWarning)
    """)
    harness.restore(seq)
    state = """
        decimal.getcontext().prec, decimal.getcontext().capitals,
        pl.Config.state(if_set=True, env_only=True),
        [f[2].__name__ for f in warnings.filters if f[0] == "error" and "IPython" not in str(f)]
    """
    assert harness.evaluate(state) == [28, 0, {"POLARS_FMT_MAX_COLS": "4"}, ["FutureWarning"]]

    seq = harness.run_turn("decimal.getcontext().prec = 5")
    harness.kernel.run_as_user("decimal.getcontext().prec = 6")
    [conflict] = harness.rewind.restore(seq, dry_run=True).conflicts
    assert conflict.name == "<setting decimal prec>"
    assert conflict.conflict_diagnostic == ConflictCode.CHANGED_BY_USER()
    harness.restore(seq, conflicts="overwrite")
    assert harness.evaluate("decimal.getcontext().prec") == 28


@pytest.mark.skipif(not find_spec("torch"), reason="torch is not installed")
def test_options_of_torch_go_back(harness):
    state = """
        str(torch.ones(2, device="cpu") / 3), str(torch.get_default_dtype()),
        str(torch.empty(1).device), torch.is_grad_enabled(), torch.get_float32_matmul_precision(),
        torch.backends.cudnn.benchmark, torch.is_anomaly_enabled(),
    """
    with harness.rewind.turn("Configure torch") as turn:
        harness.run("import torch")
        defaults = harness.evaluate(state)
        harness.run("""
            torch.set_printoptions(precision=1); torch.set_default_dtype(torch.float64)
            torch.set_default_device("meta"); torch.set_grad_enabled(False)
            torch.set_float32_matmul_precision("high"); torch.backends.cudnn.benchmark = True
            torch.autograd.set_detect_anomaly(True)
        """)
    changed = harness.evaluate(state)
    harness.restore(turn.seq)
    assert harness.result.complete
    assert len(list_setting_names(harness.result)) == 1
    assert harness.evaluate(state.replace("torch.", "__import__('torch').")) == defaults
    harness.rewind.undo()
    assert harness.evaluate(state) == changed


ADAPTER_SOURCE = """
def read_settings(library):
    return dict(library.OPTIONS)

def write_setting(library, key, value):
    library.OPTIONS[key] = value
"""


def test_an_entry_point_adds_an_adapter_and_a_credential_is_not_stored(any_harness, tmp_path):
    harness, directory = any_harness, tmp_path / "site-packages"
    (directory / "charts-1.dist-info").mkdir(parents=True)
    (directory / "charts-1.dist-info/entry_points.txt").write_text(
        "[jupyter_rewind.settings]\ncharts = charts_adapter\n"
    )
    (directory / "charts.py").write_text("OPTIONS = {'theme': 'light', 'api_key': None}")
    (directory / "charts_adapter.py").write_text(ADAPTER_SOURCE)
    harness.run(f"import sys; sys.path.append({str(directory)!r})")
    harness.run_turn("import colorsys")
    unimported = {"charts", "charts_adapter", "matplotlib", "numpy", "pandas", "polars", "torch"}
    assert unimported.isdisjoint(harness.evaluate("list(sys.modules)"))

    outcomes = harness.run_and_restore(
        "import charts; charts.OPTIONS.update(theme='dark', api_key='needle' + '-one')"
    )
    assert harness.evaluate("sys.modules['charts'].OPTIONS['theme']") == "light"
    assert outcomes["<setting charts api_key>"] == "not covered"
    assert not any(b"needle-one" in path.read_bytes() for path in harness.list_store_files())

    harness.run("import charts; options, charts.OPTIONS = charts.OPTIONS, None")
    outcomes = harness.run_and_restore("charts.OPTIONS = options; options['theme'] = 'dark'")
    assert outcomes["<setting charts *>"] == "not covered"
    assert "<setting charts theme>" not in outcomes


def test_a_trace_leaves_settings_as_they_were(harness):
    (harness.directory / "config.py").write_text("LIMIT = 1")
    harness.run_turn("""
        import config, decimal, logging, warnings
        decimal.getcontext().prec = 5; config.LIMIT = 2
        def configure():
            decimal.getcontext().prec = 2; warnings.simplefilter("error"); config.LIMIT = 3
            logging.basicConfig(level="DEBUG"); config.EXTRA = 1
            return "done"
    """)
    state = f"{STDLIB_STATE}, config.LIMIT, hasattr(config, 'EXTRA')"
    before = harness.evaluate(state)
    assert "done" in str(harness.rewind.trace("configure()")[-1])
    assert harness.evaluate(state) == before


def test_load_leaves_settings_as_they_are_and_resume_brings_them_back(harness):
    harness.run("""
        import decimal, logging, warnings
        class Configuring:
            def __setstate__(self, state):
                decimal.getcontext().prec = 2; logging.getLogger("app").setLevel("DEBUG")
        item = Configuring(); item.size = 1; decimal.getcontext().prec = 5
    """)
    seq = harness.run_turn("""
        del item; decimal.getcontext().prec = 7; warnings.simplefilter("error", UserWarning)
        logging.getLogger("app").setLevel("ERROR")
    """)
    expected = harness.evaluate(STDLIB_STATE)
    harness.rewind._run(LoadRequest(seq, "item", "old", harness.kernel.path))
    assert harness.evaluate(f"{STDLIB_STATE}, type(old).__name__") == [expected, "Configuring"]

    harness.run_turn("del old")
    harness.rewind.save()
    harness.kernel.restart()
    assert harness.rewind.resume("work.ipynb").complete
    assert harness.evaluate(STDLIB_STATE) == expected
