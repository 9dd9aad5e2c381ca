"""`forget --text` over REST, on the variables of a real kernel."""

from jupyter_rewind.merge.changes import VariableFate
from tests.support.kernels import open_harness, run_server
from tests.support.store import store_contains

TEXT = "Ada Example, 12 Orchard Lane"


def test_variables_with_the_text_leave_the_history_and_stay_in_the_kernel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("forget")
    with run_server(directory) as server, open_harness(server) as harness:
        harness.run_turn(
            f"import numpy\naddress = {TEXT!r}\ncount = 1\nrows = [address + '!']\n"
            "wide = numpy.array([address])\n"
            "spanning = bytes((1 << 20) - 10) + address.encode()"
        )
        seq = harness.run_turn("count = 2; rows.append('more')")
        harness.rewind.forget_text(TEXT)
        harness.run_turn("count = 3; later = [address]")

        fates = harness.restore(seq)

        names = {name for name, fate in fates.items() if fate == VariableFate.NOT_COVERED}
        assert names >= {"address", "rows", "wide", "spanning", "later"}
        assert harness.evaluate("[count, address, rows]") == [1, TEXT, [f"{TEXT}!", "more"]]
        assert harness.rewind.verify().problems == ()
    forms = TEXT[:10], TEXT[10:], TEXT.encode("utf-32-le").decode()
    assert not any(store_contains(directory, form) for form in forms)
