"""Types that Python 3.12 to 3.15 added, or whose pickles they changed."""

SENTINELS = """
import dataclasses
MISSING, twin = sentinel("MISSING", repr="<missing>"), sentinel("MISSING")
def is_missing(value=MISSING): return value is MISSING
@dataclasses.dataclass
class Options:
    limit: object = MISSING
options, values = Options(), [MISSING, twin, dataclasses.MISSING]
"""
CHECK_SENTINELS = """
assert is_missing() and options.limit is Options.limit is Options().limit is MISSING
assert values == [MISSING, twin, dataclasses.MISSING] and twin is not MISSING
assert (repr(MISSING), repr(twin), twin.__module__) == ("<missing>", "MISSING", "__main__")
"""

VALUES = """
import enum, functools, itertools, pandas as pd
rows = [1]
settings = frozendict(rows=rows, nested=frozendict(a=1))
rows.append(settings)
width = 5
message = t"got {rows[0]!r:>{width}} of {rows}"
column, doubled = pd.col("a"), (pd.col("a") * 2).abs()
halve = functools.partial(divmod, functools.Placeholder, 2)
counter = itertools.count(3, 2)
class Access(enum.Flag):
    READ, WRITE = 1, 2
access = Access.READ | Access.WRITE
class Proxy:
    def __init__(self, target): self.target = target
    def __getattr__(self, name): return getattr(self.target, name)
    def repeat(self, count): return self.target * count
    twice = functools.partialmethod(repeat, 2)
proxy = Proxy("text")
"""
CHECK_VALUES = """
assert type(settings) is frozendict and settings["rows"] is rows and rows == [1, settings]
assert settings["nested"] == frozendict(a=1) and message.values[1] is rows
assert message.strings == ("got ", " of ", "")
assert repr(message.interpolations[0]) == "Interpolation(1, 'rows[0]', 'r', '>5')"
assert pd.DataFrame({"a": [-1]}).assign(b=column, c=doubled).values.tolist() == [[-1, -1, 2]]
assert proxy.twice() == "texttext" and halve(7) == (3, 1)
assert (next(counter), next(counter)) == (3, 5)
assert access is Access.READ | Access.WRITE and proxy.upper() == "TEXT"
"""


def test_a_sentinel_keeps_its_identity(harness):
    harness.run(SENTINELS)
    seq = harness.run_turn("MISSING = sentinel('MISSING'); values.clear()")
    assert harness.restore(seq)["is_missing"] == "unchanged"
    harness.run(CHECK_SENTINELS)
    harness.kernel.restart()
    harness.restore(seq)
    assert not harness.result.skipped
    harness.run(CHECK_SENTINELS)


def test_after_a_restart_restored_values_use_the_sentinel_that_was_defined_again(harness):
    harness.run("MISSING = sentinel('MISSING'); values = [MISSING]")
    seq = harness.run_turn()
    harness.kernel.restart()
    harness.kernel.run_as_user("MISSING = sentinel('MISSING')")
    harness.restore(seq)
    assert harness.evaluate("values[0] is MISSING")


def test_new_types_are_restored(harness):
    harness.run(VALUES)
    seq = harness.run_turn("""
        rows.clear(); next(counter); proxy.target = ""
        settings = frozendict(); del message, column, doubled, halve, access
    """)
    harness.restore(seq)
    assert not harness.result.skipped
    assert harness.details["settings"] == "frozendict 0 items → 2 items"
    harness.run(CHECK_VALUES)
    harness.kernel.restart()
    harness.restore(seq)
    assert not harness.result.skipped
    harness.run(CHECK_VALUES)


def test_using_new_types_changes_no_variable(harness):
    harness.run(VALUES)
    outcomes = harness.run_and_restore(
        CHECK_VALUES + "other = functools.partial(pow, functools.Placeholder, 2)"
    )
    assert {name for name, outcome in outcomes.items() if outcome != "unchanged"} == {
        "counter",
        "other",
    }


def test_a_frozendict_is_restored_around_a_handle(harness):
    harness.run("numbers = (n for n in [1]); state = frozendict(numbers=numbers, rows=[1])")
    harness.run_and_restore("state['rows'].clear()")
    assert harness.evaluate("state['rows'], state['numbers'] is numbers") == [[1], True]


def test_credentials_in_frozendicts_and_template_strings_are_not_stored(harness):
    harness.run("""
        get_word = lambda: "needle".upper()
        login = frozendict(user="me", password=get_word() + "1")
        nested = {"db": frozendict(api_key=get_word() + "2")}
        by_expression = t"{login['password']}"
        by_text = t"host=db password={get_word() + '3'}"
        url = t"postgresql://me:{get_word() + '4'}@localhost/db"
        inside = t"{dict(secret=get_word() + '5')}"
        api_key = t"{get_word()}6"
        greeting, sizes = t"hello {len('you')}", frozendict(password=3)
    """)
    uncovered = {
        name
        for name, outcome in harness.run_and_restore("x = 1").items()
        if outcome == "not covered"
    }
    assert uncovered == {"login", "nested", "by_expression", "by_text", "url", "inside", "api_key"}
    assert not any(b"NEEDLE" in path.read_bytes() for path in harness.list_store_files())
