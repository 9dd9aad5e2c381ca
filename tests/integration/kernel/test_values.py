"""Values come back as they were captured, or the result says that they did not."""

import textwrap

import pytest

from jupyter_rewind.diagnostics.values import ValueCode
from tests.integration.kernel.value_cases import LIBRARY_CASES, PYTHON_CASES
from tests.support.kernels import needs_old_python, open_harness

KERNEL_CASES = {"python3": PYTHON_CASES | LIBRARY_CASES, "old": PYTHON_CASES}


def observe_cases(server, kernel):
    """Return the skipped items and each case's error, before and after a restart."""
    cases, observations = KERNEL_CASES[kernel], {}
    with open_harness(server, kernel) as harness:
        harness.run("\n".join(textwrap.dedent(case.setup) for case in cases.values()))
        seq = harness.run_turn("\n".join(textwrap.dedent(case.change) for case in cases.values()))
        for is_restarted in (False, True):
            if is_restarted:
                harness.kernel.restart()
            harness.restore(seq, conflicts="overwrite")
            pending = harness.rewind.restore(seq, dry_run=True).changes
            errors = {
                name: harness.kernel.wait_for_result(harness.kernel.send_cell(case.check)).error
                for name, case in cases.items()
            }
            observations[is_restarted] = ([*harness.result.skipped, *pending], errors)
    return observations


@pytest.fixture(scope="module")
def get_observations(server):
    cache = {}

    def get(kernel):
        if kernel not in cache:
            cache[kernel] = observe_cases(server, kernel)
        return cache[kernel]

    return get


@pytest.mark.parametrize("kernel", ["python3", pytest.param("old", marks=needs_old_python)])
@pytest.mark.parametrize("is_restarted", [False, True], ids=["same kernel", "new kernel"])
def test_every_case_is_restored(get_observations, kernel, is_restarted):
    reported, errors = get_observations(kernel)[is_restarted]
    assert not reported, "\n".join(map(str, reported))
    failures = [f"{name}:\n{error}" for name, error in errors.items() if error]
    assert not failures, "\n\n".join(failures)


def test_a_value_that_loading_alters_keeps_its_present_value_and_is_reported(any_harness):
    harness = any_harness
    harness.run("""
        class Drifting:
            def __setstate__(self, state): self.total = state["total"] + 1
        class Truncated:
            def __setstate__(self, state): self.kept = state["kept"]
        class Reversing:
            def __setstate__(self, state): self.items = state["items"][::-1]
        reordered = Reversing(); reordered.items = [1, 2, 3]
        class Holder: pass
        drifting, truncated, data = [{"item": Drifting()}] * 9000, Truncated(), {1, "a"}
        drifting[0]["item"].total = truncated.kept = truncated.lost = 1
        Holder.item = Drifting(); Holder.item.total = 1
    """)
    seq = harness.run_turn("""
        drifting = 'present'; del truncated, reordered; data.clear(); Holder.item = 2
    """)
    outcomes = harness.restore(seq)
    altered_names = ("drifting", "truncated", "reordered", "Holder")
    assert [outcomes[name] for name in altered_names] == ["not covered"] * 4
    assert "'total' in drifting" in harness.details["drifting"]
    assert (outcomes["data"], harness.result.complete) == ("restored", False)
    state = "drifting, 'truncated' in globals(), len(data), Holder.item"
    assert harness.evaluate(state) == ["present", False, 2, 2]


def test_an_advanced_iterator_is_reported_to_the_user_and_the_agent(any_harness):
    harness = any_harness
    (harness.directory / "lines.txt").write_text("a\nb\nc\n")
    harness.run("""
        def repeat_one():
            yield from [1, 1, 1]
        ones, idle, lines = repeat_one(), repeat_one(), open("lines.txt")
        mapped, holder = map(str, repeat_one()), {"batches": repeat_one(), "seen": []}
        next(ones); next(lines)
    """)
    seq = harness.run_turn("""
        next(ones); next(mapped); next(lines); holder["seen"].append(next(holder["batches"]))
    """)
    outcomes = harness.restore(seq)
    codes = {item.name: item.diagnostic.code for item in harness.result.skipped}
    advanced = {name for name, code in codes.items() if code == ValueCode.ITERATOR_ADVANCED.id}
    assert advanced == {"ones", "mapped", "lines"} and not harness.result.complete
    assert (outcomes["ones"], outcomes["holder"]) == ("kept live", "not covered")
    assert harness.evaluate("holder['seen'], list(ones), next(lines)") == [[], [1], "c\n"]
    with harness.rewind.turn("Next") as turn:
        names = [
            n for n in ("ones", "mapped", "lines", "holder", "idle") if f"{n} in" in turn.notice
        ]
    assert names == ["ones", "mapped", "lines", "holder"]


def test_deferred_annotations_are_compiled_again_for_another_python(harness):
    harness.run("""
        import dataclasses, typing
        def scale[T: int](value: T, unit: Later = 1) -> list[int]: return [value]
        @dataclasses.dataclass(slots=True)
        class Row:
            size: int
            tags: list = dataclasses.field(default_factory=list, kw_only=True)
            def __post_init__(self) -> None: self.size += 1
        class Span(typing.NamedTuple):
            start: int
            end: int = 9
        row, span = Row(1), Span(1)
    """)
    seq = harness.run_turn()
    harness.kernel.restart()
    harness.kernel.run_as_user("__import__('_jupyter_rewind.loader').loader.MAGIC_NUMBER = b'new'")
    harness.restore(seq)
    assert not harness.result.skipped
    harness.run("""
        Later = str
        assert scale.__annotations__["unit"] is str and scale.__type_params__[0].__bound__ is int
        assert row == Row(1, tags=[]) and row.size == 2 and Row.__annotations__["size"] is int
        assert span == Span(1, 9) and Span.__annotations__ == {"start": int, "end": int}
    """)
