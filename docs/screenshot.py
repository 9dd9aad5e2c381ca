"""Render screenshot.png from the demo. Run `python docs/screenshot.py` in the test environment."""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.browser import Chat, Notebook, Tab, launch_chromium
from tests.support.server import Server

with (
    tempfile.TemporaryDirectory() as tmp,
    launch_chromium() as browser,
    Server(Path(tmp, "demo"), tmp, app="demo") as server,
    Tab(browser, server) as tab,
):
    chat = Chat(tab)
    Notebook(tab, "analysis.ipynb")
    expect(chat.messages).to_contain_text(["scripted"])
    chat.run_prompt("Add a weekly average to the plot")
    chat.run_prompt("Remove the outliers")
    tab.page.set_viewport_size({"width": 1440, "height": 940})
    chat.prompts.last.get_by_role("button", name="Rewind to here").click()
    expect(tab.page.locator(".rw-Outputs img")).to_have_count(2)
    expect(tab.page.locator(".rw-TextDiff .cm-changedLine").first).to_be_visible()
    image = Image.open(io.BytesIO(tab.page.screenshot())).convert("RGB")
    image.quantize(dither=Image.Dither.NONE).save(Path(__file__).with_suffix(".png"), optimize=True)
