"""Building blocks of the views."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from ipywidgets import Box, Checkbox, IntText, ToggleButton, Widget, jsdlink

from jupyter_rewind.client.widget.model import Command
from jupyter_rewind.client.widget.rendering import escape_html


class Binder:
    """Tells the user's input from the values that a view sets."""

    def __init__(self) -> None:
        self._updated_controls: set[Widget] = set()
        self.has_input = False

    def observe_value(self, control: Widget, on_input: Callable[[Any], object]) -> None:
        """Call `on_input` with each value that the user gives `control`."""

        def handle_change(change: Any) -> None:
            if control not in self._updated_controls:
                self.has_input = True
                on_input(change.new)

        control.observe(handle_change, "value")

    def set_traits(self, control: Widget, **traits: object) -> None:
        """Set those of `traits` that differ, in order, without a call to `on_input`."""
        self._updated_controls.add(control)
        try:
            for name, value in traits.items():
                if getattr(control, name) != value:
                    setattr(control, name, value)
        finally:
            self._updated_controls.discard(control)


class InputBarrier:
    """Delays a call until the browser has sent all input that preceded it.

    While the kernel is busy, a control sends its first change and holds back the later ones, which
    a click on another control overtakes. They are sent before the echo of `request` is.
    """

    def __init__(self) -> None:
        self.request, self.echo = IntText(), IntText()
        self._link = jsdlink((self.request, "value"), (self.echo, "value"))
        self._calls: list[Callable[[], None]] = []
        self.echo.observe(self._run_calls, "value")

    def schedule_call(self, call: Callable[[], None]) -> None:
        """Run `call` after a round trip to the browser."""
        self._calls.append(call)
        self.request.value += 1

    def _run_calls(self, _: object) -> None:
        while self._calls:
            self._calls.pop(0)()


class KeyedBox(Box):  # type: ignore[misc]
    """A box that keeps each child while its key is listed, and with it its focus and its text."""

    def __init__(self, css_class: str) -> None:
        super().__init__(_dom_classes=[css_class])
        self._children_by_key: dict[Hashable, Any] = {}

    def update_children[Key: Hashable](
        self, keys: Iterable[Key], create_child: Callable[[Key], Widget]
    ) -> dict[Key, Any]:
        """Show one child for each of `keys`, close the others, and return them by key."""
        old = self._children_by_key
        new = {key: old.pop(key, None) or create_child(key) for key in keys}
        self._children_by_key, self.children = dict(new.items()), tuple(new.values())
        for child in old.values():
            _close_widget(child)
        return new


class CommandRow(KeyedBox):
    """The buttons of some commands.

    They are toggle buttons, whose pressed state needs no kernel. So the style sheet can show the
    wait, and block a second click, while the first is still queued behind a running cell.
    """

    def __init__(self, on_click: Callable[[Hashable, ToggleButton], None]) -> None:
        """`on_click` gets the id of a command, and has to release its button."""
        super().__init__("rewind-row")
        self._on_click = on_click

    def show_commands(self, commands: list[Command]) -> None:
        """Show one button for each of `commands`."""
        buttons = self.update_children((command.id for command in commands), self._create_button)
        for command in commands:
            button = buttons[command.id]
            with button.hold_sync():
                button.description, button.tooltip = str(command.label), command.tooltip
                button.disabled = not command.is_enabled
                button.button_style = "primary" if command.is_primary else ""

    def _create_button(self, command_id: Hashable) -> ToggleButton:
        button = ToggleButton()
        button.observe(lambda change: change.new and self._on_click(command_id, button), "value")
        return button


def create_checkbox(binder: Binder, on_input: Callable[[bool], object]) -> Checkbox:
    """Return a checkbox with no label yet."""
    checkbox = Checkbox(indent=False)
    binder.observe_value(checkbox, on_input)
    return checkbox


def set_checkbox(binder: Binder, checkbox: Checkbox, label: str, *, is_checked: bool) -> None:
    """Give `checkbox` its state and `label`, which stays plain text."""
    # MathJax typesets a description.
    is_html = "$" in label
    description = escape_html(label) if is_html else label
    binder.set_traits(
        checkbox, description_allow_html=is_html, description=description, value=is_checked
    )


def set_visible(widget: Widget, is_visible: object) -> None:
    """Show or hide `widget`."""
    widget.layout.display = None if is_visible else "none"


def _close_widget(widget: Widget) -> None:
    for part in (*getattr(widget, "children", ()), getattr(widget, "style", None)):
        if part:
            _close_widget(part)
    layout = getattr(widget, "layout", None)
    widget.close()
    if layout:
        layout.close()
