"""The panel's column in scale.py: the time from each key or click to its rendered result."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from tests.support.browser import Tab, launch_chromium, post_request
from tests.support.picker import Picker
from tests.support.server import Server

_READY = "document.querySelector('.rw-Modal [type=submit]:not([aria-disabled=true])')"
_CLOSED = "!document.querySelector('.rw-Modal')"


class TimedPicker(Picker):
    def __init__(self, tab: Tab) -> None:
        super().__init__(tab)
        self.times: dict[str, list[float]] = defaultdict(list)
        self._prompts = {
            checkpoint["seq"]: checkpoint["prompt"]
            for checkpoint in post_request(tab.server, "checkpoints")
        }
        self._search = self.panel.get_by_role("searchbox")

    @contextmanager
    def measure_until(self, name: str, condition: str) -> Iterator[None]:
        self.page.wait_for_timeout(1000)  # Lets the list refresh after the previous action.
        start = time.perf_counter()
        yield
        # This polls on every frame, whereas `expect` backs off.
        self.page.wait_for_function(condition)
        self.times[name].append(time.perf_counter() - start)

    def select_checkpoint(self, seq: int) -> None:
        self.open("agent")
        self._search.fill(self._prompts[seq].partition(":")[0] + ":")
        self.get_row(seq).click()

    def measure_action(self, name: str, seq: int, action: str, *buttons: str) -> None:
        self.select_checkpoint(seq)
        self.keyboard.press("Enter")
        self.wait_until_ready()
        self.dialog.get_by_role("radio", name=action).first.check()
        self.wait_until_ready()
        with self.measure_until(name, _CLOSED):
            for button in buttons:
                self.page.wait_for_function(f"{_READY}?.textContent === {button!r}")
                self.page.evaluate(f"{_READY}.click()")
        if name != "fork":
            post_request(self.tab.server, "undo", thread="agent")

    def measure_round(self, recent_seq: int, first_seq: int) -> None:
        with self.measure_until("list", "document.activeElement.matches('[role=tree]')"):
            self.tab.execute_command("rewind:open", thread="agent")
        with self.measure_until("search", "document.querySelectorAll('.rw-Row').length < 9"):
            self._search.fill("step(77)")
        self.select_checkpoint(recent_seq)
        with self.measure_until("diff", "document.querySelector('.rw-Modal .rw-Change')"):
            self.panel.get_by_role("button", name="Compare").dispatch_event("click")
        self.keyboard.press("Escape")
        for name, seq in (("preview", recent_seq), ("preview-first", first_seq)):
            self.select_checkpoint(seq)
            with self.measure_until(name, _READY):
                self.keyboard.press("Enter")
            self.keyboard.press("Escape")
        self.measure_action("restore", recent_seq, "Restore code and conversation", "Restore")
        self.measure_action(
            "summarize", recent_seq, "Summarize from here", "Write the summary", "Use this summary"
        )
        self.measure_action("fork", recent_seq, "Fork", "Fork")


def measure_panel(server: Server, recent_seq: int, first_seq: int, rounds: int) -> dict[str, float]:
    times = defaultdict(list)
    with launch_chromium() as browser:
        for _ in range(rounds):
            with Tab(browser, server, "lab/workspaces/" + str(time.time_ns())) as tab:
                picker = TimedPicker(tab)
                picker.measure_round(recent_seq, first_seq)
                for name, durations in picker.times.items():
                    times[name] += durations
    return {name: statistics.median(durations) for name, durations in times.items()}
