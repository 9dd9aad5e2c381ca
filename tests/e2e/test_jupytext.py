"""A paired notebook that is open in a tab."""

from playwright.sync_api import expect

from tests.support import notebooks
from tests.support.browser import Tab, get_mode_python, post_request, run_turn, write_notebook
from tests.support.server import Server


def test_open_pair_is_restored_and_then_saves_without_a_dialog(browser, root, tmp_path):
    (root / "jupytext.toml").write_text('formats = "ipynb,py:percent"')
    write_notebook(file := root / "a.ipynb", "a = 1", "b = 2")
    with (
        Server(root, tmp_path, python=get_mode_python("jupytext")) as server,
        Tab(browser, server) as tab,
    ):
        notebook = tab.open_notebook("a.ipynb")
        notebook.save()
        with run_turn(server, "agent", "Edit") as seq:
            notebooks.set_source(file, 0, "a = 10")
            notebook.expect_sources("a = 10", "b = 2")
        notebook.add_cell_below(2, "saved = 3")
        notebook.save()
        notebook.add_cell_below(3, "unsaved = 4")
        post_request(server, "restore", seq=seq)
        expected = ["a = 1", "b = 2", "saved = 3", "unsaved = 4"]
        notebook.expect_sources(*expected)
        opened = server.request("GET", "api/contents/a.ipynb")["content"]
        assert [cell["source"] for cell in opened["cells"]] == expected
        assert notebooks.read_sources(file) == expected
        notebook.type_text(4, "0")
        notebook.save()
        expect(tab.page.locator(".jp-Dialog")).to_have_count(0)
        assert "unsaved = 40" in (root / "a.py").read_text()
