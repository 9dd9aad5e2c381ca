"""Page objects that drive a Chromium tab on a real server, as a user or as an agent."""

import os
import re
import shutil
import sys
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import notebooks
from tests.support.server import wait_until

MODES = ("default", "jupyter-collaboration", "jupyter-server-documents")
_EVENT_SCHEMA_URL = "https://events.jupyter.org/jupyterlab_command_toolkit"
_TIMEOUT_MS = 60_000
_FIND_PANEL = (
    """path => [...jupyterapp.shell.widgets('main')].find(w => w.context?.path === path)"""
)
_AXE_PATH = Path(__file__).parents[2] / "labextension/node_modules/axe-core/axe.min.js"
_IS_KERNEL_IDLE = "panel.sessionContext.session.kernel.status === 'idle'"
_THEMES = ("dark", "dark-high-contrast", "light")
# Equivalent to JupyterLab's theme manager, without its one-second splash screen.
_SET_THEME = """theme => new Promise(onload => {
  const old = document.querySelector('link[href*="/api/themes/"]');
  const href = old.href.replace(/theme-[a-z-]+-extension/, `theme-${theme}-extension`);
  old.replaceWith(Object.assign(old.cloneNode(), { href, onload }));
  document.body.dataset.jpThemeLight = theme === 'light';
}).then(() =>
  document.getAnimations().filter(a => a instanceof CSSTransition).forEach(a => a.finish())
)"""
# Under jupyter-server-documents a tab can miss a kernel_info reply, and does not retry.
_RETRY_KERNEL_INFO = """{
  const { kernel } = panel.sessionContext.session;
  const timer = setInterval(() => kernel.requestKernelInfo().catch(() => {}), 2000);
  kernel.info.then(() => clearInterval(timer));
}"""
# Its kernel bridge can also drop shell replies from startup until the tab reconnects.
_RECONNECT_UNTIL_SHELL_REPLY = """(async ({ kernel }) => {
  const sleep = () => new Promise(resolve => setTimeout(resolve, 3000));
  while (!(await Promise.race([kernel.requestCommInfo({}), sleep()]))) {
    await kernel.reconnect();
  }
})(panel.sessionContext.session)"""
_NOTIFICATION_SETTINGS_PATH = (
    "lab/user-settings/@jupyterlab/apputils-extension/notification.jupyterlab-settings"
)
# Code and outputs are excluded, because the theme sets their colors.
_GET_AXE_VIOLATIONS = """async () => {
  const context = {
    include: document.querySelector('.rw-Modal')
      ? ['.rw-Modal']
      : ['.rw-Panel', '.rw-Prompt', '.rw-Banner', '.rw-Version', '.rewind-picker'],
    exclude: ['.cm-line', '.cm-deletedChunk', '.jp-OutputArea-output']
  };
  const { violations } = await axe.run(context);
  return violations.flatMap(({ nodes }) => nodes.map(n => `${n.html} ${n.failureSummary}`));
}"""
_LIST_OVERFLOWS = """() =>
  [...document.querySelectorAll('.rw-Modal, .rw-Modal-main, .rw-Modal-aside, .rw-Picker')]
    .filter(node =>
      node.scrollWidth > node.clientWidth + 1 || node.getBoundingClientRect().right > innerWidth)
    .map(node => node.className)"""

expect.set_options(timeout=_TIMEOUT_MS)


def get_mode_python(mode):
    """Return the interpreter of the environment that `tests/run` creates for `mode`."""
    python = Path(sys.executable if mode == "default" else f"{sys.prefix}/modes/{mode}/bin/python")
    if not python.exists():
        pytest.skip(f"tests/run creates the environment with {mode}")
    return python


def build_extensions_option(tmp, *names):
    """Return the server option that limits JupyterLab to the lab extensions `names`."""
    for name in names:
        shutil.copytree(
            f"{sys.prefix}/share/jupyter/labextensions/{name}", tmp / "extensions" / name
        )
    return f"--LabApp.labextensions_path={tmp / 'extensions'}"


@contextmanager
def launch_chromium():
    """Launch the system's Chromium, or Playwright's if there is none."""
    executables = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=next(executables, None))
        yield browser
        browser.close()


def write_notebook(path, *cells, minor=5):
    """Write `cells`, each a source or an nbformat cell, with the IDs c1, c2 and so on."""
    notebook = nbformat.v4.new_notebook(nbformat_minor=5)
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    for number, cell in enumerate(cells, 1):
        notebook.cells.append(nbformat.v4.new_code_cell(cell) if isinstance(cell, str) else cell)
        notebook.cells[-1].id = f"c{number}"
        if minor < 5:
            del notebook.cells[-1]["id"]
    notebook.nbformat_minor = minor
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(nbformat.v4.writes(notebook))


def read_saved_sources(path):
    """Return the cell sources, or None during a save, which Jupyter does in place."""
    with suppress(ValueError):
        return notebooks.read_sources(path)


def compile_template(code, **arguments):
    """Return a pattern for the text of `code`, in which an omitted argument matches anything."""
    text = code.value.format_map(defaultdict(lambda: "\0", arguments))
    return re.compile(".*".join(map(re.escape, text.split("\0"))))


def post_request(server, endpoint, **fields):
    return server.request("POST", f"api/rewind/{endpoint}", fields)


@contextmanager
def run_turn(server, thread, prompt, **fields):
    """Run the block as a turn, and yield the seq of the checkpoint before its prompt."""
    turn = post_request(server, "begin", thread=thread, prompt=prompt, **fields)
    assert not turn["failed"]
    try:
        yield turn["seq"]
    finally:
        post_request(server, "end", thread=thread, replies=["Done."])
    wait_until(
        lambda: (
            not any(
                checkpoint["running"]
                for checkpoint in post_request(server, "checkpoints", thread=thread)
            )
        )
    )


class Tab:
    def __init__(self, browser, server, path="lab"):
        self.server = server
        settings = Path(server.env["JUPYTER_CONFIG_DIR"], _NOTIFICATION_SETTINGS_PATH)
        settings.parent.mkdir(parents=True, exist_ok=True)
        settings.write_text('{"fetchNews": "false"}')
        self.page = browser.new_page(viewport={"width": 1440, "height": 900})
        self.page.set_default_timeout(_TIMEOUT_MS)
        self._sockets = []
        self.page.on("websocket", self._on_socket)
        self.page.goto(f"{server.url}{path}?token={server.token}")
        self.wait_until_ready()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.context.close()

    def wait_until_ready(self):
        self.page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def wait_until(self, condition, description=None):
        """Poll `condition` while Playwright continues to dispatch the page's events."""
        return wait_until(
            lambda: self.page.wait_for_timeout(1) or condition(), _TIMEOUT_MS / 1000, description
        )

    def execute_command(self, name, /, **args):
        self.page.evaluate(
            "async ([name, args]) => void await jupyterapp.commands.execute(name, args)",
            [name, args],
        )

    def open_notebook(self, path):
        self.execute_command("docmanager:open", path=path)
        return Notebook(self, path)

    def execute_agent_command(self, name, /, wait=True, **args):
        """Send a command as a server event, as Jupyter AI's tools do."""
        request = uuid4().hex
        client = self.page.evaluate(
            """([schema, request]) => {
              jupyterapp.serviceManager.events.stream.connect((_, event) => {
                if (event.schema_id === schema && event.requestId === request) {
                  window[request] = event;
                }
              });
              return jupyterapp.commands.execute('jupyterlab-commands-toolkit:get-web-client-id');
            }""",
            [f"{_EVENT_SCHEMA_URL}/lab_command_result/v1", request],
        )
        data = {"name": name, "args": args, "requestId": request, "client_id": client}
        event = {"schema_id": f"{_EVENT_SCHEMA_URL}/lab_command/v1", "version": "1", "data": data}
        self.server.request("POST", "api/events", event)
        if wait:
            result = self.page.wait_for_function("id => window[id]", arg=request).json_value()
            assert result["success"], result

    def press_double_escape(self):
        """Press Esc twice with equal timestamps, so that machine load has no effect."""
        session = self.page.context.new_cdp_session(self.page)
        key = {"key": "Escape", "code": "Escape", "windowsVirtualKeyCode": 27}
        timestamp = time.time()
        for kind in ("keyDown", "keyUp") * 2:
            session.send("Input.dispatchKeyEvent", {"type": kind, "timestamp": timestamp, **key})

    def check_accessibility(self, name):
        """Run axe in each theme, and save screenshots to the directory REWIND_SCREENSHOTS."""
        for theme in _THEMES:
            self.page.evaluate(_SET_THEME, theme)
            if directory := os.environ.get("REWIND_SCREENSHOTS"):
                self.page.screenshot(path=f"{directory}/{name}-{theme}.png")
            assert self._run_axe() == [], f"{name} in the {theme} theme"

    def check_narrow_layout(self, name):
        """Run axe in a window 640 px wide, in which no view may overflow sideways."""
        size = self.page.viewport_size
        self.page.set_viewport_size({"width": 640, "height": 720})
        try:
            expect(self.page.locator(".rw-TextDiff .cm-mergeView")).to_have_count(0)
            self.wait_until(lambda: not self.page.evaluate(_LIST_OVERFLOWS), "no overflow")
            if directory := os.environ.get("REWIND_SCREENSHOTS"):
                self.page.screenshot(path=f"{directory}/{name}-640.png")
            assert self._run_axe() == [], f"{name} at 640 px"
        finally:
            self.page.set_viewport_size(size)

    def reconnect(self, *routes):
        """Wait for open sockets on `routes`, dismissing any connection error dialog."""

        def is_reconnected():
            buttons = self.page.locator(".jp-Dialog-button", has_text=re.compile("Close|Reconnect"))
            buttons.evaluate_all("buttons => buttons.forEach(button => button.click())")
            urls = [socket.url for socket in self._sockets if not socket.is_closed()]
            return all(any(route in url for url in urls) for route in routes)

        self.wait_until(is_reconnected, f"sockets on {routes}")

    def _run_axe(self):
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(_AXE_PATH.read_text() + ";null")
        return self.page.evaluate(_GET_AXE_VIOLATIONS)

    def _on_socket(self, socket):
        socket.once("framesent", lambda _: self._sockets.append(socket))


class Notebook:
    """A notebook that is open in a tab. Cell numbers start at 1."""

    def __init__(self, tab, path):
        self.tab, self.page, self.path = tab, tab.page, path
        self._wait_for_js("Boolean(panel?.sessionContext.session?.kernel)")
        self.evaluate_js(_RETRY_KERNEL_INFO)
        self._wait_for_js(_IS_KERNEL_IDLE)
        self._wait_for_js("panel.model.getMetadata('language_info')?.version")
        self.evaluate_js(_RECONNECT_UNTIL_SHELL_REPLY)
        self.node = self.page.locator(f"[id='{self.evaluate_js('panel.id')}']")

    def evaluate_js(self, expression):
        return self.page.evaluate(
            f"path => (panel => {expression})(({_FIND_PANEL})(path))", self.path
        )

    @property
    def cells(self):
        return self.evaluate_js("panel.model.sharedModel.cells.map(cell => cell.toJSON())")

    @property
    def sources(self):
        return [cell["source"] for cell in self.cells]

    def evaluate_python(self, expression):
        """Return the repr of `expression` in the tab's kernel."""
        request = f"{{ code: '', silent: true, user_expressions: {{ result: {expression!r} }} }}"
        return self.evaluate_js(
            f"""panel.sessionContext.session.kernel.requestExecute({request})
              .done.then(reply => reply.content.user_expressions.result.data['text/plain'])"""
        )

    def expect_sources(self, *sources):
        try:
            self.tab.wait_until(lambda: self.sources == list(sources))
        finally:
            assert self.sources == list(sources)

    def wait_for_content(self, expected, get_content):
        try:
            self.tab.wait_until(lambda: get_content(self.cells) == expected)
        finally:
            assert get_content(self.cells) == expected

    def wait_until_idle(self):
        """Wait until no cell runs, and the last one's outputs have arrived."""
        is_running = "[...panel.model.cells].some(cell => cell.executionState === 'running')"
        self.tab.wait_until(lambda: not self.evaluate_js(is_running))
        self._wait_for_js(_IS_KERNEL_IDLE)

    def reload(self):
        """Reload the page, which discards unsaved edits, and return the reopened notebook."""
        self.page.once("dialog", lambda dialog: dialog.accept())
        self.page.reload()
        self.tab.wait_until_ready()
        return self.tab.open_notebook(self.path)

    def add_cell_below(self, number, source):
        self.focus_cell(number)
        self.tab.execute_command("notebook:insert-cell-below")
        self.type_text(number + 1, source)

    def get_cell(self, number):
        return self.node.locator(f".jp-Cell[data-windowed-list-index='{number - 1}']")

    def get_output(self, number):
        return self.get_cell(number).locator(".jp-OutputArea")

    def focus_cell(self, number):
        self.evaluate_js(f"void panel.content.scrollToItem({number - 1})")
        self.get_cell(number).locator(".cm-content").click()

    def type_text(self, number, text):
        """Append `text` to the cell."""
        self.focus_cell(number)
        self.page.keyboard.press("Control+End")
        self.page.keyboard.insert_text(text)

    def run_cell(self, number):
        count = f"panel.model.cells.get({number - 1}).executionCount"
        previous_count = self.evaluate_js(count)
        self.focus_cell(number)
        self.page.keyboard.press("Control+Enter")
        self.tab.wait_until(lambda: self.evaluate_js(count) not in (None, previous_count))
        self.wait_until_idle()

    def kill_kernel(self):
        """End the kernel's process, and dismiss JupyterLab's dialog about its restart."""
        request = "{ code: 'import os; os._exit(1)', silent: true }"
        self.evaluate_js(f"void panel.sessionContext.session.kernel.requestExecute({request})")
        self.page.locator(".jp-Dialog-button").click()

    def save(self):
        """Save the notebook, or await a shared one's autosave, which Save would conflict with."""
        if not self.evaluate_js("panel.model.collaborative"):
            self.press_save()
        file = self.tab.server.root / self.path
        self.tab.wait_until(
            lambda: (
                not self.evaluate_js("panel.model.dirty")
                and read_saved_sources(file) == self.sources
            )
        )

    def press_save(self):
        """Execute the save command. It blocks if a File Changed dialog opens."""
        self.evaluate_js("void jupyterapp.shell.activateById(panel.id)")
        self._wait_for_js("jupyterapp.shell.currentWidget === panel")
        self.evaluate_js("jupyterapp.commands.execute('docmanager:save').then(() => null)")

    def set_cell_as_agent(self, number, source):
        self._execute_cell_command("set-cell-content", number, content=source, showDiff=False)

    def run_cell_as_agent(self, number, wait=True):
        self._execute_cell_command("run-cell", number, wait=wait)

    def add_cell_as_agent(self, below, source):
        self._execute_cell_command("add-cell", below, "referenceCellId", content=source)

    def _wait_for_js(self, expression):
        self.tab.wait_until(lambda: self.evaluate_js(expression), expression)

    def _execute_cell_command(self, verb, number, key="cellId", **args):
        args[key] = self.cells[number - 1]["id"]
        self.tab.execute_agent_command(
            f"jupyterlab-ai-commands:{verb}", notebookPath=self.path, **args
        )


class Chat:
    """The chat that is open in a tab."""

    def __init__(self, tab):
        self.tab = tab
        self.node = tab.page.locator(".jp-chat-widget")
        self.input = self.node.locator(".jp-chat-input-textfield textarea").first
        self.messages = self.node.locator(".jp-chat-rendered-message")
        self.prompts = self.node.locator(".jp-chat-message:has(.rw-Prompt)")

    def send(self, text=None):
        if text is not None:
            self.input.fill(text)
        self.input.press("Enter")
        expect(self.input).to_have_value("")

    def run_prompt(self, text=None):
        """Send a prompt and wait for its turn to end."""
        turn_count = len(self._get_ended_turns())
        self.send(text)
        self.tab.wait_until(
            lambda: len(self._get_ended_turns()) > turn_count, "the end of the turn"
        )

    def _get_ended_turns(self):
        return [
            checkpoint
            for checkpoint in post_request(self.tab.server, "checkpoints")
            if checkpoint["outcome"]
        ]
