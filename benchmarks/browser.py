"""Latency in Chromium, with Rewind and without it.

python benchmarks/browser.py [open] [restore] [edit] [send]
"""

import json
import random
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import inputs

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.browser import (
    Chat,
    Notebook,
    Tab,
    build_extensions_option,
    launch_chromium,
    post_request,
    run_turn,
)
from tests.support.server import Server

PARTS = ("open", "restore", "edit", "send")
ROUNDS = 9
CHECKPOINT_COUNT = 2000
KEY_COUNT = 100
EXTENSIONS = (
    "jupyterlab-chat-extension",
    "jupyterlab-commands-toolkit",
    "jupyterlab-ai-commands",
    "@jupyter-ai/persona-manager",
)
MESSAGE_COUNTS = (0, 500)
PERSONA_ID = "jupyter-ai-personas::clock_persona::ClockPersona"
PERSONA = """
import time
from jupyter_ai_persona_manager import BasePersona, PersonaDefaults

class ClockPersona(BasePersona):
    @property
    def defaults(self):
        return PersonaDefaults(name="Clock", description="", avatar_path="", system_prompt="")

    async def process_message(self, message):
        self.send_message(f"{time.time() * 1000:.1f}")
"""
ALLOCATE_CODE = "import numpy as np; data = [np.random.rand(6_250_000) for _ in range(10)]"
STREAM_CODE = "for n in range(2000): print(n, flush=True)"
# Resolves to the milliseconds until the first frame that renders the result.
_MEASURE_JS = """async (action, isRendered) => {
  const start = performance.now();
  const pending = action();
  while (!isRendered()) await new Promise(requestAnimationFrame);
  await new Promise(resolve => setTimeout(resolve));
  const time = performance.now() - start;
  await pending;
  return time;
}"""
OPEN_PICKER_JS = f"""() => ({_MEASURE_JS})(
  () => jupyterapp.commands.execute('rewind:open'),
  () => document.activeElement.matches('[role=tree]'))"""
RESTORE_JS = f"""({_MEASURE_JS})(
  () => fetch('/api/rewind/restore', {{
    method: 'POST',
    headers: {{ Authorization: 'token %s' }},
    body: '{{"seq": %d}}'
  }}),
  () => !panel.node.textContent.includes('by_the_agent'))"""

Times = dict[str, list[float]]


@contextmanager
def open_workspace(browser: object, rewind: bool) -> Iterator[tuple[Tab, Notebook, list[Path]]]:
    """Serve 10,000 files, and open a notebook of 300 cells and 5 MB."""
    with tempfile.TemporaryDirectory() as directory:
        tmp, root = Path(directory), Path(directory, "root")
        files = inputs.write_source_files(root, 10_000)
        cells = inputs.CellFactory(seed=1)
        notebook = cells.create_notebook(4_900_000)
        notebook["cells"] += [
            cells.create_stream_cell() for _ in range(300 - len(notebook["cells"]))
        ]
        notebook["metadata"] = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        inputs.write_notebook(notebook, root / "a.ipynb")
        (root / ".jupyter/personas").mkdir(parents=True)
        (root / ".jupyter/personas/clock_persona.py").write_text(PERSONA)
        args = [
            f"--ServerApp.jpserver_extensions=jupyter_rewind={rewind}",
            f"--PersonaManager.default_persona_id={PERSONA_ID}",
            "--ZMQChannelsWebsocketConnection.limit_rate=False",
            build_extensions_option(tmp, *EXTENSIONS, *["jupyter-rewind"] * rewind),
        ]
        with Server(root, tmp, args) as server, Tab(browser, server) as tab:
            yield tab, tab.open_notebook("a.ipynb"), files


def measure_main_thread(tab: Tab, action: Callable[[], None]) -> float:
    """Return the main thread's CPU milliseconds during `action` and the next 500 ms."""
    session = tab.page.context.new_cdp_session(tab.page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def get_task_duration() -> float:
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    start = get_task_duration()
    action()
    tab.page.wait_for_timeout(500)
    return (get_task_duration() - start) * 1000


def measure_editing(tab: Tab, notebook: Notebook, times: Times) -> None:
    def type_keys() -> None:
        tab.page.keyboard.type(("# words as typed\n" * KEY_COUNT)[:KEY_COUNT], delay=20)

    def stream_output() -> None:
        tab.execute_command("notebook:run-cell")
        notebook.get_output(2).get_by_text("1999").wait_for()

    for _ in range(ROUNDS):
        notebook.evaluate_js(f"panel.model.cells.get(1).sharedModel.setSource('{STREAM_CODE}\\n')")
        notebook.type_text(2, "")
        times["Typing: the page's CPU time for each key"].append(
            measure_main_thread(tab, type_keys) / KEY_COUNT
        )
        times["Streaming 2,000 lines: the page's CPU time"].append(
            measure_main_thread(tab, stream_output)
        )
        tab.execute_command("notebook:clear-cell-output")


def write_chat(path: Path, message_count: int) -> None:
    prompt = {"sender": "user", "body": "Look into the data. " * 10}
    reply = {"sender": PERSONA_ID, "body": "Here is what I found. " * 40}
    messages = [
        {"type": "msg", "id": str(number), "time": float(number), "raw_time": False}
        | (reply if number % 2 else prompt | {"metadata": {"to_persona": PERSONA_ID}})
        for number in range(message_count)
    ]
    users = {name: {"username": name, "display_name": "User"} for name in ("user", PERSONA_ID)}
    path.write_text(json.dumps({"messages": messages, "users": users}))


def measure_send(tab: Tab, notebook: Notebook, files: list[Path], times: Times) -> None:
    notebook.evaluate_js(f"panel.model.cells.get(1).sharedModel.setSource('{ALLOCATE_CODE}')")
    notebook.run_cell(2)
    tab.page.evaluate(
        "addEventListener('keydown', e => window.sent = performance.timeOrigin + e.timeStamp, true)"
    )
    rng = random.Random(1)
    for message_count in MESSAGE_COUNTS:
        write_chat(path := tab.server.root / f"{message_count}.chat", message_count)
        tab.execute_command("docmanager:open", path=path.name, options={"mode": "split-left"})
        chat = Chat(tab)
        tab.page.get_by_role("button", name="Clock").wait_for()
        name = f"From Send to the agent's start, after {message_count} messages"
        for number in range(ROUNDS + 1):
            inputs.edit_three_files(files, rng)
            notebook.type_text(1, " # edited")
            chat.input.fill("Go on")
            tab.page.wait_for_timeout(1500)  # Think time, during which the previous turn ends.
            chat.send()
            started = float(chat.messages.nth(message_count + 2 * number + 1).inner_text())
            if number:  # The first prompt includes the initial scan of the workspace.
                times[name].append(started - tab.page.evaluate("sent"))
        tab.execute_command("application:close")
        chat.node.wait_for(state="detached")


def measure_restore(tab: Tab, notebook: Notebook, times: Times) -> None:
    for _ in range(ROUNDS):
        with run_turn(tab.server, "agent", "Change two cells") as seq:
            for number in (1, 2):
                notebook.set_cell_as_agent(number, "print('by_the_agent')")
                notebook.run_cell_as_agent(number)
        notebook.focus_cell(1)
        notebook.evaluate_js("void (window.before = new Set(panel.content.widgets))")
        tab.page.wait_for_timeout(500)
        times["Restoring two cells, until it shows"].append(
            notebook.evaluate_js(RESTORE_JS % (tab.server.token, seq))
        )
        assert notebook.evaluate_js(
            "panel.content.widgets.slice(2).every(cell => before.has(cell))"
        )


def measure_picker_open(browser: object, times: Times) -> None:
    with tempfile.TemporaryDirectory() as directory:
        tmp, root = Path(directory), Path(directory, "root")
        root.mkdir()
        with Server(root, tmp, [build_extensions_option(tmp, "jupyter-rewind")]) as server:
            for number in range(CHECKPOINT_COUNT):
                post_request(
                    server, "begin", thread=f"agent{number // 500}", prompt=f"Try way {number}"
                )
            for _ in range(5):
                with Tab(browser, server) as tab:
                    for case in ("first time", "again"):
                        tab.page.wait_for_timeout(1000)
                        name = f"Opening the picker on 2,000 checkpoints, {case}"
                        times[name].append(tab.page.evaluate(OPEN_PICKER_JS))
                        tab.page.keyboard.press("Escape")


def main() -> None:
    parts = set(sys.argv[1:] or PARTS)
    if not parts <= set(PARTS):
        sys.exit(__doc__)
    times_with: Times = defaultdict(list)
    times_without: Times = defaultdict(list)
    with launch_chromium() as browser:
        if "open" in parts:
            measure_picker_open(browser, times_with)
        for rewind, times in ((True, times_with), (False, times_without)):
            if selected_parts := parts - {"open"} - (set() if rewind else {"restore"}):
                with open_workspace(browser, rewind) as (tab, notebook, files):
                    # First, so that both configurations start from the same page state.
                    if "edit" in selected_parts:
                        measure_editing(tab, notebook, times)
                    if "restore" in selected_parts:
                        measure_restore(tab, notebook, times)
                    if "send" in selected_parts:
                        measure_send(tab, notebook, files, times)

    def format_times(values: list[float]) -> str:
        return f"{statistics.median(values):.1f} ({max(values):.1f})" if values else ""

    print("| Milliseconds: median (worst) | With Rewind | Without |\n|---|---|---|")
    for name, values in times_with.items():
        print(f"| {name} | {format_times(values)} | {format_times(times_without[name])} |")


if __name__ == "__main__":
    main()
