"""Values that pickle's defaults change or fail to load. No two cases share a variable."""

from typing import NamedTuple


class Case(NamedTuple):
    setup: str
    change: str
    check: str
    """It must pass after a restore, in the same kernel and in a new one."""


PYTHON_CASES = {
    "dict with a converting setter": Case(
        """
        class Cents(dict):
            def __setitem__(self, key, value): super().__setitem__(key, value * 100)
        cents = Cents(); cents["a"] = 1
        """,
        "cents['b'] = 2",
        "assert cents == {'a': 100} and type(cents) is Cents",
    ),
    "containers whose methods need an attribute": Case(
        """
        import collections
        class Logged:
            def record(self, *items): self.log.append(items)
            __setitem__ = append = extend = add = update = record
            def __iter__(self): return iter(["wrong"])
            def items(self): return [("wrong", 0)]
        def create_logged(base, *arguments):
            def initialize(self, log): base.__init__(self, *arguments); self.log = log
            return type("Logged", (Logged, base), {"__init__": initialize})([])
        logged = [
            create_logged(list, [1]), create_logged(set, [2]), create_logged(dict, {3: 3}),
            create_logged(collections.deque, [4], 5), create_logged(collections.OrderedDict),
            create_logged(collections.defaultdict, list, {6: 6}),
        ]
        collections.OrderedDict.__setitem__(logged[4], 5, 5)
        """,
        "logged.reverse()",
        """
        assert [n for c in logged for n in type(c).__bases__[1].__iter__(c)] == [*range(1, 7)]
        assert all(c.log == [] for c in logged)
        assert logged[3].maxlen == 5 and logged[5].default_factory is list
        """,
    ),
    "dict that is its own __dict__": Case(
        """
        class Record(dict):
            def __init__(self, **fields): super().__init__(fields); self.__dict__ = self
        record = Record(a=1)
        """,
        "record.a = 2",
        "assert record.a == 1 and vars(record) is record",
    ),
    "immutable types with a converting constructor": Case(
        """
        def create_doubled(base, value):
            new = lambda cls, value: base.__new__(cls, value * 2)
            result = type("Doubled", (base,), {"__new__": new})(value)
            result.unit = "m"
            return result
        doubled = [create_doubled(type(value), value) for value in (1, 1.5, "a", b"b", (1,), 1j)]
        """,
        "doubled[0].unit = 'km'",
        """
        assert doubled == [2, 3, "aa", b"bb", (1, 1), 2j] and {d.unit for d in doubled} == {"m"}
        """,
    ),
    "subclasses of standard types with attributes": Case(
        """
        import collections, datetime, decimal, fractions, pathlib, random
        class Day(datetime.date):
            def __new__(cls, text): return super().__new__(cls, *map(int, text.split("-")))
        class Price(decimal.Decimal): __slots__ = ("note",)
        class Ratio(fractions.Fraction): pass
        class Location(type(pathlib.PurePath())): pass
        class Die(random.Random):
            def __init__(self, sides): super().__init__(1); self.sides = sides
        tagged = [Day("2020-1-2"), Price("1.10"), Ratio(1, 3), Location("a")]
        tagged.append(collections.Counter("a"))
        for item in tagged: item.note = "first"
        del item
        """,
        "tagged[0].note = 'second'",
        """
        assert [t.note for t in tagged] == ["first"] * 5 and type(tagged[0]) is Day
        assert list(map(str, tagged[:4])) == ["2020-01-02", "1.10", "1/3", "a"]
        """,
    ),
    "inherited reducer": Case(
        """
        import threading
        class Shape:
            def __init__(self, size): self.size, self.lock = size * 2, threading.Lock()
            def __reduce__(self): return type(self), (self.size,)
        class Labelled(Shape): pass
        labelled = Labelled(1); labelled.tags = ["a"]
        """,
        "labelled.tags.append('b')",
        "assert (labelled.size, labelled.tags, labelled.lock.locked()) == (2, ['a'], False)",
    ),
    "exceptions": Case(
        """
        class LookupFailed(OSError):
            def __init__(self, *, table): super().__init__(2, "missing", table); self.table = table
        try:
            raise LookupFailed(table="t") from KeyError("k")
        except OSError as caught:
            errors = [caught, StopIteration(3), ImportError("no", name="m")]
        """,
        "errors.clear()",
        """
        assert str(errors[0]) == "[Errno 2] missing: 't'" and errors[0].table == "t"
        assert errors[0].__cause__.args == ("k",) and (errors[1].value, errors[2].name) == (3, "m")
        """,
    ),
    "slots behind a setter": Case(
        """
        class Guarded:
            __slots__ = ("__level", "unset")
            def __init__(self): object.__setattr__(self, "_Guarded__level", 1)
            def __setattr__(self, name, value): raise AttributeError("read-only")
        guarded = Guarded()
        """,
        "guarded = None",
        "assert guarded._Guarded__level == 1 and not hasattr(guarded, 'unset')",
    ),
    "constructor that counts": Case(
        """
        class Counted:
            count = 0
            def __new__(cls, name): cls.count += 1; return super().__new__(cls)
        counted = Counted("a")
        """,
        "counted.edited = True",
        "assert Counted.count == 1 and vars(counted) == {}",
    ),
    "forwarding wrapper": Case(
        """
        class Proxy:
            def __init__(self, target): self.target = target
            def __getattr__(self, name): return getattr(self.target, name)
            __class__ = property(lambda self: type(self.target))
        proxied = [1]; proxy = Proxy(proxied)
        """,
        "proxy.append(2)",
        "assert proxy.target is proxied and proxy.copy() == [1]",
    ),
    "hash cycles": Case(
        """
        class Person:
            def __init__(self, name, parent=None):
                self.friends, self.parent, self.key = set(), parent, (name,)
                self.children = {}
                if parent: parent.children[self] = name
            name = property(lambda self: self.key[0])
            def __hash__(self): return hash((self.name, self.parent and self.parent.name))
            def __eq__(self, other): return self.name == other.name
        ann = Person("ann"); bob = Person("bob", ann)
        ann.friends.add(bob); bob.friends = frozenset([ann, bob]); people = [bob]
        """,
        "ann.friends.clear()",
        """
        assert bob in ann.friends and {ann, bob} == bob.friends and ann.children[bob] == "bob"
        assert people[0] is bob and list(vars(ann)) == ["friends", "parent", "key", "children"]
        """,
    ),
    "weak reference": Case(
        """
        import weakref
        class Owner: pass
        owner = Owner(); owner.size = 1; references = [weakref.ref(owner), weakref.ref(Owner())]
        """,
        "owner.size = 2",
        "assert references[0]() is owner and owner.size == 1 and references[1]() is None",
    ),
    "class-creation hooks": Case(
        """
        import abc
        created = []
        class Meta(abc.ABCMeta):
            def __new__(cls, name, bases, members, **options):
                created.append(members["label"])
                return super().__new__(cls, name, bases, members, **options)
            def __setattr__(cls, name, value):
                if name == "label": raise AttributeError("read-only")
                super().__setattr__(name, value)
        class Named:
            def __set_name__(self, owner, name): created.append(name); self.name = name
        class Plugin(metaclass=Meta):
            label, by_key = "base", {}
            def __init_subclass__(cls, key): created.append(key); cls.by_key[key] = cls
        class Csv(Plugin, key="csv"):
            label, width, field = "table", 3, Named()
        """,
        "class Json(Plugin, key='json'): label = 'tree'\ndel Csv.width",
        """
        assert created == ["base", "table", "field", "csv"] and Csv.field.name == "field"
        assert Plugin.by_key == {"csv": Csv} and Plugin.__subclasses__() == [Csv]
        assert [name for name in vars(Csv) if name[0] != "_"] == ["label", "width", "field"]
        assert Meta.__new__.__name__ == "__new__" and Plugin.__init_subclass__.__name__[0] == "_"
        """,
    ),
    "attribute that equals the inherited one": Case(
        "class Defaults: depth = 1\nclass Tuned(Defaults): depth = 1",
        "Tuned.depth = 2",
        "assert vars(Tuned)['depth'] == 1",
    ),
    "enum with a constructor and an alias": Case(
        """
        import enum
        class Planet(enum.Enum):
            EARTH = HOME = (6, 1)
            def __init__(self, mass, moons): self.mass = mass
        """,
        "Planet.EARTH.mass = 0",
        "assert Planet.HOME.mass == 6 and list(Planet.__members__) == ['EARTH', 'HOME']",
    ),
    "annotations edited in place": Case(
        """
        def parse(text: bytes, limit: int): pass
        class Schema:
            size: int
        parse.__annotations__["text"] = Schema.__annotations__["name"] = str
        """,
        "parse.__annotations__['limit'] = Schema.__annotations__['size'] = float",
        """
        assert parse.__annotations__ == {"text": str, "limit": int}
        assert Schema.__annotations__ == {"size": int, "name": str}
        """,
    ),
    "math.nan": Case(
        "import math; gaps = [math.nan, {float('nan'): 1, float('nan'): 2}]",
        "gaps.clear()",
        "assert gaps[0] is math.nan and len(gaps[1]) == 2 and math.nan not in gaps[1]",
    ),
    "state that lists a set": Case(
        """
        class Tags:
            def __getstate__(self): return {"names": list(self.names), "mixed": self.mixed}
            def __setstate__(self, state): vars(self).update(state, names=set(state["names"]))
        tags = Tags(); tags.names = set(map(str, range(50))); tags.mixed = {object(), object(), "a"}
        """,
        "tags.names.clear()",
        "assert len(tags.names) == 50",
    ),
    "standard registries": Case(
        """
        import collections.abc, copyreg, pkgutil, sqlite3
        class Money: pass
        class Coin: pass
        collections.abc.Sized.register(Money)
        copyreg.pickle(Money, lambda money: (Money, ()))
        sqlite3.register_adapter(Money, lambda money: 7)
        pkgutil.iter_importer_modules.register(Money, lambda money: "dispatched")
        get_ipython().register_magic_function(lambda line: 8, magic_name="eight")
        """,
        """
        collections.abc.Sized.register(Coin); del copyreg.dispatch_table[Money]
        pkgutil.iter_importer_modules.register(Coin, lambda coin: "dispatched")
        """,
        """
        assert issubclass(Money, collections.abc.Sized) and Money in copyreg.dispatch_table
        assert not issubclass(Coin, collections.abc.Sized) and sqlite3.adapt(Money()) == 7
        assert [pkgutil.iter_importer_modules(c()) for c in (Money, Coin)] == ["dispatched", []]
        assert get_ipython().run_line_magic("eight", "") == 8
        """,
    ),
}

LIBRARY_CASES = {
    "array subclass": Case(
        """
        import numpy as np, pandas as pd
        class Signal(np.ndarray):
            def __array_finalize__(self, source): self.rate = getattr(source, "rate", None)
        samples = np.arange(5000.0); signal = samples.view(Signal); signal.rate = 250
        louder = signal * 2; part = louder[1::2]; louder.flags.writeable = False
        labels = np.array(["a", None], object).view(Signal).copy(); labels.rate = 1
        """,
        "signal[0] = part[0] = labels[0] = -1",
        """
        assert (signal.rate, louder.rate, part.rate, labels.rate) == (250, 250, 250, 1)
        assert (signal[0], part[0], labels[0]) == (0, 2, "a") and type(part) is Signal
        assert np.shares_memory(signal, samples) and np.shares_memory(part, louder)
        assert part.flags.writeable and not louder.flags.writeable
        """,
    ),
    "only an attribute changes": Case(
        """
        import polars as pl
        sourced = [np.zeros(2).view(Signal), pd.DataFrame({"a": [1]}), pd.Series([1])]
        sourced += [pd.DataFrame({"a": np.zeros(100_000)}), pd.Index([1]), pl.DataFrame({"a": [1]})]
        site_a, site_b, site_c, site_d, site_e, site_f = sourced
        for site in sourced: site.source = "site A"
        del site, sourced
        """,
        "for site in (site_a, site_b, site_c, site_d, site_e, site_f): site.source = 'site B'",
        """
        assert {s.source for s in (site_a, site_b, site_c, site_d, site_e, site_f)} == {"site A"}
        """,
    ),
    "masks, flags and frequencies": Case(
        """
        flagged = [
            np.ma.array([1, 2], mask=[0, 1], hard_mask=True, fill_value=9), np.ma.array([1.0]),
            np.array([[1]], object), np.empty(0), np.rec.array([(1, 2.0)], names="a,b"),
            pd.Series([1, 2], pd.date_range("2020", periods=2, freq="MS")),
        ]
        flagged[2].flags.writeable = flagged[3].flags.writeable = False
        flagged[5].attrs["unit"] = "km"
        """,
        "flagged.clear()",
        """
        assert flagged[0].hardmask and flagged[0].filled().tolist() == [1, 9]
        assert flagged[1].mask is np.ma.nomask and flagged[4].b == 2
        assert not flagged[2].flags.writeable and not flagged[3].flags.writeable
        assert flagged[5].index.freqstr == "MS" and flagged[5].attrs == {"unit": "km"}
        """,
    ),
    "wrapper around a frame": Case(
        """
        class Table:
            def __init__(self, frame): self._frame = frame
            def __getattr__(self, name): return getattr(self._frame, name)
        wrapped = pd.DataFrame({"a": [1, 2]}); table = Table(wrapped)
        """,
        "table.drop(0, inplace=True)",
        "assert table._frame is wrapped and table.shape == (2, 1)",
    ),
    "numpy.nan": Case(
        """
        missing, column = np.nan, pd.Series(["a", np.nan] * 5000, dtype=object)
        cells = [[np.nan, float("nan")] * 5000, {np.nan: 1}]
        grid = np.asfortranarray(np.array([["a", np.nan, 1]] * 3000, object))
        """,
        "missing = column[1] = cells = grid[0, 0] = 0",
        """
        assert missing is column[9999] is cells[0][-2] is np.nan and cells[0][-1] is not np.nan
        assert cells[1][np.nan] == 1 and grid.flags.f_contiguous
        assert grid[0].tolist() == grid[-1].tolist() == ["a", np.nan, 1]
        """,
    ),
    "array under a frame": Case(
        """
        matrix = np.zeros((3, 2)); over = pd.DataFrame(matrix, copy=False); over["s"] = "text"
        vector = np.zeros(3); both = {"series": pd.Series(vector, copy=False)}
        """,
        "matrix[0, 0] = vector[0] = 1",
        """
        assert over.iloc[0, 0] == both["series"][0] == 0 and over.s[0] == "text"
        matrix[1, 1] = vector[1] = 2; over.iloc[2, 0] = 3
        assert over.iloc[1, 1] == both["series"][1] == 2 and matrix[2, 0] == 3
        """,
    ),
    "array that views a frame": Case(
        """
        long = pd.DataFrame({"a": np.zeros(100_000), "b": 1.0, "n": 2})
        viewed, top = long["a"].to_numpy(), long.iloc[:2]
        """,
        "long = top = None",
        """
        assert np.shares_memory(viewed, long["a"].values) and np.shares_memory(viewed, top.a.values)
        assert long.iloc[0].tolist() == [0, 1, 2] and not viewed.flags.writeable
        top.iloc[0, 0] = 5
        assert long.iloc[0, 0] == viewed[0] == 0
        """,
    ),
    "variable in an object column": Case(
        "member = [1]; members = pd.DataFrame({'item': [member, [2]], 'n': [1, 2]})",
        "member.append(2)",
        "assert members.item[0] is member and members.item.tolist() == [[1], [2]]",
    ),
    "library registries": Case(
        """
        import matplotlib, matplotlib.colors
        @pd.api.extensions.register_dataframe_accessor("geo")
        class Geo:
            def __init__(self, frame): self.size = len(frame)
        @pl.api.register_series_namespace("geo")
        class PolarsGeo(Geo): pass
        pd.Series.twice = lambda self: self * 2
        matplotlib.colormaps.register(matplotlib.colors.ListedColormap(["red"], "brand"))
        """,
        """
        matplotlib.colormaps.register(matplotlib.colors.ListedColormap(["blue"], "later"))
        pd.api.extensions.register_series_accessor("later")(Geo); del pd.Series.twice
        """,
        """
        assert pd.DataFrame([1]).geo.size == pl.Series([1]).geo.size == 1
        assert pd.Series([1]).twice()[0] == 2 and not hasattr(pd.Series, "later")
        assert matplotlib.colormaps["brand"].colors == ["red"]
        assert "later" not in matplotlib.colormaps
        """,
    ),
    "scales, projections and unit converters": Case(
        """
        import matplotlib.axes, matplotlib.figure, matplotlib.projections
        import matplotlib.scale, matplotlib.units
        class OwnScale(matplotlib.scale.LinearScale): name = "own"
        class OwnAxes(matplotlib.axes.Axes): name = "own"
        class Metres: pass
        class MetresConverter(matplotlib.units.ConversionInterface):
            @staticmethod
            def convert(value, unit, axis): return 42.0
        matplotlib.scale.register_scale(OwnScale)
        matplotlib.projections.register_projection(OwnAxes)
        matplotlib.units.registry[Metres] = MetresConverter()
        """,
        """
        class LaterScale(OwnScale): name = "later"
        class LaterAxes(OwnAxes): name = "later"
        matplotlib.scale.register_scale(LaterScale)
        matplotlib.projections.register_projection(LaterAxes)
        matplotlib.units.registry[LaterAxes] = matplotlib.units.registry.pop(Metres)
        """,
        """
        def check_axes(axes):
            axes.set_xscale("own"); axes.xaxis.update_units(Metres())
            assert type(axes) is OwnAxes and axes.get_xscale() == "own"
            assert axes.xaxis.convert_units(Metres()) == 42
        check_axes(matplotlib.figure.Figure().add_subplot(projection="own")); del check_axes
        assert "later" not in matplotlib.scale.get_scale_names()
        assert "later" not in matplotlib.projections.get_projection_names()
        assert [k for k in matplotlib.units.registry if k.__module__ == "__main__"] == [Metres]
        """,
    ),
    "extension dtypes and formatters": Case(
        """
        @pd.api.extensions.register_extension_dtype
        class OwnDtype(pd.api.extensions.ExtensionDtype): name, type = "own", str
        class Badge: pass
        _ = get_ipython().display_formatter.formatters["text/html"].for_type(Badge, lambda b: "<b>")
        """,
        """
        @pd.api.extensions.register_extension_dtype
        class LaterDtype(OwnDtype): name = "later"
        _ = get_ipython().display_formatter.formatters["text/html"].pop(Badge)
        _ = get_ipython().display_formatter.formatters["text/html"].for_type(complex, lambda c: "i")
        """,
        """
        assert type(pd.api.types.pandas_dtype("own")) is OwnDtype
        assert pd.core.dtypes.base._registry.find("later") is None
        assert get_ipython().display_formatter.format(Badge())[0]["text/html"] == "<b>"
        assert "text/html" not in get_ipython().display_formatter.format(1j)[0]
        """,
    ),
}
