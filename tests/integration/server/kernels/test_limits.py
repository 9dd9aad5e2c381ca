import pytest

from tests.support.kernels import open_harness, run_server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    limits = ("--RewindKernels.max_bytes=5000000", "--RewindKernels.exclude=raw_*")
    with run_server(tmp_path_factory.mktemp("limits"), *limits) as started:
        yield started


def test_max_bytes_keeps_the_smallest_variables_and_reports_the_rest(harness):
    harness.run("""
        import numpy as np
        huge = np.zeros(2**28).view(type("Own", (np.ndarray,), {}))
        large, medium, small, raw_data = np.ones(500_000), np.ones(300_000), [1], ["needle"]
        arrays = [np.ones(100_000) + n for n in range(50)]
    """)
    outcomes = harness.run_and_restore(
        "large[0] = medium[0] = 2; small.clear(); raw_data.append(1)"
    )
    assert harness.evaluate("large[0], medium[0], small, len(raw_data)") == [2, 1, [1], 2]
    assert {outcomes[name] for name in ("huge", "large", "arrays", "raw_data")} == {"not covered"}
    assert "5 MB (RewindKernels.max_bytes)" in harness.details["huge"]
    assert "RewindKernels.exclude" in harness.details["raw_data"]
    assert sum(path.stat().st_size for path in harness.list_store_files()) < 10_000_000
    assert not any(b"needle" in path.read_bytes() for path in harness.list_store_files())


def test_damaged_chunk_is_never_loaded(harness):
    harness.run("import os; blob, small = os.urandom(2 << 20), [1]")
    start = bytes(harness.evaluate("list(blob[:64])"))
    seq = harness.run_turn("blob = b'now'; small.clear()")
    [pack] = [path for path in harness.list_store_files() if start in path.read_bytes()]
    pack.write_bytes(pack.read_bytes().replace(start, bytes(64)))
    harness.restore(seq)
    assert harness.evaluate("blob.decode(), small") == ["now", [1]]
    assert [(skipped.name, "damaged" in skipped.reason) for skipped in harness.result.skipped] == [
        ("blob", True)
    ]


def test_variable_that_exceeds_max_seconds_is_reported_and_not_retried(tmp_path):
    attempt_log = tmp_path / "attempt_log"
    with run_server(tmp_path, max_seconds=3) as server, open_harness(server) as harness:
        harness.run(f"""
            import itertools, time
            def produce_slowly(_): time.sleep(0.01); return bytes(99_999)
            class Endless:
                def __reduce__(self):
                    with open({str(attempt_log)!r}, "a") as file: file.write("x")
                    return list, (), None, map(produce_slowly, itertools.count())
            endless = [Endless()] * 100_000
        """)
        harness.rewind.save()
        harness.run("small = [1]")
        outcomes = harness.run_and_restore("small.clear()")
        assert (outcomes["small"], outcomes["endless"]) == ("restored", "not covered")
        assert "3 s (RewindKernels.max_seconds)" in harness.details["endless"]
        assert attempt_log.read_text() == "x"
