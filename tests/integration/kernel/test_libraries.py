"""Objects of numpy, pandas, polars, Arrow, scipy, scikit-learn, matplotlib and torch."""

import sys
from importlib.util import find_spec

import pytest

needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="torch is not installed")


def get_stored_bytes(harness):
    return sum(path.stat().st_size for path in harness.list_store_files() if path.suffix == ".pack")


def test_arrays_are_restored_and_views_still_share_memory(harness):
    harness.run("""
        import copy, numpy as np
        np.random.seed(1)
        grid = np.arange(600_000.0).reshape(3, -1).copy()
        row, flipped, as_int = grid[1], grid[::-1, 5::7].T, grid.view("i8")
        windows = np.lib.stride_tricks.sliding_window_view(row, 3)
        objects = np.array([[1], "a", None], object); tail = objects[1:]
        edge_cases = [
            np.asfortranarray(np.arange(6).reshape(2, 3)), np.array(1.5), np.empty((0, 3)),
            np.array(["ab"]), np.array([1], "M8[D]"), np.ones(2, [("a", ">i2"), ("b", "f8")]),
            np.ma.array([1, 2], mask=[0, 1]), np.broadcast_to(1, (3, 2)), np.frombuffer(bytes(8)),
        ]
        rng = np.random.default_rng(1)
        mapped = np.memmap("../../mapped.bin", "u1", "w+", shape=9); plain = np.asarray(mapped)[1:]
        def take_snapshot():
            return repr([(a, a.dtype, a.flags.f_contiguous, a.flags.writeable) for a in edge_cases])
        expected = take_snapshot()
    """)
    seq = harness.run_turn(
        "row[:] = 0; tail[0] = 1; edge_cases.clear(); np.random.rand(); rng.random()"
    )
    harness.kernel.run_as_user("rng.random()")
    outcomes = harness.restore(seq)
    harness.run("""
        assert (grid.ravel() == np.arange(600_000)).all() and grid.flags.owndata
        assert row.base is grid and (flipped == grid[::-1, 5::7].T).all()
        row[5] = -1
        assert flipped[0, 1] == windows[5, 0] == -1 and np.shares_memory(as_int, grid)
        tail[1] = 2
        assert list(objects) == [[1], "a", 2] and take_snapshot() == expected
        assert np.random.rand() == np.random.RandomState(1).rand()
        assert rng.random() == np.random.default_rng(1).random()
    """)
    assert outcomes["mapped"] == outcomes["plain"] == "kept live"


def test_frames_are_restored_and_keep_copy_on_write(harness):
    harness.run("""
        import numpy as np, pandas as pd
        def create_frame():
            return pd.DataFrame({
                "n": np.arange(10_000), "x": np.linspace(0, 1, 10_000), "s": ["ab", None] * 5000,
                "c": pd.Categorical(["u", "v"] * 5000), "m": pd.array([1, None] * 5000, "Int64"),
                "t": pd.date_range("2020", periods=10_000, tz="UTC"), "o": [[1]] * 10_000,
            }).assign(s2=lambda f: f.s, m2=lambda f: f.m)
        df = create_frame(); df.attrs["unit"] = "km"
        alias, head = df, df.head()
        related = [df, df.copy(deep=False), df["x"], df.groupby("c")]
    """)
    harness.run_and_restore(
        "df.drop(columns='x', inplace=True); df.drop(range(588), inplace=True); del head"
    )
    assert harness.details["df"] == "DataFrame 9,412×8 → 10,000×9"
    harness.run("""
        pd.testing.assert_frame_equal(df, create_frame())
        pd.testing.assert_frame_equal(head, df.head())
        assert alias is df is related[0] and df.attrs == {"unit": "km"}
        assert related[3].size().tolist() == [5000, 5000]
        df.loc[0, ["x", "s", "m"]] = [9.0, "zz", 9]
        assert related[1].x[0] == related[2][0] == 0 and (df.s2[0], df.m2[0]) == ("ab", 1)
    """)


def test_a_long_frame_keeps_the_columns_that_did_not_change(harness):
    harness.run("""
        import numpy as np, pandas as pd
        def create_frame():
            n = np.arange(100_000)
            parts = {"x": n / 2, "y": n, "s": n.astype(str), "o": [[1]] * len(n), "c": n % 2}
            df = pd.DataFrame(parts, pd.date_range("2020", periods=len(n), freq="s", name="at"))
            df = df.astype({"c": "category"}).assign(twin=n, t=df.index.tz_localize("UTC"))
            df.attrs["unit"] = "km"
            return df.rename(columns={"twin": "y"})
        df = create_frame()
    """)
    seq = harness.run_turn("df['x'] = 0.0; df.iloc[0, 3].append(2); df.index = range(len(df))")
    harness.kernel.run_as_user("mine = df.copy(deep=False)")
    harness.restore(seq)
    same = "pd.testing.assert_frame_equal(df, create_frame()); assert df.attrs == {'unit': 'km'}"
    harness.run(same)
    harness.run("""
        assert np.shares_memory(df.iloc[:, 5].values, mine.iloc[:, 5].values)
        df.iloc[0, 1] = -1; df.iloc[0, 2] = "changed"; mine.iloc[1, 1] = -2
        assert (mine.iloc[0, 1], mine.iloc[0, 2], df.iloc[0, 5], df.iloc[1, 1]) == (0, "0", 0, 1)
    """)
    harness.kernel.restart()
    harness.restore(seq)
    harness.run(same)


@pytest.mark.skipif(
    sys.platform != "linux", reason="it reads the get_peak_bytes of memory from /proc"
)
def test_one_changed_column_stores_one_column_and_nothing_is_copied(harness):
    harness.run("""
        import resource, numpy as np, pandas as pd, polars as pl, pyarrow as pa
        df = pd.DataFrame(np.random.rand(16, 500_000).T, copy=False)
        table = pa.table({"x": np.random.rand(8_000_000)})
        parts = [pa.array(["some text " * 9] * 200_000, pa.large_string())] * 2
        texts = pa.chunked_array(parts).to_pandas(types_mapper=pd.ArrowDtype)
        def get_peak_bytes():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024
    """)
    harness.run("open('/proc/self/clear_refs', 'w').write('5'); start = get_peak_bytes()")
    harness.rewind.save()
    assert harness.evaluate("get_peak_bytes() - start") < 12_800_000
    harness.run("lazy = pl.DataFrame({str(i): np.random.rand(500_000) for i in range(8)})")
    harness.rewind.save()
    before = get_stored_bytes(harness)
    harness.run_turn("df[3] = df[3] + 1; lazy = lazy.with_columns(pl.col('3') + 1)")
    harness.rewind.save()
    assert 8_000_000 <= get_stored_bytes(harness) - before < 8_400_000


def test_polars_arrow_scipy_scikit_learn_and_matplotlib(harness):
    harness.run("""
        import io, numpy as np, polars as pl, pyarrow as pa, scipy.sparse, scipy.stats
        import matplotlib.pyplot as plt
        from matplotlib import rcParams
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import FunctionTransformer
        X = np.random.rand(300, 4); y = X[:, 0] > 0.5
        model = make_pipeline(FunctionTransformer(lambda x: x * 2), RandomForestClassifier(5))
        model.fit(X, y)
        polar = pl.DataFrame({"a": range(5000), "b": ["x"] * 5000})
        arrow = polar.to_arrow().slice(10)
        sparse, normal = scipy.sparse.random(50, 50, 0.1, "csr"), scipy.stats.norm(1)
        fig, ax = plt.subplots(); ax.plot(X[:, 0], "o", label="a"); ax.legend()
        fig.colorbar(ax.imshow(X))
        other, other_ax = plt.subplots(); other_ax.plot([1, 2], "o", label="b"); other_ax.legend()
        with pa.ipc.new_file("../../mapped.arrow", arrow.schema) as writer: writer.write(arrow)
        del writer
        mapped = pa.ipc.open_file(pa.memory_map("../../mapped.arrow")).read_all()
        def take_snapshot():
            np.random.seed(1); fig.savefig(png := io.BytesIO())
            return repr((
                model.predict_proba(X).tolist(), polar.rows(), arrow.to_pylist(), sparse.sum(),
                normal.rvs(), png.getvalue(),
            ))
    """)
    harness.run("take_snapshot(); expected = take_snapshot()")
    seq = harness.run_turn("""
        model.fit(X, ~y); polar = polar.drop("b"); arrow = None; sparse.data[:] = 0
        ax.set_title("spoilt"); normal = None
    """)
    harness.kernel.run_as_user("mine, my_ax = plt.subplots(); my_ax.plot([1], 'o')")
    outcomes = harness.restore(seq)
    assert (outcomes["other"], outcomes["X"], outcomes["mapped"]) == (
        "unchanged",
        "unchanged",
        "kept live",
    )
    assert harness.details["polar"] == "DataFrame 5,000×1 → 5,000×2"
    harness.run("pass")
    assert not harness.rewind.restore(seq, dry_run=True).changes
    harness.run("assert take_snapshot() == expected and ax.figure is fig")
    harness.kernel.restart()
    harness.restore(seq)
    harness.run("assert take_snapshot() == expected and rcParams is plt.rcParams")


TRAINING = """
    import numpy as np, torch
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(100, 100)
        def forward(self, x): return self.layer(x)
    net = Net().to(device); optimizer = torch.optim.Adam(net.parameters())
    def step():
        optimizer.zero_grad(); loss = net(torch.rand(4, 100, device=device)).sum()
        loss.backward(); optimizer.step()
        return loss.item()
    step()
    weights = torch.arange(5000, device=device, dtype=torch.bfloat16); part = weights[10::2]
"""


@needs_torch
def test_torch_training_repeats_exactly(harness):
    harness.run("device = 'cpu'")
    harness.run(TRAINING)
    harness.run("""
        t = torch.zeros(9); as_array = t[1:].numpy()
        source = np.zeros(9); as_tensor = torch.from_numpy(source[1:])
    """)
    gradient = harness.evaluate("net.layer.bias.grad.tolist()")
    with harness.rewind.turn("Train") as turn:
        losses = harness.evaluate("step(), step()")
        harness.run("part.zero_(); t += 1; source += 1; optimizer.zero_grad()")
    harness.restore(turn.seq)
    assert not harness.result.skipped
    assert harness.evaluate("net.layer.bias.grad.tolist()") == gradient
    assert harness.evaluate("step(), step()") == losses
    harness.run("""
        assert weights[12] == 12 and not t.any() and not source.any()
        part[1] = as_array[0] = as_tensor[0] = -1
        assert weights[12] == t[1] == source[1] == -1
    """)


@needs_torch
def test_a_gpu_tensor_returns_to_its_device(harness):
    if not harness.evaluate("__import__('torch').cuda.is_available()"):
        pytest.skip("there is no GPU")
    harness.run("device = 'cuda'")
    harness.run(TRAINING)
    with harness.rewind.turn("Train") as turn:
        losses = harness.evaluate("step(), step()")
        harness.run("part.zero_(); weights = weights.cpu()")
    harness.restore(turn.seq)
    assert harness.evaluate("step(), step()") == pytest.approx(losses)
    harness.run(
        "assert weights.is_cuda and weights[12] == 12; part[1] = -1; assert weights[12] == -1"
    )
