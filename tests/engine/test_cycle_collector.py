"""Pausing the cycle collector leaves it as it was found."""

import gc

import pytest

from jupyter_rewind.engine.cycle_collector import pause_cycle_collector


@pytest.fixture(autouse=True)
def enabled_collector():
    gc.enable()
    yield
    gc.enable()


def test_a_disabled_collector_stays_disabled():
    gc.disable()
    with pause_cycle_collector():
        pass
    assert not gc.isenabled()


def test_a_block_that_ends_as_another_begins_leaves_it_enabled(monkeypatch):
    first, is_enabled = pause_cycle_collector(), gc.isenabled
    first.__enter__()

    def end_first_block():
        was_enabled = is_enabled()
        first.__exit__(None, None, None)
        return was_enabled

    monkeypatch.setattr(gc, "isenabled", end_first_block)
    with pause_cycle_collector():
        pass
    assert is_enabled()
