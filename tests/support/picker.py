"""The page object of the Rewind panel and its dialogs."""

import re

from playwright.sync_api import expect

from tests.support.browser import compile_template


class Picker:
    def __init__(self, tab):
        self.tab, self.page, self.keyboard = tab, tab.page, tab.page.keyboard
        self.panel = tab.page.locator(".rw-Panel")
        self.tree = tab.page.get_by_role("tree", name="Checkpoints")
        self.selected = self.tree.get_by_role("treeitem", selected=True)
        self.dialog = tab.page.locator(".rw-Modal")
        self.outcome = self.dialog.get_by_role("status", name="Outcome")

    def open(self, thread):
        self.tab.execute_command("rewind:open", thread=thread)
        expect(self.tree).to_be_focused()

    def get_row(self, seq):
        return self.tree.get_by_role("treeitem", name=re.compile(f"^{seq},"))

    def get_button(self, name):
        return self.panel.get_by_role("button", name=name)

    def open_preview(self, thread, seq):
        self.open(thread)
        self.get_row(seq).dblclick()
        self.wait_until_ready()

    def wait_until_ready(self):
        expect(self.dialog.locator("[type=submit]")).to_be_enabled()

    def get_change(self, name):
        return self.dialog.get_by_role("group", name=re.compile(f"{name}$"))

    def submit_dialog(self, label):
        self.wait_until_ready()
        self.dialog.get_by_role("button", name=label, exact=True).click()

    def click_notification_action(self, code, label, **arguments):
        """Click without waiting, because a notification is animated and then closes."""
        # JupyterLab truncates a long text.
        summary = re.compile(compile_template(code, **arguments).pattern.removesuffix(r"\."))
        notification = self.page.get_by_role("alert").filter(has_text=summary)
        notification.get_by_role("button", name=label).dispatch_event("click")

    def check_accessibility(self, name):
        # Rendering does not depend on the document mode.
        if not self.tab.server.shared:
            self.tab.check_accessibility(name)
            if self.dialog.count():
                self.tab.check_narrow_layout(name)
